//! Stores an expression's elements in a nest's last operand.

use super::evaluate::Site;
use super::expression::Expression;
use super::lanes::Pack;
use super::loops::Cursor;
use super::nest::Nest;
use crate::clif::{Emitter, Index};
use crate::descriptor::View;
use crate::error::Result;

const VECTORS_A_ROUND: usize = 4;

impl Emitter<'_, '_> {
    /// `destination = value`, where the destination is an array that overlaps no other element.
    pub(super) fn assign_kernel(&mut self, destination: &View, value: &Expression) -> Result<()> {
        let mut nest = self.bind(destination, value, None)?;
        nest.push_conformable(destination);
        self.simplify(&mut nest);
        let assign = |f: &mut Emitter, nest: &Nest| {
            let axes = f.in_memory_order(nest);
            f.walk(&axes[1..], &nest.addresses, &[], &mut |f, cursor| {
                f.assign_line(&nest.line(&axes[0], &cursor.addresses), &nest.value)
            })
        };
        self.kernel(format_args!("Assign"), &nest, &[], assign).map(drop)
    }

    /// Assigns over a nest of one axis. The value has the destination's type.
    pub(super) fn assign_line(&mut self, line: &Nest, value: &Expression) -> Result<Pack> {
        let axis = &line.axes[0];
        let mut cursor = Cursor::new(axis, &line.addresses, &[]);
        let stands_still = axis.strides.last() == Some(&0.into());
        if let Some(group) = self.vector_group(value).filter(|_| !stands_still) {
            let adjacent = line.adjacent_strides(1);
            let contiguous = self.has_strides(axis, &adjacent);
            let most = if value.varies() { group.repeats(VECTORS_A_ROUND) } else { 1 };
            let vectors = |f: &mut Self| {
                [most, 1].into_iter().take(most).try_fold(cursor.clone(), |cursor, repeats| {
                    f.assign_stage(value, &cursor, &adjacent, group.lanes, repeats)
                })
            };
            cursor = self.fork(contiguous, vectors, |_| Ok(cursor.clone()))?;
        }
        Ok(self.assign_stage(value, &cursor, &axis.strides, 1, 1)?.state)
    }

    fn assign_stage(
        &mut self,
        value: &Expression,
        start: &Cursor,
        strides: &[Index],
        lanes: usize,
        repeats: usize,
    ) -> Result<Cursor> {
        self.sweep(start, lanes * repeats, strides, &mut |f, cursor| {
            for repeat in 0..repeats {
                let addresses = f.ahead(&cursor.addresses, strides, (repeat * lanes) as i64);
                let pack = f.evaluate(value, &mut Site::new(&addresses, strides, lanes));
                f.store_pack(value.ty(), &pack, addresses[addresses.len() - 1]);
            }
            Ok(Pack::new())
        })
    }
}
