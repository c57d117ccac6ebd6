//! Folds all the elements of a nest into one, in whatever order is fastest.

use cranelift_codegen::ir::{condcodes::IntCC, types};

use super::arithmetic::{combine_all, combine_lanes, operate};
use super::evaluate::{Group, Site, evaluate, evaluate_scalar, vector_group};
use super::fold::{Description, Fold};
use super::lanes::{Pack, Registers, is_logical, parts};
use super::nest::{Nest, has_strides, in_memory_order};
use super::recheck::{Zeros, recheck};
use super::short::{fold_in_order, short_or_kernel};
use super::{expression::Expression, outline, search::decide, summation, wide::offer_line};
use crate::clif::control::{continue_in, jump};
use crate::clif::index::{compare, select};
use crate::clif::walk::{Axis, Progress, ahead, fork, sweep, walk};
use crate::clif::{Emitter, Flag, Index};
use crate::error::Result;
use crate::types::ElementType;

/// Enough to hide a floating add's latency at two a cycle.
const VECTOR_ACCUMULATORS: usize = 8;

fn scalar_accumulators(description: &Description) -> usize {
    if description.term.size() < 16 { 4 } else { 1 }
}

/// The kernel for a whole nest. `result` is a type that the fold can give.
pub(super) fn fold_kernel(
    f: &mut Emitter,
    fold: Fold,
    nest: &Nest,
    result: ElementType,
) -> Result<Pack> {
    let part = if is_logical(result) { types::I8 } else { Registers::of(result, 1).ty };
    let results = &[part; 2][..parts(result)];
    let kernel = |f: &mut Emitter| {
        let name = format_args!("{}.{}", fold.intrinsic().stem(), result.kind());
        outline::kernel(f, name, nest, results, |f, nest| {
            fold_nest(f, fold, nest, result, Zeros::First)
        })
    };
    // A search may leave at its first element, and its kernel is quick to enter.
    let applies = nest.axes.len() == 1 && !matches!(fold, Fold::All | Fold::Any);
    let short = |f: &mut Emitter, unsure| fold_in_order(f, fold, nest, result, unsure);
    short_or_kernel(f, nest, applies, results, short, kernel)
}

pub(super) fn fold_nest(
    f: &mut Emitter,
    fold: Fold,
    nest: &Nest,
    result: ElementType,
    zeros: Zeros,
) -> Result<Pack> {
    if let Fold::All | Fold::Any = fold {
        return decide(f, fold, nest);
    }
    // A logical result is one bit, whatever its kind, so the lanes need not change width.
    let ty = if is_logical(result) { nest.value.ty() } else { result };
    let description = fold.describe(nest, ty);
    let quick = match &in_memory_order(f, nest)[..] {
        [inner, outer @ ..] if !outer.is_empty() => {
            let identity = evaluate_scalar(f, &description.identity);
            let compensates = description.is_long_sum(outer);
            let start = if compensates { summation::start(&identity) } else { identity };
            let end = walk(f, outer, &nest.addresses, &start, &mut |f, now| {
                let part = fold_line(f, &description, &nest.line(inner, &now.addresses), true)?;
                Ok(match compensates {
                    true => summation::add(f, &now.state, &part),
                    false => operate(f, description.combine, ty, &[&now.state, &part]),
                })
            })?;
            if compensates { summation::total(&end) } else { end }
        }
        _ => fold_line(f, &description, nest, true)?,
    };
    // Fewer than four terms were added in order, so they need no second pass.
    if let (Fold::Sum, [Axis { extent: Index::Constant(..4), .. }]) = (fold, &nest.axes[..]) {
        return Ok(quick);
    }
    recheck(f, fold, nest, &Expression::of_values(ty, &quick), zeros)
}

/// Folds a nest of one axis. The order depends on its length and on whether it is contiguous,
/// never on its address. With `offer`, a long line goes to the host.
pub(super) fn fold_line(
    f: &mut Emitter,
    description: &Description,
    line: &Nest,
    offer: bool,
) -> Result<Pack> {
    let axis = &line.axes[0];
    let is_short = |lanes| axis.extent.constant().is_some_and(|left| left < 2 * lanes as i64);
    let group = vector_group(f, &description.step(&description.identity));
    let vectors = group
        .filter(|group| !is_short(group.lanes))
        .map(|group| (group, has_strides(f, axis, &line.adjacent_strides(1))));
    let finished = match vectors {
        Some((_, contiguous)) if offer => offer_line(f, description, line, contiguous)?,
        _ => None,
    };
    let block = |f: &mut Emitter, block: &Nest| fold_block(f, description, block, vectors);
    let total = if description.is_long_sum(&line.axes) {
        let strided = scalar_accumulators(description);
        let accumulators = vectors.map_or(strided.into(), |(group, contiguous)| {
            select(f, contiguous, group.lanes * group.repeats(VECTOR_ACCUMULATORS), strided)
        });
        summation::sum_line(f, description, line, accumulators, block)?
    } else {
        block(f, line)?
    };
    let Some(finished) = finished else { return Ok(total) };
    jump(f, finished, &total);
    continue_in(f, finished);
    Ok(f.builder.block_params(finished).into())
}

/// Folds a nest of one axis, with that group of vectors if the flag says that it is contiguous.
fn fold_block(
    f: &mut Emitter,
    description: &Description,
    line: &Nest,
    vectors: Option<(Group, Flag)>,
) -> Result<Pack> {
    let axis = &line.axes[0];
    let start = |f: &mut Emitter, lanes| {
        let identity = evaluate(f, &description.identity, &mut Site::new(&[], &[], lanes));
        Progress::new(axis, &line.addresses, &identity)
    };
    let strided = |f: &mut Emitter| {
        let start = start(f, 1);
        fold_stage(f, description, &start, &axis.strides, 1, scalar_accumulators(description))
    };
    let adjacent = |f: &mut Emitter, group: Group| {
        let (mut now, strides) = (start(f, group.lanes), line.adjacent_strides(1));
        let most = group.repeats(VECTOR_ACCUMULATORS);
        for repeats in [most, 1].into_iter().take(most) {
            now = fold_stage(f, description, &now, &strides, group.lanes, repeats)?;
        }
        let ty = description.identity.ty();
        Ok(now.with(combine_lanes(f, description.combine, ty, &now.state)))
    };
    let now = match vectors {
        Some((group, contiguous)) => fork(f, contiguous, |f| adjacent(f, group), strided)?,
        None => strided(f)?,
    };
    Ok(fold_stage(f, description, &now, &axis.strides, 1, 1)?.state)
}

/// A loop with `repeats` accumulators of `lanes` elements each, which start and end as one.
fn fold_stage(
    f: &mut Emitter,
    description: &Description,
    start: &Progress,
    strides: &[Index],
    lanes: usize,
    repeats: usize,
) -> Result<Progress> {
    let Description { combine, identity, term } = description;
    let (ty, size, step) = (identity.ty(), start.state.len(), lanes * repeats);
    // Loads may move only inside a loop: in straight code they could pass the user's stores.
    let is_loop = start.left.constant().is_none();
    let stage = |f: &mut Emitter| {
        let mut state = start.state.clone();
        for _ in 1..repeats {
            state.extend(evaluate(f, identity, &mut Site::new(&[], &[], lanes)));
        }
        let end = sweep(f, &start.with(state), step, strides, &mut |f, now| {
            let mut next = Pack::new();
            for (repeat, so_far) in now.state.chunks(size).enumerate() {
                let addresses = ahead(f, &now.addresses, strides, (repeat * lanes) as i64);
                let mut site = Site::new(&addresses, strides, lanes).movable(is_loop);
                let term = evaluate(f, term, &mut site);
                next.extend(operate(f, *combine, ty, &[so_far, &term]));
            }
            Ok(next)
        })?;
        let accumulators: Vec<_> = end.state.chunks(size).collect();
        Ok(end.with(combine_all(f, *combine, ty, &accumulators)))
    };
    let worthwhile = match repeats {
        1 => Flag::Known(true),
        _ => compare(f, IntCC::SignedGreaterThanOrEqual, start.left, step as i64),
    };
    fork(f, worthwhile, stage, |_| Ok(start.clone()))
}
