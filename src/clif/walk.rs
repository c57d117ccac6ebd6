//! The one loop over arrays of known rank. Over a constant count it unrolls into straight code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use smallvec::SmallVec;

use super::control::{continue_in, leave_on, leave_unless};
use super::index::{compare, materialize, multiply, subtract};
use super::memory::{advance, resolve};
use super::{Address, Emitter, Flag, Index};
use crate::error::Result;

pub(crate) type Values = SmallVec<[Value; 4]>;
pub(crate) type Addresses = SmallVec<[Address; 3]>;
pub(crate) type Strides = SmallVec<[Index; 3]>;

/// One loop: its count, and how far each operand moves.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub extent: Index,
    pub strides: Strides,
}

/// A position on an axis, and the values that are carried along it.
#[derive(Clone, Debug)]
pub(crate) struct Progress {
    pub state: Values,
    pub addresses: Addresses,
    /// How many elements are still to come.
    pub left: Index,
}

impl Progress {
    pub fn new(axis: &Axis, addresses: &[Address], state: &[Value]) -> Self {
        Self { state: state.into(), addresses: addresses.into(), left: axis.extent }
    }

    pub fn with(&self, state: Values) -> Self {
        Self { state, ..self.clone() }
    }
}

/// Gives the next state.
pub(crate) type Body<'b> = &'b mut dyn FnMut(&mut Emitter, &Progress) -> Result<Values>;

/// Progress as the arguments of a branch. The state is first because Cranelift computes them in
/// order, and it still needs the old addresses.
pub(crate) fn as_arguments(f: &mut Emitter, now: &Progress) -> Vec<BlockArg> {
    let mut values = now.state.clone();
    values.extend(now.addresses.iter().map(|address| resolve(f, *address)));
    values.push(materialize(f, now.left));
    values.into_iter().map(Into::into).collect()
}

/// A new block that takes progress like this, and the progress that it takes.
pub(crate) fn block_taking(f: &mut Emitter, like: &Progress) -> (Block, Progress) {
    let (block, pointer) = (f.builder.create_block(), f.pointer);
    let state = (like.state.iter())
        .map(|value| f.builder.append_block_param(block, f.type_of(*value)))
        .collect();
    let mut word = || f.builder.append_block_param(block, pointer);
    let addresses = like.addresses.iter().map(|_| word().into()).collect();
    (block, Progress { state, addresses, left: word().into() })
}

pub(crate) fn jump_with(f: &mut Emitter, block: Block, now: &Progress) {
    let arguments = as_arguments(f, now);
    f.ins().jump(block, &arguments);
}

/// `if condition { then } else { otherwise }`, which keeps constant progress if it folds.
pub(crate) fn fork(
    f: &mut Emitter,
    condition: Flag,
    then: impl FnOnce(&mut Emitter) -> Result<Progress>,
    otherwise: impl FnOnce(&mut Emitter) -> Result<Progress>,
) -> Result<Progress> {
    match condition {
        Flag::Known(true) => return then(f),
        Flag::Known(false) => return otherwise(f),
        Flag::Value(_) => {}
    }
    let other = f.builder.create_block();
    leave_unless(f, condition, other);
    let now = then(f)?;
    let (after, joined) = block_taking(f, &now);
    jump_with(f, after, &now);
    continue_in(f, other);
    let now = otherwise(f)?;
    jump_with(f, after, &now);
    continue_in(f, after);
    Ok(joined)
}

/// The addresses that many elements on.
pub(crate) fn ahead(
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
pub(crate) fn round(
    f: &mut Emitter,
    now: &Progress,
    step: usize,
    strides: &[Index],
    body: Body,
) -> Result<Progress> {
    let state = body(f, now)?;
    let addresses = ahead(f, &now.addresses, strides, step as i64);
    Ok(Progress { state, addresses, left: subtract(f, now.left, step as i64) })
}

/// Takes `step` elements at a time, while there are so many.
///
/// The test is at the top, so that each new value has one use: only then does Cranelift fold a
/// load into the instruction that needs it.
pub(crate) fn sweep(
    f: &mut Emitter,
    start: &Progress,
    step: usize,
    strides: &[Index],
    body: Body,
) -> Result<Progress> {
    if let Index::Constant(left) = start.left {
        let mut rounds = 0..left / step as i64;
        return rounds.try_fold(start.clone(), |now, _| round(f, &now, step, strides, body));
    }
    let ((top, now), after) = (block_taking(f, start), f.builder.create_block());
    jump_with(f, top, start);
    f.builder.switch_to_block(top);
    let done = compare(f, IntCC::SignedLessThan, now.left, step as i64);
    leave_on(f, done, after);
    let next = round(f, &now, step, strides, body)?;
    jump_with(f, top, &next);
    f.builder.seal_block(top);
    continue_in(f, after);
    Ok(now)
}

/// Visits every position on these axes, the first fastest, and gives the last state.
pub(crate) fn walk(
    f: &mut Emitter,
    axes: &[Axis],
    addresses: &[Address],
    state: &[Value],
    body: Body,
) -> Result<Values> {
    let Some((outermost, inner)) = axes.split_last() else {
        let only = Progress { state: state.into(), addresses: addresses.into(), left: 1.into() };
        return body(f, &only);
    };
    let start = Progress::new(outermost, addresses, state);
    let end = sweep(f, &start, 1, &outermost.strides, &mut |f, now| match inner {
        [] => body(f, now),
        _ => walk(f, inner, &now.addresses, &now.state, body),
    })?;
    Ok(end.state)
}
