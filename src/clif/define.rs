//! The one way in which a function is built, compiled and defined.
#![expect(clippy::result_large_err, reason = "some errors are Cranelift's")]

use cranelift_codegen::ir::{ExternalName, UserFuncName, Value};
use cranelift_codegen::ir::{Function, GlobalValueData, InstBuilder, Signature, SourceLoc};
use cranelift_codegen::isa::{
    self, OwnedTargetIsa, TargetIsa, unwind::UnwindInfo, unwind::systemv,
};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context, MachTrap, control::ControlPlane};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module, ModuleError, ModuleReloc, ModuleResult};

use super::frame::{MAX_FRAME, frame_size};
use super::symbols::{find_function, require_machine};
use super::validate::{is_finished, is_in_open_block};
use super::{Codegen, Emitter, control::continue_in};
use crate::error::{Error, Result, error};

/// A function's machine code, with what unwinders and backtraces need to know of it.
#[derive(Default)]
#[cfg_attr(not(feature = "jit"), allow(dead_code))]
pub(crate) struct Compiled {
    pub code: Vec<u8>,
    pub alignment: u64,
    pub relocations: Vec<ModuleReloc>,
    pub unwind: Option<Unwind>,
    pub traps: Vec<MachTrap>,
    /// The offset at which each source location begins, in order.
    pub locations: Vec<(u32, SourceLoc)>,
    /// Only the function that it was made for refers to it.
    pub is_closure: bool,
}

/// The namespace of a closure's own name, which is how a module can tell it from the user's.
pub(super) const CLOSURES: u32 = u32::from_be_bytes(*b"fort");

/// How to find a function's caller.
#[cfg_attr(not(any(feature = "jit", feature = "object")), allow(dead_code))]
pub(crate) enum Unwind {
    Described(systemv::UnwindInfo),
    /// x86-64 code of this length, which keeps its frame in `rbp` from its first two instructions.
    FramePointer(u32),
    /// An `.eh_frame` section of its own, for the function at address zero.
    #[cfg(feature = "compiler")]
    Encoded(Vec<u8>),
}

/// A module that keeps all of a [`Compiled`], where `Module` takes only the bytes.
#[cfg(any(feature = "jit", feature = "object"))]
pub(crate) trait Definer: Module {
    fn define_compiled(&mut self, id: FuncId, compiled: Compiled) -> ModuleResult<()>;
}

pub(crate) fn unsupported(what: impl Into<String>) -> ModuleError {
    CodegenError::Unsupported(what.into()).into()
}

/// Lets `body` fill an empty function, all of whose blocks it must end.
pub(crate) fn build<E: From<Error>>(
    codegen: &Codegen,
    module: &mut dyn Module,
    function: &mut Function,
    body: impl FnOnce(Emitter) -> Result<(), E>,
) -> Result<(), E> {
    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(function, &mut scratch);
    body(codegen.emitter(module, &mut builder))?;
    // Finalizing a builder asserts this.
    if let Some(block) = builder.func.layout.blocks().find(|it| !is_finished(builder.func, *it)) {
        return Err(error!(Builder, "{block} does not end in a branch or return").into());
    }
    builder.seal_all_blocks();
    builder.finalize(module.target_config());
    Ok(())
}

/// The same ISA with some flags changed, such as `("opt_level", "none")`.
pub(crate) fn isa_with(like: &dyn TargetIsa, changes: &[(&str, &str)]) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    let kept = like.flags().iter().map(|flag| (flag.name, flag.value_string()));
    for (name, value) in kept.chain(changes.iter().map(|&(name, value)| (name, value.into()))) {
        flags.set(name, &value).map_err(|cause| error!(Module, "flag {name}={value}: {cause}"))?;
    }
    let isa = isa::Builder::from_target_isa(like).finish(settings::Flags::new(flags));
    Ok(isa.map_err(ModuleError::from)?)
}

/// Compiles the function that is to be `id`. Unless the code is position-independent, it calls
/// only the functions that are `near` by a relative address: a JIT may map its parts far apart.
pub(crate) fn compile(
    isa: &dyn TargetIsa,
    id: FuncId,
    context: &mut Context,
    near: impl Fn(FuncId) -> bool,
) -> ModuleResult<Compiled> {
    if !isa.flags().is_pic() {
        let names = context.func.params.user_named_funcs();
        for callee in context.func.stencil.dfg.ext_funcs.values_mut() {
            let name = if let ExternalName::User(it) = callee.name { names.get(it) } else { None };
            callee.colocated =
                name.is_some_and(|name| name.namespace == 0 && near(FuncId::from_u32(name.index)));
        }
        for value in context.func.global_values.values_mut() {
            if let GlobalValueData::Symbol { colocated, .. } = value {
                *colocated = false;
            }
        }
    }
    let frame = frame_size(&context.func);
    if frame > MAX_FRAME {
        let most = MAX_FRAME >> 20;
        return Err(unsupported(format!("a stack frame of {frame} bytes; the most is {most} MiB")));
    }
    context.compile(isa, &mut ControlPlane::default())?;
    let compiled = context.compiled_code().ok_or_else(|| unsupported("no code was compiled"))?;
    let convert = |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, id);
    let buffer = &compiled.buffer;
    let mut locations: Vec<_> =
        buffer.get_srclocs_sorted().iter().map(|range| (range.start, range.loc)).collect();
    locations.dedup_by_key(|(_, location)| *location);
    // Only DWARF's form is used, and Windows' cannot describe every frame.
    let has_dwarf = isa.triple().binary_format == target_lexicon::BinaryFormat::Elf;
    let unwind = match has_dwarf.then(|| compiled.create_unwind_info(isa)).transpose()? {
        Some(Some(UnwindInfo::SystemV(info))) => Some(Unwind::Described(info)),
        _ => None,
    };
    Ok(Compiled {
        code: buffer.data().into(),
        alignment: buffer.alignment.into(),
        relocations: buffer.relocs().iter().map(convert).collect(),
        unwind,
        traps: buffer.traps().into(),
        locations,
        is_closure: context.func.name == UserFuncName::user(CLOSURES, id.as_u32()),
    })
}

/// The helper function of that name, defined by `body` if the module lacks it. The name must
/// spell out all that the body depends on. `body` gets the parameters and gives the results.
pub(crate) fn helper(
    f: &mut Emitter,
    name: &str,
    signature: &Signature,
    body: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
) -> Result<FuncId> {
    if let Some(id) = find_function(f, name) {
        return Ok(id);
    }
    require_machine(f, f.target())?;
    let mut function = Function::with_name_signature(UserFuncName::default(), signature.clone());
    build(f.codegen, f.module, &mut function, |mut f| emit_body(&mut f, body))?;
    let id = f.module.declare_function(name, Linkage::Local, signature)?;
    define_local(f, 0, id, function)
}

/// Gives `body` the function's parameters, and returns its results.
pub(super) fn emit_body(
    f: &mut Emitter,
    body: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
) -> Result<()> {
    f.first_value = f.builder.func.dfg.num_values() as u32;
    let entry = f.builder.create_block();
    f.builder.append_block_params_for_function_params(entry);
    continue_in(f, entry);
    let parameters = f.builder.block_params(entry).to_vec();
    let results = body(f, &parameters)?;
    if is_in_open_block(f) {
        f.ins().return_(&results);
    }
    Ok(())
}

/// The module may be the user's, so it does the compiling.
pub(super) fn define_local(
    f: &mut Emitter,
    namespace: u32,
    id: FuncId,
    mut function: Function,
) -> Result<FuncId> {
    function.name = UserFuncName::user(namespace, id.as_u32());
    f.module.define_function(id, &mut Context::for_function(function))?;
    Ok(id)
}
