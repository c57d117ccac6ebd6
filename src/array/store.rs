//! Stores an expression's elements.

use cranelift_codegen::ir::condcodes::IntCC;

use super::elemental::Elemental;
use super::expression::{Expression, Term};
use super::faults::may_fail;
use super::lanes::{as_stored, element_of};
use super::lower::{Lowered, address, lower_nest, lower_piece};
use super::overlap::{Served, detach, into_temporary_if, staged};
use super::{
    fused::Fused, matmul, packing, prefix, reduce::Reducing, settled::Settled, whole::Whole,
};
use crate::clif::control::{either, jump, leave_if};
use crate::clif::index::{add, compare, materialize, truth};
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::View;
use crate::error::Result;
use crate::kernel::ir::{Scatter, Stage, Store};
use crate::kernel::launch::Array;

/// `destination = value`, for an array, and a value of its type and shape. If that is an intrinsic
/// of a whole array, it is computed now.
pub(super) fn store(
    f: &mut Emitter,
    settled: &mut Settled,
    destination: &View,
    value: &Expression,
    may_overlap: bool,
) -> Result<()> {
    let (Term::Whole(whole), operands, 1..) = (value.term(), value.operands(), value.rank()) else {
        return assign(f, settled, destination, value, may_overlap);
    };
    let (served, values, mask) = match *whole {
        Whole::Kept | Whole::Contiguous | Whole::Size { .. } => {
            return assign(f, settled, destination, &operands[0], may_overlap);
        }
        Whole::Matmul => return matmul::store(f, settled, destination, operands, may_overlap),
        Whole::Unpack => return packing::unpack(f, settled, destination, operands, may_overlap),
        Whole::Reduce { .. } => (Served::Strided, &operands[0], operands.get(1)),
        Whole::Prefix { .. } => (Served::InPlace, &operands[0], None),
        Whole::Pack => (Served::None, &operands[0], operands.get(1)),
    };
    let (fused, shape) =
        (Fused::new(&[values], mask)?, settled.conform(f, &Vec::from_iter(operands))?);
    let waits = match may_overlap {
        true => detach(f, settled, &fused, destination, served)?,
        false => Flag::Known(false),
    };
    let lowered = lower_nest(f, settled, &fused, &shape)?;
    into_temporary_if(f, waits, destination, |f, destination| match *whole {
        Whole::Reduce { fold, axis: Some(axis) } => {
            let mut reducing = Reducing::new(fold, lowered.clone());
            reducing.along(f, (axis as i64 + 1).into());
            reducing.store(f, destination, may_overlap)
        }
        Whole::Prefix { axis } => prefix::store(f, lowered.clone(), destination, axis),
        _ => packing::pack(f, lowered.clone(), destination),
    })
}

fn assign(
    f: &mut Emitter,
    settled: &mut Settled,
    destination: &View,
    value: &Expression,
    may_overlap: bool,
) -> Result<()> {
    let (value, mask) =
        as_where(destination, value).map_or((value.clone(), None), |(it, mask)| (it, Some(mask)));
    let (fused, shape) =
        (Fused::new(&[&value], mask.as_ref())?, Vec::from_iter(destination.shape()));
    let element = element_of(destination.ty());
    let served = if fused.shifts() { Served::InPlace } else { Served::Strided };
    let waits = match may_overlap {
        true => detach(f, settled, &fused, destination, served)?,
        false => Flag::Known(false),
    };
    let run = |f: &mut Emitter, Lowered { mut job, values, mask }, array| {
        let (parts, operand) =
            (as_stored(&mut job.graph, destination.ty(), &values[0]), job.operand(array));
        let stage = Stage { stores: vec![Store { operand, parts, mask }], ..Stage::default() };
        job.run(f, "Assign", vec![stage], None).map(drop)
    };
    let whole = |f: &mut Emitter, lowered| run(f, lowered, Array::of(destination, element));
    let piece = |f: &mut Emitter, origin: &[Index]| {
        let (mut lowered, at) = lower_piece(f, settled, &fused, &shape, origin)?;
        let (array, extents) = (
            address(f, &mut lowered.job, destination, &at).array(element),
            lowered.job.extents.to_vec(),
        );
        run(f, lowered, array).map(|()| extents)
    };
    if fused.shifts() && !may_fail(f, &fused) && waits == Flag::Known(false) {
        return in_pieces(f, &shape, piece);
    }
    let lowered = lower_nest(f, settled, &fused, &shape)?;
    let directly = |f: &mut Emitter| match fused.shifts() {
        true => in_pieces(f, &shape, piece),
        false => {
            let mut lowered = lowered.clone();
            lowered.job.may_overlap = may_overlap;
            whole(f, lowered)
        }
    };
    either(f, waits, |f| staged(f, lowered.clone(), whole), directly)
}

/// Covers a shape with boxes. `piece` takes one's origin and gives its extents, each of which depends
/// only on the origin along the same axis.
fn in_pieces(
    f: &mut Emitter,
    shape: &[Index],
    piece: impl FnOnce(&mut Emitter, &[Index]) -> Result<Vec<Index>>,
) -> Result<()> {
    let (top, zero) = (f.builder.create_block(), materialize(f, 0.into()));
    let mut origin =
        Vec::from_iter(shape.iter().map(|_| f.builder.append_block_param(top, f.pointer)));
    jump(f, top, &vec![zero; shape.len()]);
    f.builder.switch_to_block(top);
    let extents = piece(f, &Vec::from_iter(origin.iter().copied().map(Index::from)))?;
    for axis in 0..shape.len() {
        let next = add(f, origin[axis], extents[axis]);
        let goes_on = compare(f, IntCC::SignedLessThan, next, shape[axis]);
        let goes_on = truth(f, goes_on);
        origin[axis] = materialize(f, next);
        leave_if(f, goes_on, top, &Vec::from_iter(origin.iter().copied().map(Into::into)));
        origin[axis] = zero;
    }
    f.builder.seal_block(top);
    Ok(())
}

/// Stores a value at the addresses that `place` stands for, which are among those of the view.
pub(super) fn scatter(
    f: &mut Emitter,
    settled: &mut Settled,
    view: &View,
    place: &Expression,
    value: &Expression,
) -> Result<()> {
    let (fused, shape) = (Fused::new(&[place, value], None)?, settled.conform(f, &[place, value])?);
    let waits = detach(f, settled, &fused, view, Served::None)?;
    let lowered = lower_nest(f, settled, &fused, &shape)?;
    let run = |f: &mut Emitter, Lowered { mut job, values, .. }| {
        let parts = as_stored(&mut job.graph, view.ty(), &values[1]);
        let scatter = Scatter { address: values[0][0], parts, mask: values[0].get(1).copied() };
        job.run(f, "Scatter", vec![Stage { scatters: vec![scatter], ..Stage::default() }], None)
            .map(drop)
    };
    // A single element is read before it is stored.
    let waits = if shape.is_empty() { Flag::Known(false) } else { waits };
    either(f, waits, |f| staged(f, lowered.clone(), run), |f| run(f, lowered.clone()))
}

/// What is under any conversions that only widen the destination's type, or narrow back to it.
fn unconverted<'e>(destination: &View, mut value: &'e Expression) -> &'e Expression {
    let ty = destination.ty();
    let is_lossless =
        |it: &Expression| it.ty().category() == ty.category() && it.ty().kind() >= ty.kind();
    while let (Term::Apply(Elemental::Convert), [from]) = (value.term(), value.operands())
        && is_lossless(from)
    {
        value = from;
    }
    value
}

/// If the value is a chain of merges that ends in the destination itself: what is stored, and where.
fn as_where(destination: &View, value: &Expression) -> Option<(Expression, Expression)> {
    let is_kept = |it| matches!(unconverted(destination, it).term(), Term::View(view) if **view == *destination);
    let (mut arms, mut rest) = (Vec::new(), value);
    while !is_kept(rest) {
        let merge = unconverted(destination, rest);
        let (Term::Apply(Elemental::Merge), [mask, yes, no]) = (merge.term(), merge.operands())
        else {
            return None;
        };
        let (arm, mask, next) =
            if is_kept(yes) { (no, !mask, yes) } else { (yes, mask.clone(), no) };
        arms.push((arm.convert(destination.ty()), mask));
        rest = next;
    }
    arms.into_iter().rev().reduce(|(later, elsewhere), (value, mask)| {
        // A later mask is wanted only where this one is false.
        let anywhere = match elsewhere.traits().is_delicate {
            true => Expression::from(true).merge(elsewhere, &mask),
            false => &mask | elsewhere,
        };
        (value.merge(later, mask), anywhere)
    })
}
