//! Complex arithmetic, with the formulas and routines that Flang uses.

use cranelift_codegen::ir::{InstBuilder, Value, types::*};

use super::context::{Context, Lowered};
use super::external::call_external;
use super::kinds::change_kind;
use super::numbers::resize;
use super::operands::{pair, scalar};
use super::reals::{compare_reals, compute, negate};
use super::transfer::{argument, received};
use crate::CValue;
use crate::abi::{CType, Float, Prototype};
use crate::compiler::fir::Arithmetic::{self, *};
use crate::compiler::fir::{Opcode, Operation, Real, Type, ValueId};
use crate::error::{Result, ensure, error};

pub fn complex(cx: &mut Context, value: ValueId) -> Result<(Real, Value, Value)> {
    if let Type::Complex(part) = *cx.fir().kind_of(value)
        && let Type::Real(format) = cx.types()[part]
    {
        return pair(cx, value).map(|(real, imaginary)| (format, real, imaginary));
    }
    Err(cx.needs("a complex number", value))
}

/// The operands a + bi and c + di.
fn two_complexes(cx: &mut Context, operation: &Operation) -> Result<(Real, [Value; 4])> {
    let [x, y] = operation.exactly()?;
    let ((format, a, b), (other, c, d)) = (complex(cx, x)?, complex(cx, y)?);
    ensure!(format == other, InvalidFir, "its operands are of two kinds");
    Ok((format, [a, b, c, d]))
}

pub fn complex_binary(
    cx: &mut Context,
    operation: &Operation,
    operator: Arithmetic,
) -> Result<Lowered> {
    let (format, [a, b, c, d]) = two_complexes(cx, operation)?;
    let mut compute = |operator, x, y| compute(cx, operator, format, x, y);
    if let Add | Subtract = operator {
        return Ok(Lowered::Pair(compute(operator, a, c)?, compute(operator, b, d)?));
    }
    let (ac, bd) = (compute(Multiply, a, c)?, compute(Multiply, b, d)?);
    let real = compute(if let Multiply = operator { Subtract } else { Add }, ac, bd)?;
    let (ad, bc) = (compute(Multiply, a, d)?, compute(Multiply, b, c)?);
    if let Multiply = operator {
        return Ok(Lowered::Pair(real, compute(Add, ad, bc)?));
    }
    let imaginary = compute(Subtract, bc, ad)?;
    let (cc, dd) = (compute(Multiply, c, c)?, compute(Multiply, d, d)?);
    let norm = compute(Add, cc, dd)?;
    Ok(Lowered::Pair(compute(Divide, real, norm)?, compute(Divide, imaginary, norm)?))
}

pub fn complex_negate(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (format, real, imaginary) = complex(cx, operation.first()?)?;
    Ok(Lowered::Pair(negate(cx.f, format, real), negate(cx.f, format, imaginary)))
}

pub fn compare_complexes(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    const EQUAL: i64 = 1;
    let (format, [a, b, c, d]) = two_complexes(cx, operation)?;
    let real = compare_reals(cx, operation, format, a, c)?;
    let imaginary = compare_reals(cx, operation, format, b, d)?;
    let both = operation.integer("predicate")? == EQUAL;
    Ok(Lowered::Scalar(if both {
        cx.f.ins().band(real, imaginary)
    } else {
        cx.f.ins().bor(real, imaginary)
    }))
}

/// `complex.div`, which Flang writes for kinds 2 and 3. libgcc has no routine of their own.
pub fn complex_quotient(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (format, parts) = two_complexes(cx, operation)?;
    ensure!(
        format.working() == Real::Single,
        Unsupported,
        "`complex.div` is supported for kinds 2, 3 and 4 only"
    );
    let arguments =
        parts.iter().map(|part| change_kind(cx, *part, format, Real::Single).map(CValue::from));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let prototype = Prototype::new(vec![CType::F32; 4]).returning(CType::Complex(Float::F32));
    let (real, imaginary) = call_complex(cx, "__divsc3", prototype, &arguments)?.pair()?;
    let mut narrow = |part| change_kind(cx, part, Real::Single, format);
    Ok(Lowered::Pair(narrow(real)?, narrow(imaginary)?))
}

pub fn complex_power(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let [base, exponent] = operation.exactly()?;
    let (format, ..) = complex(cx, base)?;
    let ty = CType::Complex(format.float());
    let (name, exponent_type, exponent) = if operation.opcode == Opcode::ComplexPower {
        (format!("cpow{}", format.suffix()), ty.clone(), argument(cx, exponent, &ty)?)
    } else {
        let prefix = match format {
            Real::Single => "c",
            Real::Double => "z",
            Real::Quad => "cq",
            _ => {
                return Err(error!(
                    Unsupported,
                    "Flang's runtime has no integer power of a complex number of this kind"
                ));
            }
        };
        let (width, c_type, machine) = match cx.fir().kind_of(exponent) {
            Type::Integer { bits: ..=32, .. } => ("i", CType::I32, I32),
            Type::Integer { .. } => ("k", CType::I64, I64),
            _ => return Err(cx.needs("an integer", exponent)),
        };
        let exponent = scalar(cx, exponent)?;
        (
            format!("_FortranA{prefix}pow{width}"),
            c_type,
            resize(cx.f, exponent, machine, true).into(),
        )
    };
    let arguments = [argument(cx, base, &ty)?, exponent];
    let result = call_complex(
        cx,
        &name,
        Prototype::new([ty.clone(), exponent_type]).returning(ty),
        &arguments,
    )?;
    received(cx, result, cx.fir().type_of(base))
}

fn call_complex(
    cx: &mut Context,
    name: &str,
    prototype: Prototype,
    arguments: &[CValue],
) -> Result<CValue> {
    call_external(cx, name, prototype, arguments)?
        .ok_or_else(|| error!(ArgumentCount, "{name} returns nothing"))
}
