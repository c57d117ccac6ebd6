//! `fir.array_coor` with a slice, which is how Flang reads into an array with a vector subscript.
//!
//! It takes the vector's elements for positions in the section `1:n`, and the subscripts of
//! components for offsets, so its own code misses the element unless the bounds happen to agree.
//! Here both are the subscripts that the program wrote.

use super::context::{Context, Lowered};
use super::operands::{deferred, index, indices};
use super::paths::{component, path};
use crate::Index;
use crate::clif::index::{add, multiply, subtract};
use crate::compiler::fir::{Opcode, ValueId};
use crate::error::{Result, ensure, error};

/// The subscripts in the whole array of an element of a section, and the path to its component.
pub fn through_slice(
    cx: &mut Context,
    slice: ValueId,
    given: &[ValueId],
    lower_bounds: &[Index],
) -> Result<(Vec<Index>, Vec<Index>)> {
    let [triplets, components, substring] =
        deferred(cx, slice)?.ok_or_else(|| cx.needs("a slice", slice))?.groups()?;
    let fits = substring.is_empty() && triplets.len() == 3 * given.len();
    ensure!(fits, InvalidFir, "its slice needs a triplet for each subscript, and no substring");
    let (mut subscripts, mut has_vector, fir) = (indices(cx, given)?, false, cx.fir());
    for (dimension, &[first, last, step]) in triplets.as_chunks().0.iter().enumerate() {
        if let Lowered::Undefined = cx.get(last)? {
            continue;
        }
        // A triplet's subscript is the index of a loop, which counts from the lower bound.
        let is_computed = fir
            .definition(fir.trace(given[dimension], |it| it.opcode == Opcode::Convert))
            .is_some();
        if is_computed && first == step && matches!(cx.get(step)?, Lowered::Constant(1)) {
            has_vector = true;
            continue;
        }
        let (first, step) = (index(cx, first)?, index(cx, step)?);
        let position =
            subtract(cx.f, subscripts[dimension], lower_bounds.get(dimension).unwrap_or(&1.into()));
        let distance = multiply(cx.f, position, step);
        subscripts[dimension] = add(cx.f, first, distance);
    }
    let mut path = path(cx, components)?;
    if has_vector {
        count_from_zero(cx, components, &mut path)?;
    }
    Ok((subscripts, path))
}

/// Takes each array component's lower bounds from the subscripts that follow it in a path.
fn count_from_zero(cx: &mut Context, steps: &[ValueId], path: &mut [Index]) -> Result<()> {
    for (position, step) in steps.iter().enumerate() {
        let Some(field) = deferred(cx, *step)? else { continue };
        let ((record, at), name) = (component(cx, field)?, field.optional_text("field_id"));
        let rank = cx.types().extents(cx.types().fields(record)[at]).len();
        // Bounds are recorded only if one of them is not 1.
        let entry = cx.unit.type_members(record).find(|entry| entry.optional_text("name") == name);
        let bounds =
            entry.and_then(|entry| entry.attribute("lower_bounds")?.integers()).unwrap_or_default();
        let subscripts = path.get_mut(position + 1..position + 1 + rank);
        let subscripts =
            subscripts.ok_or_else(|| error!(InvalidFir, "a component has too few subscripts"))?;
        for (dimension, subscript) in subscripts.iter_mut().enumerate() {
            *subscript = subtract(cx.f, *subscript, bounds.get(dimension).unwrap_or(&1));
        }
    }
    Ok(())
}
