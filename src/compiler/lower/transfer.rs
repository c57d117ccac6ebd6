//! Values on their way to another block, or to another function.

use cranelift_codegen::ir::{self, Value, types::I64};

use super::aggregates::stored;
use super::boxes::{box_address, write_parts};
use super::context::{Context, Lowered};
use super::external::for_c;
use super::frame::scratch;
use super::labels::Label;
use super::operands::{pair, scalar};
use crate::CValue;
use crate::abi::CType;
use crate::call::pieces::reinterpret;
use crate::clif::memory::{read, resolve};
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{Type, TypeId, ValueId};
use crate::error::{Result, ensure, error};

/// A block that takes these values.
pub fn label_for(cx: &mut Context, values: &[ValueId]) -> Result<Label> {
    let mut types: Vec<ir::Type> = Vec::new();
    for value in values {
        match cx.fir().representation(*value) {
            Representation::Scalar(ty) => types.push(ty),
            Representation::Pair(ty) => types.extend([ty, ty]),
            Representation::Box | Representation::Aggregate => types.push(I64),
            Representation::Abstract => {
                return Err(cx.needs("a value that exists at run time", *value));
            }
        }
    }
    Ok(Label::new(cx.f, &types))
}

/// The registers that carry these values.
pub fn parts(cx: &mut Context, values: &[ValueId]) -> Result<Vec<Value>> {
    let mut parts = Vec::new();
    for &value in values {
        match cx.fir().representation(value) {
            Representation::Pair(_) => parts.extend(<[_; 2]>::from(pair(cx, value)?)),
            Representation::Box => parts.push(box_address(cx, value)?),
            Representation::Aggregate => parts.push(stored(cx, value).map(|it| resolve(cx.f, it))?),
            _ => parts.push(scalar(cx, value)?),
        }
    }
    Ok(parts)
}

/// The reverse of [`parts`], for one value.
pub fn assemble(
    cx: &Context,
    value: ValueId,
    parts: &mut impl Iterator<Item = Value>,
) -> Result<Lowered> {
    let mut next = || parts.next().ok_or_else(|| error!(InvalidFir, "it is given too few values"));
    Ok(match cx.fir().representation(value) {
        Representation::Pair(_) => Lowered::Pair(next()?, next()?),
        Representation::Box => Lowered::descriptor(next()?),
        Representation::Aggregate => Lowered::Stored(next()?.into()),
        _ => Lowered::Scalar(next()?),
    })
}

pub fn define_from_parts(cx: &mut Context, values: &[ValueId], parts: &[Value]) -> Result<()> {
    let mut parts = parts.iter().copied();
    for &value in values {
        cx.define(value, assemble(cx, value, &mut parts)?)?;
    }
    ensure!(parts.next().is_none(), InvalidFir, "it is given too many values");
    Ok(())
}

/// A value for a callee or a caller.
pub fn argument(cx: &mut Context, value: ValueId, ty: &CType) -> Result<CValue> {
    let parts = parts(cx, &[value])?;
    Ok(match (cx.fir().representation(value), ty) {
        (Representation::Aggregate, CType::Character) => {
            let tuple = crate::clif::Address::from(parts[0]);
            CValue::Pair(read(cx.f, I64, tuple), read(cx.f, I64, tuple.plus(8)))
        }
        (Representation::Aggregate, _) => CValue::Memory(parts[0]),
        (Representation::Pair(_), _) => {
            CValue::Pair(for_c(cx.f, parts[0], ty), for_c(cx.f, parts[1], ty))
        }
        _ => for_c(cx.f, parts[0], ty).into(),
    })
}

/// A value that came from a caller or a callee.
pub fn received(cx: &mut Context, value: CValue, ty: TypeId) -> Result<Lowered> {
    Ok(match (value, cx.types().representation(ty)) {
        (CValue::Scalar(address), Representation::Box) => Lowered::descriptor(address),
        (CValue::Scalar(only), Representation::Scalar(machine)) => {
            Lowered::Scalar(reinterpret(cx.f, only, machine))
        }
        (CValue::Pair(code, length), _) if let Type::Tuple(_) = cx.types()[ty] => {
            let tuple = scratch(cx, 16)?.into();
            write_parts(cx.f, &[code, length], tuple);
            Lowered::Stored(tuple)
        }
        (CValue::Pair(first, second), Representation::Pair(part)) => {
            Lowered::Pair(reinterpret(cx.f, first, part), reinterpret(cx.f, second, part))
        }
        (CValue::Memory(address), _) => Lowered::Stored(address.into()),
        _ => return Err(error!(InvalidFir, "{} cannot be passed by value", cx.types().spell(ty))),
    })
}
