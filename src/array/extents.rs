//! A node's extents at run time, from those of its operands. A mismatch is reported.

use super::expression::{Expression, Term};
use super::packing;
use super::settled::{Extents, Settled, size_of};
use super::shape::without;
use super::{movement::Move, whole::Whole};
use crate::call::failure::report;
use crate::clif::index::{compare, constant_behind, max};
use crate::clif::{Emitter, Index};
use crate::error::Result;
use cranelift_codegen::ir::condcodes::IntCC;

pub(super) fn extents_of(
    f: &mut Emitter,
    settled: &mut Settled,
    node: &Expression,
) -> Result<Extents> {
    let operands = node.operands();
    let shape = |it: &Settled, place: usize| it.shapes[&operands[place].identity()].clone();
    let number = |it: &Settled, f: &mut Emitter, place: usize| match it.index(&operands[place]) {
        Some(Index::Value(value)) => constant_behind(f, value).map_or(value.into(), Index::from),
        other => other.unwrap_or(0.into()),
    };
    let extent = |it: &Settled, f: &mut Emitter, place| {
        let number = number(it, f, place);
        Some(max(f, number, 0))
    };
    let last = operands.len().saturating_sub(1);
    Ok(match *node.term() {
        Term::View(ref view) | Term::Place(ref view) => view.shape().map(Some).collect(),
        Term::Indices => [extent(settled, f, 0)][..].into(),
        Term::Move(Move::Transpose) => shape(settled, 0).into_iter().rev().collect(),
        Term::Move(Move::Spread { axis }) => {
            let mut shape = shape(settled, last);
            shape.insert(axis, if last > 0 { extent(settled, f, 0) } else { None });
            shape
        }
        Term::Move(Move::Reshape) => {
            let extents = Vec::from_iter((0..last).map(|place| number(settled, f, place)));
            check_reshape(f, &settled.extents(&operands[last]), &extents)?;
            extents.into_iter().map(Some).collect()
        }
        Term::Move(Move::Shift { axis }) => {
            settled.meet(f, &mut without(&shape(settled, 1), axis), shape(settled, 0))?;
            shape(settled, 1)
        }
        Term::Move(Move::Subscript { axis, .. }) => {
            let mut extents = shape(settled, 1);
            extents.remove(axis);
            extents.insert_many(axis, shape(settled, 0));
            extents
        }
        Term::Move(Move::Slice { axis, .. }) => without(&shape(settled, 0), axis),
        Term::Whole(Whole::Size { .. }) => Extents::new(),
        Term::Whole(Whole::Reduce { axis, .. }) => {
            let all = settled.together(f, operands)?;
            axis.map_or(Extents::new(), |axis| without(&all, axis))
        }
        Term::Whole(Whole::Pack) => {
            [Some(packing::count(f, settled, &operands[1], &operands[0])?)][..].into()
        }
        Term::Whole(Whole::Unpack) => settled.together(f, &operands[..2])?,
        Term::Whole(Whole::Matmul) => {
            let [a, b] = [0, 1].map(|place| shape(settled, place));
            settled.meet(f, &mut a[1..].into(), b[..1].into())?;
            [a[0], b[1]].into()
        }
        _ => settled.together(f, operands)?,
    })
}

fn check_reshape(f: &mut Emitter, source: &[Index], shape: &[Index]) -> Result<()> {
    for extent in shape {
        let is_negative = compare(f, IntCC::SignedLessThan, *extent, 0);
        report(f, is_negative, "RESHAPE: SHAPE has the negative extent {}", &[*extent])?;
    }
    let sizes = [source, shape].map(|shape| size_of(f, shape));
    let is_short = compare(f, IntCC::SignedLessThan, sizes[0], sizes[1]);
    report(f, is_short, "RESHAPE: SOURCE has {} of the {} elements", &sizes)
}
