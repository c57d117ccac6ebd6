//! The instructions for each operation.

use super::builder::{X64, by_size, raw};
use super::convert::convert;
use super::instruction::{Instruction, Virtual};
use super::opcodes::*;
use crate::kernel::emit::machine::{Shape, Value};
use crate::kernel::ir::{Class, Lane, Operation, Operation::*, arithmetic::limits};

pub fn apply(x: &mut X64, operation: Operation, lane: Lane, operands: &[Value]) -> Value {
    let [a, b, c] = [0, 1, 2].map(|place| operands[place.min(operands.len() - 1)]);
    match operation {
        Convert => convert(x, a, lane),
        Reinterpret => Value { shape: a.shape.of(lane), ..a },
        Shift(count) => {
            let family = if count < 0 { &VPSRL } else { &VPSLL };
            shifted(x, &family[by_size(lane) - 2], a, count.unsigned_abs().into())
        }
        ShiftLeft => packed(x, &VPSLLV[by_size(lane) - 2], a, b),
        ShiftRight => packed(x, &VPSRLV[by_size(lane) - 2], a, b),
        Select => select(x, a, b, c),
        And | Or | Xor | Not => logic(x, operation, a, b),
        Equal | Less | LessOrEqual => compare(x, operation, a, b),
        Fused { negates_product, negates_addend } => {
            let family = |all: &'static [[Family; 2]; 2]| {
                &all[usize::from(negates_product)][usize::from(negates_addend)]
            };
            // An addend that is needed again would have to be copied. The later factor seldom is.
            let (earlier, later) = if a.number < b.number { (a, b) } else { (b, a) };
            let instruction = match x.is_invariant(c) && !x.is_invariant(later) {
                true => real(family(&VFMA_ON_FACTOR), earlier, c).onto(raw(later)),
                false => real(family(&VFMA), a, b).onto(raw(c)),
            };
            x.emit(a.shape, instruction)
        }
        _ if lane.is_real() => on_reals(x, operation, a, b),
        _ => on_integers(x, operation, a, b),
    }
}

pub fn uniform(x: &mut X64, shape: Shape, bits: u128) -> Value {
    x.pooled(shape, &|_| bits)
}

/// The form of a family of reals that suits its operands.
pub fn real(family: &'static Family, a: Value, b: Value) -> Instruction<Virtual> {
    let (size, bytes) = (by_size(a.shape.lane) - 2, a.shape.bytes());
    match a.shape.count {
        1 => Instruction::binary(&family[2 + size], 16, raw(a), raw(b)).spanning(bytes),
        _ => Instruction::binary(&family[size], bytes, raw(a), raw(b)),
    }
}

fn packed(x: &mut X64, opcode: &'static Opcode, a: Value, b: Value) -> Value {
    x.emit(a.shape, Instruction::binary(opcode, a.shape.bytes(), raw(a), raw(b)))
}

fn shifted(x: &mut X64, opcode: &'static Opcode, value: Value, bits: i32) -> Value {
    x.emit(
        value.shape,
        Instruction::unary(opcode, value.shape.bytes(), raw(value)).spanning(0).with(bits),
    )
}

fn sign_bit(x: &mut X64, shape: Shape) -> Value {
    uniform(x, shape, limits(Lane::signed(shape.lane.bytes))[0])
}

fn on_reals(x: &mut X64, operation: Operation, a: Value, b: Value) -> Value {
    let instruction = match operation {
        Add => real(&VADD, a, b),
        Subtract => real(&VSUB, a, b),
        Multiply => real(&VMUL, a, b),
        Divide => real(&VDIV, a, b),
        // The instructions keep their second operand.
        Max => real(&VMAX, b, a),
        Min => real(&VMIN, b, a),
        Sqrt => Instruction { a: (a.shape.count == 1).then_some(raw(a)), ..real(&VSQRT, a, a) },
        Floor | Ceiling | Truncate => {
            let round =
                Instruction::unary(&VROUND[by_size(a.shape.lane) - 2], a.shape.bytes(), raw(a));
            // Bit 3 keeps it from signalling an inexact result.
            round.with(9 + i32::from(operation != Floor) + i32::from(operation == Truncate))
        }
        Negate => {
            let sign = sign_bit(x, a.shape);
            return packed(x, &VXORPS, a, sign);
        }
        _ => {
            let others = uniform(x, a.shape, limits(Lane::signed(a.shape.lane.bytes))[1]);
            return packed(x, &VANDPS, a, others);
        }
    };
    x.emit(a.shape, instruction)
}

fn on_integers(x: &mut X64, operation: Operation, a: Value, b: Value) -> Value {
    let (lane, size) = (a.shape.lane, by_size(a.shape.lane));
    let is_native = lane.bytes < 8 || x.has_masks;
    let family = match (operation, lane.class == Class::Unsigned) {
        (Add, _) => &VPADD,
        (Subtract, _) => &VPSUB,
        (Multiply, _) => return product(x, a, b),
        (Divide, _) => return quotient(x, a, b),
        (Negate, _) => {
            let zero = uniform(x, a.shape, 0);
            return packed(x, &VPSUB[size], zero, a);
        }
        (Abs, _) if is_native => {
            return x.emit(a.shape, Instruction::unary(&VPABS[size], a.shape.bytes(), raw(a)));
        }
        (Abs, _) => {
            let negated = on_integers(x, Negate, a, a);
            return on_integers(x, Max, a, negated);
        }
        _ if !is_native => {
            let is_better =
                if operation == Max { compare(x, Less, a, b) } else { compare(x, Less, b, a) };
            return select(x, is_better, b, a);
        }
        (Max, false) => &VPMAXS,
        (Max, true) => &VPMAXU,
        (_, false) => &VPMINS,
        (_, true) => &VPMINU,
    };
    packed(x, &family[size], a, b)
}

fn product(x: &mut X64, a: Value, b: Value) -> Value {
    match a.shape.lane.bytes {
        // The even bytes and the odd ones, each as words.
        1 => {
            let low_bytes =
                x.pooled(Shape::new(Lane::I8, a.shape.bytes().max(2)), &|lane| [0xff, 0][lane % 2]);
            let even = packed(x, &VPMULL[0], a, b);
            let even = packed(x, &VANDPS, even, low_bytes);
            let [a, b] = [a, b].map(|factor| shifted(x, &VPSRLW, factor, 8));
            let odd = packed(x, &VPMULL[0], a, b);
            let odd = shifted(x, &VPSLLW, odd, 8);
            packed(x, &VORPS, even, odd)
        }
        8 if !x.has_masks => {
            let [first, second] = [(a, b), (b, a)].map(|(high, low)| {
                let high = shifted(x, &VPSRL[1], high, 32);
                packed(x, &VPMULUDQ, high, low)
            });
            let crossed = packed(x, &VPADD[3], first, second);
            let (crossed, low) = (shifted(x, &VPSLL[1], crossed, 32), packed(x, &VPMULUDQ, a, b));
            packed(x, &VPADD[3], crossed, low)
        }
        _ => packed(x, &VPMULL[by_size(a.shape.lane) - 1], a, b),
    }
}

/// A double has every integer of 4 bytes, and no quotient of two rounds up to the next integer.
fn quotient(x: &mut X64, a: Value, b: Value) -> Value {
    let [dividend, divisor] = [a, b].map(|value| convert(x, value, Lane::F64));
    let exact = on_reals(x, Divide, dividend, divisor);
    let truncate = Instruction::unary(&VCVT_TO_INTEGER[0][1], exact.shape.bytes(), raw(exact));
    let whole = x.emit(a.shape.of(Lane::I32), truncate);
    convert(x, whole, a.shape.lane)
}

fn logic(x: &mut X64, operation: Operation, a: Value, b: Value) -> Value {
    let compared = x
        .function
        .instruction(raw(b))
        .filter(|it| it.opcode.role == Role::Compares && it.mask.is_none());
    match (operation, compared) {
        (Not, Some(compare @ Instruction { immediate: Some(how), .. })) => {
            return x.emit(a.shape, compare.with(how ^ 4));
        }
        (And, Some(compare)) if x.has_masks && !x.is_invariant(b) => {
            return x.emit(a.shape, compare.under(raw(a)));
        }
        _ => {}
    }
    let is_mask = a.shape.lane.is_mask() && x.has_masks;
    let opcodes = match operation {
        And => [&VANDPS, &KANDQ],
        Or => [&VORPS, &KORQ],
        Xor => [&VXORPS, &KXORQ],
        _ if is_mask => return x.emit(a.shape, Instruction::unary(&KNOTQ, 16, raw(a)).spanning(0)),
        _ => {
            let ones = uniform(x, a.shape, u128::MAX);
            return packed(x, &VXORPS, a, ones);
        }
    };
    match is_mask {
        // These have VEX's length bit set.
        true => x.emit(a.shape, Instruction::binary(opcodes[1], 32, raw(a), raw(b)).spanning(0)),
        false => packed(x, opcodes[0], a, b),
    }
}

pub fn compare(x: &mut X64, operation: Operation, a: Value, b: Value) -> Value {
    let (lane, size) = (a.shape.lane, by_size(a.shape.lane));
    let (shape, is_unsigned) = (a.shape.of(lane.mask()), lane.class == Class::Unsigned);
    let plain = |opcode, a: Value, b| Instruction::binary(opcode, a.shape.bytes(), raw(a), raw(b));
    let how = [Equal, Less].iter().position(|it| *it == operation).map_or(2, |place| place as i32);
    let instruction = match operation {
        // Bit 4 keeps an ordering quiet about NaN, as equality is.
        _ if lane.is_real() => real(&VCMP, a, b).with(if how == 0 { 0 } else { how | 16 }),
        _ if x.has_masks => {
            plain(if is_unsigned { &VPCMPU[size] } else { &VPCMP[size] }, a, b).with(how)
        }
        Equal => plain(&VPCMPEQ[size], a, b),
        Less if is_unsigned => {
            let sign = sign_bit(x, a.shape);
            let [a, b] = [a, b].map(|value| packed(x, &VXORPS, value, sign));
            plain(&VPCMPGT[size], b, a)
        }
        Less => plain(&VPCMPGT[size], b, a),
        _ => {
            let is_greater = compare(x, Less, b, a);
            return logic(x, Not, is_greater, is_greater);
        }
    };
    x.emit(shape, instruction)
}

pub fn select(x: &mut X64, mask: Value, yes: Value, no: Value) -> Value {
    let (size, bytes) = (by_size(yes.shape.lane), yes.shape.bytes());
    if !x.has_masks {
        let is_zero = no == uniform(x, no.shape, 0);
        let blend = Instruction::binary(&VBLENDV[size], bytes, raw(no), raw(yes)).under(raw(mask));
        return if is_zero { packed(x, &VANDPS, yes, mask) } else { x.emit(yes.shape, blend) };
    }
    // A step of a reduction is done under the mask, which halves its latency.
    let families = [&VADD, &VMUL, &VMAX, &VMIN, &VFMA[0][0]];
    let is_step = |it: &Instruction<Virtual>| {
        let is_cheap = match yes.shape.lane.is_real() {
            true => families.iter().any(|family| family[size - 2] == *it.opcode),
            false => [&VPADD, &VPMAXS, &VPMINS].iter().any(|family| family[size] == *it.opcode),
        };
        let starts_as_no =
            it.tied.map_or(it.sources().any(|source| source == raw(no)), |tied| tied == raw(no));
        is_cheap && starts_as_no && it.mask.is_none() && usize::from(it.width) == bytes
    };
    let instruction = match x.function.instruction(raw(yes)).filter(is_step) {
        Some(step) => step.onto(raw(no)),
        None => Instruction::binary(&VPBLENDM[size], bytes, raw(no), raw(yes)),
    };
    x.emit(yes.shape, instruction.under(raw(mask)))
}
