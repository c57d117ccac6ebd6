//! Reductions with `DIM`, which walk memory in order whichever dimension it is.
//!
//! Here a nest's first axis is the one reduced, and the rest are the result's. If the first is the
//! one that is adjacent in memory, each result comes from a whole line. Otherwise the result itself
//! accumulates, a row at a time, and vectors run along that.

use cranelift_codegen::ir::condcodes::IntCC;

use super::evaluate::Site;
use super::expression::Expression;
use super::fold::Fold;
use super::kinds::stored_position;
use super::lanes::{Pack, is_logical};
use super::loops::Cursor;
use super::nest::{Axis, Nest};
use super::recheck::{Zeros, is_finite};
use super::summation;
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

impl Emitter<'_, '_> {
    /// `dim` counts from 1, and is in range.
    pub(super) fn partial(&mut self, mut nest: Nest, dim: Index) -> Partial {
        let dim = self.widen(dim);
        for position in (1..nest.axes.len()).rev() {
            let moves = self.compare(IntCC::SignedGreaterThan, dim, position as i64);
            let (before, here) = (&nest.axes[position - 1], &nest.axes[position]);
            let swapped =
                [(here, before), (before, here)].map(|(a, b)| self.select_axis(moves, a, b));
            nest.axes[position - 1..=position].clone_from_slice(&swapped);
        }
        self.absorb_scalar_mask(&mut nest);
        let stride = |axis: usize| nest.axes[axis].strides[0].constant().map(i64::unsigned_abs);
        let by_lines = match stride(0).zip(stride(1)) {
            Some((reduced, kept)) => Flag::Known(reduced <= kept),
            None => self.compare(IntCC::Equal, dim, 1),
        };
        Partial { nest, by_lines }
    }

    /// Reduces into an array of the result's shape, which overlaps no operand.
    pub(super) fn partial_kernel(
        &mut self,
        partial: &Partial,
        step: Step,
        to: &View,
    ) -> Result<()> {
        let mut partial = partial.clone();
        partial.push(to);
        let kernel = |f: &mut Self, by_lines: bool| {
            let way = if by_lines { "Lines" } else { "Rows" };
            let name = match step {
                Step::Fold(fold, zeros) => format!("{fold:?}.{zeros:?}"),
                Step::Search { back } => format!("Search.{back}"),
            };
            f.kernel(format_args!("{name}.{way}"), &partial.nest, &[], |f, nest| {
                let mut kept = nest.axes[1..].to_vec();
                f.collapse(&mut kept);
                f.walk(&kept[1..], &nest.addresses, &[], &mut |f, cursor| {
                    let (row, at) = (&kept[0], &cursor.addresses[..]);
                    match (step, by_lines) {
                        (Step::Fold(fold, zeros), true) => f.fold_lines(fold, zeros, nest, row, at),
                        (Step::Fold(fold, _), false) => f.fold_rows(fold, nest, row, at),
                        (Step::Search { back }, true) => f.search_lines(back, nest, row, at),
                        (Step::Search { back }, false) => f.search_rows(back, nest, row, at),
                    }
                })
            })
            .map(|_| Vec::new())
        };
        let either = |f: &mut Self| {
            f.branch(partial.by_lines, &[], |f| kernel(f, true), |f| kernel(f, false))
                .map(Pack::from)
        };
        let (Step::Fold(fold, _), [reduced, row]) = (step, &partial.nest.axes[..]) else {
            return either(self).map(drop);
        };
        let short = |f: &mut Self, unsure| {
            f.few_rounds(row, &partial.nest.addresses, &[], 1, &mut |f, cursor| {
                let line = partial.nest.line(reduced, &cursor.addresses);
                f.give(&line, |f, sources| f.fold_in_order(fold, sources, to.ty(), unsure))
            })
        };
        self.shortcut(&partial.nest, true, &[], short, either).map(drop)
    }

    /// Stores what a line's other operands give in its last.
    fn give(
        &mut self,
        line: &Nest,
        result: impl FnOnce(&mut Self, &Nest) -> Result<Pack>,
    ) -> Result<Pack> {
        let sources = line.without_destination();
        let result = result(self, &sources)?;
        self.store_pack(line.destination().ty(), &result, line.addresses[sources.types.len()]);
        Ok(Pack::new())
    }

    /// [`give`](Self::give) for each line of a row.
    fn give_each(
        &mut self,
        nest: &Nest,
        row: &Axis,
        at: &[Address],
        mut result: impl FnMut(&mut Self, &Nest, &Cursor) -> Result<Pack>,
    ) -> Result<Pack> {
        self.walk(std::slice::from_ref(row), at, &[], &mut |f, cursor| {
            f.give(&nest.line(&nest.axes[0], &cursor.addresses), |f, line| result(f, line, cursor))
        })
    }

    fn fold_lines(
        &mut self,
        fold: Fold,
        zeros: Zeros,
        nest: &Nest,
        row: &Axis,
        at: &[Address],
    ) -> Result<Pack> {
        let ty = nest.destination().ty();
        if is_logical(ty) {
            return self.give_each(nest, row, at, |f, line, _| f.fold_nest(fold, line, ty, zeros));
        }
        let description = fold.describe(nest, ty);
        let finished = self.offer_lines(&description, &nest.line(&nest.axes[0], at), row)?;
        self.give_each(nest, row, at, |f, line, _| f.fold_line(&description, line, false))?;
        if let Some(finished) = finished {
            self.jump(finished, &[]);
            self.continue_in(finished);
        }
        self.recheck_row(fold, zeros, nest, row, at)
    }

    fn fold_rows(&mut self, fold: Fold, nest: &Nest, row: &Axis, at: &[Address]) -> Result<Pack> {
        let result = nest.destination();
        let description = fold.describe(nest, result.ty());
        self.assign_line(&nest.line(row, at).only_destination(), &description.identity)?;
        let take_rows = |f: &mut Emitter, reduced: &Axis, at: &[Address]| {
            f.walk(std::slice::from_ref(reduced), at, &[], &mut |f, cursor| {
                f.assign_line(&nest.line(row, &cursor.addresses), &description.step(&result))
            })
        };
        match description.is_long_sum(&nest.axes[..1]) {
            true => summation::sum_rows(self, nest, row, at, take_rows)?,
            false => take_rows(self, &nest.axes[0], at)?,
        };
        self.recheck_row(fold, Zeros::Any, nest, row, at)
    }

    fn recheck_row(
        &mut self,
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
        // Sums are so quick that a second visit to each would show. A search has vectors.
        let needed = if fold == Fold::Sum {
            let mut sums = nest.line(row, at).only_destination();
            (sums.value, sums.mask) = (!is_finite(&sums.destination()), None);
            let position = self.search(&sums, false)?;
            self.compare(IntCC::NotEqual, position, 0)
        } else {
            Flag::Known(true)
        };
        self.seldom(needed, |f| {
            f.give_each(nest, row, at, |f, line, cursor| {
                let quick = f.evaluate(&result, &mut Site::one(&cursor.addresses));
                f.recheck(fold, line, &Expression::held(result.ty(), &quick), zeros)
            })
            .map(drop)
        })?;
        Ok(Pack::new())
    }

    fn search_lines(
        &mut self,
        back: bool,
        nest: &Nest,
        row: &Axis,
        at: &[Address],
    ) -> Result<Pack> {
        self.give_each(nest, row, at, |f, line, _| {
            let position = f.search(line, back)?;
            Ok(stored_position(f, position, nest.destination().ty()))
        })
    }

    /// The last hit to be written stands, so the first is found by walking backwards.
    fn search_rows(&mut self, back: bool, nest: &Nest, row: &Axis, at: &[Address]) -> Result<Pack> {
        let (result, mut reduced, mut start) =
            (nest.destination(), nest.axes[0].clone(), at.to_vec());
        let (ty, end) = (result.ty(), self.add(reduced.extent, 1));
        self.assign_line(&nest.line(row, at).only_destination(), &Expression::whole(ty, 0))?;
        if !back {
            self.reverse(&mut reduced, &mut start);
        }
        self.walk(&[reduced], &start, &[], &mut |f, cursor| {
            let position = if back { f.subtract(end, cursor.left) } else { cursor.left };
            let position = Expression::held(ty, &stored_position(f, position, ty));
            f.assign_line(&nest.line(row, &cursor.addresses), &position.merge(&result, &nest.value))
        })
    }
}
