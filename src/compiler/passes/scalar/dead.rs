//! Removes the blocks, the parameters and the instructions that the program has no need of.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, InstructionData, Value, ValueDef};
use cranelift_codegen::{dominator_tree::DominatorTree, flowgraph::ControlFlowGraph};

use super::Body;
use crate::compiler::passes::block_parameters;

/// Drops what cannot be reached, and joins each block to the only one that jumps to it.
pub fn tidy_blocks(body: &mut Body) {
    let graph = ControlFlowGraph::with_function(&body.func);
    let dominators = DominatorTree::with_function(&body.func, &graph);
    for block in body.blocks().into_iter().filter(|it| !dominators.is_reachable(*it)) {
        body.func.layout.remove_block_and_insts(block);
    }
    block_parameters::prune(&mut body.func);
    let ways_in = |block| graph.pred_iter(block).filter(|it| dominators.is_reachable(it.block));
    for &block in dominators.cfg_rpo() {
        if dominators.idom(block).is_some_and(|it| body.func.layout.is_cold(it)) {
            body.func.layout.set_cold(block);
        }
    }
    for &block in dominators.cfg_rpo() {
        while let Some(jump) = body.func.layout.last_inst(block)
            && let InstructionData::Jump { destination, .. } = body.data(jump)
            && let next = body.target(destination)
            && next != block
            && ways_in(next).count() == 1
            && body.func.dfg.num_block_params(next) == 0
        {
            body.func.layout.remove_inst(jump);
            for inst in body.insts(next) {
                body.func.layout.remove_inst(inst);
                body.func.layout.append_inst(inst, block);
            }
            body.func.layout.remove_block(next);
        }
    }
}

/// What no effect depends on, even if it goes round a loop.
pub fn remove_values(body: &mut Body) {
    let graph = ControlFlowGraph::with_function(&body.func);
    let dfg = &body.func.dfg;
    let is_optional = |body: &Body, inst| {
        body.is_arithmetic(inst)
            || body.is_pure_call(inst)
            || body.access(inst).is_some_and(|it| it.stored.is_none())
    };
    let needed = body.all_insts().filter(|inst| !is_optional(body, *inst));
    let mut waiting: Vec<Value> = needed.flat_map(|inst| dfg.inst_args(inst)).copied().collect();
    let mut is_live = SecondaryMap::<Value, bool>::new();
    while let Some(value) = waiting.pop() {
        if std::mem::replace(&mut is_live[value], true) {
            continue;
        }
        match dfg.value_def(value) {
            ValueDef::Param(block, position) => {
                let edges = graph.pred_iter(block).flat_map(|from| body.edges(from.inst));
                let own = edges.filter(|edge| body.target(**edge) == block);
                waiting.extend(
                    own.filter_map(|it| it.args(&dfg.value_lists).nth(position)?.as_value()),
                );
            }
            other => waiting.extend(other.inst().into_iter().flat_map(|inst| dfg.inst_args(inst))),
        }
    }
    for block in body.blocks() {
        for inst in body.insts(block) {
            let is_used = body.func.dfg.inst_results(inst).iter().any(|it| is_live[*it]);
            if !is_used && is_optional(body, inst) {
                body.func.layout.remove_inst(inst);
            }
        }
        if body.func.layout.entry_block() != Some(block) {
            keep_parameters(body, &graph, block, &is_live);
        }
    }
}

fn keep_parameters(
    body: &mut Body,
    graph: &ControlFlowGraph,
    block: Block,
    is_live: &SecondaryMap<Value, bool>,
) {
    let parameters = body.func.dfg.block_params(block).to_vec();
    if parameters.iter().all(|it| is_live[*it]) {
        return;
    }
    for from in graph.pred_iter(block) {
        body.change_edges(from.inst, block, |_, arguments| {
            let mut own = parameters.iter();
            arguments.retain(|_| own.next().is_some_and(|it| is_live[*it]));
        });
    }
    body.func.dfg.detach_block_params(block);
    for parameter in parameters.into_iter().filter(|it| is_live[*it]) {
        body.func.dfg.attach_block_param(block, parameter);
    }
}
