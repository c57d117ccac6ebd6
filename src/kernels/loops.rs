//! The one loop that every kernel is made of. Over a constant count it unrolls into straight code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};

use super::lanes::Pack;
use super::nest::{Addresses, Axis};
use crate::clif::index::{compare, materialize, multiply, subtract, truth};
use crate::clif::memory::{advance, resolve};
use crate::clif::{Address, Emitter, Flag, Index, control::continue_in};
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
pub(super) type Body<'b> = &'b mut dyn FnMut(&mut Emitter, &Cursor) -> Result<Pack>;

/// A cursor as the arguments of a branch. The state is first because Cranelift computes them in
/// order, and it still needs the old addresses.
pub(super) fn carry(f: &mut Emitter, cursor: &Cursor) -> Vec<BlockArg> {
    let mut values = cursor.state.clone();
    values.extend(cursor.addresses.iter().map(|address| resolve(f, *address)));
    values.push(materialize(f, cursor.left));
    values.into_iter().map(Into::into).collect()
}

/// A new block that takes a cursor like this one, and that cursor.
pub(super) fn meeting(f: &mut Emitter, like: &Cursor) -> (Block, Cursor) {
    let (block, pointer) = (f.builder.create_block(), f.pointer);
    let state = (like.state.iter())
        .map(|value| f.builder.append_block_param(block, f.type_of(*value)))
        .collect();
    let mut word = || f.builder.append_block_param(block, pointer);
    let addresses = like.addresses.iter().map(|_| word().into()).collect();
    (block, Cursor { state, addresses, left: word().into() })
}

pub(super) fn go(f: &mut Emitter, block: Block, cursor: &Cursor) {
    let arguments = carry(f, cursor);
    f.ins().jump(block, &arguments);
}

/// Leaves for `block` if the condition holds, and otherwise carries on. Cranelift lays out the
/// second way first, and hoists out of a loop only if that is the way that stays in it.
pub(super) fn leave_if(f: &mut Emitter, condition: Value, block: Block, arguments: &[BlockArg]) {
    let onward = f.builder.create_block();
    f.ins().brif(condition, block, arguments, onward, &[]);
    continue_in(f, onward);
}

pub(super) fn leave_on(f: &mut Emitter, condition: Flag, block: Block) {
    if condition != Flag::Known(false) {
        let condition = truth(f, condition);
        leave_if(f, condition, block, &[]);
    }
}

pub(super) fn leave_unless(f: &mut Emitter, condition: Flag, block: Block) {
    let unmet = match condition {
        Flag::Known(known) => Flag::Known(!known),
        // Unlike an exclusive or, Cranelift folds this into the comparison behind it.
        Flag::Value(value) => Flag::Value(f.ins().icmp_imm_u(IntCC::Equal, value, 0)),
    };
    leave_on(f, unmet, block);
}

/// `if condition { then } else { otherwise }`, which keeps a cursor's constants if it folds.
pub(super) fn fork(
    f: &mut Emitter,
    condition: Flag,
    then: impl FnOnce(&mut Emitter) -> Result<Cursor>,
    otherwise: impl FnOnce(&mut Emitter) -> Result<Cursor>,
) -> Result<Cursor> {
    match condition {
        Flag::Known(true) => return then(f),
        Flag::Known(false) => return otherwise(f),
        Flag::Value(_) => {}
    }
    let other = f.builder.create_block();
    leave_unless(f, condition, other);
    let cursor = then(f)?;
    let (after, joined) = meeting(f, &cursor);
    go(f, after, &cursor);
    continue_in(f, other);
    let cursor = otherwise(f)?;
    go(f, after, &cursor);
    continue_in(f, after);
    Ok(joined)
}

/// The addresses that many elements on.
pub(super) fn ahead(
    f: &mut Emitter,
    from: &[Address],
    strides: &[Index],
    count: impl Into<Index>,
) -> Addresses {
    let count = count.into();
    let moved = from.iter().zip(strides).map(|(address, stride)| {
        let distance = multiply(f, *stride, count);
        advance(f, *address, distance)
    });
    moved.collect()
}

/// One round of a loop.
pub(super) fn round(
    f: &mut Emitter,
    cursor: &Cursor,
    step: usize,
    strides: &[Index],
    body: Body,
) -> Result<Cursor> {
    let state = body(f, cursor)?;
    let addresses = ahead(f, &cursor.addresses, strides, step as i64);
    Ok(Cursor { state, addresses, left: subtract(f, cursor.left, step as i64) })
}

/// Takes `step` elements at a time, while there are so many.
///
/// The test is at the top, so that each new value has one use: only then does Cranelift fold a
/// load into the instruction that needs it.
pub(super) fn sweep(
    f: &mut Emitter,
    start: &Cursor,
    step: usize,
    strides: &[Index],
    body: Body,
) -> Result<Cursor> {
    if let Index::Constant(left) = start.left {
        let mut rounds = 0..left / step as i64;
        return rounds.try_fold(start.clone(), |cursor, _| round(f, &cursor, step, strides, body));
    }
    let ((top, cursor), after) = (meeting(f, start), f.builder.create_block());
    go(f, top, start);
    f.builder.switch_to_block(top);
    let done = compare(f, IntCC::SignedLessThan, cursor.left, step as i64);
    leave_on(f, done, after);
    let next = round(f, &cursor, step, strides, body)?;
    go(f, top, &next);
    f.builder.seal_block(top);
    continue_in(f, after);
    Ok(cursor)
}

/// Visits every position on these axes, the first fastest, and gives the last state.
pub(super) fn walk(
    f: &mut Emitter,
    axes: &[Axis],
    addresses: &[Address],
    state: &[Value],
    body: Body,
) -> Result<Pack> {
    let Some((outermost, inner)) = axes.split_last() else {
        let only = Cursor { state: state.into(), addresses: addresses.into(), left: 1.into() };
        return body(f, &only);
    };
    let start = Cursor::new(outermost, addresses, state);
    let end = sweep(f, &start, 1, &outermost.strides, &mut |f, cursor| match inner {
        [] => body(f, cursor),
        _ => walk(f, inner, &cursor.addresses, &cursor.state, body),
    })?;
    Ok(end.state)
}
