//! Where a part of an object lies in it.

use super::context::Context;
use super::operands::{deferred, index};
use crate::Index;
use crate::clif::index::{add, multiply};
use crate::compiler::fir::{Operation, Type, TypeId, ValueId};
use crate::error::{Result, error};

/// The derived type that a `fir.field_index` is of, and the component's position.
pub fn component(cx: &Context, field: &Operation) -> Result<(TypeId, usize)> {
    let record = field.ty("on_type")?;
    Ok((record, position_in(cx, record, field.text("field_id")?)?))
}

pub fn position_in(cx: &Context, record: TypeId, name: &str) -> Result<usize> {
    let missing = || error!(InvalidFir, "{} has no component `{name}`", cx.types().spell(record));
    cx.types().field_position(record, name).ok_or_else(missing)
}

/// Components by their positions, and subscripts counted from 0.
pub fn path(cx: &mut Context, steps: &[ValueId]) -> Result<Vec<Index>> {
    let step = |step: &ValueId| match deferred(cx, *step)? {
        Some(field) => Ok(component(cx, field)?.1.into()),
        None => index(cx, *step),
    };
    steps.iter().map(step).collect()
}

/// The offset and the type of the part that a path leads to. The offset is in two terms, of which
/// the second can go in the instruction that uses it.
pub fn follow(
    cx: &mut Context,
    mut ty: TypeId,
    mut path: &[Index],
) -> Result<(Index, i64, TypeId)> {
    let (types, mut varying, mut fixed) = (cx.types(), Index::Constant(0), 0_i64);
    while let Some(step) = path.first() {
        let astray = move || error!(InvalidFir, "its path leads to no part of {}", types.spell(ty));
        let mut terms = Vec::new();
        match &types[ty] {
            Type::Array { extents, element } => {
                let mut stride = Some(cx.unit.size(*element)?);
                for (subscript, extent) in
                    path.get(..extents.len()).ok_or_else(astray)?.iter().zip(extents)
                {
                    terms.push((*subscript, stride.ok_or_else(astray)?));
                    stride =
                        stride.zip(*extent).and_then(|(stride, extent)| stride.checked_mul(extent));
                }
                ty = *element;
            }
            Type::Character { kind, .. } => terms.push((*step, (*kind).into())),
            whole => {
                let position = step.constant().ok_or_else(astray)? as usize;
                terms.push((
                    1.into(),
                    *cx.unit.layout(ty)?.offsets.get(position).ok_or_else(astray)?,
                ));
                ty = if let Type::Complex(part) = whole {
                    *part
                } else {
                    *types.fields(ty).get(position).ok_or_else(astray)?
                };
            }
        }
        path = &path[terms.len()..];
        for (count, size) in terms {
            match multiply(cx.f, count, size) {
                Index::Constant(bytes) => fixed = fixed.wrapping_add(bytes),
                bytes => varying = add(cx.f, varying, bytes),
            }
        }
    }
    Ok((varying, fixed, ty))
}
