//! Passes the arguments of branches to parameters that live in registers, and from such values.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{BlockArg, BlockCall, Inst, InstBuilder, Opcode, Value};

use super::Pass;
use super::registers::Register;
use crate::error::{Result, error};

impl Pass<'_> {
    /// A jump's moves go into the routine before it. Any other branch gets a new block for each
    /// edge that has moves, since they must run on that edge alone.
    pub(super) fn branch(&mut self, inst: Inst) -> Result<()> {
        let is_jump = self.dfg().insts[inst].opcode() == Opcode::Jump;
        let own = self
            .code
            .at
            .current_block()
            .ok_or_else(|| error!(Builder, "the branch {inst} is in no block"))?;
        if !is_jump {
            self.code.finish()?;
        }
        for position in 0..self.edges(inst).len() {
            let (edge, dfg) = (self.edges(inst)[position], self.dfg());
            let mut target = edge.block(&dfg.value_lists);
            let arguments = edge.args(&dfg.value_lists).filter_map(|argument| argument.as_value());
            let pairs: Vec<_> = dfg.block_params(target).iter().copied().zip(arguments).collect();
            let moves = pairs.iter().any(|(to, from)| self.homes.get(to) != self.homes.get(from));
            let between = (moves && !is_jump).then(|| self.dfg().make_block());
            if let Some(between) = between {
                self.code.at.func.layout.insert_block_after(between, own);
                self.code.at.goto_bottom(between);
            }
            let mut arguments = self.pass(&pairs)?;
            self.code.finish()?;
            if let Some(between) = between {
                self.code.at.ins().jump(target, &std::mem::take(&mut arguments));
                target = between;
            }
            self.edges(inst)[position] =
                BlockCall::new(target, arguments, &mut self.dfg().value_lists);
        }
        Ok(())
    }

    fn edges(&mut self, inst: Inst) -> &mut [BlockCall] {
        let dfg = self.dfg();
        dfg.insts[inst].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
    }

    /// Fills the parameters that have registers, and gives the arguments for the others.
    fn pass(&mut self, pairs: &[(Value, Value)]) -> Result<Vec<BlockArg>> {
        let (mut arguments, mut moves, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        for &(parameter, argument) in pairs {
            match [parameter, argument].map(|value| self.homes.get(&value).copied()) {
                [None, _] => arguments.push(self.as_value(argument)?.into()),
                [Some(to), None] => loads.push((to, argument)),
                [Some(to), Some(from)] => moves.extend((to != from).then_some((to, from))),
            }
        }
        self.move_at_once(moves);
        for (to, argument) in loads {
            self.push(argument)?;
            self.code.pop(to);
        }
        Ok(arguments)
    }

    /// A move that is part of a cycle waits on the stack until the rest of the cycle is done.
    fn move_at_once(&mut self, mut moves: Vec<(Register, Register)>) {
        let mut waiting = Vec::new();
        while !moves.is_empty() {
            let is_read =
                |moves: &[(_, _)], register| moves.iter().any(|(_, from)| *from == register);
            let next = moves.iter().position(|(to, _)| !is_read(&moves, *to));
            let (to, from) = moves.swap_remove(next.unwrap_or(0));
            self.code.push(from);
            waiting.push(to);
            while let Some(to) = waiting.pop_if(|to| !is_read(&moves, *to)) {
                self.code.pop(to);
            }
        }
    }
}
