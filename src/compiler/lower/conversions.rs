//! Constants, `fir.convert`, and the casts of the `arith` dialect.

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC, types::I64};

use super::aggregates::stored;
use super::boxes::box_address;
use super::complex::complex;
use super::context::{Context, Lowered};
use super::integers::fit;
use super::kinds::{change_kind, to_integer, to_real};
use super::numbers::{compare_with, resize, wrap};
use super::operands::{scalar, word};
use crate::array::check_fit;
use crate::call::pieces::reinterpret;
use crate::compiler::analysis::Representation::{self, Aggregate, Scalar};
use crate::compiler::fir::{
    Attribute, IntegerOperator, Opcode, Operation, Real, Type, ValueId, literals,
};
use crate::error::{Result, error};
use crate::table::Computes;

/// `arith.constant`, of any type.
pub fn literal(cx: &Context, operation: &Operation) -> Result<Lowered> {
    let bits = match (operation.attribute("value"), cx.fir().kind_of(operation.result()?)) {
        (Some(Attribute::Number(text)), &Type::Integer { bits, unsigned }) => {
            literals::integer(text).map(|number| wrap(number as i128, bits, unsigned))
        }
        (Some(Attribute::Number(text)), &Type::Real(format)) => {
            literals::real(text, format).map(|bits| bits as i128)
        }
        _ => None,
    };
    bits.map(Lowered::Constant)
        .ok_or_else(|| error!(InvalidFir, "its `value` is not a number of its type"))
}

pub fn convert(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let ([value], result, fir) = (operation.exactly()?, operation.result()?, cx.fir());
    let (from, to, lowered) = (fir.kind_of(value), fir.kind_of(result), cx.get(value)?.clone());
    let is_unsigned = |ty: &Type| {
        matches!(ty, Type::Integer { unsigned: true, .. } | Type::Integer { bits: 1, .. })
    };
    let signed = !is_unsigned(from) && operation.opcode != Opcode::ConvertUnsigned;
    Ok(match (from, to, fir.representation(result)) {
        _ if from == to => lowered,
        (Type::Box { .. }, Type::Box { .. }, _)
        | (Type::CharacterBox { .. }, Type::CharacterBox { .. }, _) => lowered,
        (Type::Box { .. }, _, Scalar(I64)) => Lowered::Scalar(box_address(cx, value)?),
        (Type::Reference(_), _, Representation::Box) => Lowered::descriptor(scalar(cx, value)?),
        (_, _, Aggregate) => Lowered::Stored(stored(cx, value)?),
        (Type::Complex(_), Type::Complex(part), _) if let Type::Real(to) = fir.types[*part] => {
            let (from, real, imaginary) = complex(cx, value)?;
            Lowered::Pair(change_kind(cx, real, from, to)?, change_kind(cx, imaginary, from, to)?)
        }
        (Type::Real(Real::Extended), Type::Real(Real::Quad), _) => {
            Lowered::Widened(scalar(cx, value)?)
        }
        (_, Type::Real(Real::Extended), _) if let Lowered::Widened(x) = lowered => {
            Lowered::Scalar(x)
        }
        (&Type::Integer { bits: old, .. }, &Type::Integer { bits, unsigned }, _)
            if let Lowered::Constant(number) = lowered =>
        {
            Lowered::Constant(wrap(wrap(number, old, !signed), bits, unsigned))
        }
        (Type::Integer { bits: 32, .. }, Type::Integer { bits: 64, .. }, _)
            if signed && let Some((term, number)) = as_exact_sum(cx, value) =>
        {
            let term = word(cx, term)?;
            Lowered::Scalar(cx.f.ins().iadd_imm_s(term, number))
        }
        (_, _, Scalar(machine)) => {
            let is_truth = matches!(
                (from, to),
                (_, Type::Logical { .. }) | (Type::Logical { .. }, Type::Integer { bits: 1, .. })
            );
            if [fir.representation(value), Scalar(machine)] == [Scalar(I64); 2] && !is_truth {
                return Ok(lowered);
            }
            let x = scalar(cx, value)?;
            Lowered::Scalar(match (from, to) {
                (&Type::Real(from), &Type::Real(to)) => change_kind(cx, x, from, to)?,
                (&Type::Real(from), _) => to_integer(cx, x, from, machine, !is_unsigned(to))?,
                (_, &Type::Real(to)) => to_real(cx, x, signed, to)?,
                _ if is_truth => {
                    let truth = compare_with(cx.f, IntCC::NotEqual, x, 0);
                    resize(cx.f, truth, machine, false)
                }
                _ => {
                    check_count(cx, value, result)?;
                    let x =
                        resize(cx.f, x, machine, signed && !matches!(from, Type::Logical { .. }));
                    fit(cx.f, x, to, true)
                }
            })
        }
        _ => {
            return Err(cx.needs(
                &format!("what converts to {}", fir.types.spell(fir.type_of(result))),
                value,
            ));
        }
    })
}

/// With `-O`, the terms of a subscript such as `i + 1`, which Flang says cannot overflow. Added in 64
/// bits, the constant can become part of an address.
fn as_exact_sum(cx: &Context, value: ValueId) -> Option<(ValueId, i64)> {
    let sum = cx
        .fir()
        .definition(value)
        .filter(|it| cx.facts.is_optimised && it.has_flag("overflowFlags", "nsw"))?;
    let [term, constant] = sum.exactly().ok()?;
    match (sum.opcode, cx.get(constant).ok()?) {
        (Opcode::Integer(IntegerOperator::Add), Lowered::Constant(number)) => {
            Some((term, *number as i64))
        }
        (Opcode::Integer(IntegerOperator::Subtract), Lowered::Constant(number)) => {
            Some((term, (-*number) as i64))
        }
        _ => None,
    }
}

/// The runtime gives a count or a position in 64 bits, which Flang then cuts down to the result's kind.
fn check_count(cx: &mut Context, count: ValueId, result: ValueId) -> Result<()> {
    use Computes::{Count, Index, LenTrim, Scan, Size, Verify};
    let fir = cx.fir();
    if let Some(call) = fir.definition(count)
        && let Some(intrinsic @ (Count | Index | LenTrim | Scan | Size | Verify)) =
            call.optional_text("callee").and_then(Computes::of)
        && let Type::Integer { bits: 8 | 16 | 32, unsigned: false } = fir.kind_of(result)
    {
        let count = scalar(cx, count)?;
        cx.locate(call);
        check_fit(
            cx.f,
            intrinsic.name(),
            count.into(),
            fir.types.element_type(fir.type_of(result))?,
        )?;
    }
    Ok(())
}

/// `fir.bitcast`, and `arith.bitcast`, which takes REAL(10) to and from an 80-bit integer.
pub fn bitcast(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (x, result) = (scalar(cx, operation.first()?)?, operation.result()?);
    match cx.fir().representation(result) {
        Scalar(to) if cx.f.type_of(x).bits() == to.bits() => {
            let bits = reinterpret(cx.f, x, to);
            Ok(Lowered::Scalar(fit(cx.f, bits, cx.unit.fir.kind_of(result), true)))
        }
        _ => Err(cx.needs("a scalar of the operand's size", result)),
    }
}
