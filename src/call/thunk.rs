//! The calls on x86-64 that no Cranelift signature can make: those whose plan has extra arguments,
//! or needs the stack aligned to more than 16 bytes.
//!
//! Such a call goes to a thunk, with the callee's address as one more word after the arguments on
//! the stack. So a thunk needs no relocation, and serves every callee of that shape.

use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Value, types};
use cranelift_module::{FuncId, Linkage};

use crate::abi::{CallPlan, Content, Location, Machine};
use crate::clif::Emitter;
use crate::clif::symbols::{call_as, find_function};
use crate::error::{Result, error};
use crate::target::Abi;

pub(super) struct Thunk {
    id: FuncId,
    /// The plan's, then a word for each integer register that is still free, then the address.
    signature: Signature,
}

/// The thunk that a call by this plan needs, if any.
pub(super) fn thunk(f: &mut Emitter, plan: &CallPlan) -> Result<Option<Thunk>> {
    if plan.extra_arguments().is_empty() && plan.stack_alignment().is_none() {
        return Ok(None);
    }
    // Windows has four registers for all classes together, and a home on the stack for each.
    let is_windows = plan.target().abi() == Abi::X64Windows;
    let (mut free, mut stack_bytes) = if is_windows { (4, 32) } else { (6, 0) };
    for slot in plan.arguments() {
        match slot.location {
            Location::Stack(offset) => stack_bytes = offset + slot.machine.size().max(8),
            _ if is_windows || matches!(slot.machine, Machine::Integer(_)) => free -= 1,
            _ => {}
        }
    }
    let mut signature = plan.signature();
    signature.params.extend(vec![AbiParam::new(types::I64); free + 1]);

    let extras = load_extras(plan)?;
    let code = match plan.stack_alignment() {
        Some(align) => call_aligned(&extras, stack_bytes, align),
        // jmp [rsp + 8 + stack_bytes]
        None => [&extras[..], &[0xff, 0xa4, 0x24], &(8 + stack_bytes).to_le_bytes()].concat(),
    };
    let digits: String = code.iter().map(|byte| format!("{byte:02x}")).collect();
    let name = format!("fortlift.call.{digits}");
    if let Some(id) = find_function(f, &name) {
        return Ok(Some(Thunk { id, signature }));
    }
    let id = f.module.declare_function(&name, Linkage::Local, &signature)?;
    f.module.define_function_bytes(id, 16, &code, &[])?;
    Ok(Some(Thunk { id, signature }))
}

/// Calls `callee` with the values of the plan's signature.
pub(super) fn call_through(
    f: &mut Emitter,
    Thunk { id, signature }: Thunk,
    callee: Value,
    mut values: Vec<Value>,
) -> Result<Vec<Value>> {
    values.resize(signature.params.len() - 1, f.ins().iconst(types::I64, 0));
    values.push(callee);
    call_as(f, id, signature, &values)
}

fn load_extras(plan: &CallPlan) -> Result<Vec<u8>> {
    let mut code = Vec::new();
    for slot in plan.extra_arguments() {
        code.extend(match (slot.content, slot.location) {
            // mov eax, count
            (Content::VectorCount(count), _) => [0xb8, count, 0, 0, 0],
            // movq, from the xmm register of the same position.
            (_, Location::Register("rcx")) => [0x66, 0x48, 0x0f, 0x7e, 0xc1],
            (_, Location::Register("rdx")) => [0x66, 0x48, 0x0f, 0x7e, 0xca],
            (_, Location::Register("r8")) => [0x66, 0x49, 0x0f, 0x7e, 0xd0],
            (_, Location::Register("r9")) => [0x66, 0x49, 0x0f, 0x7e, 0xd9],
            (_, place) => return Err(error!(Unsupported, "no thunk puts an argument in {place}")),
        });
    }
    Ok(code)
}

/// Pushes the arguments again, so that the first ends up aligned, and calls. Pushing touches each
/// page in turn, as a stack's guard needs. The frame is in `rbp`, where an unwinder can find it.
#[rustfmt::skip]
fn call_aligned(extras: &[u8], stack_bytes: u32, align: u32) -> Vec<u8> {
    let (size, minus_size) = (stack_bytes.to_le_bytes(), stack_bytes.wrapping_neg().to_le_bytes());
    let (mask, callee) = (align.wrapping_neg().to_le_bytes(), (16 + stack_bytes).to_le_bytes());
    [
        &[0x55, 0x48, 0x89, 0xe5][..],          // push rbp; mov rbp, rsp
        &[0x4c, 0x8d, 0x9c, 0x24], &minus_size, // lea r11, [rsp - size]
        &[0x49, 0x81, 0xe3], &mask,             // and r11, -align
        &[0x49, 0x8d, 0xa3], &size,             // lea rsp, [r11 + size]
        &[0x41, 0xbb], &size,                   // mov r11d, size
        &[0x42, 0xff, 0x74, 0x1d, 0x08],        // again: push [rbp + r11 + 8]
        &[0x41, 0x83, 0xeb, 0x08],              // sub r11d, 8
        &[0x75, 0xf5],                          // jnz again
        extras,
        &[0xff, 0x95], &callee,                 // call [rbp + 16 + size]
        &[0xc9, 0xc3],                          // leave; ret
    ]
    .concat()
}
