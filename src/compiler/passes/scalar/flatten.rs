//! Turns a branch whose arms only choose values, as in `if (x > most) most = x`, into selections.

use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockCall, Inst, InstructionData as Data, Opcode, Value};

use super::body::Arguments;
use super::{Body, Maker};

/// More would cost more than a branch that is foreseen.
const MOST_INSTRUCTIONS: usize = 2;
const MOST_CHOICES: usize = 2;

struct Arm {
    insts: Vec<Inst>,
    join: Block,
    values: Arguments,
}

/// Whether it found any. The arms are left unreachable.
pub fn run(body: &mut Body) -> bool {
    let graph = ControlFlowGraph::with_function(&body.func);
    let flattened = body.blocks().into_iter().filter_map(|block| flatten(body, &graph, block));
    let found = flattened.count() > 0;
    if found {
        super::dead::tidy_blocks(body);
    }
    found
}

fn arm(body: &Body, graph: &ControlFlowGraph, edge: BlockCall) -> Arm {
    use Opcode::*;
    let (block, layout) = (body.target(edge), &body.func.layout);
    let jump = body.terminator(block);
    let insts = || layout.block_insts(block).filter(|it| *it != jump);
    let mut costly = insts().filter(|it| body.data(*it).opcode() != Iconst).enumerate();
    let is_cheap = costly.all(|(count, inst)| {
        let opcode = body.data(inst).opcode();
        count < MOST_INSTRUCTIONS
            && matches!(opcode, Iadd | Isub | Ineg | Band | Bor | Bxor | Ishl | Ireduce | Sextend)
    });
    let is_own = graph.pred_iter(block).count() == 1 && body.func.dfg.num_block_params(block) == 0;
    match body.data(jump) {
        Data::Jump { destination, .. } if is_cheap && is_own && !layout.is_cold(block) => {
            let (join, values) = (body.target(destination), body.arguments(destination));
            Arm { insts: insts().collect(), join, values }
        }
        _ => Arm { insts: Vec::new(), join: block, values: body.arguments(edge) },
    }
}

fn flatten(body: &mut Body, graph: &ControlFlowGraph, block: Block) -> Option<()> {
    let branch = body.terminator(block);
    let Data::Brif { arg: condition, blocks, .. } = body.data(branch) else { return None };
    let [yes, no] = blocks.map(|edge| arm(body, graph, edge));
    (yes.join == no.join && body.target(blocks[0]) != body.target(blocks[1])).then_some(())?;
    let pairs = Vec::from_iter(yes.values.iter().copied().zip(no.values.iter().copied()));
    // Of reals, only a maximum or a minimum is chosen without a branch.
    let is_cheap = |&(a, b): &(Value, Value)| match body.definition(condition) {
        _ if body.type_of(a).bits() > 64 => false,
        Some(Data::FloatCompare { args, .. }) if args == [a, b] || args == [b, a] => true,
        _ => body.type_of(a).is_int(),
    };
    let mut choices = pairs.iter().filter(|(a, b)| a != b).enumerate();
    choices.all(|(count, pair)| count < MOST_CHOICES && is_cheap(pair)).then_some(())?;
    for inst in yes.insts.into_iter().chain(no.insts) {
        body.func.layout.remove_inst(inst);
        body.func.layout.insert_inst(inst, branch);
    }
    let mut maker = Maker::new(body, branch);
    let values = Vec::from_iter(pairs.into_iter().map(|(a, b)| maker.select(condition, a, b)));
    body.set_jump(branch, yes.join, &values);
    Some(())
}
