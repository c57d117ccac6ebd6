//! The one loop that every kernel is made of. Over a constant count it unrolls into straight code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};

use super::lanes::Pack;
use super::nest::{Addresses, Axis};
use crate::clif::{Address, Emitter, Flag, Index};
use crate::error::Result;

/// A position on an axis, and the values that are carried along it.
#[derive(Clone, Debug)]
pub(super) struct Cursor {
    pub state: Pack,
    pub addresses: Addresses,
    /// How many elements are still to come.
    pub left: Index,
}

impl Cursor {
    pub fn new(axis: &Axis, addresses: &[Address], state: &[Value]) -> Self {
        Self { state: state.into(), addresses: addresses.into(), left: axis.extent }
    }

    pub fn with(&self, state: Pack) -> Self {
        Self { state, ..self.clone() }
    }
}

/// Gives the next state.
pub(super) type Body<'b, E> = &'b mut dyn FnMut(&mut E, &Cursor) -> Result<Pack>;

impl Emitter<'_, '_> {
    /// A cursor as the arguments of a branch. The state is first because Cranelift computes them in
    /// order, and it still needs the old addresses.
    pub(super) fn carry(&mut self, cursor: &Cursor) -> Vec<BlockArg> {
        let mut values = cursor.state.clone();
        values.extend(cursor.addresses.iter().map(|address| self.resolve(*address)));
        values.push(self.materialize(cursor.left));
        values.into_iter().map(Into::into).collect()
    }

    /// A new block that takes a cursor like this one, and that cursor.
    pub(super) fn meeting(&mut self, like: &Cursor) -> (Block, Cursor) {
        let (block, pointer) = (self.builder.create_block(), self.pointer);
        let state = (like.state.iter())
            .map(|value| self.builder.append_block_param(block, self.type_of(*value)))
            .collect();
        let mut word = || self.builder.append_block_param(block, pointer);
        let addresses = like.addresses.iter().map(|_| word().into()).collect();
        (block, Cursor { state, addresses, left: word().into() })
    }

    pub(super) fn go(&mut self, block: Block, cursor: &Cursor) {
        let arguments = self.carry(cursor);
        self.ins().jump(block, &arguments);
    }

    /// Leaves for `block` if the condition holds, and otherwise carries on.
    pub(super) fn leave_if(&mut self, condition: Value, block: Block, arguments: &[BlockArg]) {
        let onward = self.builder.create_block();
        self.ins().brif(condition, block, arguments, onward, &[]);
        self.continue_in(onward);
    }

    /// `if condition { then } else { otherwise }`, which keeps a cursor's constants if it folds.
    pub(super) fn fork(
        &mut self,
        condition: Flag,
        then: impl FnOnce(&mut Self) -> Result<Cursor>,
        otherwise: impl FnOnce(&mut Self) -> Result<Cursor>,
    ) -> Result<Cursor> {
        let condition = match condition {
            Flag::Known(true) => return then(self),
            Flag::Known(false) => return otherwise(self),
            Flag::Value(condition) => condition,
        };
        let other = self.builder.create_block();
        let yes = self.builder.create_block();
        self.ins().brif(condition, yes, &[], other, &[]);
        self.continue_in(yes);
        let cursor = then(self)?;
        let (after, joined) = self.meeting(&cursor);
        self.go(after, &cursor);
        self.continue_in(other);
        let cursor = otherwise(self)?;
        self.go(after, &cursor);
        self.continue_in(after);
        Ok(joined)
    }

    /// Runs `stage` if at least `step` elements are left.
    pub(super) fn if_left(
        &mut self,
        cursor: &Cursor,
        step: usize,
        stage: impl FnOnce(&mut Self) -> Result<Cursor>,
    ) -> Result<Cursor> {
        let enough = self.compare(IntCC::SignedGreaterThanOrEqual, cursor.left, step as i64);
        self.fork(enough, stage, |_| Ok(cursor.clone()))
    }

    /// The addresses that many elements on.
    pub(super) fn ahead(&mut self, from: &[Address], strides: &[Index], count: i64) -> Addresses {
        let moved = from.iter().zip(strides).map(|(address, stride)| {
            let distance = self.multiply(*stride, count);
            self.advance(*address, distance)
        });
        moved.collect()
    }

    /// Takes `step` elements at a time, at least once, until fewer are left.
    pub(super) fn rounds(
        &mut self,
        start: &Cursor,
        step: usize,
        strides: &[Index],
        body: Body<Self>,
    ) -> Result<Cursor> {
        let step = step as i64;
        let mut round = |f: &mut Self, cursor: &Cursor| -> Result<_> {
            let state = body(f, cursor)?;
            let addresses = f.ahead(&cursor.addresses, strides, step);
            Ok(Cursor { state, addresses, left: f.subtract(cursor.left, step) })
        };
        if let Index::Constant(left) = start.left {
            return (0..left / step).try_fold(start.clone(), |cursor, _| round(self, &cursor));
        }
        let (top, cursor) = self.meeting(start);
        self.go(top, start);
        self.builder.switch_to_block(top);
        let mut next = round(self, &cursor)?;
        next.addresses.iter_mut().for_each(|address| *address = self.resolve(*address).into());
        let arguments = self.carry(&next);
        let more = self.compare(IntCC::SignedGreaterThanOrEqual, next.left, step);
        let more = self.truth(more);
        self.leave_if(more, top, &arguments);
        self.builder.seal_block(top);
        Ok(next)
    }

    /// Takes `step` elements at a time, while there are so many.
    pub(super) fn sweep(
        &mut self,
        start: &Cursor,
        step: usize,
        strides: &[Index],
        body: Body<Self>,
    ) -> Result<Cursor> {
        self.if_left(start, step, |f| f.rounds(start, step, strides, body))
    }

    /// Visits every position on these axes, the first fastest, and gives the last state.
    pub(super) fn walk(
        &mut self,
        axes: &[Axis],
        addresses: &[Address],
        state: &[Value],
        body: Body<Self>,
    ) -> Result<Pack> {
        let Some((outermost, inner)) = axes.split_last() else {
            let only = Cursor { state: state.into(), addresses: addresses.into(), left: 1.into() };
            return body(self, &only);
        };
        let start = Cursor::new(outermost, addresses, state);
        let end = self.sweep(&start, 1, &outermost.strides, &mut |f, cursor| match inner {
            [] => body(f, cursor),
            _ => f.walk(inner, &cursor.addresses, &cursor.state, body),
        })?;
        Ok(end.state)
    }
}
