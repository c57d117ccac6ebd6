//! `PACK` and `UNPACK`. One pass counts the elements, and a second moves them by a running count.

use cranelift_codegen::ir::condcodes::IntCC;

use super::coordinate::Coordinate;
use super::lanes::{as_stored, element_of, from_stored};
use super::lower::{Lowered, address, locate, lower_nest};
use super::overlap::{Served, detach, detach_one, into_temporary_if};
use super::settled::{Leaf, Settled};
use super::{
    expression::Expression, fold::Fold, fused::Fused, reduce::Reducing, stages::reduction,
};
use crate::call::failure::report;
use crate::clif::{Emitter, Flag, Index, index::compare};
use crate::descriptor::View;
use crate::error::Result;
use crate::kernel::ir::{
    Combine, Lane, NodeId, Operation, Order, Reduction, Scatter, Stage, Store,
};
use crate::kernel::launch::{Array, Job};
use crate::types::ElementType;

/// The number of elements at which a mask is true, in the shape that it has with another operand.
pub(super) fn count(
    f: &mut Emitter,
    settled: &mut Settled,
    mask: &Expression,
    other: &Expression,
) -> Result<Index> {
    let shape = settled.conform(f, &[other, mask])?;
    let lowered = lower_nest(f, settled, &Fused::new(&[mask], None)?, &shape)?;
    Ok(Reducing::new(Fold::Count, lowered).whole(f, ElementType::INTEGER8)?.value().into())
}

/// A running count of where the mask is true, and the address of that element of a vector. It is
/// valid only there, and only within the vector, even if the mask has changed since it was counted.
fn cursor(
    f: &mut Emitter,
    job: &mut Job,
    vector: &View,
    mask: NodeId,
) -> (Reduction, NodeId, Option<NodeId>) {
    let (step, one) = (job.graph.convert(mask, Lane::I64), job.graph.constant(Lane::I64, 1));
    let count =
        reduction(&mut job.graph, Combine::Each(Operation::Add), Order::Sequential, &[step], None);
    let bounds = [one, job.index(vector.dimensions[0].extent)];
    let [place, is_within] = locate(job, count.totals[0], bounds);
    let valid = job.graph.binary(Operation::And, mask, is_within);
    let at = Coordinate::computed(job, place, Some(valid));
    (count, address(f, job, vector, &[at]).node(job), Some(valid))
}

pub(super) fn pack(f: &mut Emitter, lowered: Lowered, destination: &View) -> Result<()> {
    let Lowered { mut job, values, mask: Some(mask) } = lowered else { return Ok(()) };
    let (count, address, mask) = cursor(f, &mut job, destination, mask);
    let scatter =
        Scatter { address, parts: as_stored(&mut job.graph, destination.ty(), &values[0]), mask };
    let stage = Stage { scatters: vec![scatter], reductions: vec![count], ..Stage::default() };
    job.run(f, "Pack", vec![stage], None).map(drop)
}

pub(super) fn unpack(
    f: &mut Emitter,
    settled: &mut Settled,
    destination: &View,
    operands: &[Expression],
    may_overlap: bool,
) -> Result<()> {
    let [mask, field, vector] = [0, 1, 2].map(|place| &operands[place]);
    let sizes = [settled.extents(vector)[0], count(f, settled, mask, field)?];
    let is_short = compare(f, IntCC::SignedLessThan, sizes[0], sizes[1]);
    report(f, is_short, "UNPACK: VECTOR has {} of the {} elements", &sizes)?;

    let is_field = !mask;
    let fused = Fused::new(&[field], Some(&is_field))?;
    let mut waits = Flag::Known(false);
    if may_overlap {
        waits = detach(f, settled, &fused, destination, Served::InPlace)?;
        detach_one(f, settled, vector, destination)?;
    }
    let lowered = lower_nest(f, settled, &fused, &Vec::from_iter(destination.shape()))?;
    let Some(Leaf::View(vector)) = settled.leaf(vector) else { return Ok(()) };
    into_temporary_if(f, waits, destination, |f, to| spread_out(f, lowered.clone(), vector, to))
}

/// The nest has the field, under a mask of where that is taken.
fn spread_out(f: &mut Emitter, field: Lowered, vector: &View, destination: &View) -> Result<()> {
    let Lowered { mut job, values, mask: Some(is_field) } = field else { return Ok(()) };
    let ty = destination.ty();
    let mask = job.graph.unary(Operation::Not, is_field);
    let (count, address, valid) = cursor(f, &mut job, vector, mask);
    let graph = &mut job.graph;
    let taken = graph.gather(element_of(ty), address, valid);
    let taken = from_stored(graph, ty, taken);
    let chosen =
        taken.iter().zip(&values[0]).map(|(yes, no)| graph.select(mask, *yes, *no)).collect();
    let parts = as_stored(graph, ty, &chosen);
    let store =
        Store { operand: job.operand(Array::of(destination, element_of(ty))), parts, mask: None };
    let stage = Stage { stores: vec![store], reductions: vec![count], ..Stage::default() };
    job.run(f, "Unpack", vec![stage], None).map(drop)
}
