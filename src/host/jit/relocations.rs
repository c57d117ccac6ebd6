//! The relocations that Cranelift's JIT can apply. It panics on any other.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use cranelift_codegen::binemit::Reloc::*;
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, FuncOrDataId as Id, ModuleReloc, ModuleRelocTarget, ModuleResult};

use crate::clif::define::unsupported;

pub(super) fn require_kinds(id: FuncId, relocations: &[ModuleReloc]) -> ModuleResult<()> {
    let mut previous: Option<&ModuleReloc> = None;
    for relocation in relocations {
        let is_known = match relocation.kind {
            Abs4 | Abs8 | X86PCRel4 | X86CallPCRel4 | S390xPCRel32Dbl | S390xPLTRel32Dbl => true,
            Arm64Call | Aarch64AdrPrelPgHi21 | Aarch64AddAbsLo12Nc => true,
            RiscvCallPlt | RiscvPCRelHi20 => true,
            // It names the place of the upper half, which must come just before it.
            RiscvPCRelLo12I => previous.is_some_and(|upper| {
                upper.kind == RiscvPCRelHi20
                    && matches!(relocation.name, ModuleRelocTarget::FunctionOffset(own, at)
                        if (own, at) == (id, upper.offset))
            }),
            _ => false,
        };
        if !is_known {
            return Err(unsupported(format!("a {:?} relocation in a JIT", relocation.kind)));
        }
        previous = Some(relocation);
    }
    Ok(())
}

/// The first relocation whose value does not fit, now that everything has an address.
pub(super) fn out_of_reach<'r>(
    module: &JITModule,
    id: Id,
    relocations: &'r [ModuleReloc],
) -> Option<&'r ModuleReloc> {
    let address = |name: &ModuleRelocTarget| module.get_address(name).addr() as i128;
    let start = address(&id.into());
    relocations.iter().find(|relocation| {
        let value = address(&relocation.name) + i128::from(relocation.addend);
        let distance = value - start - i128::from(relocation.offset);
        let fits = match relocation.kind {
            Abs4 => u32::try_from(value).is_ok(),
            Abs8 | Aarch64AddAbsLo12Nc | RiscvPCRelLo12I => true,
            // A call that is further than its instruction reaches gets a veneer.
            Arm64Call => isize::try_from(value).is_ok(),
            // Some kinds round to a page first.
            _ => distance.abs() < (1 << 31) - 4096,
        };
        !fits || value < 0
    })
}
