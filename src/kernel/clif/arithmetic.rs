//! A kernel's operations in Cranelift's IR, alike for scalars and vectors.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, InstructionData, Type, Value, types};
use target_lexicon::Architecture;

use super::lanes::{bits_as, pattern, type_for};
use crate::clif::{Emitter, index::integer};
use crate::kernel::emit::machine::{self, Shape};
use crate::kernel::ir::{Class, Lane, Operation, Operation::*};

/// `shape` is the result's.
pub fn apply(
    f: &mut Emitter,
    operation: Operation,
    shape: Shape,
    operands: &[machine::Value],
) -> Value {
    let [a, b, c] =
        [0, 1, 2].map(|it| Value::from_u32(operands[it.min(operands.len() - 1)].number));
    let from = operands[0].shape.lane;
    match operation {
        Select => choose(f, a, b, c),
        Convert if shape.count == 1 => convert_scalar(f, a, from, type_for(shape)),
        Convert => convert_vector(f, a, from, type_for(shape)),
        Reinterpret => bits_as(f, type_for(shape), a),
        Fused { negates_product, negates_addend } => {
            let [a, c] = [(a, negates_product), (c, negates_addend)]
                .map(|(value, is_negated)| if is_negated { f.ins().fneg(value) } else { value });
            f.ins().fma(a, b, c)
        }
        _ if from.is_real() => on_reals(f, operation, a, b),
        _ => on_integers(f, operation, from, a, b),
    }
}

fn on_reals(f: &mut Emitter, operation: Operation, a: Value, b: Value) -> Value {
    match operation {
        Add => f.ins().fadd(a, b),
        Subtract => f.ins().fsub(a, b),
        Multiply => f.ins().fmul(a, b),
        Divide => f.ins().fdiv(a, b),
        Negate => f.ins().fneg(a),
        Abs => f.ins().fabs(a),
        Sqrt => f.ins().sqrt(a),
        Floor => f.ins().floor(a),
        Ceiling => f.ins().ceil(a),
        Truncate => f.ins().trunc(a),
        Less => f.ins().fcmp(FloatCC::LessThan, a, b),
        LessOrEqual => f.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
        // In exactly this form they are one instruction on x86-64; `fmax` would spread NaN.
        Max | Min => {
            let (low, high) = if operation == Max { (a, b) } else { (b, a) };
            let better = f.ins().fcmp(FloatCC::LessThan, low, high);
            match f.type_of(a).is_vector() {
                true => choose(f, better, b, a),
                false => f.ins().select(better, b, a),
            }
        }
        _ => f.ins().fcmp(FloatCC::Equal, a, b),
    }
}

fn on_integers(f: &mut Emitter, operation: Operation, lane: Lane, a: Value, b: Value) -> Value {
    let unsigned = lane.class == Class::Unsigned;
    let less = if unsigned { IntCC::UnsignedLessThan } else { IntCC::SignedLessThan };
    let wide = lane.bytes == 16;
    match operation {
        Add => f.ins().iadd(a, b),
        Subtract => f.ins().isub(a, b),
        Multiply => f.ins().imul(a, b),
        Divide if unsigned => {
            let one = pattern(f, f.type_of(a), 1);
            let divisor = f.ins().umax(b, one);
            f.ins().udiv(a, divisor)
        }
        Divide => quotient(f, a, b),
        Shift(count @ 0..) => f.ins().ishl_imm_u(a, i64::from(count)),
        Shift(count) => f.ins().ushr_imm_u(a, -i64::from(count)),
        ShiftLeft | ShiftRight => {
            let count = integer(f, b.into(), types::I32);
            if operation == ShiftLeft { f.ins().ishl(a, count) } else { f.ins().ushr(a, count) }
        }
        Negate => f.ins().ineg(a),
        Abs => {
            let negated = f.ins().ineg(a);
            on_integers(f, Max, lane, a, negated)
        }
        Max | Min if wide => {
            let better = if operation == Max { less } else { less.swap_args() };
            let better = f.ins().icmp(better, a, b);
            choose(f, better, b, a)
        }
        Max if unsigned => f.ins().umax(a, b),
        Min if unsigned => f.ins().umin(a, b),
        Max => f.ins().smax(a, b),
        Min => f.ins().smin(a, b),
        And => f.ins().band(a, b),
        Or => f.ins().bor(a, b),
        Xor => f.ins().bxor(a, b),
        Not if lane.is_mask() && !f.type_of(a).is_vector() => f.ins().bxor_imm_u(a, 1),
        Not => f.ins().bnot(a),
        Less => f.ins().icmp(less, a, b),
        LessOrEqual => f.ins().icmp(less.complement().swap_args(), a, b),
        _ => f.ins().icmp(IntCC::Equal, a, b),
    }
}

/// `sdiv` can trap on a divisor of -1, where the product is what is wanted. It traps on 0 too,
/// which is left only in elements whose quotient is not used.
fn quotient(f: &mut Emitter, a: Value, b: Value) -> Value {
    let one = pattern(f, f.type_of(a), 1);
    let next = f.ins().iadd(b, one);
    let traps = f.ins().icmp(IntCC::UnsignedLessThanOrEqual, next, one);
    let divisor = f.ins().select(traps, one, b);
    let (quotient, product) = (f.ins().sdiv(a, divisor), f.ins().imul(a, b));
    f.ins().select(traps, product, quotient)
}

/// Without a branch, which a mask in no order would mispredict.
fn choose(f: &mut Emitter, mask: Value, yes: Value, no: Value) -> Value {
    let ty = f.type_of(yes);
    if ty.is_vector() {
        let mask = bits_as(f, ty, mask);
        return match [yes, no].map(|value| is_zero_vector(f, value)) {
            [_, true] => f.ins().band(mask, yes),
            [true, _] => f.ins().band_not(no, mask),
            _ => f.ins().bitselect(mask, yes, no),
        };
    }
    // Cranelift would turn a whole `select` into an `smax.i128`, which x86-64 cannot lower.
    if ty == types::I128 {
        let [yes, no] = [yes, no].map(|value| f.ins().isplit(value));
        let [low, high] =
            [(yes.0, no.0), (yes.1, no.1)].map(|(yes, no)| f.ins().select(mask, yes, no));
        return f.ins().iconcat(low, high);
    }
    if ty.is_float() && f.target().triple().architecture == Architecture::X86_64 {
        let [yes, no] = [yes, no].map(|value| bits_as(f, ty.as_int(), value));
        let chosen = f.ins().select(mask, yes, no);
        return bits_as(f, ty, chosen);
    }
    f.ins().select(mask, yes, no)
}

fn is_zero_vector(f: &Emitter, value: Value) -> bool {
    let dfg = &f.builder.func.dfg;
    match dfg.value_def(value).inst().map(|inst| dfg.insts[inst]) {
        Some(InstructionData::UnaryConst { constant_handle, .. }) => {
            dfg.constants.get(constant_handle).iter().all(|byte| *byte == 0)
        }
        _ => false,
    }
}

fn convert_scalar(f: &mut Emitter, value: Value, from: Lane, to: Type) -> Value {
    let bits = f.type_of(value).bits();
    match (from.is_real(), to.is_float()) {
        _ if from.is_mask() || f.type_of(value) == to => value,
        (true, true) if bits < to.bits() => f.ins().fpromote(to, value),
        (true, true) => f.ins().fdemote(to, value),
        (true, false) => {
            // Cranelift saturates only to 32 and 64 bits.
            let wide = if to == types::I64 { to } else { types::I32 };
            let mut whole = f.ins().fcvt_to_sint_sat(wide, value);
            if to != wide {
                let end = 1_i64 << (to.bits() - 1);
                let [least, most] = [-end, end - 1].map(|end| integer(f, end.into(), wide));
                whole = f.ins().smax(whole, least);
                whole = f.ins().smin(whole, most);
            }
            integer(f, whole.into(), to)
        }
        (false, true) => {
            let whole = integer(f, value.into(), types::I64);
            f.ins().fcvt_from_sint(to, whole)
        }
        _ if from.class == Class::Unsigned && bits < to.bits() => f.ins().uextend(to, value),
        _ => integer(f, value.into(), to),
    }
}

/// Only the first lanes count.
fn convert_vector(f: &mut Emitter, mut vector: Value, from: Lane, to: Type) -> Value {
    while f.type_of(vector).lane_bits() < to.lane_bits() {
        vector = match from.class {
            Class::Real => f.ins().fvpromote_low(vector),
            Class::Unsigned => f.ins().uwiden_low(vector),
            _ => f.ins().swiden_low(vector),
        };
    }
    if from.is_real() && f.type_of(vector) != to {
        return f.ins().fvdemote(vector);
    }
    // Of the rest only masks narrow, and any part of such a lane is as good as the whole.
    while let Some(narrow) =
        f.type_of(vector).split_lanes().filter(|it| it.lane_bits() >= to.lane_bits())
    {
        let halves = bits_as(f, types::I16X8, vector);
        let packed = f.ins().snarrow(halves, halves);
        vector = bits_as(f, narrow, packed);
    }
    if !from.is_real() && to.lane_type().is_float() {
        f.ins().fcvt_from_sint(to, vector)
    } else {
        vector
    }
}
