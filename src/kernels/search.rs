//! Finds the first or last element at which a condition holds, and leaves as soon as it has.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::smallvec;

use super::evaluate::Site;
use super::expression::Operation;
use super::fold::Fold;
use super::lanes::Pack;
use super::loops::Cursor;
use super::nest::Nest;
use crate::clif::{Emitter, Index};
use crate::error::Result;

/// How many vectors share one test and branch.
const VECTORS_A_TEST: usize = 4;

impl Emitter<'_, '_> {
    /// `ALL` or `ANY`.
    pub(super) fn decide(&mut self, fold: Fold, nest: &Nest) -> Result<Pack> {
        let (mut nest, all) = (nest.clone(), fold == Fold::All);
        nest.test(if all { !&nest.value } else { nest.value.clone() });
        nest.axes = self.in_memory_order(&nest);
        let position = self.search_collapsed(&nest, false)?;
        let answer = self.compare(if all { IntCC::Equal } else { IntCC::NotEqual }, position, 0);
        Ok(smallvec![self.truth(answer)])
    }

    /// The position, from 1 in array element order, at which the nest's value is true; else 0.
    pub(super) fn search(&mut self, nest: &Nest, back: bool) -> Result<Index> {
        let mut nest = nest.clone();
        self.collapse(&mut nest.axes);
        if back {
            nest.axes.iter_mut().for_each(|axis| self.reverse(axis, &mut nest.addresses));
        }
        self.search_collapsed(&nest, back)
    }

    fn search_collapsed(&mut self, nest: &Nest, reversed: bool) -> Result<Index> {
        let done = self.builder.create_block();
        let position = self.builder.append_block_param(done, self.pointer);
        let (inner, outer) = (&nest.axes[0], &nest.axes[1..]);
        // The state is what a line's `left` is counted from.
        let origin = match reversed {
            false => self.add(inner.extent, 1),
            true => {
                let size =
                    outer.iter().fold(inner.extent, |size, axis| self.multiply(size, axis.extent));
                self.subtract(size, inner.extent)
            }
        };
        let origin = self.materialize(origin);
        self.walk(outer, &nest.addresses, &[origin], &mut |f, outside| {
            let origin = outside.state[0];
            let rest =
                f.skip_misses(nest, &Cursor::new(inner, &outside.addresses, &[]), reversed)?;
            f.sweep(&rest, 1, &inner.strides, &mut |f, cursor| {
                let hit = f.evaluate(&nest.value, &mut Site::one(&cursor.addresses))[0];
                let (found, onward) = (f.builder.create_block(), f.builder.create_block());
                f.ins().brif(hit, found, &[], onward, &[]);
                f.continue_in(found);
                let position = if reversed {
                    f.add(origin, cursor.left)
                } else {
                    f.subtract(origin, cursor.left)
                };
                let position = f.materialize(position);
                f.jump(done, &[position]);
                f.continue_in(onward);
                Ok(Pack::new())
            })?;
            let next = if reversed {
                f.subtract(origin, inner.extent)
            } else {
                f.add(origin, inner.extent)
            };
            Ok(smallvec![f.materialize(next)])
        })?;
        let none = self.materialize(0.into());
        self.jump(done, &[none]);
        self.continue_in(done);
        Ok(position.into())
    }

    /// Moves along a contiguous line, by whole blocks, as far as the first block that has a hit.
    fn skip_misses(&mut self, nest: &Nest, start: &Cursor, reversed: bool) -> Result<Cursor> {
        let group = self.vector_group(&nest.value).filter(|_| start.left.constant().is_none());
        let Some(group) = group else { return Ok(start.clone()) };
        let adjacent = nest.adjacent_strides(if reversed { -1 } else { 1 });
        let contiguous = self.all_equal(&nest.axes[0].strides, &adjacent);
        // A vector is loaded from its lowest address, which is its last element's when reversed.
        let lowest = if reversed { group.lanes - 1 } else { 0 };
        let skip = |f: &mut Self| {
            let (stop, stopped) = f.meeting(start);
            let repeats = group.repeats(VECTORS_A_TEST);
            let end = f.sweep(start, group.lanes * repeats, &adjacent, &mut |f, cursor| {
                let mut hits = Pack::new();
                for repeat in 0..repeats {
                    let distance = (repeat * group.lanes + lowest) as i64;
                    let addresses = f.ahead(&cursor.addresses, &adjacent, distance);
                    let mut site = Site::new(&addresses, &adjacent, group.lanes).movable(true);
                    hits.extend(f.evaluate(&nest.value, &mut site));
                }
                let hits: Vec<_> = hits.chunks(1).collect();
                let hits = f.combine_all(Operation::Or, nest.value.ty(), &hits)[0];
                let (any, here) = (f.ins().vany_true(hits), f.carry(cursor));
                f.leave_if(any, stop, &here);
                Ok(Pack::new())
            })?;
            f.go(stop, &end);
            f.continue_in(stop);
            Ok(stopped)
        };
        self.fork(contiguous, skip, |_| Ok(start.clone()))
    }
}
