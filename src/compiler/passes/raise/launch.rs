//! Puts the test and the kernel's call before a nest, and goes on from the call with the values that
//! the loops would have left.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{
    Block, InstBuilder, InstructionData, Opcode, TrapCode, Value, types::*,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use smallvec::smallvec;

use super::reductions::Accumulator;
use super::translate::{Counter, Work};
use super::{Plan, Raiser, all, dependence};
use crate::clif::{Emitter, Index, control::continue_in};
use crate::compiler::passes::scalar::{Body, Maker};
use crate::error::Result;
use crate::kernel::ir::{
    Combine, Element, Lane, NodeId, Operation, Order, Outcome, Parts, Reduction, Stage, Store, Term,
};
use crate::kernel::launch::{Array, Given, Job};

/// What the kernel is given, computed before the test.
struct Geometry {
    extents: Vec<Index>,
    /// By the numbers that the work's graph has for them.
    arrays: HashMap<usize, Array>,
}

pub fn launch(raiser: &mut Raiser, body: &mut Body, plan: &Plan) -> Result<()> {
    let Plan { nest, work, layout, safety } = plan;
    let outermost = nest.evolution.outermost();
    let (entry, starts) =
        (outermost.entry(body), body.passed(outermost.preheader, outermost.header));
    let maker = &mut nest.maker(body);
    let tests =
        nest.conditions.iter().chain(&layout.tests).chain(&safety.tests).chain([&layout.is_long]);
    let (passes, geometry) = (all(maker, tests.copied()), Geometry::new(maker, plan));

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

impl Geometry {
    fn new(maker: &mut Maker, Plan { nest, work, layout, .. }: &Plan) -> Self {
        let index = |maker: &Maker, value| {
            maker.body.constant(value).map_or(Index::Value(value), Index::Constant)
        };
        let array = |maker: &Maker, element, start, strides: Vec<Value>| {
            let strides = layout.axes.iter().map(|level| index(maker, strides[*level])).collect();
            Array { element, base: index(maker, start), offset: 0, strides, continues: 0 }
        };
        let mut arrays = HashMap::new();
        for (number, location) in work.locations.iter().enumerate() {
            let start = dependence::start(maker, nest, location);
            let strides = location.affine.strides.iter().map(|it| it.compute(maker)).collect();
            let element =
                if layout.pairs[number].is_some() { Element::Pair } else { Element::Single };
            arrays.insert(number, array(maker, element(location.lane), start, strides));
        }
        for (number, counter) in (Work::COUNTERS..).zip(&work.counters) {
            let (mut strides, one) =
                (vec![maker.integer(I64, 0); layout.axes.len()], maker.integer(I64, 1));
            let (start, step, level) = match *counter {
                Counter::Induction(it) => (maker.resize(it.start, I64), it.step, it.level),
                Counter::Position => (one, one, 0),
            };
            strides[level] = match maker.body.constant(step) {
                Some(step) => maker.integer(I64, step),
                None => maker.resize(step, I64),
            };
            arrays.insert(number, array(maker, Element::Position, start, strides));
        }
        let extents = layout.axes.iter().map(|level| {
            let count =
                maker.with_number(Opcode::Iadd, nest.counts[*level], -i64::from(work.leaves_last));
            index(maker, count)
        });
        Self { extents: extents.collect(), arrays }
    }
}

/// Copies the work's graph into a job's.
struct Binder<'b> {
    plan: &'b Plan<'b>,
    arrays: HashMap<usize, Array>,
    job: Job,
    nodes: HashMap<NodeId, NodeId>,
}

impl Binder<'_> {
    fn bind(&mut self, f: &mut Emitter, root: NodeId) -> Result<NodeId> {
        if let Some(known) = self.nodes.get(&root) {
            return Ok(*known);
        }
        let Plan { work, layout, .. } = self.plan;
        let node = &work.graph[root];
        let operands =
            node.operands().iter().map(|it| crate::compiler::fir::with_stack(|| self.bind(f, *it)));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let bound = match node.term {
            Term::Argument(number) => {
                self.job.scalar(node.lane, Given::Value(work.scalars[number]))
            }
            Term::Load { operand, .. } => {
                let mask = work.locations.get(operand).and_then(|it| it.read_mask);
                match (mask, layout.pairs.get(operand).copied().flatten()) {
                    (Some(mask), _) => {
                        let (mask, operand) =
                            (self.bind(f, mask)?, self.job.operand(self.arrays[&operand].clone()));
                        self.job.graph.node(node.lane, Term::LoadIf { operand, mask })
                    }
                    (_, Some([real, _])) => {
                        self.job.load(self.arrays[&real].clone())[usize::from(operand != real)]
                    }
                    _ => self.job.load(self.arrays[&operand].clone())[0],
                }
            }
            Term::Call { function, .. } => {
                self.job.maths(f, work.functions[function], &operands)?
            }
            Term::Apply(operation, _) => {
                self.job.graph.node(node.lane, Term::Apply(operation, operands.into()))
            }
            Term::Gather(_) => self.job.graph.node(node.lane, Term::Gather(operands.into())),
            ref same => self.job.graph.node(node.lane, same.clone()),
        };
        self.nodes.insert(root, bound);
        Ok(bound)
    }

    fn reduce(&mut self, combine: Combine, terms: Parts, mask: Option<NodeId>) -> Reduction {
        let graph = &mut self.job.graph;
        let totals = terms.iter().map(|it| graph.new_total(graph[*it].lane)).collect();
        Reduction { combine, order: Order::Any, terms, mask, totals }
    }
}

/// Gives each accumulator's total. After it comes its position, and whether a term was NaN, if those
/// are needed.
fn run(f: &mut Emitter, plan: &Plan, Geometry { extents, arrays }: Geometry) -> Result<Vec<Value>> {
    let Plan { work, layout, .. } = plan;
    let (mut own, mut stage) =
        (Binder { plan, arrays, job: Job::new(extents), nodes: HashMap::new() }, Stage::default());
    for (number, location) in work.locations.iter().enumerate() {
        let parts = layout.pairs[number].map_or(vec![number], Vec::from);
        let Some((_, mask)) = location.store.filter(|_| parts[0] == number) else { continue };
        let values = parts.iter().filter_map(|it| work.locations[*it].store);
        let parts = values.map(|(node, _)| own.bind(f, node)).collect::<Result<_>>()?;
        let mask = mask.map(|it| own.bind(f, it)).transpose()?;
        stage.stores.push(Store {
            operand: own.job.operand(own.arrays[&number].clone()),
            parts,
            mask,
        });
    }
    for it in &work.accumulators {
        let terms = [it.term].into_iter().chain(it.position.as_ref().map(|it| it.0));
        let terms: Parts = terms.map(|it| own.bind(f, it)).collect::<Result<_>>()?;
        let (term, mask) = (terms[0], it.mask.map(|it| own.bind(f, it)).transpose()?);
        let (graph, lane) = (&mut own.job.graph, work.graph[it.term].lane);
        let is_search = stage.stores.is_empty() && work.accumulators.len() == 1;
        if let Some(sought) =
            as_truth(graph, term).filter(|_| is_search && it.method.operation == Operation::Or)
        {
            let (mask, one) = (graph.within(mask, sought), graph.constant(lane, 1));
            stage.reductions.push(own.reduce(Combine::First, smallvec![one], Some(mask)));
            continue;
        }
        let is_number = graph.binary(Operation::Equal, term, term);
        let is_nan = graph.unary(Operation::Not, is_number);
        let (is_nan, one) =
            (graph.within(mask, is_nan), graph.constant(Lane::signed(lane.bytes), 1));
        stage.reductions.push(own.reduce(it.combine(), terms, mask));
        if it.method.takes_nan {
            stage.reductions.push(own.reduce(
                Combine::Each(Operation::Or),
                smallvec![one],
                Some(is_nan),
            ));
        }
    }
    let values = Parts::from_iter(stage.reductions.iter().flat_map(|it| it.totals.clone()));
    stage.outcome = (!values.is_empty()).then_some(Outcome { values, trusted: None });
    own.job.run(f, "Loop", vec![stage], None)
}

/// The mask that a number is 1 in and 0 outside of, if it is made so.
fn as_truth(graph: &crate::kernel::ir::Graph, number: NodeId) -> Option<NodeId> {
    let Term::Apply(Operation::Select, operands) = &graph[number].term else { return None };
    let choices = [1, 2].map(|it| &graph[operands[it]].term);
    (choices == [&Term::Constant(1), &Term::Constant(0)]).then_some(operands[0])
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
