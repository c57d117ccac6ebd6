//! Reductions with `DIM`, which walk memory in order whichever dimension it is.
//!
//! Here a nest's first axis is the one reduced, and the rest are the result's. If the first is the
//! one that is adjacent in memory, each result comes from a whole line. Otherwise the result itself
//! accumulates, a row at a time, and vectors run along that.

use cranelift_codegen::ir::condcodes::IntCC;

use super::evaluate::Site;
use super::expression::Expression;
use super::fold::Fold;
use super::lanes::{Pack, Registers};
use super::loops::Cursor;
use super::nest::{Axis, Nest};
use super::recheck::Zeros;
use crate::clif::{Address, Emitter, Flag, Index};
use crate::descriptor::View;
use crate::error::Result;
use crate::types::ElementType;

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
                let (row, outer) = kept.split_at(if by_lines { 0 } else { 1 });
                f.walk(outer, &nest.addresses, &[], &mut |f, cursor| match row {
                    [row] => f.reduce_rows(step, nest, row, &cursor.addresses),
                    _ => f.reduce_line(step, &nest.line(&nest.axes[0], &cursor.addresses)),
                })
            })
            .map(|_| Vec::new())
        };
        self.branch(partial.by_lines, &[], |f| kernel(f, true), |f| kernel(f, false)).map(drop)
    }

    fn reduce_line(&mut self, step: Step, line: &Nest) -> Result<Pack> {
        let (sources, to) = (line.without_destination(), line.destination().ty());
        let result = match step {
            Step::Fold(fold, zeros) => self.fold_nest(fold, &sources, to, zeros)?,
            Step::Search { back } => {
                let position = self.search(&sources, back)?;
                self.position_as(position, to)
            }
        };
        self.store_pack(to, &result, line.addresses[sources.addresses.len()]);
        Ok(Pack::new())
    }

    fn reduce_rows(&mut self, step: Step, nest: &Nest, row: &Axis, at: &[Address]) -> Result<Pack> {
        let (result, mut reduced) = (nest.destination(), nest.axes[0].clone());
        let (ty, first) = (result.ty(), nest.line(row, at));
        let mut start = Cursor::new(&reduced, at, &[]);
        match step {
            Step::Fold(fold, _) => {
                let description = fold.describe(nest, ty);
                let next = description.step(&result);
                self.assign_line(&first.only_destination(), &description.identity)?;
                self.sweep(&start, 1, &reduced.strides, &mut |f, cursor| {
                    f.assign_line(&nest.line(row, &cursor.addresses), &next)
                })?;
                if fold.has_recheck(ty) {
                    self.walk(&first.axes, at, &[], &mut |f, cursor| {
                        let quick = f.evaluate(&result, &mut Site::one(&cursor.addresses));
                        let line = nest.line(&reduced, &cursor.addresses).without_destination();
                        let sure =
                            f.recheck(fold, &line, &Expression::held(ty, &quick), Zeros::Any)?;
                        f.store_pack(ty, &sure, cursor.addresses[line.addresses.len()]);
                        Ok(Pack::new())
                    })?;
                }
            }
            // The last hit to be written stands, so the first is found by walking backwards.
            Step::Search { back } => {
                self.assign_line(&first.only_destination(), &Expression::whole(ty, 0))?;
                if !back {
                    self.reverse(&mut reduced, &mut start.addresses);
                }
                let end = self.add(reduced.extent, 1);
                self.sweep(&start, 1, &reduced.strides, &mut |f, cursor| {
                    let position = if back { f.subtract(end, cursor.left) } else { cursor.left };
                    let position = Expression::held(ty, &f.position_as(position, ty));
                    let next = position.merge(&result, &nest.value);
                    f.assign_line(&nest.line(row, &cursor.addresses), &next)
                })?;
            }
        }
        Ok(Pack::new())
    }

    pub(super) fn position_as(&mut self, position: Index, ty: ElementType) -> Pack {
        smallvec::smallvec![self.integer(position, Registers::of(ty, 1).ty)]
    }
}
