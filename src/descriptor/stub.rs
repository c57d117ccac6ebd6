//! The code of a trampoline. Cranelift compiles it, so the link goes wherever the ABI puts it.

use cranelift_codegen::gimli::{self, write::EhFrame, write::EndianVec, write::FrameTable};
use cranelift_codegen::ir::{self, Value};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, binemit::Reloc};
use cranelift_module::{DataId, FuncId, ModuleReloc, ModuleRelocTarget, default_libcall_names};

use crate::abi::CallPlan;
use crate::clif::define::{Unwind, build, compile, isa_with};
use crate::clif::symbols::{data_address, import_from_c};
use crate::clif::{Address, Emitter, memory::read, symbols};
use crate::error::{Result, error};

// The fields of its slot that a stub reads. Every machine with a back end has 8-byte pointers.
pub(super) const CODE: i32 = 0;
pub(super) const LINK: i32 = 8;

const FLAGS: [(&str, &str); 4] = [
    ("is_pic", "false"),
    ("use_colocated_libcalls", "false"),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
];

/// Machine code that runs anywhere once its absolute addresses are filled in.
pub(super) struct Stub {
    pub code: Vec<u8>,
    /// The offset of each address, with its addend and its function. `None` stands for the slot.
    pub addresses: Vec<(u32, i64, Option<FuncId>)>,
    /// The distance between copies.
    pub stride: usize,
    /// An `.eh_frame` section for the stub, or nothing. It describes only the prologue, so once its
    /// range is all the copies, it is right for the call in each.
    pub frames: Vec<u8>,
    /// The offset there of two words: the start of that range, and its length.
    pub range: i32,
}

/// Compiles with absolute addresses, whatever the module's flags are. The pool's symbol stands
/// for the slot.
pub(super) fn compile_stub(
    f: &mut Emitter,
    visible: &CallPlan,
    full: &CallPlan,
    pool: DataId,
) -> Result<Stub> {
    let mut context = Context::new();
    context.func.signature = visible.signature();
    build(f.codegen, f.module, &mut context.func, |mut f| {
        let mut arguments = f.enter(visible)?;
        let slot = data_address(&mut f, pool);
        let code = word(&mut f, slot, CODE);
        arguments.push(word(&mut f, slot, LINK).into());
        let result = f.call(code, full, &arguments)?;
        f.leave(visible, result)
    })?;
    let isa = isa_with(f.module.isa(), &FLAGS)?;
    let compiled = compile(&*isa, FuncId::from_u32(0), &mut context, |_| false)?;
    let mut addresses = Vec::new();
    for ModuleReloc { offset, kind, name, addend } in compiled.relocations {
        let function = match (kind, name) {
            (Reloc::Abs8, ModuleRelocTarget::User { namespace, index }) => {
                (namespace == 0).then(|| FuncId::from_u32(index))
            }
            (Reloc::Abs8, ModuleRelocTarget::LibCall(call @ ir::LibCall::Memcpy)) => {
                let signature = symbols::signature(f, &[f.pointer; 3], &[f.pointer]);
                Some(import_from_c(f, &default_libcall_names()(call), &signature)?)
            }
            (kind, name) => {
                return Err(error!(Unsupported, "a trampoline cannot hold {kind} of {name}"));
            }
        };
        addresses.push((offset, addend, function));
    }
    let stride = compiled.code.len().next_multiple_of(compiled.alignment.max(16) as usize);
    let (frames, range) = frames(&*isa, compiled.unwind)?;
    Ok(Stub { code: compiled.code, addresses, stride, frames, range })
}

fn frames(isa: &dyn TargetIsa, unwind: Option<Unwind>) -> Result<(Vec<u8>, i32)> {
    let (Some(common), Some(Unwind::Described(unwind))) = (isa.create_systemv_cie(), unwind) else {
        return Ok(Default::default());
    };
    let (mut table, mut section) =
        (FrameTable::default(), EhFrame(EndianVec::new(gimli::NativeEndian)));
    let common = table.add_cie(common);
    table.add_fde(common, unwind.to_fde(gimli::write::Address::Constant(0)));
    let written = table.write_eh_frame(&mut section);
    written.map_err(|cause| error!(Module, "cannot write .eh_frame: {cause}"))?;
    let bytes = [section.0.slice(), &[0; 4]].concat();
    // The range follows the common entry, with its length, and two more fields of four bytes.
    let common_bytes = bytes.first_chunk().copied().map_or(0, i32::from_ne_bytes);
    Ok((bytes, common_bytes + 12))
}

pub(super) fn word(f: &mut Emitter, address: Value, field: i32) -> Value {
    read(f, f.pointer, Address::from(address).plus(field))
}
