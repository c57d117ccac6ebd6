//! The intrinsics that rearrange elements of any type.

use super::builder::{Intrinsic, intrinsic, intrinsics, list};
use super::planner::{
    ANY_RANK, ARRAY, Outcome, Planned, Planner, SCALAR, Work, require_type, without,
};
use super::{check::Range, invoke::Argument, invoke::object, operand::DataObject, rearrange};
use crate::clif::{Emitter, Index};
use crate::descriptor::{Actual, Temporary, View};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::layout::MAX_RANK;
use crate::types::{Category, ElementType};

intrinsics! {
    /// `TRANSPOSE(MATRIX)`.
    transpose(matrix: &'e View) -> Temporary = "TRANSPOSE" ["MATRIX"], transpose;
    /// `PACK(ARRAY, MASK [, VECTOR])`.
    pack(array: &'e View, mask: impl Into<Actual<'e>>) -> Temporary =
        "PACK" ["ARRAY", "MASK", "VECTOR"], pack;
    /// `UNPACK(VECTOR, MASK, FIELD)`.
    unpack(vector: &'e View, mask: &'e View, field: impl Into<Actual<'e>>) -> Temporary =
        "UNPACK" ["VECTOR", "MASK", "FIELD"], unpack;
    /// `CSHIFT(ARRAY, SHIFT [, DIM])`.
    cshift(array: &'e View, shift: impl Into<Actual<'e>>) -> Temporary =
        "CSHIFT" ["ARRAY", "SHIFT", "DIM"], |p| shifted(p, "Cshift");
    /// `EOSHIFT(ARRAY, SHIFT [, BOUNDARY, DIM])`.
    eoshift(array: &'e View, shift: impl Into<Actual<'e>>) -> Temporary =
        "EOSHIFT" ["ARRAY", "SHIFT", "BOUNDARY", "DIM"], |p| shifted(p, "Eoshift");
    /// `TRANSFER(SOURCE, MOLD [, SIZE])`. The result has rank 0 if `mold` has and there is no `SIZE`.
    transfer(source: impl Into<Actual<'e>>, mold: impl Into<Actual<'e>>) -> Temporary =
        "TRANSFER" ["SOURCE", "MOLD", "SIZE"], transfer;
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// `RESHAPE(SOURCE, SHAPE [, PAD, ORDER])`.
    pub fn reshape<'e>(
        &'e mut self,
        source: &'e View,
        shape: impl IntoIterator<Item = impl Into<Index>>,
    ) -> Intrinsic<'e, 'a, 'f, Temporary> {
        let keywords = &["SOURCE", "SHAPE", "PAD", "ORDER"];
        let mut reference = intrinsic(self, "RESHAPE", keywords, reshape, &[source.into()]);
        reference.request.lists.push(("SHAPE", list(shape)));
        reference
    }

    /// `SPREAD(SOURCE, DIM, NCOPIES)`.
    pub fn spread<'e>(
        &'e mut self,
        source: impl Into<Actual<'e>>,
        dim: impl Into<Index>,
        ncopies: impl Into<Index>,
    ) -> Intrinsic<'e, 'a, 'f, Temporary> {
        let given = [source.into(), dim.into().into(), ncopies.into().into()];
        intrinsic(self, "SPREAD", &["SOURCE", "DIM", "NCOPIES"], spread, &given)
    }
}

/// The call of an entry for elements of that type, or else the kernel.
fn route<'v>(
    p: &Planner<'v, '_, '_, '_>,
    (entry, ty): (&str, ElementType),
    arguments: &[(&'static str, Option<Argument<'v>>)],
    kernel: impl FnOnce(&mut Emitter) -> Result<Temporary> + 'v,
) -> Result<Work<'v>> {
    p.choose(rearrange::has_kernel(ty).then(|| Work::loops(kernel)), || {
        p.runtime(entry, ty, arguments)
    })
}

fn transpose<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let view = p.view("MATRIX", 2..=2)?;
    let matrix = DataObject::View(view);
    let work = route(p, ("Transpose", matrix.ty()), &[("matrix", object(matrix))], |f| {
        rearrange::transpose(f, view)
    })?;
    Ok((work, Outcome::copied(matrix, matrix.shape().into_iter().rev())))
}

fn reshape<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let array = p.view("SOURCE", ARRAY)?;
    let (source, pad) = (DataObject::View(array), p.companion("PAD", array, ARRAY)?);
    let (given, shape) = p.list("SHAPE")?.unwrap_or_default();
    let rank = shape.len();
    ensure!(ARRAY.contains(&rank), Rank, "SHAPE must have from 1 to {MAX_RANK} elements");
    for extent in &shape {
        p.check(ErrorKind::Shape, Range::at_least(*extent, 0, "SHAPE has the negative extent {}"))?;
    }
    let needed = shape.iter().try_fold(1_i64, |size, n| Some(size.saturating_mul(n.constant()?)));
    let is_padded = matches!(pad, Some(DataObject::View(pad)) if pad.constant_size() != Some(0));
    if let (Some(size), Some(needed), false) = (array.constant_size(), needed, is_padded) {
        ensure!(size >= needed, Shape, "SOURCE has {size} of the {needed} elements, and no PAD");
    }
    let order = p.list("ORDER")?;
    if let Some((_, order)) = &order {
        let known: Vec<_> = order.iter().filter_map(|dim| dim.constant()).collect();
        let is_new = |(position, dim): (usize, &i64)| {
            (1..=rank as i64).contains(dim) && !known[..position].contains(dim)
        };
        ensure!(
            order.len() == rank && known.iter().enumerate().all(is_new),
            ArgumentValue,
            "ORDER must be a permutation of the numbers from 1 to {rank}"
        );
    }
    let arguments = [
        ("source", object(source)),
        ("shape", object(DataObject::List(given))),
        ("pad", object(pad)),
        ("order", object(order.as_ref().map(|(given, _)| DataObject::List(given)))),
    ];
    let (outcome, order) = (Outcome::copied(source, shape.clone()), order.map(|(_, order)| order));
    let kernel = move |f: &mut Emitter| rearrange::reshape(f, array, &shape, pad, order.as_deref());
    Ok((route(p, ("Reshape", source.ty()), &arguments, kernel)?, outcome))
}

fn spread<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let source = p.required("SOURCE", ElementType::INTEGER4, 0..=MAX_RANK - 1)?;
    let dim = p.dim(source.rank() + 1)?.unwrap_or(1.into());
    let copies = p.index("NCOPIES")?.unwrap_or(0.into());
    let mut shape = vec![None; source.rank() + 1];
    if let Index::Constant(dim) = dim {
        shape = source.shape().into_iter().map(Some).collect();
        shape.insert(dim as usize - 1, copies.constant().map(|copies| copies.max(0).into()));
    }
    let arguments = [
        ("source", object(source)),
        ("dim", object(DataObject::integer(dim))),
        ("ncopies", object(DataObject::integer(copies))),
    ];
    let kernel = move |f: &mut Emitter| rearrange::spread(f, source, dim, copies);
    Ok((route(p, ("Spread", source.ty()), &arguments, kernel)?, Outcome::copied(source, shape)))
}

fn pack<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let array = p.view("ARRAY", ARRAY)?;
    let mask = p.mask(array)?.ok_or_else(|| error!(ArgumentCount, "MASK cannot be absent"))?;
    let (source, vector) = (DataObject::View(array), p.companion("VECTOR", array, 1..=1)?);
    let arguments =
        [("source", object(source)), ("mask", object(mask)), ("vector", object(vector))];
    let extent = vector.and_then(|vector| vector.shape().pop());
    let kernel = move |f: &mut Emitter| rearrange::pack(f, array, mask, vector);
    Ok((route(p, ("Pack", source.ty()), &arguments, kernel)?, Outcome::copied(source, [extent])))
}

fn unpack<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let vector = p.view("VECTOR", 1..=1)?;
    let mask = p.logical("MASK", ARRAY)?;
    let (Some(mask), Some(field)) = (mask, p.companion("FIELD", vector, ANY_RANK)?) else {
        return Err(error!(ArgumentCount, "MASK and FIELD cannot be absent"));
    };
    p.conform("FIELD", field, mask.shape(), true)?;
    let vector = DataObject::View(vector);
    let arguments = [("vector", object(vector)), ("mask", object(mask)), ("field", object(field))];
    let kernel = move |f: &mut Emitter| rearrange::unpack(f, vector, mask, field);
    Ok((
        route(p, ("Unpack", vector.ty()), &arguments, kernel)?,
        Outcome::copied(vector, mask.shape()),
    ))
}

fn shifted<'v>(p: &mut Planner<'v, '_, '_, '_>, entry: &str) -> Planned<'v> {
    let array = p.view("ARRAY", ARRAY)?;
    let (ty, is_vector) = (array.ty(), array.rank() == 1);
    let dim = p.dim(array.rank())?.unwrap_or(1.into());
    let ranks = if is_vector { SCALAR } else { ANY_RANK };
    let shift = p.required("SHIFT", ElementType::INTEGER8, ranks.clone())?;
    require_type("SHIFT", shift.ty(), &[Category::Integer])?;
    p.conform("SHIFT", shift, without(array.shape(), dim), true)?;
    let boundary = p.companion("BOUNDARY", array, ranks)?;
    match boundary {
        Some(boundary) => p.conform("BOUNDARY", boundary, without(array.shape(), dim), true)?,
        None => ensure!(
            !p.request.keywords.contains(&"BOUNDARY") || ty.kind() != 0,
            ArgumentCount,
            "{ty} has no default BOUNDARY"
        ),
    }
    let source = DataObject::View(array);
    let arguments = [
        ("source", object(source)),
        ("shift", object(shift)),
        ("boundary", object(boundary)),
        ("dim", object((!is_vector).then(|| DataObject::integer(dim)))),
    ];
    let entry = format!("{entry}{}", if is_vector { "Vector" } else { "" });
    let (name, ends) =
        (p.request.name, p.request.keywords.contains(&"BOUNDARY").then_some(boundary));
    let kernel = move |f: &mut Emitter| rearrange::shift(f, name, array, shift, ends, dim);
    Ok((route(p, (&entry, ty), &arguments, kernel)?, Outcome::copied(source, source.shape())))
}

fn transfer<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let source = p.required("SOURCE", ElementType::INTEGER4, ANY_RANK)?;
    let mold = p.required("MOLD", ElementType::INTEGER4, ANY_RANK)?;
    let size = p.index("SIZE")?;
    if let Some(size) = size {
        p.check(ErrorKind::ArgumentValue, Range::at_least(size, 0, "SIZE={} is negative"))?;
    }
    let entry = if size.is_some() { "TransferSize" } else { "Transfer" };
    let arguments = [
        ("source", object(source)),
        ("mold", object(mold)),
        ("size", object(size.map(DataObject::integer))),
    ];
    let shape = (size.is_some() || mold.rank() > 0).then_some(size);
    // Only bytes are copied. Flang destroys this result too, and so frees the source's components.
    Ok((p.runtime(entry, source.ty(), &arguments)?, Outcome::like(mold, shape)))
}
