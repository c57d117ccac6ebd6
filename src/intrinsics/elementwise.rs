//! Results that are filled in one element at a time, where the runtime has no sound entry.

use cranelift_codegen::ir::InstBuilder;

use super::operand::{DataObject, view_of};
use crate::clif::memory::{read, write};
use crate::clif::{Emitter, integer_type, walk::Values};
use crate::descriptor::elements::each_element;
use crate::descriptor::{Contents, Temporary, View, temporary::temporary_of};
use crate::error::Result;
use crate::types::{Category, ElementType};

/// The comparison of two strings or arrays, one of which is an array. The runtime's elemental
/// entry takes lengths in bytes for lengths in characters, and so reads past kinds 2 and 4.
pub(super) fn compared(f: &mut Emitter, x: DataObject, y: DataObject) -> Result<Temporary> {
    let shape = if x.rank() > 0 { x.shape() } else { y.shape() };
    let (x, y) = (view_of(f, x)?.into_owned(), view_of(f, y)?.into_owned());
    let result = temporary_of(f, ElementType::INTEGER1, &shape)?;
    each_element(f, &[&result, &x, &y], &[], &mut |f, at| {
        let (x, y) = (x.element_at(at.addresses[1]), y.element_at(at.addresses[2]));
        let order = f.compare_strings(&x, &y).emit()?;
        f.set(&result.element_at(at.addresses[0]), order).map(|()| Values::new())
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
    each_element(f, &[&widened, view], &[], &mut |f, at| {
        let narrow = read(f, integer_type(view.ty().kind().into()), at.addresses[1]);
        let value = match view.category() {
            Category::Unsigned => f.ins().uextend(integer_type(ty.kind().into()), narrow),
            _ => f.ins().sextend(integer_type(ty.kind().into()), narrow),
        };
        write(f, value, at.addresses[0]);
        Ok(Values::new())
    })?;
    Ok(widened)
}
