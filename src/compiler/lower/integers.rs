//! Integer arithmetic. A truth value is a byte that is 0 or 1.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::*};

use super::context::{Context, Lowered};
use super::external::call_c;
use super::labels::repeat;
use super::numbers::{compare_with, constant, either, first_if, resize};
use super::operands::scalar;
use crate::Emitter;
use crate::abi::CType;
use crate::compiler::fir::{IntegerOperator, Logic, Operation, Type, ValueId};
use crate::error::{Result, ensure, error};

/// In the order of `arith.cmpi`'s predicates.
const PREDICATES: [IntCC; 10] = [
    IntCC::Equal,
    IntCC::NotEqual,
    IntCC::SignedLessThan,
    IntCC::SignedLessThanOrEqual,
    IntCC::SignedGreaterThan,
    IntCC::SignedGreaterThanOrEqual,
    IntCC::UnsignedLessThan,
    IntCC::UnsignedLessThanOrEqual,
    IntCC::UnsignedGreaterThan,
    IntCC::UnsignedGreaterThanOrEqual,
];

pub fn predicate<T: Copy>(operation: &Operation, predicates: &[T]) -> Result<T> {
    let number = operation.integer("predicate")?;
    let found = usize::try_from(number).ok().and_then(|position| predicates.get(position).copied());
    found.ok_or_else(|| error!(InvalidFir, "it has no predicate {number}"))
}

/// The operands of an operation on integers, or logical values, of one size.
pub fn integers<const N: usize>(cx: &mut Context, operation: &Operation) -> Result<[Value; N]> {
    let (operands, fir) = (operation.exactly::<N>()?, cx.fir());
    let mut values = [scalar(cx, operands[0])?; N];
    for (position, operand) in operands.into_iter().enumerate() {
        if !matches!(fir.kind_of(operand), Type::Integer { .. } | Type::Logical { .. }) {
            return Err(cx.needs("an integer", operand));
        }
        let is_alike = fir.representation(operand) == fir.representation(operands[0]);
        ensure!(is_alike, InvalidFir, "its operands are of two sizes");
        if position > 0 {
            values[position] = scalar(cx, operand)?;
        }
    }
    Ok(values)
}

pub fn integer_binary(
    cx: &mut Context,
    operation: &Operation,
    operator: IntegerOperator,
) -> Result<Value> {
    use IntegerOperator::*;
    let ([x, y], ty) = (integers(cx, operation)?, cx.fir().kind_of(operation.first()?));
    if let Divide { signed } | Remainder { signed } = operator {
        // Flang divides by the step to find the extent of a section.
        report_zero(cx, operation, operation.operands[1], "an integer divisor or a step is zero")?;
        if cx.f.type_of(x) == I128 {
            let stem = if let Divide { .. } = operator { "div" } else { "mod" };
            let routine = format!("__{}{stem}ti3", if signed { "" } else { "u" });
            return call_c(cx, &routine, &[(CType::I128, x), (CType::I128, y)], CType::I128);
        }
    }
    let f = &mut *cx.f;
    let order = |signed, order: IntCC| if signed { order } else { order.unsigned() };
    let value = match operator {
        Add => f.ins().iadd(x, y),
        Subtract => f.ins().isub(x, y),
        Multiply => f.ins().imul(x, y),
        Divide { signed: true } => f.ins().sdiv(x, y),
        Divide { signed: false } => f.ins().udiv(x, y),
        Remainder { signed: true } => f.ins().srem(x, y),
        Remainder { signed: false } => f.ins().urem(x, y),
        And => f.ins().band(x, y),
        Or => f.ins().bor(x, y),
        Xor => f.ins().bxor(x, y),
        ShiftLeft => f.ins().ishl(x, y),
        ShiftRight { signed: true } => f.ins().sshr(x, y),
        ShiftRight { signed: false } => {
            let x = fit(f, x, ty, false);
            f.ins().ushr(x, y)
        }
        Max { signed } => first_if(f, order(signed, IntCC::SignedGreaterThan), x, y),
        Min { signed } => first_if(f, order(signed, IntCC::SignedLessThan), x, y),
        Compare => f.ins().icmp(predicate(operation, &PREDICATES)?, x, y),
    };
    let can_carry =
        matches!(operator, Add | Subtract | Multiply | ShiftLeft | ShiftRight { signed: false });
    Ok(if can_carry { fit(f, value, ty, true) } else { value })
}

/// Any value other than zero is true, and the result is 0 or 1.
pub fn logical_binary(cx: &mut Context, operation: &Operation, logic: Logic) -> Result<Value> {
    let (operands, f) = (integers(cx, operation)?, &mut *cx.f);
    let [x, y] = operands.map(|value| compare_with(f, IntCC::NotEqual, value, 0));
    let truth = match logic {
        Logic::And => f.ins().band(x, y),
        Logic::Or => f.ins().bor(x, y),
        Logic::Neqv => f.ins().bxor(x, y),
        Logic::Eqv => f.ins().icmp(IntCC::Equal, x, y),
    };
    Ok(resize(f, truth, f.type_of(operands[0]), false))
}

/// Makes a value's spare bits right, if its type is narrower than its register.
pub fn fit(f: &mut Emitter, value: Value, ty: &Type, signed: bool) -> Value {
    match ty {
        Type::Integer { bits: 1, .. } => f.ins().band_imm_u(value, 1),
        Type::Integer { bits: 80, .. } => {
            let raised = f.ins().ishl_imm_u(value, 48);
            if signed { f.ins().sshr_imm_u(raised, 48) } else { f.ins().ushr_imm_u(raised, 48) }
        }
        _ => value,
    }
}

/// A report with the line is of more use than the signal that division would raise.
pub fn report_zero(
    cx: &mut Context,
    operation: &Operation,
    divisor: ValueId,
    message: &str,
) -> Result<()> {
    if matches!(cx.get(divisor)?, Lowered::Constant(number) if *number != 0) {
        return Ok(());
    }
    let divisor = scalar(cx, divisor)?;
    let is_zero = compare_with(cx.f, IntCC::Equal, divisor, 0);
    cx.locate(operation);
    cx.f.fail_if(is_zero, message, &[])
}

pub fn integer_power(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let [base, exponent] = integers(cx, operation)?;
    let ty = cx.f.type_of(base);
    let (zero, one, two) = (constant(cx.f, ty, 0), constant(cx.f, ty, 1), constant(cx.f, ty, 2));
    let power = power(cx, base, operation.operands[1], one, |cx, x, y| Ok(cx.f.ins().imul(x, y)))?;
    // The reciprocal of any power is 0, unless the base is 1 or -1.
    let negative = cx.f.ins().icmp(IntCC::SignedLessThan, exponent, zero);
    let shifted = cx.f.ins().iadd(base, one);
    let large = cx.f.ins().icmp(IntCC::UnsignedGreaterThan, shifted, two);
    let vanishes = cx.f.ins().band(negative, large);
    Ok(Lowered::Scalar(either(cx.f, vanishes, zero, power)))
}

/// The base to the magnitude of the exponent, multiplied in the order of libgcc's `__powidf2`.
pub fn power(
    cx: &mut Context,
    mut base: Value,
    exponent: ValueId,
    one: Value,
    multiply: impl Fn(&mut Context, Value, Value) -> Result<Value>,
) -> Result<Value> {
    if !matches!(cx.fir().kind_of(exponent), Type::Integer { .. }) {
        return Err(cx.needs("an integer", exponent));
    }
    if let Lowered::Constant(exponent) = *cx.get(exponent)? {
        let (mut rest, mut product) = (exponent.unsigned_abs(), None);
        while rest != 0 {
            if rest & 1 == 1 {
                product = Some(product.map_or(Ok(base), |product| multiply(cx, product, base))?);
            }
            rest >>= 1;
            base = if rest == 0 { base } else { multiply(cx, base, base)? };
        }
        return Ok(product.unwrap_or(one));
    }
    let exponent = scalar(cx, exponent)?;
    let rest = magnitude(cx.f, exponent);
    let factor = |cx: &mut Context, rest, base| {
        let low = resize(cx.f, rest, I8, false);
        let odd = cx.f.ins().band_imm_u(low, 1);
        (cx.f.ins().ushr_imm_u(rest, 1), either(cx.f, odd, base, one))
    };
    let (rest, product) = factor(cx, rest, base);
    let state = repeat(
        cx,
        &[rest, base, product],
        |_, state| state[0],
        |cx, state| {
            let base = multiply(cx, state[1], state[1])?;
            let (rest, factor) = factor(cx, state[0], base);
            Ok(vec![rest, base, multiply(cx, state[2], factor)?])
        },
    )?;
    Ok(state[2])
}

pub fn magnitude(f: &mut Emitter, x: Value) -> Value {
    let negated = f.ins().ineg(x);
    first_if(f, IntCC::SignedGreaterThan, x, negated)
}
