//! Stores an expression's elements in a nest's last operand.

use super::evaluate::{Site, evaluate, vector_group};
use super::lanes::{Pack, store_pack};
use super::nest::{Nest, bind, has_strides, in_memory_order, simplify};
use super::{expression::Expression, outline::kernel};
use crate::clif::walk::{Progress, ahead, fork, sweep, walk};
use crate::clif::{Emitter, Index};
use crate::descriptor::View;
use crate::error::Result;

const VECTORS_A_ROUND: usize = 4;

/// `destination = value`, where the destination is an array that overlaps no other element.
pub(super) fn assign_kernel(f: &mut Emitter, destination: &View, value: &Expression) -> Result<()> {
    let mut nest = bind(f, destination, value, None)?;
    nest.push_conformable(destination);
    simplify(f, &mut nest);
    let assign = |f: &mut Emitter, nest: &Nest| {
        let axes = in_memory_order(f, nest);
        walk(f, &axes[1..], &nest.addresses, &[], &mut |f, now| {
            assign_line(f, &nest.line(&axes[0], &now.addresses), &nest.value)
        })
    };
    kernel(f, format_args!("Assign"), &nest, &[], assign).map(drop)
}

/// Assigns over a nest of one axis. The value has the destination's type.
pub(super) fn assign_line(f: &mut Emitter, line: &Nest, value: &Expression) -> Result<Pack> {
    let axis = &line.axes[0];
    let mut now = Progress::new(axis, &line.addresses, &[]);
    let stands_still = axis.strides.last() == Some(&0.into());
    if let Some(group) = vector_group(f, value).filter(|_| !stands_still) {
        let adjacent = line.adjacent_strides(1);
        let contiguous = has_strides(f, axis, &adjacent);
        let most = if value.varies() { group.repeats(VECTORS_A_ROUND) } else { 1 };
        let vectors = |f: &mut Emitter| {
            [most, 1].into_iter().take(most).try_fold(now.clone(), |now, repeats| {
                assign_stage(f, value, &now, &adjacent, group.lanes, repeats)
            })
        };
        now = fork(f, contiguous, vectors, |_| Ok(now.clone()))?;
    }
    Ok(assign_stage(f, value, &now, &axis.strides, 1, 1)?.state)
}

fn assign_stage(
    f: &mut Emitter,
    value: &Expression,
    start: &Progress,
    strides: &[Index],
    lanes: usize,
    repeats: usize,
) -> Result<Progress> {
    sweep(f, start, lanes * repeats, strides, &mut |f, now| {
        for repeat in 0..repeats {
            let addresses = ahead(f, &now.addresses, strides, (repeat * lanes) as i64);
            let pack = evaluate(f, value, &mut Site::new(&addresses, strides, lanes));
            store_pack(f, value.ty(), &pack, addresses[addresses.len() - 1]);
        }
        Ok(Pack::new())
    })
}
