//! The intrinsics that rearrange numbers or logical values, as kernels. Their arguments have been
//! checked. Elements move as bits, so that every kind will do.

use cranelift_codegen::ir::condcodes::IntCC;

use super::operand::{DataObject, view_of};
use crate::array::{Expression, Fold, compute_elements_as, fill};
use crate::call::failure::report;
use crate::clif::index::{add, all_are, compare, max, select, widen};
use crate::clif::{Emitter, Index};
use crate::descriptor::inquiry::element_count;
use crate::descriptor::temporary::temporary_of;
use crate::descriptor::{Dimension, Temporary, View, element};
use crate::error::Result;
use crate::types::{Category, ElementType};

pub(super) fn has_kernel(ty: ElementType) -> bool {
    use Category::*;
    matches!(ty.category(), Integer | Unsigned | Real | Complex | Logical)
}

/// The same bytes of each element of any array of one type.
#[derive(Clone, Copy)]
struct Part {
    ty: ElementType,
    offset: i64,
}

impl Part {
    /// There are two only if an element has 32 bytes.
    fn all(f: &Emitter, ty: ElementType) -> Result<Vec<Self>> {
        let size = ty.size(f.target()).unwrap_or(0);
        let ty = if size >= 16 {
            ElementType::COMPLEX8
        } else {
            ElementType::new(Category::Integer, size as u8)?
        };
        Ok((0..i64::from(size)).step_by(16).map(|offset| Self { ty, offset }).collect())
    }

    fn view(self, f: &mut Emitter, whole: &View) -> View {
        let contents = element::contents(f, &self.ty.into());
        let contiguous = if contents.bytes == whole.element_size() { whole.contiguous } else { 0 };
        let mut view =
            View { base: whole.base.plus(self.offset), contents, contiguous, ..whole.clone() };
        view.dimensions.iter_mut().for_each(|dimension| dimension.lower_bound = 1.into());
        view
    }

    fn of(self, f: &mut Emitter, operand: DataObject) -> Result<Expression> {
        view_of(f, operand).map(|whole| Expression::from(&self.view(f, &whole)))
    }
}

/// Assigns a value to each part of a view.
fn fill_parts(
    f: &mut Emitter,
    name: &'static str,
    target: &View,
    value: impl Fn(&mut Emitter, Part) -> Result<Expression>,
) -> Result<()> {
    Part::all(f, target.ty())?.into_iter().try_for_each(|part| {
        let (target, value) = (part.view(f, target), value(f, part)?);
        fill(f, name, &target, &value)
    })
}

fn expression(f: &mut Emitter, operand: DataObject) -> Result<Expression> {
    match operand {
        DataObject::Literal(literal) if literal.ty.category() == Category::Integer => {
            Ok(Index::from(literal.bits).into())
        }
        _ => view_of(f, operand).map(|view| Expression::from(&*view)),
    }
}

fn pick(f: &mut Emitter, which: Index, choices: &[Dimension]) -> Dimension {
    (2..).zip(&choices[1..]).fold(choices[0], |chosen, (number, next)| {
        let is_it = compare(f, IntCC::Equal, which, number);
        let (extent, stride) = (
            select(f, is_it, next.extent, chosen.extent),
            select(f, is_it, next.stride, chosen.stride),
        );
        Dimension { lower_bound: 1.into(), extent, stride }
    })
}

/// A view, and where its dimension `dim` is. One that is not constant is moved to the front.
fn along(f: &mut Emitter, view: &View, dim: Index) -> (View, usize) {
    if let Index::Constant(dim) = dim {
        return (view.clone(), dim as usize);
    }
    let mut moved = View { contiguous: 0, ..view.clone() };
    moved.dimensions[0] = pick(f, dim, &view.dimensions);
    for axis in 1..view.rank() {
        let is_later = compare(f, IntCC::SignedGreaterThan, dim, axis as i64);
        let which = select(f, is_later, 1, 2);
        moved.dimensions[axis] = pick(f, which, &view.dimensions[axis - 1..=axis]);
    }
    (moved, 1)
}

pub(super) fn transpose(f: &mut Emitter, matrix: &View) -> Result<Temporary> {
    let result = temporary_of(f, matrix.ty(), &[1, 0].map(|axis| matrix.dimensions[axis].extent))?;
    fill_parts(f, "TRANSPOSE", &result, |f, part| {
        Ok(part.of(f, DataObject::View(matrix))?.transpose())
    })?;
    Ok(result)
}

pub(super) fn spread(
    f: &mut Emitter,
    source: DataObject,
    dim: Index,
    copies: Index,
) -> Result<Temporary> {
    let (own, copies, dim) = (source.shape(), max(f, copies, 0), widen(f, dim));
    let shape = Vec::from_iter((0..=own.len()).map(|axis| {
        let [before, after] = [Some(axis), axis.checked_sub(1)]
            .map(|it| it.and_then(|it| own.get(it)).map_or(copies, |it| *it));
        let [is_before, is_after] = [IntCC::SignedGreaterThan, IntCC::SignedLessThan]
            .map(|how| compare(f, how, dim, axis as i64 + 1));
        let extent = select(f, is_after, after, copies);
        select(f, is_before, before, extent)
    }));
    let result = temporary_of(f, source.ty(), &shape)?;
    let (target, dim) = along(f, &result, dim);
    fill_parts(f, "SPREAD", &target, |f, part| Ok(part.of(f, source)?.broadcast(dim)))?;
    Ok(result)
}

/// An end-off shift has `ends`: a boundary, or else zeros.
pub(super) fn shift(
    f: &mut Emitter,
    name: &'static str,
    array: &View,
    shift: DataObject,
    ends: Option<Option<DataObject>>,
    dim: Index,
) -> Result<Temporary> {
    let (result, dim) =
        (temporary_of(f, array.ty(), &Vec::from_iter(array.shape()))?, widen(f, dim));
    let ((target, _), (array, dim)) = (along(f, &result, dim), along(f, array, dim));
    let shift = expression(f, shift)?;
    fill_parts(f, name, &target, |f, part| {
        let array = part.of(f, DataObject::View(&array))?;
        Ok(match ends {
            None => array.cshift(&shift, dim),
            Some(Some(boundary)) => array.eoshift(&shift, part.of(f, boundary)?, dim),
            Some(None) => array.eoshift(&shift, 0, dim),
        })
    })?;
    Ok(result)
}

pub(super) fn reshape(
    f: &mut Emitter,
    source: &View,
    shape: &[Index],
    pad: Option<DataObject>,
    order: Option<&[Index]>,
) -> Result<Temporary> {
    for (place, dim) in order.into_iter().flatten().enumerate() {
        let earlier = order.into_iter().flatten().take(place).map(|other| (*dim, *other));
        let (is_new, axis) = (all_are(f, IntCC::NotEqual, earlier), add(f, *dim, -1));
        let axis = select(f, is_new, axis, -1);
        let is_wrong = compare(f, IntCC::UnsignedGreaterThanOrEqual, axis, shape.len() as i64);
        report(f, is_wrong, "RESHAPE: ORDER is not a permutation, for it has {}", &[*dim])?;
    }
    let result = temporary_of(f, source.ty(), shape)?;
    let mut target = View::clone(&result);
    if let Some(order) = order {
        (target.dimensions, target.contiguous) =
            (order.iter().map(|dim| pick(f, *dim, &result.dimensions)).collect(), 0);
    }
    let (size, needed) = (element_count(f, source), element_count(f, &result));
    let pad = pad.map(|pad| view_of(f, pad)).transpose()?;
    let padding = pad.as_ref().map_or(0.into(), |pad| element_count(f, pad));
    let is_short = all_are(f, IntCC::SignedLessThan, [(size, needed), (padding, 1.into())]);
    report(f, is_short, "RESHAPE: SOURCE has {} of the {} elements, and no PAD", &[size, needed])?;
    fill_parts(f, "RESHAPE", &target, |f, part| {
        let mut elements = part.of(f, DataObject::View(source))?;
        if let Some(pad) = &pad {
            let (place, pad) = (
                Expression::indices(needed),
                part.of(f, DataObject::View(pad))?.reshape([padding]),
            );
            let padded =
                pad.subscript(1, (&place - size - 1).modulo(Expression::from(padding).max(1)) + 1);
            elements = elements
                .reshape([size])
                .subscript(1, &place)
                .merge(padded, place.less_or_equal(size));
        }
        Ok(elements.reshape(target.shape()))
    })?;
    Ok(result)
}

pub(super) fn pack(
    f: &mut Emitter,
    array: &View,
    mask: DataObject,
    vector: Option<DataObject>,
) -> Result<Temporary> {
    let (mask, source, ty) = (expression(f, mask)?, DataObject::View(array), array.ty());
    if let ([part], None) = (&Part::all(f, ty)?[..], vector) {
        let packed = part.of(f, source)?.pack(&mask);
        let bits = compute_elements_as(f, "PACK", &packed, part.ty)?;
        return Ok(Temporary::shallow(View { contents: array.contents, ..View::clone(&bits) }));
    }
    let whole = array.shape().enumerate().fold(mask.clone(), |mask, (axis, extent)| {
        if mask.rank() > axis { mask } else { mask.spread(axis + 1, extent) }
    });
    let count = Index::from(f.reduce_elements(Fold::Count, &whole, None)?.value());
    let size = vector.map_or(count, |vector| vector.shape()[0]);
    let is_short = compare(f, IntCC::SignedLessThan, size, count);
    report(f, is_short, "PACK: VECTOR has {} of the {} elements", &[size, count])?;
    let result = temporary_of(f, ty, &[size])?;
    vector
        .map(|vector| fill_parts(f, "PACK", &result, |f, part| part.of(f, vector)))
        .transpose()?;
    let mut start = View::clone(&result);
    start.dimensions[0].extent = count;
    fill_parts(f, "PACK", &start, |f, part| Ok(part.of(f, source)?.pack(&mask)))?;
    Ok(result)
}

pub(super) fn unpack(
    f: &mut Emitter,
    vector: DataObject,
    mask: DataObject,
    field: DataObject,
) -> Result<Temporary> {
    let (result, mask) = (temporary_of(f, vector.ty(), &mask.shape())?, expression(f, mask)?);
    fill_parts(f, "UNPACK", &result, |f, part| {
        Ok(part.of(f, vector)?.unpack(&mask, part.of(f, field)?))
    })?;
    Ok(result)
}
