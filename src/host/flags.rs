//! An ISA from the user's flags.

use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable, ProbestackStrategy};
use cranelift_module::ModuleError;
use target_lexicon::Architecture;

use crate::error::{Result, ensure, error};

/// An ISA that optimises and probes large frames, unless `flags` say otherwise. A flag may be
/// Cranelift's or the back end's.
pub(super) fn isa(mut backend: isa::Builder, flags: &[(&str, &str)]) -> Result<OwnedTargetIsa> {
    // Unprobed, a frame with a large array could step over the guard page into other memory.
    let defaults =
        [("opt_level", "speed"), ("enable_probestack", "true"), ("probestack_strategy", "inline")];
    let mut shared = settings::builder();
    for (name, value) in defaults.iter().chain(flags) {
        let outcome = match shared.set(name, value) {
            // A processor's level, such as `x86-64-v3`, can only be turned on.
            Err(settings::SetError::BadName(_)) if *value == "true" => backend.enable(name),
            Err(settings::SetError::BadName(_)) => backend.set(name, value),
            outcome => outcome,
        };
        outcome.map_err(|cause| error!(ArgumentValue, "flag {name}={value}: {cause}"))?;
    }
    let isa = backend.finish(settings::Flags::new(shared)).map_err(ModuleError::from)?;
    require_usable(&*isa).map(|()| isa)
}

/// Cranelift takes any value of a flag's type, and panics later on those that it cannot follow.
fn require_usable(isa: &dyn TargetIsa) -> Result<()> {
    let (flags, machine) = (isa.flags(), isa.triple().architecture);
    for (name, value, allowed) in [
        ("log2_min_function_alignment", flags.log2_min_function_alignment(), 0..=12),
        ("bb_padding_log2_minus_one", flags.bb_padding_log2_minus_one(), 0..=12),
        ("probestack_size_log2", flags.probestack_size_log2(), 6..=16),
    ] {
        ensure!(
            allowed.contains(&value),
            ArgumentValue,
            "flag {name}={value}: it takes {} to {}",
            allowed.start(),
            allowed.end()
        );
    }
    let is_outline =
        flags.enable_probestack() && flags.probestack_strategy() == ProbestackStrategy::Outline;
    ensure!(
        !is_outline || machine == Architecture::X86_64,
        ArgumentValue,
        "flag probestack_strategy=outline: Cranelift has only inline probes for {machine}"
    );
    ensure!(
        !flags.enable_pinned_reg() || machine != Architecture::S390x,
        ArgumentValue,
        "flag enable_pinned_reg=true: Cranelift has no pinned register for {machine}"
    );
    let convention = isa.default_call_conv();
    ensure!(
        CallConv::for_libcall(flags, convention) == convention,
        ArgumentValue,
        "flag libcall_call_conv={}: the C library is called by {convention}",
        flags.libcall_call_conv()
    );
    Ok(())
}
