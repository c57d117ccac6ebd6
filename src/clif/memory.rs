//! Addresses, stack slots, loads and stores.

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Type, Value};

use super::index::{add, materialize};
use super::{Emitter, Index, symbols::call_libc};
use crate::error::Result;
use crate::target::Abi;

/// For the user's data, which need not be aligned.
pub(crate) const DATA: MemFlagsData = MemFlagsData::new().with_notrap();
/// For descriptors and our own stack slots.
pub(crate) const OWN: MemFlagsData = MemFlagsData::trusted();

/// A base and a constant offset, which are added only when the address is needed as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub base: Value,
    pub offset: i64,
}

impl From<Value> for Address {
    fn from(base: Value) -> Self {
        Self { base, offset: 0 }
    }
}

impl Address {
    pub fn plus(self, bytes: impl Into<i64>) -> Self {
        Self { offset: self.offset.wrapping_add(bytes.into()), ..self }
    }
}

/// The address of a new stack slot.
pub(crate) fn stack(f: &mut Emitter, size: u32, align: u32) -> Value {
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size, align.trailing_zeros() as u8);
    let (slot, pointer) = (f.builder.create_sized_stack_slot(slot), f.pointer);
    f.ins().stack_addr(pointer, slot, 0)
}

/// The same for a C value. Cranelift aligns a slot only within the frame, and the frame to no more
/// than the ABI asks.
pub(crate) fn aligned_stack(f: &mut Emitter, size: u32, align: u32) -> Value {
    let frame = if f.target().abi() == Abi::S390x { 8 } else { 16 };
    if align <= frame {
        return stack(f, size, frame);
    }
    let start = stack(f, size + align - frame, frame);
    let last = f.ins().iadd_imm_u(start, i64::from(align - 1));
    f.ins().band_imm_s(last, -i64::from(align))
}

/// Stack memory that holds a call's arguments, and that the next such call may use again.
pub(crate) fn passing_block(f: &mut Emitter, size: u32) -> Value {
    let empty =
        || f.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 4));
    let (slot, pointer) = (*f.passing_slot.get_or_insert_with(empty), f.pointer);
    let room = &mut f.builder.func.sized_stack_slots[slot].size;
    *room = size.max(*room);
    f.ins().stack_addr(pointer, slot, 0)
}

pub(crate) fn advance(f: &mut Emitter, address: Address, bytes: Index) -> Address {
    match bytes {
        Index::Constant(bytes) => address.plus(bytes),
        Index::Value(_) => {
            let bytes = materialize(f, bytes);
            Address { base: f.ins().iadd(address.base, bytes), ..address }
        }
    }
}

pub(crate) fn resolve(f: &mut Emitter, address: Address) -> Value {
    let sum = add(f, address.base, address.offset);
    materialize(f, sum)
}

pub(crate) fn read(f: &mut Emitter, ty: Type, address: impl Into<Address>) -> Value {
    let (base, offset) = reach(f, address.into());
    f.ins().load(ty, DATA, base, offset)
}

pub(crate) fn write(f: &mut Emitter, value: Value, address: impl Into<Address>) {
    let (base, offset) = reach(f, address.into());
    f.ins().store(DATA, value, base, offset);
}

fn reach(f: &mut Emitter, address: Address) -> (Value, i32) {
    // Half the range, since back ends add to the offset for the halves of an `i128`.
    match i32::try_from(address.offset) {
        Ok(offset) if offset.unsigned_abs() < 1 << 30 => (address.base, offset),
        _ => (resolve(f, address), 0),
    }
}

pub(crate) fn copy_bytes(f: &mut Emitter, to: Value, from: Value, bytes: Index) -> Result<()> {
    let bytes = materialize(f, bytes);
    call_libc(f, "memcpy", &[to, from, bytes], 1).map(drop)
}
