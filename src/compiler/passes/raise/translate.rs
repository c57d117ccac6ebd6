//! The body of a nest as a graph. Every block is computed, and its stores are masked.

use std::collections::HashMap;

use cranelift_codegen::ir::{Block, Inst, InstructionData as Data, Opcode, Value};
use cranelift_module::ModuleDeclarations;

use super::nest::Nest;
use super::operations::lane_of;
use super::reductions::{self, Accumulator};
use super::{Attempt, Obstacle, Raiser};
use crate::compiler::analysis::{PlaceList, any_overlap};
use crate::compiler::fir::with_stack;
use crate::compiler::passes::scalar::evolution::{Affine, Induction};
use crate::compiler::passes::scalar::{Access, Body};
use crate::compiler::pipeline::Options;
use crate::kernel::ir::{Element, Graph, Lane, NodeId, Operation, Term};
use crate::kernel::maths::Function;

/// A kernel of more would spill most of its values.
const MOST_INSTRUCTIONS: usize = 3000;

/// When a block runs: a bit for each way in which the loop's conditions can turn out.
pub type Cases = u128;
const ALWAYS: Cases = Cases::MAX;
const MOST_CONDITIONS: usize = Cases::BITS.ilog2() as usize;

/// An element in each pass.
pub struct Location {
    /// The first that the body makes.
    pub access: Access,
    pub affine: Affine,
    pub lane: Lane,
    pub places: PlaceList,
    /// When the body reads or writes it.
    touched: Cases,
    /// When it is read before it is written.
    needed: Cases,
    /// Where in the body it is last read, and first and last written.
    pub last_read: Option<usize>,
    pub writes: Option<(usize, usize)>,
    stored: Option<(NodeId, Cases)>,
    /// If the body does not touch it in every pass, it may not exist where this is false.
    pub read_mask: Option<NodeId>,
    /// The value that it is left with, and where.
    pub store: Option<(NodeId, Option<NodeId>)>,
}

/// What a number in the graph's `Load` stands for, after those of the locations.
#[derive(Clone, Copy)]
pub enum Counter {
    Induction(Induction),
    /// The pass, from 1.
    Position,
}

/// Its graph's arguments, operands and functions are numbers in its own lists.
#[derive(Default)]
pub struct Work {
    pub graph: Graph,
    pub scalars: Vec<Value>,
    pub locations: Vec<Location>,
    pub counters: Vec<Counter>,
    pub functions: Vec<Function>,
    /// Where the loads are whose addresses have no stride.
    pub gathered: PlaceList,
    pub accumulators: Vec<Accumulator>,
    /// Whether the loop must make the last pass itself, for the sake of the values that it leaves.
    pub leaves_last: bool,
}

pub struct Translator<'t, 'n> {
    pub options: Options,
    pub declarations: &'t ModuleDeclarations,
    pub body: &'t Body,
    pub nest: &'t mut Nest<'n>,
    pub work: Work,
    nodes: HashMap<Value, NodeId>,
    conditions: Vec<Value>,
    cases: HashMap<Block, Cases>,
    /// For each block, the ways into it, and when each is taken.
    ways: HashMap<Block, Vec<(Vec<Value>, Cases)>>,
    masks: HashMap<Cases, NodeId>,
}

impl Work {
    /// Operand numbers from here on are those of counters.
    pub const COUNTERS: usize = 1 << 20;

    pub fn new(raiser: &Raiser, body: &Body, nest: &mut Nest) -> Attempt<Self> {
        let blocks = [&nest.approach[..], &nest.innermost().blocks].concat();
        let insts = Vec::from_iter(blocks.iter().flat_map(|block| body.insts(*block)));
        if insts.len() > MOST_INSTRUCTIONS {
            return Err(Obstacle::Operation);
        }
        let (work, nodes, conditions, cases, ways, masks) = Default::default();
        let (options, declarations) = (raiser.options, raiser.module.declarations());
        let mut own = Translator {
            options,
            declarations,
            body,
            nest,
            work,
            nodes,
            conditions,
            cases,
            ways,
            masks,
        };
        insts.iter().try_for_each(|inst| own.admit(*inst))?;
        own.find_cases()?;
        for (position, inst) in insts.into_iter().enumerate() {
            body.access(inst).map_or(Ok(()), |access| own.access(access, position))?;
        }
        own.finish_locations()?;
        reductions::find(&mut own)?;
        Ok(own.work)
    }

    /// Whether the loop gives the same if it runs again after the kernel.
    pub fn can_run_twice(&self) -> bool {
        let read = self.locations.iter().filter(|it| it.last_read.is_some()).map(|it| &it.places);
        let mut stored = self.locations.iter().filter(|it| it.store.is_some());
        stored.all(|store| {
            !read.clone().chain([&self.gathered]).any(|it| any_overlap(it, &store.places))
        })
    }

    pub fn counter(&mut self, counter: Counter) -> NodeId {
        self.counters.push(counter);
        let operand = Self::COUNTERS + self.counters.len() - 1;
        self.graph.node(Lane::I64, Term::Load { operand, part: 0 })
    }
}

impl Translator<'_, '_> {
    fn admit(&self, inst: Inst) -> Attempt<()> {
        let (body, opcode) = (self.body, self.body.data(inst).opcode());
        match opcode {
            Opcode::Jump | Opcode::Brif => Ok(()),
            _ if body.is_arithmetic(inst)
                || body.is_pure_call(inst)
                || body.access(inst).is_some() =>
            {
                Ok(())
            }
            _ if opcode.is_call() => Err(Obstacle::Call),
            _ if opcode.can_load() || opcode.can_store() => Err(Obstacle::Volatile),
            _ => Err(Obstacle::Operation),
        }
    }

    fn find_cases(&mut self) -> Attempt<()> {
        let (body, own) = (self.body, self.nest.innermost());
        for &block in &own.blocks {
            let ways = self.ways.get(&block).into_iter().flatten();
            let cases =
                if block == own.header { ALWAYS } else { ways.fold(0, |all, it| all | it.1) };
            self.cases.insert(block, cases);
            let branch = body.terminator(block);
            let holds = match body.data(branch) {
                _ if block == own.latches[0] => continue,
                Data::Brif { arg, .. } => self.cases_where(arg)?,
                _ => ALWAYS,
            };
            for (edge, taken) in body.edges(branch).iter().zip([holds, !holds]) {
                // A cycle with several ways in is not among the loops.
                if self.cases.contains_key(&body.target(*edge)) {
                    return Err(Obstacle::InnerLoop);
                }
                let way = (body.arguments(*edge).to_vec(), cases & taken);
                self.ways.entry(body.target(*edge)).or_default().push(way);
            }
        }
        Ok(())
    }

    fn cases_where(&mut self, condition: Value) -> Attempt<Cases> {
        let known = self.conditions.iter().position(|it| *it == condition);
        let number = known.unwrap_or_else(|| {
            self.conditions.push(condition);
            self.conditions.len() - 1
        });
        if number < MOST_CONDITIONS { Ok(pattern(number)) } else { Err(Obstacle::Branches) }
    }

    pub fn cases_of(&self, inst: Inst) -> Cases {
        let block = self.body.func.layout.inst_block(inst);
        block.and_then(|it| self.cases.get(&it)).copied().unwrap_or(ALWAYS)
    }

    /// The mask that is true in these cases. With none, that is all.
    pub fn mask(&mut self, cases: Cases) -> Attempt<Option<NodeId>> {
        if let Some(known) = self.masks.get(&cases) {
            return Ok(Some(*known));
        }
        let halves = |number: usize| {
            let (ones, distance) = (pattern(number), 1 << number);
            let (yes, no) = (cases & ones, cases & !ones);
            (yes | yes >> distance, no | no << distance)
        };
        let Some(number) = (0..self.conditions.len()).find(|it| halves(*it).0 != halves(*it).1)
        else {
            // Simplifying leaves no branch that is never taken, unless two test the same condition.
            return if cases == ALWAYS { Ok(None) } else { Err(Obstacle::Branches) };
        };
        let holds = self.truth(self.conditions[number])?;
        let (fails, (yes, no)) = (self.work.graph.unary(Operation::Not, holds), halves(number));
        let mut sides = Vec::new();
        for (side, rest) in [(holds, yes), (fails, no)].into_iter().filter(|it| it.1 != 0) {
            let rest = self.mask(rest)?;
            sides.push(self.work.graph.within(rest, side));
        }
        let mask = sides.into_iter().reduce(|a, b| self.work.graph.binary(Operation::Or, a, b));
        self.masks.extend(mask.map(|mask| (cases, mask)));
        Ok(mask)
    }

    fn access(&mut self, access: Access, position: usize) -> Attempt<()> {
        let (body, cases) = (self.body, self.cases_of(access.inst));
        let lane = lane_of(access.ty)?;
        let is_inner =
            body.func.layout.inst_block(access.inst).is_some_and(|it| self.cases.contains_key(&it));
        let Some(affine) = self.nest.evolution.affine(body, &access) else {
            if access.stored.is_some() {
                return Err(Obstacle::Scatter);
            }
            let (base, mask) = (self.number(access.base)?, self.mask(cases)?);
            let offset = self.work.graph.constant(Lane::I64, access.offset as u128);
            let address = self.work.graph.binary(Operation::Add, base, offset);
            let node = self.work.graph.gather(Element::Single(lane), address, mask)[0];
            self.nodes.insert(body.result(access.inst), node);
            self.work.gathered.extend(body.places(&access).iter().cloned());
            return Ok(());
        };
        let locations = &mut self.work.locations;
        let known = locations.iter().position(|it| it.lane == lane && it.affine == affine);
        let operand = known.unwrap_or_else(|| {
            let (places, touched, needed, last_read, writes, stored, read_mask, store) =
                Default::default();
            locations.push(Location {
                access,
                affine,
                lane,
                places,
                touched,
                needed,
                last_read,
                writes,
                stored,
                read_mask,
                store,
            });
            locations.len() - 1
        });
        let location = &mut locations[operand];
        let new = body.places(&access).iter().filter(|it| !location.places.contains(it));
        location.places.extend(PlaceList::from_iter(new.cloned()));
        location.touched |= cases;
        let earlier = location.stored;
        let Some(value) = access.stored else {
            let unknown = cases & !earlier.map_or(0, |it| it.1);
            location.needed |= unknown;
            location.last_read = Some(position).filter(|_| unknown != 0).or(location.last_read);
            let loaded = self.work.graph.node(lane, Term::Load { operand, part: 0 });
            let node = match earlier {
                Some((stored, _)) if unknown == 0 => stored,
                Some((stored, written)) => self.choose(written, stored, loaded)?,
                None => loaded,
            };
            self.nodes.insert(body.result(access.inst), node);
            return Ok(());
        };
        if !is_inner {
            return Err(Obstacle::InnerLoop);
        }
        location.writes = Some((location.writes.map_or(position, |it| it.0), position));
        let node = self.number(value)?;
        self.work.locations[operand].stored = Some(match earlier {
            Some((stored, written)) => (self.choose(cases, node, stored)?, cases | written),
            None => (node, cases),
        });
        Ok(())
    }

    fn choose(&mut self, cases: Cases, yes: NodeId, no: NodeId) -> Attempt<NodeId> {
        Ok(self
            .mask(cases)?
            .filter(|_| yes != no)
            .map_or(yes, |it| self.work.graph.select(it, yes, no)))
    }

    fn finish_locations(&mut self) -> Attempt<()> {
        for number in 0..self.work.locations.len() {
            let Location { touched, needed, stored, .. } = self.work.locations[number];
            if needed != 0 && touched != ALWAYS {
                self.work.locations[number].read_mask = self.mask(needed)?;
            }
            if let Some((node, cases)) = stored {
                self.work.locations[number].store = Some((node, self.mask(cases)?));
            }
        }
        Ok(())
    }

    /// If it is a parameter of a block where paths join: what each passes, and when.
    pub fn joined(&self, value: Value) -> Option<Vec<(Value, Cases)>> {
        let cranelift_codegen::ir::ValueDef::Param(block, position) =
            self.body.func.dfg.value_def(value)
        else {
            return None;
        };
        Some(
            self.ways
                .get(&block)?
                .iter()
                .map(|(values, cases)| (values[position], *cases))
                .collect(),
        )
    }

    /// A mask, or a number.
    pub fn node(&mut self, value: Value) -> Attempt<NodeId> {
        let value = self.nest.evolution.resolve(value);
        if let Some(node) = self.nodes.get(&value) {
            return Ok(*node);
        }
        let node = with_stack(|| self.translate(value))?;
        self.nodes.insert(value, node);
        Ok(node)
    }

    fn translate(&mut self, value: Value) -> Attempt<NodeId> {
        let (body, lane) = (self.body, lane_of(self.body.type_of(value))?);
        let evolution = &self.nest.evolution;
        let bits = match body.definition(value) {
            Some(Data::UnaryIeee32 { imm, .. }) => Some(imm.bits().into()),
            Some(Data::UnaryIeee64 { imm, .. }) => Some(imm.bits().into()),
            _ => body.constant(value).map(|number| number as u128),
        };
        if let Some(bits) = bits {
            return Ok(self.work.graph.constant(lane, bits));
        }
        if evolution.is_invariant(body, value) {
            self.work.scalars.push(value);
            return Ok(self.work.graph.node(lane, Term::Argument(self.work.scalars.len() - 1)));
        }
        if let Some(&Induction { start, step, level }) = evolution.inductions.get(&value) {
            let start = evolution.resolve(start);
            let is_fixed = |it| body.constant(it).is_some() || evolution.is_invariant(body, it);
            (is_fixed(start) && is_fixed(step)).then_some(()).ok_or(Obstacle::Carried)?;
            let counter = self.work.counter(Counter::Induction(Induction { start, step, level }));
            return Ok(self.work.graph.convert(counter, lane));
        }
        if let Some(inst) = body.func.dfg.value_def(value).inst() {
            return self.operation(inst, lane);
        }
        let mut ways = self.joined(value).ok_or(Obstacle::Carried)?.into_iter();
        let first = self.number(ways.next().ok_or(Obstacle::Carried)?.0)?;
        ways.try_fold(first, |others, (value, cases)| {
            let node = self.number(value)?;
            self.choose(cases, node, others)
        })
    }

    pub fn number(&mut self, value: Value) -> Attempt<NodeId> {
        let (node, lane) = (self.node(value)?, lane_of(self.body.type_of(value))?);
        Ok(self.work.graph.convert(node, lane))
    }

    /// Where it is not zero.
    pub fn truth(&mut self, value: Value) -> Attempt<NodeId> {
        let node = self.node(value)?;
        Ok(self.work.graph.convert(node, self.work.graph[node].lane.mask()))
    }
}

/// The cases in which the condition of this number holds.
fn pattern(number: usize) -> Cases {
    (0..Cases::BITS).filter(|case| case >> number & 1 == 1).fold(0, |all, case| all | 1 << case)
}
