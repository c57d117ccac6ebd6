//! Floating sums whose error does not grow with their length.
//!
//! No accumulator takes more than [`CHAIN`] terms. The sums of such blocks are then added by Kahan's
//! method, which carries what each addition rounds away into the next.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::lanes::{Pack, bytes, halves, load_pack, pattern, store_pack};
use super::{evaluate::evaluate_scalar, fold::Description, nest::Nest};
use crate::clif::control::{branch, continue_in, leave_unless, when};
use crate::clif::index::{compare, materialize, min, multiply, subtract};
use crate::clif::walk::{Axis, Progress, ahead, block_taking, jump_with, walk};
use crate::clif::{Address, DATA, Emitter, Flag, Index, heap::free_temporary, symbols::call_libc};
use crate::descriptor::temporary::allocate_bytes;
use crate::error::Result;

/// With the few additions that join accumulators, this keeps the relative error of a `REAL(4)` sum
/// of one sign under 160 roundings, which is 1e-5.
pub(crate) const CHAIN: usize = 128;

/// The state of a compensated sum that starts at `zero`: the sum's parts, then each one's excess.
pub(super) fn start(zero: &[Value]) -> Pack {
    zero.iter().chain(zero).copied().collect()
}

pub(super) fn total(state: &[Value]) -> Pack {
    halves(state).0.into()
}

/// The state after one more term. An infinity on the way makes the sum NaN.
pub(super) fn add(f: &mut Emitter, state: &[Value], term: &[Value]) -> Pack {
    let mut next = Pack::from(state);
    for (part, term) in term.iter().enumerate() {
        let (sum, excess) = (part, part + state.len() / 2);
        let term = f.ins().fsub(*term, state[excess]);
        next[sum] = f.ins().fadd(state[sum], term);
        let added = f.ins().fsub(next[sum], state[sum]);
        next[excess] = f.ins().fsub(added, term);
    }
    next
}

/// [`add`], but infinities behave as they do in a plain sum.
pub(super) fn add_any(f: &mut Emitter, state: &[Value], term: &[Value]) -> Pack {
    let mut next = add(f, state, term);
    for excess in &mut next[term.len()..] {
        let (zero, difference) =
            (pattern(f, f.type_of(*excess), 0), f.ins().fsub(*excess, *excess));
        let is_finite = f.ins().fcmp(FloatCC::Equal, difference, zero);
        *excess = f.ins().select(is_finite, *excess, zero);
    }
    next
}

/// Sums a nest of one axis, given what sums a stretch of it with that many accumulators.
pub(super) fn sum_line(
    f: &mut Emitter,
    description: &Description,
    line: &Nest,
    accumulators: Index,
    sum_block: impl FnOnce(&mut Emitter, &Nest) -> Result<Pack>,
) -> Result<Pack> {
    let (zero, length) =
        (evaluate_scalar(f, &description.identity), multiply(f, accumulators, CHAIN));
    let first = Progress::new(&line.axes[0], &line.addresses, &start(&zero));
    let state = in_blocks(f, &line.axes[0], &first, length, |f, block, now, _| {
        let sum = sum_block(f, &line.line(block, &now.addresses))?;
        Ok(add(f, &now.state, &sum))
    })?;
    Ok(total(&state))
}

/// Lets `add_rows` add the rows along a stretch of the nest's first axis to a row of the result.
///
/// After each stretch, what the result holds moves to a row of totals. What that addition rounds
/// away stays in the result, for the next stretch to start from.
pub(super) fn sum_rows(
    f: &mut Emitter,
    nest: &Nest,
    row: &Axis,
    at: &[Address],
    add_rows: impl FnOnce(&mut Emitter, &Axis, &[Address]) -> Result<Pack>,
) -> Result<Pack> {
    let (reduced, ty) = (&nest.axes[0], nest.destination().ty());
    let is_long = compare(f, IntCC::SignedGreaterThan, reduced.extent, CHAIN);
    let allocate = |f: &mut Emitter| {
        let size = multiply(f, row.extent, bytes(ty));
        let totals = allocate_bytes(f, size, "partial sums")?;
        let arguments = [totals, materialize(f, 0.into()), materialize(f, size)];
        call_libc(f, "memset", &arguments, 1)
    };
    let totals =
        branch(f, is_long, &[f.pointer], allocate, |f| Ok(vec![materialize(f, 0.into())]))?[0];

    let result = at.len() - 1;
    let both = [Axis { strides: [bytes(ty).into(), row.strides[result]][..].into(), ..*row }];
    let settle = |f: &mut Emitter, is_last: bool| {
        walk(f, &both, &[totals.into(), at[result]], &[], &mut |f, now| {
            let [sums, parts] = [0, 1].map(|which| load_pack(f, ty, now.addresses[which], 1, DATA));
            let (mut next, mut lost) = (Pack::new(), Pack::new());
            for (before, part) in sums.into_iter().zip(parts) {
                let sum = f.ins().fadd(before, part);
                let added = f.ins().fsub(sum, before);
                next.push(sum);
                lost.push(f.ins().fsub(part, added));
            }
            store_pack(f, ty, &next, now.addresses[0]);
            store_pack(f, ty, if is_last { &next } else { &lost }, now.addresses[1]);
            Ok(Pack::new())
        })
    };
    in_blocks(
        f,
        reduced,
        &Progress::new(reduced, at, &[]),
        CHAIN.into(),
        |f, block, now, more| {
            add_rows(f, block, &now.addresses)?;
            when(f, more, |f| settle(f, false).map(drop)).map(|()| Pack::new())
        },
    )?;
    when(f, is_long, |f| {
        settle(f, true)?;
        free_temporary(f, totals)
    })?;
    Ok(Pack::new())
}

/// Goes along an axis in stretches of at most `length`, and gives the last state. `body` gets the
/// stretch, the progress at its start, and whether another follows.
fn in_blocks(
    f: &mut Emitter,
    axis: &Axis,
    first: &Progress,
    length: Index,
    body: impl FnOnce(&mut Emitter, &Axis, &Progress, Flag) -> Result<Pack>,
) -> Result<Pack> {
    let ((top, now), after) = (block_taking(f, first), f.builder.create_block());
    jump_with(f, top, first);
    f.builder.switch_to_block(top);
    let block = Axis { extent: min(f, now.left, length), ..axis.clone() };
    let more = compare(f, IntCC::SignedGreaterThan, now.left, length);
    let state = body(f, &block, &now, more)?;
    leave_unless(f, more, after);
    let addresses = ahead(f, &now.addresses, &axis.strides, length);
    let next = Progress { state: state.clone(), addresses, left: subtract(f, now.left, length) };
    jump_with(f, top, &next);
    f.builder.seal_block(top);
    continue_in(f, after);
    Ok(state)
}
