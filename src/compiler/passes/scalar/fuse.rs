//! With `-ffast-math`, rounds a product and the sum that takes it once.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{InstructionData as Data, Opcode::*, Value, types::*};

use super::flow::Flow;
use super::{Body, Maker};

pub fn run(body: &mut Body) {
    let flow = Flow::new(body);
    let mut uses = SecondaryMap::<Value, u32>::new();
    body.all_insts().flat_map(|inst| body.func.dfg.inst_values(inst)).for_each(|it| uses[it] += 1);
    for inst in Vec::from_iter(body.all_insts()) {
        let Data::Binary { opcode: opcode @ (Fadd | Fsub), args } = body.data(inst) else {
            continue;
        };
        let (ty, block) = (body.type_of(args[0]), body.func.layout.inst_block(inst));
        // A running sum would wait for the longer operation in every pass.
        let is_carried = |value| {
            let own = block.and_then(|it| flow.innermost(it));
            own.is_some_and(|it| body.func.dfg.block_params(it.header).contains(&value))
        };
        let product = [1, 0].into_iter().find_map(|side| {
            let is_own = uses[args[side]] == 1 && body.home(args[side]) == block;
            let factors = body.operands_of(args[side], Fmul)?;
            (is_own && !is_carried(args[1 - side])).then_some((side, factors))
        });
        let (Some((side, [a, b])), F32 | F64) = (product, ty) else { continue };
        let mut args = [a, b, args[1 - side]];
        if opcode == Fsub {
            let negated = if side == 1 { &mut args[0] } else { &mut args[2] };
            *negated = Maker::new(body, inst).unary(Fneg, ty, *negated);
        }
        body.func.dfg.insts[inst] = Data::Ternary { opcode: Fma, args };
    }
}
