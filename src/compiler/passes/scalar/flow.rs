//! A function's loops, each with one way in and with blocks of its own for the ways out.

use std::collections::HashMap;

use cranelift_codegen::ir::{Block, Inst, Opcode, Value};
use cranelift_codegen::loop_analysis::{self, LoopAnalysis};
use cranelift_codegen::{
    dominator_tree::DominatorTree, entity::EntityRef, flowgraph::ControlFlowGraph,
};

use super::Body;

pub struct Loop {
    id: loop_analysis::Loop,
    pub header: Block,
    /// It jumps to the header. Only a [`Flow::prepared`] is sure to have one.
    pub preheader: Block,
    /// Each is after its dominators. Those of inner loops are among them.
    pub blocks: Vec<Block>,
    /// The blocks that branch back to the header.
    pub latches: Vec<Block>,
    /// The edges that leave it.
    pub exits: Vec<(Block, Block)>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

pub struct Flow {
    pub graph: ControlFlowGraph,
    pub dominators: DominatorTree,
    analysis: LoopAnalysis,
    /// An outer loop is before those inside it.
    pub loops: Vec<Loop>,
}

impl Flow {
    pub fn new(body: &Body) -> Self {
        let graph = ControlFlowGraph::with_function(&body.func);
        let dominators = DominatorTree::with_function(&body.func, &graph);
        let mut analysis = LoopAnalysis::new();
        analysis.compute(&body.func, &graph, &dominators);
        let empty = |id| {
            let (header, parent) = (analysis.loop_header(id), analysis.loop_parent(id));
            let (blocks, latches, exits, children) = Default::default();
            let (preheader, parent) = (header, parent.map(EntityRef::index));
            Loop { id, header, preheader, blocks, latches, exits, parent, children }
        };
        let mut loops = Vec::from_iter(analysis.loops().map(empty));
        for &block in dominators.cfg_rpo() {
            let mut next = analysis.innermost_loop(block).map(EntityRef::index);
            while let Some(own) = next.map(|it| &mut loops[it]) {
                let outside = graph.succ_iter(block).filter(|it| !analysis.is_in_loop(*it, own.id));
                own.exits.extend(outside.map(|it| (block, it)));
                own.blocks.push(block);
                next = own.parent;
            }
        }
        for number in 0..loops.len() {
            let own = &mut loops[number];
            for edge in graph.pred_iter(own.header) {
                match analysis.is_in_loop(edge.block, own.id) {
                    true => own.latches.push(edge.block),
                    false => own.preheader = edge.block,
                }
            }
            if let Some(parent) = own.parent {
                loops[parent].children.push(number);
            }
        }
        Self { graph, dominators, analysis, loops }
    }

    /// Gives each loop a preheader, and each exit a block that nothing else leads to.
    pub fn prepared(body: &mut Body) -> Self {
        let (mut flow, mut count) = (Self::new(body), body.func.dfg.num_blocks());
        for step in [Self::add_exits, Self::add_preheaders] {
            step(&flow, body);
            if std::mem::replace(&mut count, body.func.dfg.num_blocks()) != count {
                flow = Self::new(body);
            }
        }
        flow
    }

    fn add_exits(&self, body: &mut Body) {
        for &(from, to) in self.loops.iter().flat_map(|it| &it.exits) {
            let branch = body.terminator(from);
            let count = body.edges(branch).iter().filter(|it| body.target(**it) == to).count();
            if count == 0 || count == 1 && self.graph.pred_iter(to).count() == 1 {
                continue;
            }
            let relay = relay(body, to);
            body.change_edges(branch, to, |block, _| *block = relay);
        }
    }

    fn add_preheaders(&self, body: &mut Body) {
        for own in &self.loops {
            let edges = self.graph.pred_iter(own.header);
            let entries = Vec::from_iter(edges.filter(|it| !self.contains(own, it.block)));
            if !matches!(&entries[..], [only] if body.data(only.inst).opcode() == Opcode::Jump) {
                let relay = relay(body, own.header);
                for entry in entries {
                    body.change_edges(entry.inst, own.header, |block, _| *block = relay);
                }
            }
        }
    }

    pub fn contains(&self, own: &Loop, block: Block) -> bool {
        self.analysis.is_in_loop(block, own.id)
    }

    pub fn innermost(&self, block: Block) -> Option<&Loop> {
        self.analysis.innermost_loop(block).map(|id| &self.loops[id.index()])
    }

    pub fn is_invariant(&self, body: &Body, own: &Loop, value: Value) -> bool {
        body.home(value).is_none_or(|home| !self.contains(own, home))
    }

    /// Whether every pass reaches a block, and the first does before it can leave.
    pub fn always_reaches(&self, own: &Loop, block: Block) -> bool {
        let mut ends = own.latches.iter().chain(own.exits.iter().map(|(from, _)| from));
        ends.all(|end| self.dominators.block_dominates(block, *end))
    }

    /// Makes the loops that have one exit pass on by its block's parameters all that is used later.
    pub fn close(&self, body: &mut Body) {
        let mut passed: HashMap<(Value, Block), Value> = HashMap::new();
        for &block in self.dominators.cfg_rpo() {
            for inst in body.insts(block) {
                let mut values = Vec::from_iter(body.func.dfg.inst_values(inst));
                let mut is_changed = false;
                for value in &mut values {
                    while let Some(own) = body.home(*value).and_then(|it| self.innermost(it))
                        && !self.contains(own, block)
                        && let Some((from, exit)) = self.only_exit(own, block)
                    {
                        let inner = *value;
                        *value = *passed.entry((inner, exit)).or_insert_with(|| {
                            let branch = body.terminator(from);
                            body.change_edges(branch, exit, |_, arguments| arguments.push(inner));
                            let ty = body.type_of(inner);
                            body.func.dfg.append_block_param(exit, ty)
                        });
                        is_changed = true;
                    }
                }
                if is_changed {
                    body.func.dfg.overwrite_inst_values(inst, values.into_iter());
                }
            }
        }
    }

    /// That of the innermost loop, from this one outwards, that has one exit and does not hold `user`.
    fn only_exit(&self, own: &Loop, user: Block) -> Option<(Block, Block)> {
        let around = std::iter::successors(Some(own), |it| it.parent.map(|it| &self.loops[it]));
        let mut left = around.take_while(|it| !self.contains(it, user));
        left.find(|it| it.exits.len() == 1).map(|it| it.exits[0])
    }
}

impl Loop {
    pub fn insts(&self, body: &Body) -> Vec<Inst> {
        self.blocks.iter().flat_map(|block| body.func.layout.block_insts(*block)).collect()
    }

    /// The jump that enters it.
    pub fn entry(&self, body: &Body) -> Inst {
        body.terminator(self.preheader)
    }
}

/// A new block that takes what another takes, and passes it on.
fn relay(body: &mut Body, to: Block) -> Block {
    let at = body.func.layout.first_inst(to).map(|it| body.func.srcloc(it)).unwrap_or_default();
    let block = body.block_before(to, &[], at);
    let types = Vec::from_iter(body.func.dfg.block_param_types(to));
    let values =
        Vec::from_iter(types.iter().map(|ty| body.func.dfg.append_block_param(block, *ty)));
    body.set_jump(body.terminator(block), to, &values);
    if body.func.layout.is_cold(to) {
        body.func.layout.set_cold(block);
    }
    block
}
