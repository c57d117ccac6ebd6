//! A plain loop over arrays of any type, for work that kernels cannot do.
//! Over a constant count it unrolls into straight code.

use cranelift_codegen::ir::Value;
use smallvec::SmallVec;

use super::memory::{advance, resolve};
use super::{Address, Emitter, Index, control::counted_loop};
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
}

/// Gives the next state.
pub(crate) type Body<'b> = &'b mut dyn FnMut(&mut Emitter, &Progress) -> Result<Values>;

/// Visits every position on these axes, the first fastest, and gives the last state.
pub(crate) fn walk(
    f: &mut Emitter,
    axes: &[Axis],
    addresses: &[Address],
    state: &[Value],
    body: Body,
) -> Result<Values> {
    let mut now = Progress { state: state.into(), addresses: addresses.into() };
    let Some((last, inner)) = axes.split_last() else { return body(f, &now) };
    let mut round = |f: &mut Emitter, now: &Progress| {
        let state = walk(f, inner, &now.addresses, &now.state, body)?;
        let moved = now.addresses.iter().zip(&last.strides).map(|(it, by)| advance(f, *it, *by));
        Ok(Progress { state, addresses: moved.collect() })
    };
    if let Index::Constant(count) = last.extent {
        return (0..count).try_fold(now, |now, _| round(f, &now)).map(|end| end.state);
    }
    let flat = |f: &mut Emitter, now: &Progress| {
        let addresses = now.addresses.iter().map(|address| resolve(f, *address));
        Vec::from_iter(now.state.iter().copied().chain(addresses))
    };
    let start = flat(f, &now);
    let end = counted_loop(f, last.extent, &start, |f, _, values| {
        let (state, addresses) = values.split_at(state.len());
        (now.state, now.addresses) =
            (state.into(), addresses.iter().map(|it| (*it).into()).collect());
        round(f, &now).map(|next| flat(f, &next))
    })?;
    Ok(end[..state.len()].into())
}
