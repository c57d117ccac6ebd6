//! The variables that a loop accumulates: sums, products, bitwise folds, extrema and their positions.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstructionData as Data, Opcode, Value};

use super::operations::{counterpart, lane_of};
use super::translate::{Counter, Translator};
use super::{Attempt, Obstacle};
use crate::kernel::convention::RESULT_CELLS;
use crate::kernel::ir::{Combine, Lane, NodeId, Operation, Operation::*, Term};

/// No chain of operations on one variable is followed further, over all its paths.
const MOST_STEPS: u32 = 200;

/// How a variable takes in each term.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Method {
    pub operation: Operation,
    /// For an extremum of reals: whether a NaN replaces the variable, as with Flang's `MAX(most, x)`.
    pub takes_nan: bool,
}

/// One variable, which is a parameter of each header.
#[derive(Clone, Copy)]
pub struct Variable {
    /// That of the innermost loop.
    pub parameter: Value,
    pub start: Value,
    pub next: Value,
}

pub struct Accumulator {
    pub variable: Variable,
    pub method: Method,
    pub term: NodeId,
    pub mask: Option<NodeId>,
    /// Whether no term is a negative zero, so that it does not matter which zero is the extremum.
    pub has_one_zero: bool,
    /// The node of the pass, and the variables that are set where a new extremum is found, each with
    /// what it is set to.
    pub position: Option<(NodeId, Vec<(Variable, Value)>)>,
}

/// What has been added to the variable so far, and where. With none, it is unchanged.
type Change = Option<(NodeId, Option<NodeId>)>;

struct Chain<'c, 't, 'n> {
    own: &'c mut Translator<'t, 'n>,
    parameter: Value,
    lane: Lane,
    method: Option<Method>,
    steps: u32,
}

pub fn find(own: &mut Translator) -> Attempt<()> {
    let (mut followers, mut variables) = (Vec::new(), variables(own)?);
    variables.retain(|it| follower(own, *it).map(|found| followers.push(found)).is_none());
    for variable in variables {
        let lane = lane_of(own.body.type_of(variable.parameter))?;
        let mut chain = Chain { own, parameter: variable.parameter, lane, method: None, steps: 0 };
        let (change, method) = (chain.change(variable.next)?, chain.method);
        let ((term, mask), method) = change.zip(method).ok_or(Obstacle::Carried)?;
        let has_one_zero = matches!(own.work.graph[term].term, Term::Apply(Abs, _));
        own.work.accumulators.push(Accumulator {
            variable,
            method,
            term,
            mask,
            has_one_zero,
            position: None,
        });
    }
    for (variable, value, (leader, term, operation)) in followers {
        let (term, position) = (own.number(term)?, own.work.counter(Counter::Position));
        let method = Method { operation, takes_nan: false };
        let mut all = own.work.accumulators.iter_mut();
        let leader = all.find(|it| {
            (it.variable.parameter, it.term, it.mask) == (leader, term, None) && it.method == method
        });
        leader
            .ok_or(Obstacle::Carried)?
            .position
            .get_or_insert((position, Vec::new()))
            .1
            .push((variable, value));
    }
    admit(own)?;

    let accumulated = |value: &Value| {
        own.work.accumulators.iter().flat_map(Accumulator::variables).any(|it| it.next == *value)
    };
    let evolution = &own.nest.evolution;
    let is_known = |value: &Value| accumulated(value) || evolution.is_computable(own.body, *value);
    own.work.leaves_last = !own.nest.results(own.body).iter().all(is_known);
    if own.work.leaves_last && own.nest.counts.len() > 1 {
        Err(Obstacle::InnerLoop)
    } else {
        Ok(())
    }
}

impl Accumulator {
    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        let followers = self.position.iter().flat_map(|(_, all)| all.iter().map(|it| it.0));
        followers.chain([self.variable])
    }

    pub fn combine(&self) -> Combine {
        if self.position.is_some() {
            Combine::Best(self.method.operation)
        } else {
            Combine::Each(self.method.operation)
        }
    }
}

/// Whether the order of the terms is free, or a result that shows otherwise can be computed again.
fn admit(own: &Translator) -> Attempt<()> {
    let (work, mut results) = (&own.work, 0);
    for it in &work.accumulators {
        results += 1 + usize::from(it.position.is_some()) + usize::from(it.method.takes_nan);
        match it.method.operation {
            _ if !work.graph[it.term].lane.is_real() => {}
            Add | Multiply if !own.options.reassociate => return Err(Obstacle::Rounding),
            Add => {}
            Max | Min if it.has_one_zero && !it.method.takes_nan => {}
            _ if !work.can_run_twice() => return Err(Obstacle::Extremum),
            _ => {}
        }
    }
    if results > RESULT_CELLS { Err(Obstacle::Carried) } else { Ok(()) }
}

/// The parameters of the innermost header that are not inductions. The outer loops must pass each
/// straight round.
fn variables(own: &Translator) -> Attempt<Vec<Variable>> {
    let (body, evolution) = (own.body, &own.nest.evolution);
    let at_level = |level: usize| {
        let it = evolution.loops[level];
        let ends = body
            .passed(it.preheader, it.header)
            .into_iter()
            .zip(body.passed(it.latches[0], it.header));
        let all = body.func.dfg.block_params(it.header).iter().zip(ends);
        all.filter(|(it, _)| !evolution.inductions.contains_key(it)).map(
            |(parameter, (start, next))| Variable {
                parameter: *parameter,
                start: evolution.resolve(start),
                next: evolution.resolve(next),
            },
        )
    };
    let outwards = |mut inner: Variable| {
        for level in 1..evolution.loops.len() {
            let outer =
                at_level(level).find(|it| (it.parameter, it.next) == (inner.start, inner.next));
            inner.start = outer.ok_or(Obstacle::InnerLoop)?.start;
        }
        Ok(inner)
    };
    at_level(0).map(outwards).collect()
}

/// The comparison `low < high`.
fn as_less(own: &Translator, condition: Value) -> Option<[Value; 2]> {
    match own.body.definition(condition)? {
        Data::FloatCompare { cond: FloatCC::LessThan, args, .. } => Some(args),
        Data::IntCompare { cond: IntCC::SignedLessThan, args, .. } => Some(args),
        Data::IntCompare { cond, args: [a, b], .. }
            if cond.swap_args() == IntCC::SignedLessThan =>
        {
            Some([b, a])
        }
        _ => None,
    }
}

/// A variable that is set from the index wherever a term is beyond another variable: itself, what it
/// is set to, and that other with the term and the direction.
fn follower(
    own: &Translator,
    variable: Variable,
) -> Option<(Variable, Value, (Value, Value, Operation))> {
    let Data::Ternary { opcode: Opcode::Select, args: [condition, value, kept] } =
        own.body.definition(variable.next)?
    else {
        return None;
    };
    let is_alone = own.nest.counts.len() == 1 && kept == variable.parameter;
    (is_alone && own.nest.evolution.is_computable(own.body, value)).then_some(())?;
    let ([low, high], header) = (as_less(own, condition)?, own.nest.innermost().header);
    let is_leader = |it: Value| it != kept && own.body.func.dfg.block_params(header).contains(&it);
    let leader = [(low, high, Max), (high, low, Min)].into_iter().find(|it| is_leader(it.0))?;
    Some((variable, value, leader))
}

impl Chain<'_, '_, '_> {
    fn change(&mut self, value: Value) -> Attempt<Change> {
        self.steps += 1;
        if value == self.parameter {
            return Ok(None);
        }
        if self.steps > MOST_STEPS || self.own.nest.evolution.is_invariant(self.own.body, value) {
            return Err(Obstacle::Carried);
        }
        if let Some(ways) = self.own.joined(value) {
            let mut all = None;
            for (value, cases) in ways {
                let (change, mask) = (self.change(value)?, self.own.mask(cases)?);
                all = mask.map_or(change, |mask| self.choose(mask, change, all));
            }
            return Ok(all);
        }
        match self.own.body.definition(value).ok_or(Obstacle::Carried)? {
            Data::Binary { opcode, args } => {
                let operation = counterpart(opcode).ok_or(Obstacle::Carried)?;
                let method = Method {
                    operation: if operation == Subtract { Add } else { operation },
                    takes_nan: false,
                };
                let side = if operation == Subtract { 0 } else { self.side(args)? };
                let mut term = self.own.number(args[1 - side])?;
                if operation == Subtract {
                    term = self.own.work.graph.unary(Negate, term);
                }
                self.take(args[side], method, term)
            }
            Data::Ternary { opcode: Opcode::Select, args: [condition, yes, no] } => {
                let less =
                    as_less(self.own, condition).filter(|it| *it == [yes, no] || *it == [no, yes]);
                let Some([low, _]) = less else {
                    let (mask, yes, no) =
                        (self.own.truth(condition)?, self.change(yes)?, self.change(no)?);
                    return Ok(self.choose(mask, yes, no));
                };
                let side = self.side([yes, no])?;
                let method = Method {
                    operation: if yes == low { Min } else { Max },
                    takes_nan: side == 0 && self.lane.is_real(),
                };
                let term = self.own.number([no, yes][side])?;
                self.take([yes, no][side], method, term)
            }
            _ => Err(Obstacle::Carried),
        }
    }

    /// Which operand comes from the variable. Only that one has no node.
    fn side(&mut self, operands: [Value; 2]) -> Attempt<usize> {
        match operands.map(|it| self.own.node(it)) {
            [Err(Obstacle::Carried), Ok(_)] => Ok(0),
            [Ok(_), Err(Obstacle::Carried)] => Ok(1),
            [first, second] => {
                let mut obstacles = [first, second].into_iter().filter_map(Result::err);
                Err(obstacles.find(|it| *it != Obstacle::Carried).unwrap_or(Obstacle::Carried))
            }
        }
    }

    fn take(&mut self, earlier: Value, method: Method, term: NodeId) -> Attempt<Change> {
        let is_extremum = self.lane.is_real() && matches!(method.operation, Max | Min);
        if *self.method.get_or_insert(method) != method {
            return Err(Obstacle::Carried);
        }
        Ok(Some(match self.change(earlier)? {
            None => (term, None),
            // A NaN among several terms would hide the others.
            Some(_) if is_extremum => return Err(Obstacle::Carried),
            change => {
                let before = self.everywhere(change);
                (self.own.work.graph.binary(method.operation, before, term), None)
            }
        }))
    }

    fn choose(&mut self, mask: NodeId, yes: Change, no: Change) -> Change {
        let graph = &mut self.own.work.graph;
        match (yes, no) {
            _ if yes == no => yes,
            (Some((term, own)), None) => Some((term, Some(graph.within(own, mask)))),
            (None, _) => {
                let opposite = graph.unary(Not, mask);
                self.choose(opposite, no, None)
            }
            _ => {
                let (yes, no) = (self.everywhere(yes), self.everywhere(no));
                Some((self.own.work.graph.select(mask, yes, no), None))
            }
        }
    }

    /// A change as a term that needs no mask.
    fn everywhere(&mut self, change: Change) -> NodeId {
        let (graph, operation) =
            (&mut self.own.work.graph, self.method.map_or(Add, |it| it.operation));
        let identity = graph.constant(self.lane, Combine::Each(operation).identity(0, self.lane));
        change.map_or(identity, |(term, mask)| {
            mask.map_or(term, |it| graph.select(it, term, identity))
        })
    }
}
