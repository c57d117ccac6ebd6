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

    /// Leaves for `block` if the condition holds, and otherwise carries on. Cranelift lays out the
    /// second way first, and hoists out of a loop only if that is the way that stays in it.
    pub(super) fn leave_if(&mut self, condition: Value, block: Block, arguments: &[BlockArg]) {
        let onward = self.builder.create_block();
        self.ins().brif(condition, block, arguments, onward, &[]);
        self.continue_in(onward);
    }

    pub(super) fn leave_on(&mut self, condition: Flag, block: Block) {
        if condition != Flag::Known(false) {
            let condition = self.truth(condition);
            self.leave_if(condition, block, &[]);
        }
    }

    pub(super) fn leave_unless(&mut self, condition: Flag, block: Block) {
        let unmet = match condition {
            Flag::Known(known) => Flag::Known(!known),
            // Unlike an exclusive or, Cranelift folds this into the comparison behind it.
            Flag::Value(value) => Flag::Value(self.ins().icmp_imm_u(IntCC::Equal, value, 0)),
        };
        self.leave_on(unmet, block);
    }

    /// `if condition { then } else { otherwise }`, which keeps a cursor's constants if it folds.
    pub(super) fn fork(
        &mut self,
        condition: Flag,
        then: impl FnOnce(&mut Self) -> Result<Cursor>,
        otherwise: impl FnOnce(&mut Self) -> Result<Cursor>,
    ) -> Result<Cursor> {
        match condition {
            Flag::Known(true) => return then(self),
            Flag::Known(false) => return otherwise(self),
            Flag::Value(_) => {}
        }
        let other = self.builder.create_block();
        self.leave_unless(condition, other);
        let cursor = then(self)?;
        let (after, joined) = self.meeting(&cursor);
        self.go(after, &cursor);
        self.continue_in(other);
        let cursor = otherwise(self)?;
        self.go(after, &cursor);
        self.continue_in(after);
        Ok(joined)
    }

    /// The addresses that many elements on.
    pub(super) fn ahead(
        &mut self,
        from: &[Address],
        strides: &[Index],
        count: impl Into<Index>,
    ) -> Addresses {
        let count = count.into();
        let moved = from.iter().zip(strides).map(|(address, stride)| {
            let distance = self.multiply(*stride, count);
            self.advance(*address, distance)
        });
        moved.collect()
    }

    /// One round of a loop.
    pub(super) fn round(
        &mut self,
        cursor: &Cursor,
        step: usize,
        strides: &[Index],
        body: Body<Self>,
    ) -> Result<Cursor> {
        let state = body(self, cursor)?;
        let addresses = self.ahead(&cursor.addresses, strides, step as i64);
        Ok(Cursor { state, addresses, left: self.subtract(cursor.left, step as i64) })
    }

    /// Takes `step` elements at a time, while there are so many.
    ///
    /// The test is at the top, so that each new value has one use: only then does Cranelift fold a
    /// load into the instruction that needs it.
    pub(super) fn sweep(
        &mut self,
        start: &Cursor,
        step: usize,
        strides: &[Index],
        body: Body<Self>,
    ) -> Result<Cursor> {
        if let Index::Constant(left) = start.left {
            let mut rounds = 0..left / step as i64;
            return rounds
                .try_fold(start.clone(), |cursor, _| self.round(&cursor, step, strides, body));
        }
        let ((top, cursor), after) = (self.meeting(start), self.builder.create_block());
        self.go(top, start);
        self.builder.switch_to_block(top);
        let done = self.compare(IntCC::SignedLessThan, cursor.left, step as i64);
        self.leave_on(done, after);
        let next = self.round(&cursor, step, strides, body)?;
        self.go(top, &next);
        self.builder.seal_block(top);
        self.continue_in(after);
        Ok(cursor)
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
