//! Cuts C values into a plan's pieces, and puts them together again.

use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value, types};
use smallvec::{SmallVec, smallvec};

use super::CValue;
use crate::abi::{CType, CallPlan, Content, Layout, Machine, Operand, Slot};
use crate::clif::memory::{aligned_stack, resolve, stack, write};
use crate::clif::{Address, Emitter, index::materialize, integer_type, memory, symbols::call_libc};
use crate::error::Result;

/// `size` bytes of a value, from `offset`, in the least significant bytes of `value`.
#[derive(Clone, Copy)]
struct Chunk {
    offset: u32,
    size: u32,
    value: Value,
}

type Chunks = SmallVec<[Chunk; 4]>;

/// The value for one slot that is a piece of `value`, or a copy of it.
pub(super) fn take_apart(
    f: &mut Emitter,
    plan: &CallPlan,
    slot: &Slot,
    ty: &CType,
    value: CValue,
) -> Result<Value> {
    let (Layout { size: whole, align }, machine) =
        (plan.target().layout(ty)?, plan.value_type(slot));
    match (slot.content, slot.machine, value) {
        // Cranelift copies the block itself, but it reads whole eightbytes.
        (_, Machine::Block(size), CValue::Memory(address)) if size == whole => Ok(address),
        (Content::Piece { offset, size, .. }, _, _)
            if !matches!(slot.machine, Machine::Block(_)) =>
        {
            let chunks = match value {
                CValue::Memory(address) if size == machine.bytes() => {
                    return Ok(memory::read(f, machine, Address::from(address).plus(offset)));
                }
                CValue::Memory(address) => {
                    return Ok(read_exactly(f, address, offset, size, machine));
                }
                _ => chunks(f, value),
            };
            Ok(regroup(f, &chunks, offset, size, machine))
        }
        _ => {
            let copy = aligned_stack(f, whole.next_multiple_of(8), align);
            let is_block = matches!(slot.machine, Machine::Block(_));
            let value = if is_block { in_vectors(f, value) } else { value };
            write_c_value(f, value, whole, copy)?;
            Ok(copy)
        }
    }
}

/// Cranelift copies a block with `memcpy`, whose loads of 16 bytes would stall on two stores of 8.
fn in_vectors(f: &mut Emitter, value: CValue) -> CValue {
    let mut join = |part| match f.type_of(part) {
        types::I128 => reinterpret(f, part, types::I64X2),
        _ => part,
    };
    match value {
        CValue::Scalar(only) => CValue::Scalar(join(only)),
        CValue::Pair(first, second) => CValue::Pair(join(first), join(second)),
        CValue::Memory(_) => value,
    }
}

/// The operand `of`, from the slots that carry it and the values in them.
pub(super) fn put_together(
    f: &mut Emitter,
    plan: &CallPlan,
    ty: &CType,
    carriers: &[(&Slot, Value)],
) -> Result<CValue> {
    let parts = plan.target().part_types(ty)?;
    let mut chunks = Chunks::new();
    for &(slot, value) in carriers {
        match (slot.content, slot.machine) {
            (_, Machine::Block(_)) | (Content::Address(_), _) => {
                return Ok(read_c_value(f, &parts, value));
            }
            (Content::Piece { offset, size, .. }, _) => chunks.push(Chunk { offset, size, value }),
            (Content::Padding | Content::VectorCount(_), _) => {}
        }
    }
    let mut part =
        |position: u32, ty: Type| regroup(f, &chunks, position * ty.bytes(), ty.bytes(), ty);
    Ok(match parts[..] {
        [only] => CValue::Scalar(part(0, only)),
        [first, second] => CValue::Pair(part(0, first), part(1, second)),
        _ => {
            // A piece is stored whole, so the last may reach past the struct's end.
            let Layout { size, align } = plan.target().layout(ty)?;
            let place = aligned_stack(f, size.next_multiple_of(8) + 8, align);
            for chunk in chunks {
                write(f, chunk.value, Address::from(place).plus(chunk.offset));
            }
            CValue::Memory(place)
        }
    })
}

pub(crate) fn read_c_value(f: &mut Emitter, parts: &[Type], address: impl Into<Address>) -> CValue {
    let address = address.into();
    match *parts {
        [only] => CValue::Scalar(memory::read(f, only, address)),
        [first, second] => CValue::Pair(
            memory::read(f, first, address),
            memory::read(f, second, address.plus(first.bytes())),
        ),
        _ => CValue::Memory(resolve(f, address)),
    }
}

pub(crate) fn write_c_value(
    f: &mut Emitter,
    value: CValue,
    size: u32,
    to: impl Into<Address>,
) -> Result<()> {
    let to = to.into();
    match value {
        CValue::Memory(from) if size > 128 => {
            let arguments = [resolve(f, to), from, materialize(f, size.into())];
            call_libc(f, "memmove", &arguments, 1)?;
        }
        CValue::Memory(from) => {
            // The two places may overlap, so all is read before anything is written.
            let read = |(offset, size)| {
                (offset, memory::read(f, integer_type(size), Address::from(from).plus(offset)))
            };
            let words: Vec<_> = words(0, size).map(read).collect();
            words.into_iter().for_each(|(offset, word)| write(f, word, to.plus(offset)));
        }
        _ => chunks(f, value).iter().for_each(|part| write(f, part.value, to.plus(part.offset))),
    }
    Ok(())
}

/// A value for a slot that carries nothing.
pub(super) fn padding(f: &mut Emitter, plan: &CallPlan, slot: &Slot) -> Value {
    match slot.machine {
        Machine::Block(size) => stack(f, size, 8),
        _ => regroup(f, &[], 0, 0, plan.value_type(slot)),
    }
}

fn chunks(f: &Emitter, value: CValue) -> Chunks {
    let chunk = |position, value| {
        let size = f.type_of(value).bytes();
        Chunk { offset: position * size, size, value }
    };
    match value {
        CValue::Scalar(only) => smallvec![chunk(0, only)],
        CValue::Pair(first, second) => smallvec![chunk(0, first), chunk(1, second)],
        CValue::Memory(_) => smallvec![],
    }
}

/// Reads a piece of odd size, and not a byte beyond it.
fn read_exactly(f: &mut Emitter, address: Value, offset: u32, size: u32, ty: Type) -> Value {
    let chunks: Chunks = words(offset, size)
        .map(|(offset, size)| {
            let value = memory::read(f, integer_type(size), Address::from(address).plus(offset));
            Chunk { offset, size, value }
        })
        .collect();
    regroup(f, &chunks, offset, size, ty)
}

/// Bytes `offset..offset + size` of the value that the chunks make up, as a `ty`. Only
/// little-endian ABIs cut values anywhere but between their parts.
fn regroup(f: &mut Emitter, chunks: &[Chunk], offset: u32, size: u32, ty: Type) -> Value {
    let end = offset + size;
    if let Some(same) = chunks.iter().find(|chunk| (chunk.offset, chunk.size) == (offset, size)) {
        return reinterpret(f, same.value, ty);
    }
    if size > 8 {
        let low = regroup(f, chunks, offset, 8, types::I64);
        let high = regroup(f, chunks, offset + 8, size - 8, types::I64);
        let both = f.ins().iconcat(low, high);
        return reinterpret(f, both, ty);
    }
    let mut word = None;
    for chunk in
        chunks.iter().filter(|chunk| chunk.offset < end && offset < chunk.offset + chunk.size)
    {
        let Chunk { offset: start, size, value } = half_at(f, *chunk, offset);
        let mut bits = reinterpret(f, value, types::I64);
        if size < f.type_of(value).bytes() && start + size < end {
            bits = f.ins().band_imm_u(bits, (1 << (8 * size)) - 1);
        }
        let shift = 8 * i64::from(start.abs_diff(offset));
        if start != offset {
            bits = if start > offset {
                f.ins().ishl_imm_u(bits, shift)
            } else {
                f.ins().ushr_imm_u(bits, shift)
            };
        }
        word = Some(word.map_or(bits, |word| f.ins().bor(word, bits)));
    }
    let word = word.unwrap_or_else(|| f.ins().iconst(types::I64, 0));
    reinterpret(f, word, ty)
}

/// Of a chunk of more than eight bytes, the half that holds `offset`.
fn half_at(f: &mut Emitter, chunk: Chunk, offset: u32) -> Chunk {
    if chunk.size <= 8 {
        return chunk;
    }
    let bits = reinterpret(f, chunk.value, types::I128);
    let (low, high) = f.ins().isplit(bits);
    match offset < chunk.offset + 8 {
        true => Chunk { size: 8, value: low, ..chunk },
        false => Chunk { offset: chunk.offset + 8, size: chunk.size - 8, value: high },
    }
}

/// The same bits in another type, cut or extended with zeros.
pub(crate) fn reinterpret(f: &mut Emitter, value: Value, to: Type) -> Value {
    let from = f.type_of(value);
    let (from_bits, to_bits) = (integer_type(from.bytes()), integer_type(to.bytes()));
    if from == to {
        value
    } else if from_bits == to_bits {
        f.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    } else {
        let bits = reinterpret(f, value, from_bits);
        let bits = match from.bytes() < to.bytes() {
            true => f.ins().uextend(to_bits, bits),
            false => f.ins().ireduce(to_bits, bits),
        };
        reinterpret(f, bits, to)
    }
}

/// The offsets and sizes of the fewest words, of eight bytes or less, that cover a range.
fn words(mut offset: u32, size: u32) -> impl Iterator<Item = (u32, u32)> {
    let end = offset + size;
    std::iter::from_fn(move || {
        let size = 1 << (end - offset).min(8).checked_ilog2()?;
        offset += size;
        Some((offset - size, size))
    })
}

impl CallPlan {
    /// A character result is the caller's buffer, so it counts as a first argument.
    pub(super) fn input_types(&self) -> impl Iterator<Item = &CType> {
        let buffer = self.prototype().result().filter(|ty| **ty == CType::Character);
        buffer.into_iter().chain(self.prototype().parameters())
    }

    /// The same, with variadic arguments as C promotes them.
    pub(super) fn passed_types(&self) -> impl Iterator<Item = &CType> {
        let types = self.input_types().enumerate();
        types.map(|(position, ty)| self.prototype().promotion(position).unwrap_or(ty))
    }

    /// The result, unless it is such a buffer.
    pub(super) fn output_type(&self) -> Option<&CType> {
        self.prototype().result().filter(|ty| **ty != CType::Character)
    }

    /// The position in `input_types` of what an argument slot carries.
    pub(super) fn input_of(&self, slot: &Slot) -> Option<usize> {
        let has_buffer = self.prototype().result() == Some(&CType::Character);
        match slot.operand()? {
            Operand::Argument(position) => Some(position + usize::from(has_buffer)),
            Operand::Result => has_buffer.then_some(0),
        }
    }
}
