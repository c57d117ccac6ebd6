//! Puts the test and the kernel's call before a nest, and goes on from the call with the values that
//! the loops would have left.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{
    Block, InstBuilder, InstructionData, Opcode, TrapCode, Value, types::*,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::bind::{Geometry, run};
use super::reductions::Accumulator;
use super::{Plan, Raiser};
use crate::clif::control::continue_in;
use crate::compiler::passes::scalar::{Body, Maker};
use crate::error::Result;
use crate::kernel::ir::Operation;

pub fn launch(raiser: &mut Raiser, body: &mut Body, plan: &Plan) -> Result<()> {
    let Plan { nest, work, layout, safety } = plan;
    let outermost = nest.evolution.outermost();
    let (entry, starts) =
        (outermost.entry(body), body.passed(outermost.preheader, outermost.header));
    let maker = &mut nest.maker(body);
    let tests =
        nest.conditions.iter().chain(&layout.tests).chain(&safety.tests).chain([&layout.is_long]);
    let (passes, geometry) = (maker.conjunction(tests.copied()), Geometry::new(maker, plan));

    let codegen = raiser.codegen.clone().with_threads(raiser.codegen.threads && safety.is_parallel);
    let (at, mut scratch) =
        (body.func.srcloc(body.terminator(outermost.latches[0])), FunctionBuilderContext::new());
    let mut builder = FunctionBuilder::new(&mut body.func, &mut scratch);
    builder.set_srcloc(at);
    let (block, f) = (builder.create_block(), &mut codegen.emitter(raiser.module, &mut builder));
    continue_in(f, block);
    let totals = run(f, plan, geometry)?;
    let end = f.ins().trap(TrapCode::unwrap_user(1));

    let maker = &mut Maker::new(body, end);
    let (mut finals, mut totals, mut doubts) = (HashMap::new(), totals.into_iter(), Vec::new());
    for accumulator in &work.accumulators {
        finish(maker, plan, accumulator, &mut totals, &mut finals, &mut doubts);
    }
    let no_doubt = maker.integer(I8, 0);
    let doubt = doubts.into_iter().fold(no_doubt, |any, it| maker.binary(Opcode::Bor, any, it));
    let (onward, values) = continuation(maker, plan, &finals);
    for (branch, arg, (yes, no)) in [
        (end, doubt, ((outermost.header, &starts[..]), (onward, &values[..]))),
        (entry, passes, ((block, &[][..]), (outermost.header, &starts[..]))),
    ] {
        let blocks = [yes, no].map(|(to, values)| body.edge(to, values));
        body.func.dfg.insts[branch] = InstructionData::Brif { opcode: Opcode::Brif, arg, blocks };
    }
    Ok(())
}

/// Joins a total to the value that its variable started with. `doubts` gains what must be false for
/// that to be the loop's own result.
fn finish(
    maker: &mut Maker,
    Plan { nest, work, .. }: &Plan,
    accumulator: &Accumulator,
    totals: &mut impl Iterator<Item = Value>,
    finals: &mut HashMap<Value, Value>,
    doubts: &mut Vec<Value>,
) {
    use Operation::*;
    let Accumulator { variable, method, has_one_zero, position, .. } = accumulator;
    let (start, ty) = (variable.start, maker.body.type_of(variable.start));
    let Some(total) = totals.next() else { return };
    let [low, high] = if method.operation == Max { [start, total] } else { [total, start] };
    let is_beyond = match ty.is_float() {
        true => maker.compare_reals(FloatCC::LessThan, low, high),
        false => maker.compare(IntCC::SignedLessThan, low, high),
    };
    let value = match (method.operation, ty.is_float()) {
        (Max | Min, _) => maker.select(is_beyond, total, start),
        (Add, true) => maker.binary(Opcode::Fadd, start, total),
        (Multiply, true) => maker.binary(Opcode::Fmul, start, total),
        (Add, _) => maker.binary(Opcode::Iadd, start, total),
        (Multiply, _) => maker.binary(Opcode::Imul, start, total),
        (And, _) => maker.binary(Opcode::Band, start, total),
        (Or, _) => maker.binary(Opcode::Bor, start, total),
        _ => maker.binary(Opcode::Bxor, start, total),
    };
    finals.insert(variable.next, value);
    if let Some((_, followers)) = position
        && let Some(place) = totals.next()
    {
        let passes = maker.with_number(Opcode::Iadd, place, -1);
        for (follower, set_to) in followers {
            let found = nest.evolution.compute(maker, *set_to, &[passes]);
            finals.insert(follower.next, maker.select(is_beyond, found, follower.start));
        }
    }
    if !ty.is_float() || !work.can_run_twice() {
        return;
    }
    let (least, most) = if ty == F32 {
        (f32::MIN_POSITIVE.into(), f32::MAX.into())
    } else {
        (f64::MIN_POSITIVE, f64::MAX)
    };
    let ([zero, least, most], size) =
        ([0.0, least, most].map(|it| maker.real(ty, it)), maker.unary(Opcode::Fabs, ty, total));
    let mut doubt = |how, a, b| doubts.push(maker.compare_reals(how, a, b));
    match method.operation {
        Max | Min if *has_one_zero && !method.takes_nan => {}
        Max | Min => doubt(FloatCC::Equal, total, zero),
        _ => {
            doubt(FloatCC::Unordered, total, total);
            doubt(FloatCC::LessThan, most, size);
        }
    }
    if method.operation == Multiply {
        doubt(FloatCC::LessThan, size, least);
    }
    if method.takes_nan {
        doubt(FloatCC::Unordered, start, start);
        doubts.extend(totals.next().map(|any| maker.compare_with(IntCC::NotEqual, any, 0)));
    }
}

/// Where to go after the kernel, and with what: the exit, or the header for one more pass.
fn continuation(
    maker: &mut Maker,
    Plan { nest, work, .. }: &Plan,
    finals: &HashMap<Value, Value>,
) -> (Block, Vec<Value>) {
    let own = nest.evolution.outermost();
    let (block, values, back) = match work.leaves_last {
        true => (own.header, maker.body.passed(own.latches[0], own.header).to_vec(), 2),
        false => (nest.exit, nest.results(maker.body), 1),
    };
    let passes =
        Vec::from_iter(nest.counts.iter().map(|it| maker.with_number(Opcode::Iadd, *it, -back)));
    let value = |it: &Value| {
        finals.get(it).copied().unwrap_or_else(|| nest.evolution.compute(maker, *it, &passes))
    };
    (block, values.iter().map(value).collect())
}
