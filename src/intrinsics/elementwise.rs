//! Results that are filled in one element at a time, where the runtime has no sound entry.

use cranelift_codegen::ir::InstBuilder;

use super::invoke::{Argument, invocation, invoke_for_value, object};
use super::operand::{DataObject, view_of};
use crate::clif::memory::{read, write};
use crate::clif::{Emitter, index::integer, integer_type, walk::Values};
use crate::descriptor::elements::each_element;
use crate::descriptor::{
    Actual, Contents, Intent, Packed, Temporary, View, temporary::temporary_of,
};
use crate::error::Result;
use crate::types::{Category, ElementType};

/// The entry that compares two scalar strings, and its arguments.
pub(super) fn comparison<'v>(
    x: DataObject<'v>,
    y: DataObject<'v>,
) -> (String, [(&'static str, Option<Argument<'v>>); 4]) {
    let [x_chars, y_chars] = [x, y].map(|string| Some(Argument::Length(string)));
    let arguments =
        [("x", object(x)), ("y", object(y)), ("x_chars", x_chars), ("y_chars", y_chars)];
    (format!("CharacterCompareScalar{}", x.ty().kind()), arguments)
}

/// The comparison of two strings or arrays, one of which is an array. The runtime's elemental
/// entry takes lengths in bytes for lengths in characters, and so reads past kinds 2 and 4.
pub(super) fn compared(f: &mut Emitter, x: DataObject, y: DataObject) -> Result<Temporary> {
    let shape = if x.rank() > 0 { x.shape() } else { y.shape() };
    let (x, y) = (view_of(f, x)?.into_owned(), view_of(f, y)?.into_owned());
    let result = temporary_of(f, ElementType::INTEGER1, &shape)?;
    each_element(f, &[&result, &x, &y], &[], &mut |f, at| {
        let (x, y) = (x.element_at(at.addresses[1]), y.element_at(at.addresses[2]));
        let (entry, arguments) = comparison(DataObject::View(&x), DataObject::View(&y));
        let order =
            invoke_for_value(f, invocation(f, &entry, &arguments)?, Actual::Absent)?.scalar()?;
        let order = integer(f, order.into(), integer_type(1));
        write(f, order, at.addresses[0]);
        Ok(Values::new())
    })?;
    Ok(result)
}

/// What has been copied for the sake of one call.
#[derive(Default)]
pub(super) struct Copies {
    widened: Vec<Temporary>,
    packed: Vec<Packed>,
}

impl Copies {
    pub fn free(self, f: &mut Emitter) -> Result<()> {
        self.widened.into_iter().try_for_each(|copy| f.free(copy))?;
        self.packed.into_iter().try_for_each(|copy| f.copy_out(copy))
    }
}

/// As [`widened`], and contiguous.
pub(super) fn packed(
    f: &mut Emitter,
    view: &View,
    ty: ElementType,
    copies: &mut Copies,
) -> Result<View> {
    let view = widened(f, view, ty, copies)?;
    let copy = f.copy_in(&view, Intent::In)?;
    let view = View::clone(&copy);
    copies.packed.push(copy);
    Ok(view)
}

/// An array of integers as one of `ty`, which is no narrower. Any other has that type already.
pub(super) fn widened(
    f: &mut Emitter,
    view: &View,
    ty: ElementType,
    copies: &mut Copies,
) -> Result<View> {
    if view.ty().kind() == ty.kind() {
        return Ok(View { contents: Contents { ty, ..view.contents }, ..view.clone() });
    }
    let copy = temporary_of(f, ty, &view.shape().collect::<Vec<_>>())?;
    let widened = View::clone(&copy);
    copies.widened.push(copy);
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
