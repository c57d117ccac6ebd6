//! Stores an expression's elements.

use super::elemental::{Elemental, as_stored, element_of};
use super::expression::{Expression, Term};
use super::lower::lower;
use crate::clif::Emitter;
use crate::descriptor::View;
use crate::error::Result;
use crate::kernel::ir::{Stage, Store};
use crate::kernel::launch::{Array, Job};

/// `destination = value`, for an array, and a value of its type and shape.
pub(super) fn assign(
    f: &mut Emitter,
    destination: &View,
    value: &Expression,
    may_overlap: bool,
) -> Result<()> {
    let (ty, mut job) = (destination.ty(), Job::new(destination.shape()));
    let (value, mask) =
        as_where(destination, value).map_or((value.clone(), None), |(it, mask)| (it, Some(mask)));
    let (parts, mask) = lower(f, &mut job, &value, mask.as_ref())?;
    let (parts, operand) = (
        as_stored(&mut job.graph, ty, &parts),
        job.operand(Array::of(destination, element_of(ty))),
    );
    job.may_overlap = may_overlap;
    let stage = Stage { stores: vec![Store { operand, parts, mask }], ..Stage::default() };
    job.run(f, "Assign", vec![stage], None).map(drop)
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
        let (Term::Apply(Elemental::Merge), [yes, no, mask]) = (merge.term(), merge.operands())
        else {
            return None;
        };
        let (arm, mask, next) =
            if is_kept(yes) { (no, !mask, yes) } else { (yes, mask.clone(), no) };
        arms.push((arm.convert(destination.ty()), mask));
        rest = next;
    }
    arms.into_iter()
        .rev()
        .reduce(|(later, anywhere), (value, mask)| (value.merge(later, &mask), mask | anywhere))
}
