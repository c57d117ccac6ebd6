//! With `-O`, removes the parameters of blocks that always get the same value.
//!
//! Cranelift's builder gives a loop that has a branch in it a parameter for every live variable.
//! Whatever is computed from one then seems to change, and stays inside the loop.

use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockCall, DataFlowGraph, Function, Inst, Value};

/// Each round clears one more level of a nest of loops.
const ROUNDS: usize = 8;

pub fn prune(function: &mut Function) {
    let graph = ControlFlowGraph::with_function(function);
    let blocks: Vec<_> = function.layout.blocks().collect();
    for _ in 0..ROUNDS {
        let pruned = blocks.iter().filter(|block| {
            let branches: Vec<_> = graph.pred_iter(**block).map(|edge| edge.inst).collect();
            prune_block(&mut function.dfg, **block, &branches)
        });
        if pruned.count() == 0 {
            break;
        }
    }
    function.dfg.resolve_all_aliases();
}

/// Whether it found any.
fn prune_block(dfg: &mut DataFlowGraph, block: Block, branches: &[Inst]) -> bool {
    let parameters = dfg.block_params(block).to_vec();
    let mut edges = Vec::new();
    for &branch in branches.iter().filter(|_| !parameters.is_empty()) {
        let all = dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
        let own = (0..).zip(all).filter(|(_, edge)| edge.block(&dfg.value_lists) == block);
        edges.extend(own.map(|(position, edge)| {
            let arguments = edge.args(&dfg.value_lists).filter_map(|argument| argument.as_value());
            (branch, position, arguments.collect::<Vec<Value>>())
        }));
    }
    dfg.detach_block_params(block);
    let mut kept = Vec::new();
    for (index, &parameter) in parameters.iter().enumerate() {
        let given = edges.iter().map(|(.., arguments)| dfg.resolve_aliases(arguments[index]));
        let mut others = given.filter(|value| *value != parameter);
        match others.next().filter(|first| others.all(|value| value == *first)) {
            Some(only) => dfg.change_to_alias(parameter, only),
            None => {
                dfg.attach_block_param(block, parameter);
                kept.push(index);
            }
        }
    }
    let found = kept.len() < parameters.len();
    for (branch, position, arguments) in edges.into_iter().filter(|_| found) {
        let arguments = kept.iter().map(|index| arguments[*index].into());
        let edge = BlockCall::new(block, arguments, &mut dfg.value_lists);
        dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            [position] = edge;
    }
    found
}
