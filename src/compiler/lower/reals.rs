//! Real arithmetic. Kinds 2 and 3 are computed in kind 4, kind 10 by the x87 and kind 16 by libgcc.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types::*};

use super::context::{Context, Lowered};
use super::external::call_c;
use super::integers::{power, predicate};
use super::kinds::change_kind;
use super::labels::Label;
use super::numbers::{bits, compare_with, constant, keep_bits};
use super::operands::scalar;
use crate::Emitter;
use crate::abi::CType;
use crate::call::pieces::reinterpret;
use crate::compiler::fir::{Arithmetic, Operation, Real, Type, ValueId};
use crate::error::{Result, ensure, error};

/// `arith.cmpf`'s predicates in order, each as a comparison that every back end has, and whether
/// to invert it.
const PREDICATES: [Option<(FloatCC, bool)>; 15] = [
    None,
    Some((FloatCC::Equal, false)),
    Some((FloatCC::GreaterThan, false)),
    Some((FloatCC::GreaterThanOrEqual, false)),
    Some((FloatCC::LessThan, false)),
    Some((FloatCC::LessThanOrEqual, false)),
    Some((FloatCC::OrderedNotEqual, false)),
    Some((FloatCC::Ordered, false)),
    Some((FloatCC::OrderedNotEqual, true)),
    Some((FloatCC::LessThanOrEqual, true)),
    Some((FloatCC::LessThan, true)),
    Some((FloatCC::GreaterThanOrEqual, true)),
    Some((FloatCC::GreaterThan, true)),
    Some((FloatCC::NotEqual, false)),
    Some((FloatCC::Unordered, false)),
];

pub fn real(cx: &mut Context, value: ValueId) -> Result<(Real, Value)> {
    let Type::Real(format) = *cx.fir().kind_of(value) else {
        return Err(cx.needs("a real", value));
    };
    Ok((format, scalar(cx, value)?))
}

/// The two operands of an operation on reals of one kind.
pub fn two_reals(cx: &mut Context, operation: &Operation) -> Result<(Real, Value, Value)> {
    let [x, y] = operation.exactly()?;
    let ((format, x), (other, y)) = (real(cx, x)?, real(cx, y)?);
    ensure!(format == other, InvalidFir, "its operands are of two kinds");
    Ok((format, x, y))
}

pub fn compute(
    cx: &mut Context,
    operator: Arithmetic,
    format: Real,
    x: Value,
    y: Value,
) -> Result<Value> {
    Ok(match (format, operator) {
        (Real::Half | Real::Brain, _) => {
            let x = change_kind(cx, x, format, Real::Single)?;
            let y = change_kind(cx, y, format, Real::Single)?;
            let result = compute(cx, operator, Real::Single, x, y)?;
            change_kind(cx, result, Real::Single, format)?
        }
        (Real::Quad, _) => {
            let name = ["__addtf3", "__subtf3", "__multf3", "__divtf3"][operator as usize];
            call_c(cx, name, &[(format.c_type(), x), (format.c_type(), y)], format.c_type())?
        }
        (_, Arithmetic::Add) => cx.f.ins().fadd(x, y),
        (_, Arithmetic::Subtract) => cx.f.ins().fsub(x, y),
        (_, Arithmetic::Multiply) => cx.f.ins().fmul(x, y),
        (_, Arithmetic::Divide) => cx.f.ins().fdiv(x, y),
    })
}

/// `arith.cmpf`, or a part of `fir.cmpc`.
pub fn compare_reals(
    cx: &mut Context,
    operation: &Operation,
    format: Real,
    x: Value,
    y: Value,
) -> Result<Value> {
    let constant = || error!(Unsupported, "a comparison that is always false is not supported");
    let (comparison, inverted) = predicate(operation, &PREDICATES)?.ok_or_else(constant)?;
    let holds = compare(cx, comparison, format, x, y)?;
    Ok(if inverted { cx.f.ins().bxor_imm_u(holds, 1) } else { holds })
}

fn compare(
    cx: &mut Context,
    comparison: FloatCC,
    format: Real,
    x: Value,
    y: Value,
) -> Result<Value> {
    if format != Real::Quad {
        let x = change_kind(cx, x, format, format.working())?;
        let y = change_kind(cx, y, format, format.working())?;
        return Ok(cx.f.ins().fcmp(comparison, x, y));
    }
    let operands = [(format.c_type(), x), (format.c_type(), y)];
    let order = call_c(cx, "__letf2", &operands, CType::I32)?;
    let unordered = call_c(cx, "__unordtf2", &operands, CType::I32)?;
    // A number that compares with zero as `x` does with `y`.
    let (order, not_a_number) =
        (cx.f.ins().fcvt_from_sint(F32, order), cx.f.ins().f32const(f32::NAN));
    let (order, zero) =
        (cx.f.ins().select(unordered, not_a_number, order), cx.f.ins().f32const(0.0));
    Ok(cx.f.ins().fcmp(comparison, order, zero))
}

pub fn negate(f: &mut Emitter, format: Real, x: Value) -> Value {
    if format.machine_type().is_float() {
        return f.ins().fneg(x);
    }
    let sign = constant(f, format.machine_type(), format.sign_bit() as i128);
    f.ins().bxor(x, sign)
}

pub fn absolute(f: &mut Emitter, format: Real, x: Value) -> Value {
    if format.machine_type().is_float() {
        f.ins().fabs(x)
    } else {
        keep_bits(f, x, format.sign_bit() - 1)
    }
}

pub fn copy_sign(f: &mut Emitter, format: Real, x: Value, y: Value) -> Value {
    if let Real::Single | Real::Double = format {
        return f.ins().fcopysign(x, y);
    }
    let [x, y] = [x, y].map(|number| bits(f, number));
    let (magnitude, sign) =
        (keep_bits(f, x, format.sign_bit() - 1), keep_bits(f, y, format.sign_bit()));
    let bits = f.ins().bor(magnitude, sign);
    reinterpret(f, bits, format.machine_type())
}

pub fn real_power(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let [base, exponent] = operation.exactly()?;
    let (format, base) = real(cx, base)?;
    let one = constant(cx.f, format.machine_type(), format.power_of_two(0) as i128);
    let power =
        power(cx, base, exponent, one, |cx, x, y| compute(cx, Arithmetic::Multiply, format, x, y))?;
    if let Lowered::Constant(0..) = cx.get(exponent)? {
        return Ok(Lowered::Scalar(power));
    }
    // Dividing only when the exponent is negative raises no needless exception flag.
    let exponent = scalar(cx, exponent)?;
    let (join, positive) = (
        Label::new(cx.f, &[format.machine_type()]),
        compare_with(cx.f, IntCC::SignedGreaterThan, exponent, 0),
    );
    join.jump_if(cx.f, positive, &[power])?;
    let reciprocal = compute(cx, Arithmetic::Divide, format, one, power)?;
    Ok(Lowered::Scalar(join.join(cx.f, &[reciprocal])?[0]))
}

/// `llvm.intr.is.fpclass`. Its bits stand for the two kinds of NaN and then for the classes from
/// -Inf to +Inf, and each class is a range of bit patterns.
pub fn classify(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (classes, (format, x)) = (operation.integer("bit")?, real(cx, operation.first()?)?);
    let bits = bits(cx.f, x);
    let (magnitude, sign) =
        (keep_bits(cx.f, bits, format.sign_bit() - 1), keep_bits(cx.f, bits, format.sign_bit()));
    let negative = compare_with(cx.f, IntCC::NotEqual, sign, 0);
    let (normal, infinity) = (format.power_of_two(1 - format.bias()), format.infinity());
    let quiet = infinity | 1 << (format.fraction_bits() - 1);
    let mut found = constant(cx.f, I8, 0);
    for (from, if_negative, if_positive) in [
        (0, 5, 6),
        (1, 4, 7),
        (normal, 3, 8),
        (infinity, 2, 9),
        (infinity + 1, 0, 0),
        (quiet, 1, 1),
    ] {
        let [yes, no] = [if_negative, if_positive]
            .map(|class| constant(cx.f, I8, (classes >> class & 1).into()));
        let wanted = cx.f.ins().select(negative, yes, no);
        let reached = compare_with(cx.f, IntCC::UnsignedGreaterThanOrEqual, magnitude, from);
        found = cx.f.ins().select(reached, wanted, found);
    }
    Ok(Lowered::Scalar(found))
}
