//! Folds all the elements of a nest into one, in whatever order is fastest.

use cranelift_codegen::ir::{condcodes::IntCC, types};

use super::evaluate::{Group, Site};
use super::expression::Expression;
use super::fold::{Description, Fold};
use super::lanes::{Pack, Registers, is_logical, parts};
use super::loops::Cursor;
use super::nest::{Axis, Nest};
use super::recheck::Zeros;
use super::summation;
use crate::clif::{Emitter, Flag, Index};
use crate::error::Result;
use crate::types::ElementType;

/// Enough to hide a floating add's latency at two a cycle.
const VECTOR_ACCUMULATORS: usize = 8;

fn scalar_accumulators(description: &Description) -> usize {
    if description.term.size() < 16 { 4 } else { 1 }
}

impl Emitter<'_, '_> {
    /// The kernel for a whole nest. `result` is a type that the fold can give.
    pub(super) fn fold_kernel(
        &mut self,
        fold: Fold,
        nest: &Nest,
        result: ElementType,
    ) -> Result<Pack> {
        let part = if is_logical(result) { types::I8 } else { Registers::of(result, 1).ty };
        let results = &[part; 2][..parts(result)];
        let kernel = |f: &mut Self| {
            let name = format_args!("{fold:?}.{}", result.kind());
            f.kernel(name, nest, results, |f, nest| f.fold_nest(fold, nest, result, Zeros::First))
        };
        // A search may leave at its first element, and its kernel is quick to enter.
        let applies = nest.axes.len() == 1 && !matches!(fold, Fold::All | Fold::Any);
        let short = |f: &mut Self, unsure| f.fold_in_order(fold, nest, result, unsure);
        self.shortcut(nest, applies, results, short, kernel)
    }

    pub(super) fn fold_nest(
        &mut self,
        fold: Fold,
        nest: &Nest,
        result: ElementType,
        zeros: Zeros,
    ) -> Result<Pack> {
        if let Fold::All | Fold::Any = fold {
            return self.decide(fold, nest);
        }
        // A logical result is one bit, whatever its kind, so the lanes need not change width.
        let ty = if is_logical(result) { nest.value.ty() } else { result };
        let description = fold.describe(nest, ty);
        let quick = match &self.in_memory_order(nest)[..] {
            [inner, outer @ ..] if !outer.is_empty() => {
                let identity = self.evaluate_scalar(&description.identity);
                let compensates = description.is_long_sum(outer);
                let start = if compensates { summation::start(&identity) } else { identity };
                let end = self.walk(outer, &nest.addresses, &start, &mut |f, cursor| {
                    let part =
                        f.fold_line(&description, &nest.line(inner, &cursor.addresses), true)?;
                    Ok(match compensates {
                        true => summation::add(f, &cursor.state, &part),
                        false => f.operate(description.combine, ty, &[&cursor.state, &part]),
                    })
                })?;
                if compensates { summation::total(&end) } else { end }
            }
            _ => self.fold_line(&description, nest, true)?,
        };
        // So few terms were added in order.
        if let (Fold::Sum, [Axis { extent: Index::Constant(..4), .. }]) = (fold, &nest.axes[..]) {
            return Ok(quick);
        }
        self.recheck(fold, nest, &Expression::held(ty, &quick), zeros)
    }

    /// Folds a nest of one axis. The order depends on its length and on whether it is contiguous,
    /// never on its address. With `offer`, a long line goes to the host.
    pub(super) fn fold_line(
        &mut self,
        description: &Description,
        line: &Nest,
        offer: bool,
    ) -> Result<Pack> {
        let axis = &line.axes[0];
        let is_short = |lanes| axis.extent.constant().is_some_and(|left| left < 2 * lanes as i64);
        let group = self.vector_group(&description.step(&description.identity));
        let vectors = group
            .filter(|group| !is_short(group.lanes))
            .map(|group| (group, self.has_strides(axis, &line.adjacent_strides(1))));
        let finished = match vectors {
            Some((_, contiguous)) if offer => self.offer_line(description, line, contiguous)?,
            _ => None,
        };
        let block = |f: &mut Emitter, block: &Nest| f.fold_block(description, block, vectors);
        let total = if description.is_long_sum(&line.axes) {
            let strided = scalar_accumulators(description);
            let accumulators = vectors.map_or(strided.into(), |(group, contiguous)| {
                self.select(contiguous, group.lanes * group.repeats(VECTOR_ACCUMULATORS), strided)
            });
            summation::sum_line(self, description, line, accumulators, block)?
        } else {
            block(self, line)?
        };
        let Some(finished) = finished else { return Ok(total) };
        self.jump(finished, &total);
        self.continue_in(finished);
        Ok(self.builder.block_params(finished).into())
    }

    /// Folds a nest of one axis, with that group of vectors if the flag says that it is contiguous.
    fn fold_block(
        &mut self,
        description: &Description,
        line: &Nest,
        vectors: Option<(Group, Flag)>,
    ) -> Result<Pack> {
        let axis = &line.axes[0];
        let start = |f: &mut Self, lanes| {
            let identity = f.evaluate(&description.identity, &mut Site::new(&[], &[], lanes));
            Cursor::new(axis, &line.addresses, &identity)
        };
        let strided = |f: &mut Self| {
            let start = start(f, 1);
            f.fold_stage(description, &start, &axis.strides, 1, scalar_accumulators(description))
        };
        let adjacent = |f: &mut Self, group: Group| {
            let (mut cursor, strides) = (start(f, group.lanes), line.adjacent_strides(1));
            let most = group.repeats(VECTOR_ACCUMULATORS);
            for repeats in [most, 1].into_iter().take(most) {
                cursor = f.fold_stage(description, &cursor, &strides, group.lanes, repeats)?;
            }
            let ty = description.identity.ty();
            Ok(cursor.with(f.combine_lanes(description.combine, ty, &cursor.state)))
        };
        let cursor = match vectors {
            Some((group, contiguous)) => self.fork(contiguous, |f| adjacent(f, group), strided)?,
            None => strided(self)?,
        };
        Ok(self.fold_stage(description, &cursor, &axis.strides, 1, 1)?.state)
    }

    /// A loop with `repeats` accumulators of `lanes` elements each, which start and end as one.
    fn fold_stage(
        &mut self,
        description: &Description,
        start: &Cursor,
        strides: &[Index],
        lanes: usize,
        repeats: usize,
    ) -> Result<Cursor> {
        let Description { combine, identity, term } = description;
        let (ty, size, step) = (identity.ty(), start.state.len(), lanes * repeats);
        // Straight code may be among the user's stores.
        let is_loop = start.left.constant().is_none();
        let stage = |f: &mut Self| {
            let mut state = start.state.clone();
            for _ in 1..repeats {
                state.extend(f.evaluate(identity, &mut Site::new(&[], &[], lanes)));
            }
            let end = f.sweep(&start.with(state), step, strides, &mut |f, cursor| {
                let mut next = Pack::new();
                for (repeat, so_far) in cursor.state.chunks(size).enumerate() {
                    let addresses = f.ahead(&cursor.addresses, strides, (repeat * lanes) as i64);
                    let mut site = Site::new(&addresses, strides, lanes).movable(is_loop);
                    let term = f.evaluate(term, &mut site);
                    next.extend(f.operate(*combine, ty, &[so_far, &term]));
                }
                Ok(next)
            })?;
            let accumulators: Vec<_> = end.state.chunks(size).collect();
            Ok(end.with(f.combine_all(*combine, ty, &accumulators)))
        };
        let worthwhile = match repeats {
            1 => Flag::Known(true),
            _ => self.compare(IntCC::SignedGreaterThanOrEqual, start.left, step as i64),
        };
        self.fork(worthwhile, stage, |_| Ok(start.clone()))
    }
}
