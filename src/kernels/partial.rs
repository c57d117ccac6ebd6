//! Reductions with `DIM`, which walk memory in order whichever dimension it is.
//!
//! Here a nest's first axis is the one reduced, and the rest are the result's. If the first is the
//! one that is adjacent in memory, each result comes from a whole line. Otherwise the result itself
//! accumulates, a row at a time, and vectors run along that.

use cranelift_codegen::ir::condcodes::IntCC;

use super::accumulate::{fold_line, fold_nest};
use super::evaluate::{Site, evaluate};
use super::fold::Fold;
use super::kinds::stored_position;
use super::lanes::{Pack, is_logical, store_pack};
use super::nest::{Nest, absorb_scalar_mask, collapse, reverse, select_axis};
use super::recheck::{Zeros, is_finite, recheck};
use super::short::{few_rounds, fold_in_order, short_or_kernel};
use super::wide::offer_lines;
use super::{assign::assign_line, expression::Expression, outline, search::search, summation};
use crate::clif::control::{branch, continue_in, jump, seldom};
use crate::clif::index::{add, compare, subtract, widen};
use crate::clif::walk::{Axis, Progress, walk};
use crate::clif::{Address, Emitter, Flag, Index};
use crate::descriptor::View;
use crate::error::Result;

/// A nest of rank 2 or more, whose reduced axis has been moved to the front.
#[derive(Clone)]
pub(super) struct Partial {
    pub nest: Nest,
    by_lines: Flag,
}

/// What gives each element of the result.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Fold(Fold, Zeros),
    /// The position at which the nest's value is true.
    Search {
        back: bool,
    },
}

impl Partial {
    pub fn shape(&self) -> impl Iterator<Item = Index> {
        self.nest.axes[1..].iter().map(|axis| axis.extent)
    }

    /// Adds an operand that has the result's shape, and gives its element.
    pub fn push(&mut self, view: &View) -> Expression {
        let strides = view.dimensions.iter().map(|dimension| dimension.stride);
        self.nest.push(view, std::iter::once(0.into()).chain(strides))
    }
}

/// `dim` counts from 1, and is in range.
pub(super) fn partial(f: &mut Emitter, mut nest: Nest, dim: Index) -> Partial {
    let dim = widen(f, dim);
    for position in (1..nest.axes.len()).rev() {
        let moves = compare(f, IntCC::SignedGreaterThan, dim, position as i64);
        let (before, here) = (&nest.axes[position - 1], &nest.axes[position]);
        let swapped = [(here, before), (before, here)].map(|(a, b)| select_axis(f, moves, a, b));
        nest.axes[position - 1..=position].clone_from_slice(&swapped);
    }
    absorb_scalar_mask(f, &mut nest);
    let stride = |axis: usize| nest.axes[axis].strides[0].constant().map(i64::unsigned_abs);
    let by_lines = match stride(0).zip(stride(1)) {
        Some((reduced, kept)) => Flag::Known(reduced <= kept),
        None => compare(f, IntCC::Equal, dim, 1),
    };
    Partial { nest, by_lines }
}

/// Reduces into an array of the result's shape, which overlaps no operand.
pub(super) fn partial_kernel(
    f: &mut Emitter,
    partial: &Partial,
    step: Step,
    to: &View,
) -> Result<()> {
    let mut partial = partial.clone();
    partial.push(to);
    let kernel = |f: &mut Emitter, by_lines: bool| {
        let way = if by_lines { "Lines" } else { "Rows" };
        let name = match step {
            Step::Fold(fold, zeros) => format!("{}.{}", fold.intrinsic().stem(), zeros as u8),
            Step::Search { back } => format!("Search.{back}"),
        };
        outline::kernel(f, format_args!("{name}.{way}"), &partial.nest, &[], |f, nest| {
            let mut kept = nest.axes[1..].to_vec();
            collapse(f, &mut kept);
            walk(f, &kept[1..], &nest.addresses, &[], &mut |f, now| {
                let (row, at) = (&kept[0], &now.addresses[..]);
                match (step, by_lines) {
                    (Step::Fold(fold, zeros), true) => fold_lines(f, fold, zeros, nest, row, at),
                    (Step::Fold(fold, _), false) => fold_rows(f, fold, nest, row, at),
                    (Step::Search { back }, true) => search_lines(f, back, nest, row, at),
                    (Step::Search { back }, false) => search_rows(f, back, nest, row, at),
                }
            })
        })
        .map(|_| Vec::new())
    };
    let either = |f: &mut Emitter| {
        branch(f, partial.by_lines, &[], |f| kernel(f, true), |f| kernel(f, false)).map(Pack::from)
    };
    let (Step::Fold(fold, _), [reduced, row]) = (step, &partial.nest.axes[..]) else {
        return either(f).map(drop);
    };
    let short = |f: &mut Emitter, unsure| {
        few_rounds(f, row, &partial.nest.addresses, &[], 1, &mut |f, now| {
            let line = partial.nest.line(reduced, &now.addresses);
            store_result(f, &line, |f, sources| fold_in_order(f, fold, sources, to.ty(), unsure))
        })
    };
    short_or_kernel(f, &partial.nest, true, &[], short, either).map(drop)
}

/// Stores what a line's other operands give in its last.
fn store_result(
    f: &mut Emitter,
    line: &Nest,
    result: impl FnOnce(&mut Emitter, &Nest) -> Result<Pack>,
) -> Result<Pack> {
    let sources = line.without_destination();
    let result = result(f, &sources)?;
    store_pack(f, line.destination().ty(), &result, line.addresses[sources.types.len()]);
    Ok(Pack::new())
}

/// [`store_result`] for each line of a row.
fn store_results(
    f: &mut Emitter,
    nest: &Nest,
    row: &Axis,
    at: &[Address],
    mut result: impl FnMut(&mut Emitter, &Nest, &Progress) -> Result<Pack>,
) -> Result<Pack> {
    walk(f, std::slice::from_ref(row), at, &[], &mut |f, now| {
        store_result(f, &nest.line(&nest.axes[0], &now.addresses), |f, line| result(f, line, now))
    })
}

fn fold_lines(
    f: &mut Emitter,
    fold: Fold,
    zeros: Zeros,
    nest: &Nest,
    row: &Axis,
    at: &[Address],
) -> Result<Pack> {
    let ty = nest.destination().ty();
    if is_logical(ty) {
        return store_results(f, nest, row, at, |f, line, _| fold_nest(f, fold, line, ty, zeros));
    }
    let description = fold.describe(nest, ty);
    let finished = offer_lines(f, &description, &nest.line(&nest.axes[0], at), row)?;
    store_results(f, nest, row, at, |f, line, _| fold_line(f, &description, line, false))?;
    if let Some(finished) = finished {
        jump(f, finished, &[]);
        continue_in(f, finished);
    }
    recheck_row(f, fold, zeros, nest, row, at)
}

fn fold_rows(f: &mut Emitter, fold: Fold, nest: &Nest, row: &Axis, at: &[Address]) -> Result<Pack> {
    let result = nest.destination();
    let description = fold.describe(nest, result.ty());
    assign_line(f, &nest.line(row, at).only_destination(), &description.identity)?;
    let take_rows = |f: &mut Emitter, reduced: &Axis, at: &[Address]| {
        walk(f, std::slice::from_ref(reduced), at, &[], &mut |f, now| {
            assign_line(f, &nest.line(row, &now.addresses), &description.step(&result))
        })
    };
    match description.is_long_sum(&nest.axes[..1]) {
        true => summation::sum_rows(f, nest, row, at, take_rows)?,
        false => take_rows(f, &nest.axes[0], at)?,
    };
    recheck_row(f, fold, Zeros::Any, nest, row, at)
}

fn recheck_row(
    f: &mut Emitter,
    fold: Fold,
    zeros: Zeros,
    nest: &Nest,
    row: &Axis,
    at: &[Address],
) -> Result<Pack> {
    let result = nest.destination();
    if !fold.has_recheck(result.ty()) {
        return Ok(Pack::new());
    }
    // Checking each sum would cost as much as computing it, so a vector search finds bad ones.
    let needed = if fold == Fold::Sum {
        let mut sums = nest.line(row, at).only_destination();
        (sums.value, sums.mask) = (!is_finite(&sums.destination()), None);
        let position = search(f, &sums, false)?;
        compare(f, IntCC::NotEqual, position, 0)
    } else {
        Flag::Known(true)
    };
    seldom(f, needed, |f| {
        store_results(f, nest, row, at, |f, line, now| {
            let quick = evaluate(f, &result, &mut Site::one(&now.addresses));
            recheck(f, fold, line, &Expression::of_values(result.ty(), &quick), zeros)
        })
        .map(drop)
    })?;
    Ok(Pack::new())
}

fn search_lines(
    f: &mut Emitter,
    back: bool,
    nest: &Nest,
    row: &Axis,
    at: &[Address],
) -> Result<Pack> {
    store_results(f, nest, row, at, |f, line, _| {
        let position = search(f, line, back)?;
        Ok(stored_position(f, position, nest.destination().ty()))
    })
}

/// The last hit to be written stands, so the first is found by walking backwards.
fn search_rows(
    f: &mut Emitter,
    back: bool,
    nest: &Nest,
    row: &Axis,
    at: &[Address],
) -> Result<Pack> {
    let (result, mut reduced, mut start) = (nest.destination(), nest.axes[0].clone(), at.to_vec());
    let (ty, end) = (result.ty(), add(f, reduced.extent, 1));
    assign_line(f, &nest.line(row, at).only_destination(), &Expression::whole(ty, 0))?;
    if !back {
        reverse(f, &mut reduced, &mut start);
    }
    walk(f, &[reduced], &start, &[], &mut |f, now| {
        let position = if back { subtract(f, end, now.left) } else { now.left };
        let position = Expression::of_values(ty, &stored_position(f, position, ty));
        assign_line(f, &nest.line(row, &now.addresses), &position.merge(&result, &nest.value))
    })
}
