//! A function's own memory: its stack slots, and its automatic objects.
//!
//! Cranelift has no `alloca`, so each thread has a second stack for automatic objects, whose pointer
//! moves where Flang would move the machine's. Large variables of fixed size are there too.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value, types::I64};

use super::context::{Automatics, Context, Storage};
use super::notes;
use super::operands::storage_address;
use crate::clif::index::materialize;
use crate::clif::memory::{read, write};
use crate::clif::symbols::call_libc;
use crate::clif::{Address, frame::MAX_FRAME};
use crate::compiler::fir::{Operation, TypeId};
use crate::error::{Result, ensure, error};

/// The C function that the program's host must supply. It gives the address of two words of the
/// calling thread: the first free address of its stack, and the end. Both are multiples of 16.
pub const AUTOMATIC_STACK: &str = "run.automatic_stack";

pub fn slot(cx: &mut Context, size: u64) -> Result<Storage> {
    cx.frame.size += size.next_multiple_of(16);
    ensure!(
        cx.frame.size <= MAX_FRAME,
        Limit,
        "a procedure's temporaries take {MAX_FRAME} bytes at most"
    );
    let align = if size > 8 { 4 } else { 3 };
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size.max(1) as u32, align);
    Ok(Storage::Stack(cx.f.builder.create_sized_stack_slot(slot)))
}

/// The address of a new slot of that size.
pub fn scratch(cx: &mut Context, size: u64) -> Result<Value> {
    slot(cx, size).map(|slot| storage_address(cx, slot))
}

pub fn temporary(cx: &mut Context, ty: TypeId) -> Result<Value> {
    scratch(cx, cx.unit.size(ty)?)
}

/// Finds the second stack, if the function needs it, and makes room for its large variables.
pub fn begin_automatics(cx: &mut Context, function: &Operation) -> Result<()> {
    let large_bytes = cx.facts.large_bytes;
    if cx.facts.has_automatics || large_bytes > 0 {
        let start = notes::mark(cx);
        let limits = call_libc(cx.f, AUTOMATIC_STACK, &[], 1)?[0].into();
        notes::as_pure(cx, start);
        cx.frame.automatics = Some(Automatics { limits, base: read(cx.f, I64, limits) });
    }
    if large_bytes > 0 {
        let bytes = materialize(cx.f, large_bytes.into());
        automatic(cx, function, bytes)?;
    }
    Ok(())
}

pub fn automatic(cx: &mut Context, owner: &Operation, bytes: Value) -> Result<Address> {
    let outside = || error!(InvalidFir, "an automatic object needs a function to be in");
    let limits = cx.frame.automatics.ok_or_else(outside)?.limits;
    cx.locate(owner);
    let f = &mut *cx.f;
    let (object, end) = (read(f, I64, limits), read(f, I64, limits.plus(8)));
    let room = f.ins().isub(end, object);
    let is_full = f.ins().icmp(IntCC::UnsignedGreaterThan, bytes, room);
    f.fail_if(is_full, "there is no memory for {} bytes of local variables", &[bytes.into()])?;
    let size = f.ins().iadd_imm_u(bytes, 15);
    let size = f.ins().band_imm_s(size, -16);
    let next = f.ins().iadd(object, size);
    write(f, next, limits);
    Ok(object.into())
}

/// The first free address, if the function has automatic objects.
pub fn mark(cx: &mut Context) -> Option<Value> {
    cx.frame.automatics.map(|automatics| read(cx.f, I64, automatics.limits))
}

/// Frees every object that is newer than the mark.
pub fn release_to(cx: &mut Context, mark: Option<Value>) {
    if let Some((mark, automatics)) = mark.zip(cx.frame.automatics) {
        write(cx.f, mark, automatics.limits);
    }
}
