//! For arrays that turn out at run time to have a few elements, entering a kernel costs more than
//! the work. So a call site has one plain loop of its own, which leaves every corner case to the
//! kernel.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Type, Value};
use smallvec::smallvec;

use super::evaluate::{Site, evaluate, evaluate_scalar};
use super::nest::{Nest, reverse};
use super::{expression::Expression, fold::Fold, lanes::Pack, recheck::accept_quick_result};
use crate::clif::control::{continue_in, jump, leave_if, leave_on, leave_unless};
use crate::clif::index::{add, compare, materialize, subtract, truth};
use crate::clif::walk::{Axis, Body, Progress, block_taking, jump_with, round};
use crate::clif::{Address, Emitter, Flag};
use crate::error::Result;
use crate::types::ElementType;

/// The longest axis that counts as short.
const FEW: i64 = 12;
/// How many times the loop is unrolled, since a taken branch costs more than an element does.
const COPIES: usize = 4;

impl Nest {
    /// Whether it is just one array's elements. With more to do for each, vectors win at any length.
    pub fn is_plain(&self) -> bool {
        self.nodes() == 1 && self.value.ty().real_part().is_none()
    }
}

/// Takes the `short` way if every axis has 1 to [`FEW`] elements, else the `kernel`. The short
/// way may still jump to the block that it is given, to go to the kernel.
pub(super) fn short_or_kernel(
    f: &mut Emitter,
    nest: &Nest,
    applies: bool,
    results: &[Type],
    short: impl FnOnce(&mut Emitter, Block) -> Result<Pack>,
    kernel: impl FnOnce(&mut Emitter) -> Result<Pack>,
) -> Result<Pack> {
    let mut constants = nest.axes.iter().filter_map(|axis| axis.extent.constant());
    let is_open = constants.clone().count() < nest.axes.len();
    if !(applies && is_open && nest.is_plain() && constants.all(|n| (1..=FEW).contains(&n))) {
        return kernel(f);
    }
    let [long, done] = [(); 2].map(|()| f.builder.create_block());
    for axis in &nest.axes {
        let last = subtract(f, axis.extent, 1);
        let many = compare(f, IntCC::UnsignedGreaterThanOrEqual, last, FEW);
        leave_on(f, many, long);
    }
    let values = short(f, long)?;
    jump(f, done, &values);
    continue_in(f, long);
    let values = kernel(f)?;
    jump(f, done, &values);
    continue_in(f, done);
    Ok(results.iter().map(|ty| f.builder.append_block_param(done, *ty)).collect())
}

/// A loop over an axis that has elements, with that many copies of its body.
pub(super) fn few_rounds(
    f: &mut Emitter,
    axis: &Axis,
    addresses: &[Address],
    state: &[Value],
    copies: usize,
    body: Body,
) -> Result<Pack> {
    let start = Progress::new(axis, addresses, state);
    let (top, now) = block_taking(f, &start);
    jump_with(f, top, &start);
    f.builder.switch_to_block(top);
    let (mut next, after) = (now, f.builder.create_block());
    for _ in 0..copies {
        next = round(f, &next, 1, &axis.strides, body)?;
        let state: Vec<_> = next.state.iter().map(|value| (*value).into()).collect();
        let done = compare(f, IntCC::Equal, next.left, 0);
        let done = truth(f, done);
        leave_if(f, done, after, &state);
    }
    jump_with(f, top, &next);
    f.builder.seal_block(top);
    continue_in(f, after);
    Ok(state.iter().map(|value| f.builder.append_block_param(after, f.type_of(*value))).collect())
}

pub(super) fn fold_in_order(
    f: &mut Emitter,
    fold: Fold,
    line: &Nest,
    result: ElementType,
    unsure: Block,
) -> Result<Pack> {
    let description = fold.describe(line, result);
    let start = evaluate_scalar(f, &description.identity);
    let quick = few_rounds(f, &line.axes[0], &line.addresses, &start, COPIES, &mut |f, now| {
        let next = description.step(&Expression::of_values(result, &now.state));
        Ok(evaluate(f, &next, &mut Site::one(&now.addresses)))
    })?;
    Ok(accept_quick_result(f, fold, line, &Expression::of_values(result, &quick), unsure))
}

/// The position of the extremum, in one pass. It is unsure if no element beats the identity.
pub(super) fn locate_in_order(
    f: &mut Emitter,
    fold: Fold,
    line: &Nest,
    back: bool,
    unsure: Block,
) -> Result<Pack> {
    let (ty, mut axis, mut addresses) =
        (line.value.ty(), line.axes[0].clone(), line.addresses.clone());
    if back {
        reverse(f, &mut axis, &mut addresses);
    }
    let description = fold.describe(line, ty);
    let start = [evaluate_scalar(f, &description.identity)[0], materialize(f, 0.into())];
    // The state is the best so far, and how many elements were left at it.
    let end = few_rounds(f, &axis, &addresses, &start, COPIES, &mut |f, now| {
        let mut site = Site::one(&now.addresses);
        let best = Expression::of_values(ty, &now.state[..1]);
        let (term, left) = (&description.term, materialize(f, now.left));
        let better = if fold == Fold::Maxval { term.greater(&best) } else { term.less(&best) };
        let better = evaluate(f, &better, &mut site)[0];
        let best = evaluate(f, &description.step(&best), &mut site)[0];
        Ok(smallvec![best, f.ins().select(better, left, now.state[1])])
    })?;
    leave_unless(f, Flag::Value(end[1]), unsure);
    let past = add(f, axis.extent, 1);
    let position = if back { end[1].into() } else { subtract(f, past, end[1]) };
    Ok(smallvec![materialize(f, position)])
}
