//! Running sums. Each is added in order, so both ways of taking the elements give the same result.

use cranelift_codegen::ir::condcodes::IntCC;

use super::lanes::{as_stored, element_of, is_floating};
use super::{lower::Lowered, settled::size_of, shape::without, stages::reduction};
use crate::clif::control::either;
use crate::clif::index::{and, compare, not};
use crate::clif::{Emitter, Index};
use crate::descriptor::{View, temporary::temporary_of};
use crate::error::Result;
use crate::kernel::ir::{Combine, Operation::Add, Order, Parts, Stage, Store};
use crate::kernel::launch::{Array, Job};
use crate::types::ElementType;

/// With fewer sums side by side, vectors across them gain nothing.
const LEAST_ACROSS: i64 = 16;

pub(super) fn store(
    f: &mut Emitter,
    lowered: Lowered,
    destination: &View,
    axis: usize,
) -> Result<()> {
    let (Lowered { mut job, values, .. }, ty) = (lowered, destination.ty());
    let wide = if is_floating(ty) { ElementType::new(ty.category(), 8)? } else { ty };
    let terms = as_stored(&mut job.graph, wide, &values[0]);
    let operand = job.operand(Array::of(destination, element_of(ty)));
    let storing = |job: &mut Job, sums: &Parts| Store {
        operand,
        parts: as_stored(&mut job.graph, ty, sums),
        mask: None,
    };
    let others: Vec<Index> = without(&job.extents, axis);

    let by_lines = |f: &mut Emitter| {
        let mut job = job.clone();
        job.along(f, (axis as i64 + 1).into());
        let sum = reduction(&mut job.graph, Combine::Each(Add), Order::Sequential, &terms, None);
        let stage = Stage {
            stores: vec![storing(&mut job, &sum.totals)],
            reductions: vec![sum],
            ..Stage::default()
        };
        job.run(f, "Prefix", vec![stage], None).map(drop)
    };
    let by_slices = |f: &mut Emitter| {
        let (mut job, carried) = (job.clone(), temporary_of(f, wide, &others)?);
        clear(f, &carried)?;
        let mut array = Array { continues: 0, ..Array::of(&carried, element_of(wide)) };
        array.strides.insert(axis, 0.into());
        let before = job.load(array.clone());
        let sums =
            Parts::from_iter(before.iter().zip(&terms).map(|(a, b)| job.graph.binary(Add, *a, *b)));
        let stores = vec![
            storing(&mut job, &sums),
            Store { operand: job.operand(array), parts: sums, mask: None },
        ];
        job.across(axis);
        job.run(f, "Prefix", vec![Stage { stores, ..Stage::default() }], None)?;
        f.free(carried)
    };
    let (size, dimension) = (size_of(f, &others), destination.dimensions[axis]);
    let is_wide = compare(f, IntCC::SignedGreaterThanOrEqual, size, LEAST_ACROSS);
    let is_adjacent = compare(f, IntCC::Equal, dimension.stride, destination.element_size());
    let (is_apart, is_long) =
        (not(f, is_adjacent), compare(f, IntCC::SignedGreaterThan, dimension.extent, 1));
    let goes_across = [is_wide, is_long].into_iter().fold(is_apart, |all, it| and(f, all, it));
    either(f, goes_across, by_slices, by_lines)
}

fn clear(f: &mut Emitter, array: &View) -> Result<()> {
    let (mut job, element) = (Job::new(array.shape()), element_of(array.ty()));
    let parts = Parts::from_elem(job.graph.constant(element.lane(), 0), element.parts());
    let stores = vec![Store { operand: job.operand(Array::of(array, element)), parts, mask: None }];
    job.run(f, "Prefix", vec![Stage { stores, ..Stage::default() }], None).map(drop)
}
