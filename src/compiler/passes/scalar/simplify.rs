//! Folds constants and branches, computes each value once, and forwards stores and loads to loads.

use std::collections::HashMap;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Inst, InstructionData as Data, Opcode, Value};

use super::body::Arguments;
use super::flow::Flow;
use super::fold::{Maker, Numbering};
use super::forward::Contents;
use super::{Body, dead, flatten};

/// Each round can find what a folded branch of the last has brought to light.
const ROUNDS: usize = 4;

pub fn simplify(body: &mut Body) {
    dead::tidy_blocks(body);
    for _ in 0..ROUNDS {
        let has_folded = number_values(body);
        dead::tidy_blocks(body);
        dead::remove_values(body);
        if !(flatten::run(body) | has_folded) {
            return;
        }
    }
    dead::tidy_blocks(body);
}

struct Pass<'p> {
    flow: &'p Flow,
    numbering: Numbering<'p>,
    replaced: SecondaryMap<Value, Option<Value>>,
    /// For each block that has been reached, what is known at its end.
    ends: SecondaryMap<Block, Option<Contents>>,
    is_passed: SecondaryMap<Block, bool>,
    calls: HashMap<(cranelift_codegen::ir::ExternalName, Arguments), Inst>,
    has_folded: bool,
}

/// Whether it folded a branch.
fn number_values(body: &mut Body) -> bool {
    let flow = &Flow::new(body);
    let numbering = Numbering { dominators: &flow.dominators, values: HashMap::new() };
    let (replaced, ends, is_passed, calls) = Default::default();
    let mut pass = Pass { flow, numbering, replaced, ends, is_passed, calls, has_folded: false };
    for &block in flow.dominators.cfg_rpo() {
        if let Some(mut contents) = pass.enter(body, block) {
            for inst in body.insts(block) {
                pass.instruction(body, inst, &mut contents);
            }
            pass.ends[block] = Some(contents);
        }
        pass.is_passed[block] = true;
    }
    pass.has_folded
}

impl Pass<'_> {
    /// What is known at the start of a block, if it can still be reached.
    fn enter(&mut self, body: &mut Body, block: Block) -> Option<Contents> {
        let mut known = (body.func.layout.entry_block() == Some(block)).then(Contents::default);
        let (mut given, mut returns) = (Vec::new(), Vec::new());
        for from in self.flow.graph.pred_iter(block) {
            let edges = body.edges(from.inst).iter().filter(|it| body.target(**it) == block);
            match &self.ends[from.block] {
                Some(end) if edges.clone().next().is_some() => {
                    given.extend(edges.map(|edge| body.arguments(*edge)));
                    known.get_or_insert_with(|| end.clone()).meet(end);
                }
                None if !self.is_passed[from.block] => returns.push(from.block),
                _ => {}
            }
        }
        if returns.is_empty() {
            for (position, parameter) in body.func.dfg.block_params(block).iter().enumerate() {
                let first = given.first().map(|it| it[position]);
                self.replaced[*parameter] =
                    first.filter(|it| given.iter().all(|all| all[position] == *it));
            }
            return known;
        }
        let own = self.flow.innermost(block).filter(|it| it.header == block);
        match own.filter(|own| returns.iter().all(|it| self.flow.contains(own, *it))) {
            Some(own) => {
                let mut known = known?;
                own.insts(body).into_iter().for_each(|inst| known.forget(body, inst));
                Some(known)
            }
            // A cycle with several ways in.
            None => Some(Contents::default()),
        }
    }

    fn instruction(&mut self, body: &mut Body, inst: Inst, contents: &mut Contents) {
        body.func.dfg.map_inst_values(inst, |value| self.replaced[value].unwrap_or(value));
        let (mut data, opcode) = (body.data(inst), body.data(inst).opcode());
        let is_arithmetic = body.is_arithmetic(inst) && body.func.dfg.inst_results(inst).len() == 1;
        let mut maker = Maker { body, before: inst, numbering: Some(&mut self.numbering) };
        let found = match &mut data {
            Data::Load { arg: address, offset, .. }
            | Data::Store { args: [_, address], offset, .. } => {
                let (base, more) = maker.split(*address);
                let whole = i64::from(*offset).saturating_add(more);
                // Back ends add to the offset for the halves of an `i128`.
                if whole.unsigned_abs() < 1 << 30 {
                    (*address, *offset) = (base, (whole as i32).into());
                }
                maker.body.func.dfg.insts[inst] = data;
                through_memory(&mut maker, inst, contents)
            }
            Data::Brif { .. } => return self.branch(body, inst),
            Data::Call { .. } if maker.body.is_pure_call(inst) => {
                return self.pure_call(body, inst);
            }
            _ if is_arithmetic || matches!(opcode, Opcode::Sdiv | Opcode::Srem) => {
                let ty = maker.body.func.dfg.ctrl_typevar(inst);
                let found = maker.existing(&mut data, ty);
                if found.is_none() {
                    maker.body.func.dfg.insts[inst] = data;
                    maker.remember(data, ty, maker.body.result(inst));
                }
                found
            }
            _ => return contents.forget(body, inst),
        };
        if found.is_some() {
            self.replaced[body.result(inst)] = found;
            body.func.layout.remove_inst(inst);
        }
    }

    fn branch(&mut self, body: &mut Body, inst: Inst) {
        let Data::Brif { opcode, mut arg, mut blocks } = body.data(inst) else { return };
        if let Some([inner, one]) = body.operands_of(arg, Opcode::Bxor)
            && body.constant(one) == Some(1)
            && body.is_truth(inner)
        {
            (arg, blocks) = (inner, [blocks[1], blocks[0]]);
            body.func.dfg.insts[inst] = Data::Brif { opcode, arg, blocks };
        }
        if let Some(number) = body.constant(arg) {
            let taken = blocks[usize::from(number == 0)];
            body.set_jump(inst, body.target(taken), &body.arguments(taken));
            self.has_folded = true;
        }
    }

    fn pure_call(&mut self, body: &mut Body, inst: Inst) {
        let (dfg, layout) = (&body.func.dfg, &body.func.layout);
        let Data::Call { func_ref, .. } = dfg.insts[inst] else { return };
        let key = (dfg.ext_funcs[func_ref].name.clone(), dfg.inst_args(inst).into());
        match self.calls.get(&key).filter(|it| self.flow.dominators.dominates(**it, inst, layout)) {
            Some(&earlier) => {
                for (own, known) in dfg.inst_results(inst).iter().zip(dfg.inst_results(earlier)) {
                    self.replaced[*own] = Some(*known);
                }
                body.func.layout.remove_inst(inst);
            }
            None => _ = self.calls.insert(key, inst),
        }
    }
}

/// The value of a load, if it is known.
fn through_memory(maker: &mut Maker, inst: Inst, contents: &mut Contents) -> Option<Value> {
    contents.forget(maker.body, inst);
    let access = maker.body.access(inst)?;
    if let Some(known) = contents.find(&access).filter(|_| access.stored.is_none()) {
        let is_alike = maker.body.type_of(known) == access.ty;
        return Some(if is_alike { known } else { maker.reinterpret(known, access.ty) });
    }
    contents.learn(access, access.stored.unwrap_or_else(|| maker.body.result(inst)));
    None
}
