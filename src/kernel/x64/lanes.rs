//! The ways in which lanes move within registers.

use super::builder::{X64, by_size, raw};
use super::instruction::{Instruction, Source};
use super::opcodes::*;
use crate::kernel::emit::machine::{Shape, Value};
use crate::kernel::ir::Lane;

pub fn halves(x: &mut X64, vector: Value) -> [Value; 2] {
    let (shape, bytes) =
        (Shape { count: vector.shape.count / 2, ..vector.shape }, vector.shape.bytes());
    let high = match bytes {
        32 | 64 => {
            Instruction::new(&VEXTRACT[bytes / 64], bytes, Some(raw(vector)), Source::None).with(1)
        }
        16 => Instruction::binary(&VUNPCKH[1], 16, raw(vector), raw(vector)),
        _ => Instruction::unary(&VPSRLDQ, 16, raw(vector)).with(bytes as i32 / 2),
    };
    [Value { shape, ..vector }, x.emit(shape, high.spanning(0))]
}

pub fn concatenate(x: &mut X64, low: Value, high: Value) -> Value {
    let (shape, bytes) = (Shape { count: 2 * low.shape.count, ..low.shape }, low.shape.bytes());
    let join = Instruction::binary(&JOIN[bytes.ilog2() as usize], 2 * bytes, raw(low), raw(high));
    let join = match bytes {
        ..4 => join,
        4 => join.spanning(4).with(0x10),
        8 => join.spanning(8),
        _ => join.spanning(bytes).with(1),
    };
    x.emit(shape, join)
}

/// A vector whose unit `i`, of 4 or 8 bytes, is this one's unit `pick(i)`.
pub fn permute(x: &mut X64, vector: Value, unit: usize, pick: impl Fn(usize) -> usize) -> Value {
    let (words, bytes) = (unit / 4, vector.shape.bytes());
    let pick = |word: usize| pick(word / words) * words + word % words;
    let instruction = if bytes <= 16 {
        let order = (0..4).map(|word| pick(word) << (2 * word)).sum::<usize>();
        Instruction::unary(&VPERMILPS, 16, raw(vector)).with(order as i32)
    } else {
        let order = x.pooled(Shape::new(Lane::I32, bytes / 4), &|word| pick(word) as u128);
        Instruction::binary(&VPERMPS, bytes, raw(order), raw(vector))
    };
    x.emit(vector.shape, instruction)
}

/// Within each 16 bytes, 8 come from the first vector and 8 from the second.
pub fn separate(x: &mut X64, [a, b]: [Value; 2], in_order: bool) -> [Value; 2] {
    let (bytes, half) = (a.shape.bytes(), a.shape.bytes() / 16);
    [(&VUNPCKL[1], 0x88), (&VUNPCKH[1], 0xdd)].map(|(unpack, order)| {
        let instruction = match a.shape.lane.bytes {
            4 => Instruction::binary(&VSHUFPS, bytes, raw(a), raw(b)).with(order),
            _ => Instruction::binary(unpack, bytes, raw(a), raw(b)),
        };
        let part = x.emit(a.shape, instruction);
        if in_order && half > 1 {
            permute(x, part, 8, |unit| unit % half * 2 + unit / half)
        } else {
            part
        }
    })
}

pub fn interleave(x: &mut X64, mut parts: [Value; 2], in_order: bool) -> [Value; 2] {
    let (shape, half) = (parts[0].shape, parts[0].shape.bytes() / 16);
    if in_order && half > 1 {
        parts = parts.map(|part| permute(x, part, 8, |unit| unit / 2 + unit % 2 * half));
    }
    [&VUNPCKL, &VUNPCKH].map(|family| {
        let opcode = &family[by_size(shape.lane) - 2];
        x.emit(shape, Instruction::binary(opcode, shape.bytes(), raw(parts[0]), raw(parts[1])))
    })
}

/// For what has no vector instruction.
pub fn by_lanes(x: &mut X64, vector: Value, one: &dyn Fn(&mut X64, Value) -> Value) -> Value {
    if vector.shape.count == 1 {
        return one(x, vector);
    }
    let [low, high] = halves(x, vector).map(|half| by_lanes(x, half, one));
    concatenate(x, low, high)
}
