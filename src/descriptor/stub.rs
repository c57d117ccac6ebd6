//! The code of a trampoline. Cranelift compiles it, so the link goes wherever the ABI puts it.

use cranelift_codegen::ir::{self, InstBuilder, Value};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, binemit::Reloc, control::ControlPlane, isa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{
    DataId, FuncId, ModuleError, ModuleReloc, ModuleRelocTarget, default_libcall_names,
};

use crate::abi::CallPlan;
use crate::clif::{
    Address, Emitter,
    memory::read,
    symbols::{self, import, is_position_independent},
};
use crate::error::{Result, error};

// The fields of its slot that a stub reads. Every machine with a back end has 8-byte pointers.
pub(super) const CODE: i32 = 0;
pub(super) const LINK: i32 = 8;

/// Machine code that runs anywhere once its absolute addresses are filled in.
pub(super) struct Stub {
    pub code: Vec<u8>,
    /// The offset of each address, with its addend and its function. `None` stands for the slot.
    pub addresses: Vec<(u32, i64, Option<FuncId>)>,
    /// The distance between copies.
    pub stride: usize,
}

/// Compiles with absolute addresses, whatever the module's flags are. The pool's symbol stands
/// for the slot.
pub(super) fn compile_stub(
    f: &mut Emitter,
    visible: &CallPlan,
    full: &CallPlan,
    pool: DataId,
) -> Result<Stub> {
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature = visible.signature();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let inner = &mut f.codegen.emitter(f.module, &mut builder);
    let mut arguments = inner.enter(visible)?;
    let slot = data_address(inner, pool);
    let code = word(inner, slot, CODE);
    arguments.push(word(inner, slot, LINK).into());
    let result = inner.call(code, full, &arguments)?;
    inner.leave(visible, result)?;
    builder.seal_all_blocks();
    builder.finalize(f.module.target_config());
    context.func.dfg.ext_funcs.values_mut().for_each(|callee| callee.colocated = false);
    context.func.global_values.values_mut().for_each(|value| set_near(value, false));

    let mut flags = settings::builder();
    for (name, value) in [("enable_probestack", "true"), ("probestack_strategy", "inline")] {
        flags.set(name, value).map_err(|cause| error!(Module, "{name}: {cause}"))?;
    }
    let isa = isa::Builder::from_target_isa(f.module.isa());
    let isa = isa.finish(settings::Flags::new(flags)).map_err(ModuleError::from)?;
    let compiled = context.compile(&*isa, &mut ControlPlane::default());
    let buffer = compiled.map_err(ModuleError::from)?.buffer.clone();
    let mut addresses = Vec::new();
    for relocation in buffer.relocs() {
        let ModuleReloc { offset, kind, name, addend } =
            ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        let function = match (kind, name) {
            (Reloc::Abs8, ModuleRelocTarget::User { namespace, index }) => {
                (namespace == 0).then(|| FuncId::from_u32(index))
            }
            (Reloc::Abs8, ModuleRelocTarget::LibCall(call @ ir::LibCall::Memcpy)) => {
                let signature = symbols::signature(f, &[f.pointer; 3], &[f.pointer]);
                Some(import(f, &default_libcall_names()(call), &signature)?)
            }
            (kind, name) => {
                return Err(error!(Unsupported, "a trampoline cannot hold {kind} of {name}"));
            }
        };
        addresses.push((offset, addend, function));
    }
    let stride = buffer.data().len().next_multiple_of(buffer.alignment.max(16) as usize);
    Ok(Stub { code: buffer.data().into(), addresses, stride })
}

pub(super) fn data_address(f: &mut Emitter, id: DataId) -> Value {
    let (near, word) = (is_position_independent(f), f.pointer);
    let symbol = f.module.declare_data_in_func(id, f.builder.func);
    set_near(&mut f.builder.func.global_values[symbol], near);
    f.ins().symbol_value(word, symbol)
}

pub(super) fn word(f: &mut Emitter, address: Value, field: i32) -> Value {
    read(f, f.pointer, Address::from(address).plus(field))
}

fn set_near(value: &mut ir::GlobalValueData, near: bool) {
    if let ir::GlobalValueData::Symbol { colocated, .. } = value {
        *colocated = near;
    }
}
