//! From one type of lane to another.

use super::arithmetic::{apply, compare, real, select, uniform};
use super::builder::{X64, by_size, raw};
use super::instruction::{Instruction, Source};
use super::lanes::{by_lanes, concatenate, halves};
use super::opcodes::*;
use crate::kernel::emit::machine::{Shape, Value};
use crate::kernel::ir::arithmetic::{self, limits};
use crate::kernel::ir::{Class, Lane, Operation};

pub fn convert(x: &mut X64, value: Value, to: Lane) -> Value {
    let (from, shape) = (value.shape.lane, value.shape.of(to));
    match (from.is_real(), to.is_real()) {
        _ if from == to || from.is_mask() && x.has_masks => Value { shape, ..value },
        (true, true) if shape.count == 1 => x.emit(shape, real(&VCVT, value, value)),
        (true, true) => resized(x, &VCVT[by_size(from) - 2], value, to),
        (true, false) => saturated(x, value, to),
        (false, true) if from.bytes == 8 && !x.has_masks => by_lanes(x, value, &|x, lane| {
            let (word, zero) = (x.other_bank(lane), uniform(x, lane.shape, 0));
            let opcode = &VCVT_FROM_WORD[by_size(to) - 2];
            x.emit(
                lane.shape.of(to),
                Instruction::binary(opcode, 16, raw(zero), raw(word)).spanning(8),
            )
        }),
        (false, true) => {
            let whole = convert(x, value, Lane::signed(from.bytes.max(4)));
            resized(x, &VCVT_TO_REAL[usize::from(from.bytes / 8)][by_size(to) - 2], whole, to)
        }
        _ if from.bytes < to.bytes => {
            let family = if from.class == Class::Unsigned { &VPMOVZX } else { &VPMOVSX };
            resized(x, &family[pair(from, to)], value, to)
        }
        _ if from.bytes == to.bytes || shape.count == 1 => Value { shape, ..value },
        _ if x.has_masks => {
            let opcode = &VPMOV[pair(to, from)];
            x.emit(
                shape,
                Instruction::new(opcode, value.shape.bytes(), Some(raw(value)), Source::None),
            )
        }
        _ => narrowed(x, value, to),
    }
}

/// The place of two sizes in a family that goes between them.
fn pair(narrow: Lane, wide: Lane) -> usize {
    [0, 2, 3][by_size(narrow)] + by_size(wide) - 1
}

/// The instruction is as wide as the wider of its source and its result.
fn resized(x: &mut X64, opcode: &'static Opcode, value: Value, to: Lane) -> Value {
    let (from, widest) =
        (usize::from(value.shape.lane.bytes), usize::from(value.shape.lane.bytes.max(to.bytes)));
    let width = (widest * usize::from(value.shape.count)).max(16);
    x.emit(
        value.shape.of(to),
        Instruction::unary(opcode, width, raw(value)).spanning(width * from / widest),
    )
}

/// Each 16 bytes gather the low bytes of their lanes.
fn narrowed(x: &mut X64, value: Value, to: Lane) -> Value {
    let (from, kept, bytes) =
        (usize::from(value.shape.lane.bytes), usize::from(to.bytes), value.shape.bytes());
    let pick = |byte: usize| ((byte % 16 / kept * from + byte % kept) % 16) as u128;
    let order = x.pooled(Shape::new(Lane::I8, bytes.max(16)), &pick);
    let gathered =
        x.emit(value.shape, Instruction::binary(&VPSHUFB, bytes, raw(value), raw(order)));
    let retyped = |value: Value| Value { shape: value.shape.of(to), ..value };
    if bytes <= 16 {
        return retyped(gathered);
    }
    let [low, high] = halves(x, gathered).map(retyped);
    concatenate(x, low, high)
}

/// The processor gives the least integer for every real that is out of range, and for NaN.
fn saturated(x: &mut X64, value: Value, to: Lane) -> Value {
    let (from, wide) = (value.shape.lane, Lane::signed(to.bytes.max(4)));
    let (size, shape) = (by_size(from) - 2, value.shape.of(wide));
    let mut whole = match wide.bytes == 8 && !x.has_masks {
        true => by_lanes(x, value, &|x, lane| {
            let truncate =
                Instruction::unary(&VCVT_TO_WORD[size], 16, raw(lane)).spanning(from.bytes.into());
            let word = x.emit(Shape::WORD, truncate);
            x.other_bank(word)
        }),
        false => resized(x, &VCVT_TO_INTEGER[usize::from(wide.bytes / 8)][size], value, wide),
    };
    let [least, most] = limits(Lane::signed(to.bytes))
        .map(|end| arithmetic::convert(end, Lane::signed(to.bytes), wide));
    let beyond = uniform(
        x,
        value.shape,
        arithmetic::from_real(from, 2_f64.powi(8 * i32::from(to.bytes) - 1)),
    );
    let tests = [
        compare(x, Operation::LessOrEqual, beyond, value),
        compare(x, Operation::Equal, value, value),
    ];
    let [is_beyond, is_number] = tests.map(|mask| convert(x, mask, wide.mask()));
    let [least, most, zero] = [least, most, 0].map(|bits| uniform(x, shape, bits));
    if to.bytes < 4 {
        whole = apply(x, Operation::Max, wide, &[whole, least]);
    }
    whole = select(x, is_beyond, most, whole);
    whole = select(x, is_number, whole, zero);
    convert(x, whole, to)
}
