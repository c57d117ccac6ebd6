//! DO loops, and implied DO loops that can stop early.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC};

use super::context::{Context, Lowered};
use super::frame::{mark, release_to};
use super::integers::report_zero;
use super::labels::repeat;
use super::operands::{condition, word};
use super::regions::inline;
use super::transfer::{define_from_parts, parts};
use crate::Emitter;
use crate::compiler::analysis::is_automatic;
use crate::compiler::fir::{Module, Opcode, Operation, with_stack};
use crate::error::{Result, error};

/// The count is fixed beforehand (F2018 11.1.7.4.1), so an index near HUGE cannot wrap.
pub fn do_loop(cx: &mut Context, operation: &Operation) -> Result<()> {
    let [&[first], &[last], &[step], _, carried] = operation.groups()? else {
        return Err(error!(InvalidFir, "it needs two bounds and a step"));
    };
    let (carried, unit_step) = (parts(cx, carried)?, matches!(cx.get(step)?, Lowered::Constant(1)));
    let (first, last, stride) = (word(cx, first)?, word(cx, last)?, word(cx, step)?);
    report_zero(cx, operation, step, "the step of a DO loop is zero")?;
    let span = cx.f.ins().isub(last, first);
    let span = cx.f.ins().iadd(span, stride);
    let count = if unit_step { span } else { cx.f.ins().sdiv(span, stride) };
    let test = |f: &mut Emitter, state: &[Value]| {
        f.ins().icmp_imm_s(IntCC::SignedGreaterThan, state[0], 0)
    };
    let state = repeat(cx, &[&[count, first], &carried[..]].concat(), test, |cx, state| {
        let (carried, stride) = (iteration(cx, operation, &state[1..])?, word(cx, step)?);
        cx.locate(operation);
        let counters = vec![cx.f.ins().iadd_imm_s(state[0], -1), cx.f.ins().iadd(state[1], stride)];
        Ok([counters, carried].concat())
    })?;
    // Flang's own reductions are `unordered` too.
    if operation.has("unordered") && operation.results.is_empty() {
        super::notes::as_independent(cx);
    }
    define_results(cx, operation, &state[1..])
}

pub fn iterate_while(cx: &mut Context, operation: &Operation) -> Result<()> {
    let [first, last, step, proceeds, ..] = operation.operands[..] else {
        return Err(error!(InvalidFir, "it needs two bounds, a step and a condition"));
    };
    condition(cx, proceeds)?;
    let (first, last, step) = (word(cx, first)?, word(cx, last)?, word(cx, step)?);
    let state = [vec![first], parts(cx, &operation.operands[3..])?].concat();
    let test = |f: &mut Emitter, state: &[Value]| {
        let upwards = f.ins().icmp_imm_s(IntCC::SignedGreaterThan, step, 0);
        let below = f.ins().icmp(IntCC::SignedLessThanOrEqual, state[0], last);
        let above = f.ins().icmp(IntCC::SignedGreaterThanOrEqual, state[0], last);
        let within = f.ins().select(upwards, below, above);
        f.ins().band(within, state[1])
    };
    let state = repeat(cx, &state, test, |cx, state| {
        let carried = iteration(cx, operation, state)?;
        Ok([vec![cx.f.ins().iadd(state[0], step)], carried].concat())
    })?;
    define_results(cx, operation, &state)
}

fn define_results(cx: &mut Context, operation: &Operation, state: &[Value]) -> Result<()> {
    define_from_parts(cx, &operation.results, &state[usize::from(!operation.has("finalValue"))..])
}

/// One pass through a loop's body, which frees what it allocates. The state is the index and then
/// the carried values.
fn iteration(cx: &mut Context, operation: &Operation, state: &[Value]) -> Result<Vec<Value>> {
    let (fir, region) = (cx.fir(), operation.region(0)?);
    let block = region.first().ok_or_else(|| error!(InvalidFir, "it has no body"))?;
    define_from_parts(cx, &fir[*block].arguments, state)?;
    let start = if cx.facts.has_automatics && allocates(fir, operation) { mark(cx) } else { None };
    let yielded = inline(cx, region)?.get(usize::from(operation.has("finalValue"))..);
    let carried =
        parts(cx, yielded.ok_or_else(|| error!(InvalidFir, "it does not yield its index"))?)?;
    release_to(cx, start);
    Ok(carried)
}

/// Whether an operation has an automatic object in it that no inner loop frees.
fn allocates(fir: &Module, operation: &Operation) -> bool {
    fir.children(operation)
        .any(|it| is_automatic(it) || it.opcode == Opcode::If && with_stack(|| allocates(fir, it)))
}
