//! Results that are filled in one element at a time, where the runtime has no sound entry.

use cranelift_codegen::ir::InstBuilder;

use super::operand::{Operand, view_of};
use crate::clif::{Emitter, control::counted_loop, index::multiply, integer_type, memory::advance};
use crate::descriptor::{Contents, Scalar, Temporary, View, temporary::temporary_of};
use crate::error::Result;
use crate::types::{Category, ElementType};

/// The comparison of two strings or arrays, one of which is an array. The runtime's elemental
/// entry takes lengths in bytes for lengths in characters, and so reads past kinds 2 and 4.
pub(super) fn compared(f: &mut Emitter, x: Operand, y: Operand) -> Result<Temporary> {
    let shape = if x.rank() > 0 { x.shape() } else { y.shape() };
    let (x, y) = (view_of(f, x)?.into_owned(), view_of(f, y)?.into_owned());
    let result = temporary_of(f, ElementType::INTEGER1, &shape)?;
    each_element(f, [View::clone(&result), x, y], &mut |f, [result, x, y]| {
        let order = f.compare_strings(x, y).emit()?;
        f.set(result, order)
    })?;
    Ok(result)
}

/// An array of integers as one of `ty`, which is no narrower. If that takes a copy, it is added
/// to `copies`.
pub(super) fn widened(
    f: &mut Emitter,
    view: &View,
    ty: ElementType,
    copies: &mut Vec<Temporary>,
) -> Result<View> {
    if view.ty().kind() == ty.kind() {
        return Ok(View { contents: Contents { ty, ..view.contents }, ..view.clone() });
    }
    let copy = temporary_of(f, ty, &view.shape().collect::<Vec<_>>())?;
    let widened = View::clone(&copy);
    copies.push(copy);
    each_element(f, [widened.clone(), view.clone()], &mut |f, [to, from]| {
        let (narrow, wide) = (f.get(from)?.value(), integer_type(ty.kind().into()));
        let value = match from.category() {
            Category::Unsigned => f.ins().uextend(wide, narrow),
            _ => f.ins().sextend(wide, narrow),
        };
        f.set(to, Scalar::new(ty, value))
    })?;
    Ok(widened)
}

/// Visits corresponding elements. Each view is a scalar, or has the first one's shape.
fn each_element<const N: usize>(
    f: &mut Emitter,
    views: [View; N],
    body: &mut impl FnMut(&mut Emitter, &[View; N]) -> Result<()>,
) -> Result<()> {
    let Some(count) = views.first().and_then(|view| view.shape().last()) else {
        return body(f, &views);
    };
    let pass = |f: &mut Emitter, position, _: &[_]| {
        let slices = views.map(|mut view| {
            if let Some(dimension) = view.dimensions.pop() {
                let skipped = multiply(f, position, dimension.stride);
                view.base = advance(f, view.base, skipped);
                view.contiguous = view.contiguous.min(view.rank());
            }
            view
        });
        each_element(f, slices, body).map(|()| Vec::new())
    };
    counted_loop(f, count, &[], pass).map(drop)
}
