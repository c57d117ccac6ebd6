//! With `-O`, keeps the reals that a loop carries in registers, when there are calls around it.
//!
//! No floating-point register survives a call. Cranelift's allocator spills such a value from its
//! last use before the call to its first use after it, and the way back to the top of a loop is no
//! use: the value would go through memory on every pass. So each gets a use on either side of a
//! loop that has no calls, a store that nothing reads.

use std::collections::HashSet;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, Function, Inst, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value,
    ValueDef, types::*,
};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use cranelift_codegen::{dominator_tree::DominatorTree, flowgraph::ControlFlowGraph};

/// There are no more registers than this.
const MOST: usize = 16;

struct Loops<'f> {
    function: &'f Function,
    graph: ControlFlowGraph,
    dominators: DominatorTree,
    analysis: LoopAnalysis,
}

/// The function must have no aliases.
pub fn add(function: &mut Function) {
    let graph = ControlFlowGraph::with_function(function);
    let (dominators, mut analysis) =
        (DominatorTree::with_function(function, &graph), LoopAnalysis::new());
    analysis.compute(function, &graph, &dominators);
    let anchors = Loops { function, graph, dominators, analysis }.anchors();
    if anchors.is_empty() {
        return;
    }
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * MOST as u32, 3);
    let slot = function.create_sized_stack_slot(slot);
    for (before, values) in anchors {
        let mut at = FuncCursor::new(function).at_inst(before);
        let address = at.ins().stack_addr(I64, slot, 0);
        for (position, value) in (0..).zip(values) {
            at.ins().store(MemFlagsData::trusted(), value, address, 8 * position);
        }
    }
}

impl Loops<'_> {
    /// The values to store, and before what.
    fn anchors(&self) -> Vec<(Inst, Vec<Value>)> {
        let layout = &self.function.layout;
        let is_call = |inst| self.function.dfg.insts[inst].opcode().is_call();
        let calls =
            |block: &Block| !layout.is_cold(*block) && layout.block_insts(*block).any(is_call);
        let callers: Vec<_> = layout.blocks().filter(calls).collect();
        let noisy: HashSet<_> = callers.iter().flat_map(|block| self.around(*block)).collect();
        // The outermost loop around a block that has no calls.
        let quiet = |block| self.around(block).take_while(|own| !noisy.contains(own)).last();

        let mut anchors = Vec::new();
        for block in layout.blocks().filter(|_| !callers.is_empty()) {
            let inside = quiet(block);
            let edges: Vec<_> = self.graph.pred_iter(block).collect();
            if let Some(own) = inside.filter(|own| self.analysis.loop_header(*own) == block) {
                let entries = edges.iter().filter(|edge| quiet(edge.block) != Some(own));
                anchors.extend(entries.map(|edge| (edge.inst, self.passed(edge.inst, block))));
            }
            // A loop's exit may also be the way round it, when it has no passes.
            let left =
                edges.iter().find_map(|edge| quiet(edge.block).filter(|own| Some(*own) != inside));
            if let (Some(left), Some(first), false) =
                (left, layout.first_inst(block), layout.is_cold(block))
            {
                anchors.push((first, self.carried_out(left, block)));
            }
        }
        anchors.retain(|(_, values)| !values.is_empty());
        anchors
    }

    /// The loops that hold a block, from the innermost.
    fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        let innermost = self.analysis.innermost_loop(block);
        std::iter::successors(innermost, |own| self.analysis.loop_parent(*own))
    }

    fn reals(&self, values: impl Iterator<Item = Value>) -> Vec<Value> {
        let is_real = |value: &Value| matches!(self.function.dfg.value_type(*value), F32 | F64);
        values.filter(is_real).take(MOST).collect()
    }

    /// The reals that a branch passes to a block.
    fn passed(&self, branch: Inst, to: Block) -> Vec<Value> {
        let (dfg, pool) = (&self.function.dfg, &self.function.dfg.value_lists);
        let edges = dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
        let arguments =
            edges.iter().filter(|edge| edge.block(pool) == to).flat_map(|edge| edge.args(pool));
        self.reals(arguments.filter_map(|argument| argument.as_value()))
    }

    /// What a loop carries, as it stands on entry to a block that follows it.
    fn carried_out(&self, left: Loop, exit: Block) -> Vec<Value> {
        let (dfg, header) = (&self.function.dfg, self.analysis.loop_header(left));
        let is_there = |value: &Value| {
            let home = match dfg.value_def(*value) {
                ValueDef::Param(block, _) => Some(block),
                result => result.inst().and_then(|inst| self.function.layout.inst_block(inst)),
            };
            home.is_some_and(|home| home != exit && self.dominators.block_dominates(home, exit))
        };
        let mut ways_back = self.graph.pred_iter(header).take(MOST);
        let way_back = ways_back.find(|edge| self.analysis.is_in_loop(edge.block, left));
        let next = way_back.map(|edge| self.passed(edge.inst, header)).unwrap_or_default();
        let present = self.reals(dfg.block_params(header).iter().copied());
        let newest = next
            .into_iter()
            .zip(present)
            .filter_map(|pair| <[_; 2]>::from(pair).into_iter().find(is_there));
        self.reals(dfg.block_params(exit).iter().copied().chain(newest))
    }
}
