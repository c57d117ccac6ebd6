//! Results that are filled in one element at a time, where the runtime has no sound entry.

use cranelift_codegen::ir::InstBuilder;

use super::operand::Operand;
use crate::clif::{Emitter, integer_type};
use crate::descriptor::{Contents, Scalar, Temporary, View};
use crate::error::Result;
use crate::types::{Category, ElementType};

impl Emitter<'_, '_> {
    /// The comparison of two strings or arrays, one of which is an array. The runtime's elemental
    /// entry takes lengths in bytes for lengths in characters, and so reads past kinds 2 and 4.
    pub(super) fn compared(&mut self, x: Operand, y: Operand) -> Result<Temporary> {
        let shape = if x.rank() > 0 { x.shape() } else { y.shape() };
        let (x, y) = (self.view_of(x)?.into_owned(), self.view_of(y)?.into_owned());
        let result = self.temporary_of(ElementType::INTEGER1, &shape)?;
        self.each_element([View::clone(&result), x, y], &mut |f, [result, x, y]| {
            let order = f.compare_strings(x, y).emit()?;
            f.set(result, order)
        })?;
        Ok(result)
    }

    /// An array of integers as one of `ty`, which is no narrower. If that takes a copy, it is added
    /// to `copies`.
    pub(super) fn widened(
        &mut self,
        view: &View,
        ty: ElementType,
        copies: &mut Vec<Temporary>,
    ) -> Result<View> {
        if view.ty().kind() == ty.kind() {
            return Ok(View { contents: Contents { ty, ..view.contents }, ..view.clone() });
        }
        let copy = self.temporary_of(ty, &view.shape().collect::<Vec<_>>())?;
        let widened = View::clone(&copy);
        copies.push(copy);
        self.each_element([widened.clone(), view.clone()], &mut |f, [to, from]| {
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
        &mut self,
        views: [View; N],
        body: &mut impl FnMut(&mut Self, &[View; N]) -> Result<()>,
    ) -> Result<()> {
        let Some(count) = views.first().and_then(|view| view.shape().last()) else {
            return body(self, &views);
        };
        let pass = |f: &mut Self, position, _: &[_]| {
            let slices = views.map(|mut view| {
                if let Some(dimension) = view.dimensions.pop() {
                    let skipped = f.multiply(position, dimension.stride);
                    view.base = f.advance(view.base, skipped);
                    view.contiguous = view.contiguous.min(view.rank());
                }
                view
            });
            f.each_element(slices, body).map(|()| Vec::new())
        };
        self.counted_loop(count, &[], pass).map(drop)
    }
}
