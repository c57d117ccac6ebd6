//! A nest's graph as a kernel's job.

use std::collections::{BTreeMap, HashMap};

use cranelift_codegen::ir::{Opcode, Value, types::I64};
use smallvec::smallvec;

use super::translate::{Counter, Work};
use super::{Plan, dependence};
use crate::clif::control::counted_loop;
use crate::clif::index::{add, divide, multiply, subtract};
use crate::clif::{Emitter, Index};
use crate::compiler::fir::with_stack;
use crate::compiler::passes::scalar::Maker;
use crate::error::Result;
use crate::kernel::ir::{
    Combine, Element, Graph, Lane, NodeId, Operation, Order, Outcome, Parts, Reduction, Stage,
    Store, Term,
};
use crate::kernel::launch::{Array, Given, Job};

/// How many passes of an outer loop one kernel makes, if they update the same elements.
const JAMMED: i64 = 4;

/// What the kernel is given, computed before the test.
pub struct Geometry {
    extents: Vec<Index>,
    /// By the numbers that the work's graph has for them.
    arrays: BTreeMap<usize, Array>,
}

impl Geometry {
    pub fn new(maker: &mut Maker, Plan { nest, work, layout, .. }: &Plan) -> Self {
        let index = |maker: &Maker, value| {
            maker.body.constant(value).map_or(Index::Value(value), Index::Constant)
        };
        let array = |maker: &Maker, element, start, strides: Vec<Value>| {
            let strides = layout.axes.iter().map(|level| index(maker, strides[*level])).collect();
            Array { element, base: index(maker, start), offset: 0, strides, continues: 0 }
        };
        let mut arrays = BTreeMap::new();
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

    /// The arrays along the inner of two axes, `pass` steps after `passed` along the outer.
    fn at(&self, f: &mut Emitter, passed: Index, pass: i64) -> BTreeMap<usize, Array> {
        let steps = add(f, passed, pass);
        let moved = self.arrays.iter().map(|(number, array)| {
            let distance = multiply(f, steps, array.strides[1]);
            let base = add(f, array.base, distance);
            (*number, Array { base, strides: array.strides[..1].into(), ..array.clone() })
        });
        moved.collect()
    }
}

/// Copies the work's graph into a job's.
struct Binder<'b> {
    plan: &'b Plan<'b>,
    arrays: BTreeMap<usize, Array>,
    job: Job,
    nodes: HashMap<NodeId, NodeId>,
    /// What an earlier pass of the same kernel has left in each location.
    stored: HashMap<usize, NodeId>,
}

impl Binder<'_> {
    fn bind(&mut self, f: &mut Emitter, root: NodeId) -> Result<NodeId> {
        if let Some(known) = self.nodes.get(&root) {
            return Ok(*known);
        }
        let Plan { work, layout, .. } = self.plan;
        let node = &work.graph[root];
        let operands = node.operands().iter().map(|it| with_stack(|| self.bind(f, *it)));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let bound = match node.term {
            Term::Argument(number) => {
                self.job.scalar(node.lane, Given::Value(work.scalars[number]))
            }
            Term::Load { operand, .. } if let Some(node) = self.stored.get(&operand) => *node,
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
pub fn run(f: &mut Emitter, plan: &Plan, geometry: Geometry) -> Result<Vec<Value>> {
    let (true, &[inner, outer]) = (plan.safety.is_repeated, &geometry.extents[..]) else {
        return run_passes(f, plan, &geometry.extents, vec![geometry.arrays]);
    };
    let rounds = divide(f, outer, JAMMED);
    let done = multiply(f, rounds, JAMMED);
    for (first, count, size) in [(0.into(), rounds, JAMMED), (done, subtract(f, outer, done), 1)] {
        counted_loop(f, count, &[], |f, round, _| {
            let passed = multiply(f, round, size);
            let passed = add(f, first, passed);
            let passes = (0..size).map(|pass| geometry.at(f, passed, pass)).collect();
            run_passes(f, plan, &[inner], passes)
        })?;
    }
    Ok(Vec::new())
}

/// Each of `passes` has the arrays for one. It reads what the one before has stored.
fn run_passes(
    f: &mut Emitter,
    plan: &Plan,
    extents: &[Index],
    passes: Vec<BTreeMap<usize, Array>>,
) -> Result<Vec<Value>> {
    let Plan { work, layout, .. } = plan;
    let (job, (arrays, nodes, stored)) = (Job::new(extents.iter().copied()), Default::default());
    let (mut own, mut stage) = (Binder { plan, arrays, job, nodes, stored }, Stage::default());
    for arrays in passes {
        (own.arrays, own.nodes) = (arrays, HashMap::new());
        let stores = work
            .locations
            .iter()
            .enumerate()
            .filter_map(|(number, it)| Some((number, it.store?.0)));
        own.stored =
            stores.map(|(number, node)| Ok((number, own.bind(f, node)?))).collect::<Result<_>>()?;
    }
    let stored = std::mem::take(&mut own.stored);
    for (number, location) in work.locations.iter().enumerate() {
        let parts = layout.pairs[number].map_or(vec![number], Vec::from);
        let Some((_, mask)) = location.store.filter(|_| parts[0] == number) else { continue };
        let parts = parts.iter().map(|it| stored[it]).collect();
        let (mask, array) =
            (mask.map(|it| own.bind(f, it)).transpose()?, own.arrays[&number].clone());
        stage.stores.push(Store { operand: own.job.operand(array), parts, mask });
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
fn as_truth(graph: &Graph, number: NodeId) -> Option<NodeId> {
    let Term::Apply(Operation::Select, operands) = &graph[number].term else { return None };
    let choices = [1, 2].map(|it| &graph[operands[it]].term);
    (choices == [&Term::Constant(1), &Term::Constant(0)]).then_some(operands[0])
}
