//! Cranelift's types for lanes, and the ways in which lanes move.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value, types};

use crate::clif::{Emitter, float_type, index::integer, integer_type};
use crate::kernel::emit::machine::Shape;
use crate::kernel::ir::Lane;

pub(crate) fn scalar_type(lane: Lane) -> Type {
    if lane.is_real() { float_type(lane.bytes.into()) } else { integer_type(lane.bytes.into()) }
}

pub fn type_for(Shape { lane, count }: Shape) -> Type {
    match scalar_type(lane).by((16 / lane.bytes).into()) {
        Some(vector) if count > 1 => vector,
        _ if lane.is_mask() => types::I8,
        _ => scalar_type(lane),
    }
}

/// A scalar that has these bits.
pub(crate) fn pattern(f: &mut Emitter, ty: Type, bits: u128) -> Value {
    match ty {
        types::F32 => f.ins().f32const(Ieee32::with_bits(bits as u32)),
        types::F64 => f.ins().f64const(Ieee64::with_bits(bits as u64)),
        types::I128 => {
            let [low, high] = [bits, bits >> 64].map(|half| pattern(f, types::I64, half));
            f.ins().iconcat(low, high)
        }
        _ => integer(f, (bits as i64).into(), ty),
    }
}

/// Lane 0 is the lowest, whatever the machine's byte order.
pub fn bits_as(f: &mut Emitter, ty: Type, value: Value) -> Value {
    if f.type_of(value) == ty {
        return value;
    }
    let mut flags = MemFlagsData::new();
    if f.type_of(value).lane_count() != ty.lane_count() {
        flags = flags.with_endianness(Endianness::Little);
    }
    f.ins().bitcast(ty, flags, value)
}

/// A vector whose lane `i`, of `width` bytes, is lane `pick(i)` of `a` followed by `b`. Only
/// patterns that SSE2 has one instruction for are used: any other would need a library call.
pub fn shuffle(
    f: &mut Emitter,
    [a, b]: [Value; 2],
    width: usize,
    pick: impl Fn(usize) -> usize,
) -> Value {
    let ty = f.type_of(a);
    let first = bits_as(f, types::I8X16, a);
    let second = if a == b { first } else { bits_as(f, types::I8X16, b) };
    let order = (0..16).map(|byte| (pick(byte / width) * width + byte % width) as u8);
    let order = f.builder.func.dfg.immediates.push(order.collect());
    let shuffled = f.ins().shuffle(first, second, order);
    bits_as(f, ty, shuffled)
}

/// A vector whose first `width` bytes are this one's next `width`.
pub fn next_bytes(f: &mut Emitter, vector: Value, width: usize) -> Value {
    if width >= 4 {
        return shuffle(f, [vector; 2], width, |lane| lane ^ 1);
    }
    let words = bits_as(f, types::I32X4, vector);
    let shifted = f.ins().ushr_imm_u(words, 8 * width as i64);
    bits_as(f, f.type_of(vector), shifted)
}
