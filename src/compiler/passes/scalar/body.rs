//! A function with its notes, and the questions that every pass asks of it.

use cranelift_codegen::ir::{
    Block, BlockCall, Function, Inst, InstructionData, Opcode, SourceLoc, Type, Value, ValueDef,
};
use smallvec::SmallVec;

use crate::compiler::analysis::places::Place;
use crate::compiler::analysis::{Note, Notes, any_overlap};

#[derive(Clone)]
pub struct Body {
    pub func: Function,
    pub notes: Notes,
}

/// A load or a store that may be moved or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub inst: Inst,
    pub base: Value,
    pub offset: i64,
    pub ty: Type,
    pub stored: Option<Value>,
}

impl Access {
    pub fn is_at(&self, other: &Self) -> bool {
        (self.base, self.offset, self.ty) == (other.base, other.offset, other.ty)
    }

    /// Whether their addresses alone show that they share no byte.
    pub fn is_beside(&self, other: &Self) -> bool {
        let end = |it: &Self| it.offset + i64::from(it.ty.bytes());
        self.base == other.base && (end(self) <= other.offset || end(other) <= self.offset)
    }
}

pub type Arguments = SmallVec<[Value; 8]>;

impl Body {
    pub fn blocks(&self) -> Vec<Block> {
        self.func.layout.blocks().collect()
    }

    pub fn insts(&self, block: Block) -> Vec<Inst> {
        self.func.layout.block_insts(block).collect()
    }

    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.func.layout.blocks().flat_map(|block| self.func.layout.block_insts(block))
    }

    pub fn data(&self, inst: Inst) -> InstructionData {
        self.func.dfg.insts[inst]
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.func.dfg.value_type(value)
    }

    pub fn result(&self, inst: Inst) -> Value {
        self.func.dfg.first_result(inst)
    }

    /// The instruction that gives a value, unless it is the parameter of a block.
    pub fn definition(&self, value: Value) -> Option<InstructionData> {
        self.func.dfg.value_def(value).inst().map(|inst| self.data(inst))
    }

    /// The operands of the binary operation that gives a value, if it is that one.
    pub fn operands_of(&self, value: Value, wanted: Opcode) -> Option<[Value; 2]> {
        match self.definition(value)? {
            InstructionData::Binary { opcode, args } if opcode == wanted => Some(args),
            _ => None,
        }
    }

    /// An integer constant, extended by its sign.
    pub fn constant(&self, value: Value) -> Option<i64> {
        let InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } = self.definition(value)?
        else {
            return None;
        };
        let unused = 64 - self.type_of(value).bits();
        Some(imm.bits() << unused >> unused)
    }

    /// Whether a value is sure to be 0 or 1.
    pub fn is_truth(&self, value: Value) -> bool {
        self.is_truth_within(value, 6)
    }

    fn is_truth_within(&self, value: Value, depth: u32) -> bool {
        let is_truth = |it: &Value| depth > 0 && self.is_truth_within(*it, depth - 1);
        match self.definition(value) {
            Some(InstructionData::IntCompare { .. } | InstructionData::FloatCompare { .. }) => {
                !self.type_of(value).is_vector()
            }
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) => is_truth(&arg),
            Some(InstructionData::Binary { opcode: Opcode::Band, args }) => {
                args.iter().any(is_truth)
            }
            Some(InstructionData::Binary { opcode: Opcode::Bor | Opcode::Bxor, args }) => {
                args.iter().all(is_truth)
            }
            _ => matches!(self.constant(value), Some(0 | 1)),
        }
    }

    /// The block that defines a value.
    pub fn home(&self, value: Value) -> Option<Block> {
        match self.func.dfg.value_def(value) {
            ValueDef::Param(block, _) => Some(block),
            other => self.func.layout.inst_block(other.inst()?),
        }
    }

    pub fn terminator(&self, block: Block) -> Inst {
        self.func.layout.last_inst(block).expect("every block has been ended")
    }

    pub fn edges(&self, branch: Inst) -> &[BlockCall] {
        let dfg = &self.func.dfg;
        dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
    }

    pub fn target(&self, edge: BlockCall) -> Block {
        edge.block(&self.func.dfg.value_lists)
    }

    pub fn arguments(&self, edge: BlockCall) -> Arguments {
        edge.args(&self.func.dfg.value_lists).filter_map(|it| it.as_value()).collect()
    }

    /// What a block passes to another, on its first edge to it.
    pub fn passed(&self, from: Block, to: Block) -> Arguments {
        let edge = self.edges(self.terminator(from)).iter().find(|it| self.target(**it) == to);
        edge.map(|edge| self.arguments(*edge)).unwrap_or_default()
    }

    pub fn edge(&mut self, to: Block, arguments: &[Value]) -> BlockCall {
        BlockCall::new(to, arguments.iter().map(|it| (*it).into()), &mut self.func.dfg.value_lists)
    }

    /// Rewrites each edge from a branch to a block.
    pub fn change_edges(
        &mut self,
        branch: Inst,
        to: Block,
        mut change: impl FnMut(&mut Block, &mut Arguments),
    ) {
        for (position, edge) in self.edges(branch).to_vec().into_iter().enumerate() {
            if self.target(edge) == to {
                let (mut block, mut arguments) = (to, self.arguments(edge));
                change(&mut block, &mut arguments);
                let (edge, dfg) = (self.edge(block, &arguments), &mut self.func.dfg);
                let (jumps, handlers) = (&mut dfg.jump_tables, &mut dfg.exception_tables);
                dfg.insts[branch].branch_destination_mut(jumps, handlers)[position] = edge;
            }
        }
    }

    /// Makes an instruction into a jump.
    pub fn set_jump(&mut self, inst: Inst, to: Block, arguments: &[Value]) {
        let destination = self.edge(to, arguments);
        self.func.dfg.insts[inst] = InstructionData::Jump { opcode: Opcode::Jump, destination };
        self.notes.instructions[inst] = None;
    }

    /// A new block that only jumps. It is laid out before its target.
    pub fn block_before(&mut self, to: Block, arguments: &[Value], at: SourceLoc) -> Block {
        let (block, destination) = (self.func.dfg.make_block(), self.edge(to, arguments));
        let jump =
            self.func.dfg.make_inst(InstructionData::Jump { opcode: Opcode::Jump, destination });
        self.func.layout.insert_block(block, to);
        self.func.layout.append_inst(jump, block);
        self.locate(jump, at);
        block
    }

    pub fn locate(&mut self, inst: Inst, at: SourceLoc) {
        if !at.is_default() {
            self.func.set_srcloc(inst, at);
        }
    }

    /// Removes an instruction, and lets a value stand for its result.
    pub fn replace_by(&mut self, inst: Inst, value: Value) {
        let result = self.result(inst);
        self.func.layout.remove_inst(inst);
        self.func.dfg.clear_results(inst);
        self.func.dfg.change_to_alias(result, value);
    }

    pub fn note(&self, inst: Inst) -> Option<&Note> {
        self.notes.instructions[inst].as_deref()
    }

    /// Whether it only computes, so that it may run where the program would not run it.
    pub fn is_arithmetic(&self, inst: Inst) -> bool {
        use Opcode::*;
        match self.data(inst) {
            InstructionData::Binary { opcode: Sdiv | Udiv | Srem | Urem, args } => {
                self.constant(args[1]).is_some_and(|it| it != 0 && it != -1)
            }
            data => {
                let it = data.opcode();
                let has_effect =
                    it.can_load() || it.can_store() || it.can_trap() || it.other_side_effects();
                !(has_effect || it.is_call() || it.is_terminator())
            }
        }
    }

    pub fn is_pure_call(&self, inst: Inst) -> bool {
        self.data(inst).opcode() == Opcode::Call && self.note(inst).is_some_and(|it| it.is_pure)
    }

    pub fn access(&self, inst: Inst) -> Option<Access> {
        let (base, offset, stored) = match self.data(inst) {
            InstructionData::Load { opcode: Opcode::Load, arg, offset, .. } => (arg, offset, None),
            InstructionData::Store {
                opcode: Opcode::Store, args: [value, base], offset, ..
            } => (base, offset, Some(self.func.dfg.resolve_aliases(value))),
            _ => return None,
        };
        let ty = self.type_of(stored.unwrap_or_else(|| self.result(inst)));
        let base = self.func.dfg.resolve_aliases(base);
        self.note(inst).map(|_| Access { inst, base, offset: offset.into(), ty, stored })
    }

    /// Where a load reads, or a store writes.
    pub fn places(&self, access: &Access) -> &[Place] {
        let note = self.note(access.inst);
        note.map_or(&[], |it| if access.stored.is_some() { &it.writes } else { &it.reads })
    }

    pub fn is_writer(&self, inst: Inst) -> bool {
        let it = self.data(inst).opcode();
        let has_effect =
            it.can_store() || it.is_call() || it.other_side_effects() && !it.is_terminator();
        has_effect && !self.is_pure_call(inst)
    }

    /// Whether an instruction may write what an access touches.
    pub fn may_write(&self, inst: Inst, access: &Access) -> bool {
        self.is_writer(inst)
            && self.note(inst).is_none_or(|it| any_overlap(&it.writes, self.places(access)))
            && !self.access(inst).is_some_and(|it| it.is_beside(access))
    }

    /// The same for reading.
    pub fn may_read(&self, inst: Inst, access: &Access) -> bool {
        let opcode = self.data(inst).opcode();
        (opcode.can_load() || opcode.is_call())
            && self.note(inst).is_none_or(|it| any_overlap(&it.reads, self.places(access)))
            && !self.access(inst).is_some_and(|it| it.is_beside(access))
    }
}
