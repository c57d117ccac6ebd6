//! Chooses the values that live in x87 registers.
//!
//! A value has one register for all its life, or none. The ABI wants the registers empty at a call,
//! so a value that lives across one has none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use cranelift_codegen::ir::{Block, Function, Inst, Value, ValueDef, types::F128};
use cranelift_codegen::{
    dominator_tree::DominatorTree, flowgraph::ControlFlowGraph, loop_analysis::LoopAnalysis,
};

use super::{instructions, is_arithmetic};

/// The other two of the eight hold the operands of the operation under way.
const REGISTERS: u8 = 6;
/// The most points at which a value with a register is live. This keeps the cost linear.
const LONGEST_LIFE: usize = 500;

/// `st(n)`, when no operation is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register(pub u8);

pub struct Allocation {
    pub homes: HashMap<Value, Register>,
    /// The calls and returns at which a register may still be in use.
    pub exits: HashSet<Inst>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Point {
    Entry(Block),
    After(Inst),
}

/// Within a loop, values get registers in this order, since the later kinds lose less in memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Temporary,
    /// A block's parameter, or an argument for one.
    Carried,
    /// Computed once and used in other blocks.
    Shared,
}

#[derive(Default)]
struct Facts {
    uses: Vec<Inst>,
    /// The parameters that it is passed to, and the arguments that are passed to it.
    relatives: Vec<Value>,
}

struct Flow<'f> {
    function: &'f Function,
    graph: ControlFlowGraph,
}

pub fn allocate(function: &Function) -> Allocation {
    let flow = Flow { function, graph: ControlFlowGraph::with_function(function) };
    let mut loops = LoopAnalysis::new();
    loops.compute(function, &flow.graph, &DominatorTree::with_function(function, &flow.graph));

    // The function's own parameters are where the caller put them.
    let entry = function.layout.entry_block().map(Point::Entry);
    let mut candidates: Vec<_> = (flow.candidates().into_iter())
        .filter(|(value, _)| Some(flow.birth(*value)) != entry)
        .map(|(value, facts)| {
            let own = flow.block_of(flow.birth(value));
            let users = facts.uses.iter().map(|user| flow.block_of(Point::After(*user)));
            let role = match facts.relatives.is_empty() {
                false => Role::Carried,
                true if users.clone().all(|block| block == own) => Role::Temporary,
                true => Role::Shared,
            };
            let depth = users.chain([own]).map(|block| loops.loop_level(block).level()).max();
            (Reverse(depth), role, value, facts)
        })
        .collect();
    candidates.sort_by_key(|(depth, role, ..)| (*depth, *role));

    let (mut homes, mut in_use) = (HashMap::new(), HashMap::<Point, u8>::new());
    for (_, role, value, facts) in candidates {
        let Some(life) = flow.life(value, &facts.uses) else { continue };
        let taken = life.iter().filter_map(|point| in_use.get(point)).fold(0, |all, set| all | set);
        // Temporaries fill from the other end, so that relatives tend to find the same one free.
        let any = (0..REGISTERS)
            .map(|n| Register(if role == Role::Temporary { n } else { REGISTERS - 1 - n }));
        let preferred = facts.relatives.iter().filter_map(|relative| homes.get(relative).copied());
        if let Some(register) = preferred.chain(any).find(|register| taken & 1 << register.0 == 0) {
            life.into_iter().for_each(|point| *in_use.entry(point).or_default() |= 1 << register.0);
            homes.insert(value, register);
        }
    }
    Allocation { exits: flow.exits(homes.keys().map(|value| flow.birth(*value)).collect()), homes }
}

impl Flow<'_> {
    /// The values that arithmetic touches, and their relatives. Any other `f128` is only copied, or
    /// is a REAL(16) on its way to a call.
    fn candidates(&self) -> BTreeMap<Value, Facts> {
        let dfg = &self.function.dfg;
        let is_wide = |value: &Value| dfg.value_type(*value) == F128;
        let (mut all, mut reached) = (HashMap::<Value, Facts>::new(), BTreeSet::new());
        for inst in instructions(self.function) {
            for operand in dfg.inst_values(inst).filter(is_wide) {
                all.entry(operand).or_default().uses.push(inst);
            }
            if is_arithmetic(dfg, inst) {
                let values = dfg.inst_args(inst).iter().chain(dfg.inst_results(inst));
                reached.extend(values.copied().filter(is_wide));
            }
            for edge in dfg.insts[inst].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
            {
                let parameters = dfg.block_params(edge.block(&dfg.value_lists));
                for (&parameter, argument) in parameters.iter().zip(edge.args(&dfg.value_lists)) {
                    let Some(argument) = argument.as_value().filter(is_wide) else { continue };
                    all.entry(parameter).or_default().relatives.push(argument);
                    all.entry(argument).or_default().relatives.push(parameter);
                }
            }
        }
        let mut chosen = BTreeMap::new();
        while let Some(value) = reached.pop_first() {
            let facts = all.remove(&value).unwrap_or_default();
            reached.extend(facts.relatives.iter().filter(|relative| all.contains_key(relative)));
            chosen.insert(value, facts);
        }
        chosen
    }

    fn birth(&self, value: Value) -> Point {
        match self.function.dfg.value_def(value) {
            ValueDef::Param(block, _) => Point::Entry(block),
            result => Point::After(result.unwrap_inst()),
        }
    }

    fn block_of(&self, point: Point) -> Block {
        match point {
            Point::Entry(block) => block,
            Point::After(inst) => self.function.layout.inst_block(inst).expect("it is in a block"),
        }
    }

    fn before(&self, inst: Inst) -> Point {
        let previous = self.function.layout.prev_inst(inst);
        previous.map_or_else(|| Point::Entry(self.block_of(Point::After(inst))), Point::After)
    }

    /// Where a value is live, unless that is across a call or for too long.
    fn life(&self, value: Value, uses: &[Inst]) -> Option<HashSet<Point>> {
        let mut life = HashSet::from([self.birth(value)]);
        let mut open: Vec<_> = uses.iter().map(|user| self.before(*user)).collect();
        while let Some(point) = open.pop() {
            if !life.insert(point) {
                continue;
            }
            match point {
                Point::After(inst) if self.function.dfg.insts[inst].opcode().is_call() => {
                    return None;
                }
                Point::After(inst) => open.push(self.before(inst)),
                Point::Entry(block) => {
                    let edges = self.graph.pred_iter(block).take(LONGEST_LIFE);
                    let known = open.len();
                    open.extend(edges.map(|edge| Point::After(edge.inst)));
                    (open.len() - known < LONGEST_LIFE).then_some(())?;
                }
            }
            (life.len() <= LONGEST_LIFE).then_some(())?;
        }
        Some(life)
    }

    /// The first call or return on each path from these points.
    fn exits(&self, mut open: Vec<Point>) -> HashSet<Inst> {
        let (layout, mut seen, mut exits) = (&self.function.layout, HashSet::new(), HashSet::new());
        while let Some(point) = open.pop() {
            if !seen.insert(point) {
                continue;
            }
            let next = match point {
                Point::Entry(block) => layout.first_inst(block),
                Point::After(inst) => layout.next_inst(inst),
            };
            match next.map(|inst| (inst, self.function.dfg.insts[inst].opcode())) {
                Some((inst, opcode)) if opcode.is_call() || opcode.is_return() => {
                    exits.insert(inst);
                }
                Some((inst, _)) => open.push(Point::After(inst)),
                None => open.extend(self.graph.succ_iter(self.block_of(point)).map(Point::Entry)),
            }
        }
        exits
    }
}
