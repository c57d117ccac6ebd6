//! Copies blocks, from another function or from the same one.

use std::collections::HashMap;
use std::rc::Rc;

use cranelift_codegen::ir::instructions::InstructionMapper;
use cranelift_codegen::ir::{
    self, Block, BlockCall, ExternalName, Function, GlobalValueData, Inst, JumpTableData,
    SourceLoc, Type, Value, ValueList,
};

use super::Body;
use crate::compiler::analysis::Note;

/// An instruction with all that it needs of its function's lists, so that it can outlast a borrow.
struct Original {
    data: ir::InstructionData,
    ty: Type,
    results: Vec<Value>,
    at: SourceLoc,
    note: Option<Rc<Note>>,
}

/// What stands in the copy for each thing in the original. Anything else stands for itself.
#[derive(Default)]
pub struct Copier {
    pub values: HashMap<Value, Value>,
    pub blocks: HashMap<Block, Block>,
    slots: HashMap<ir::StackSlot, ir::StackSlot>,
}

impl Copier {
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// Copies blocks, each of which is after its dominators, and lays them out before another. With
    /// no `source` they are the function's own. Gives the new instructions.
    pub fn copy(
        &mut self,
        to: &mut Body,
        source: Option<&Body>,
        blocks: &[Block],
        before: Block,
    ) -> Vec<Inst> {
        for &block in blocks {
            let from = &source.unwrap_or(to).func;
            let parameters = from.dfg.block_params(block).iter();
            let parameters = Vec::from_iter(parameters.map(|it| (*it, from.dfg.value_type(*it))));
            let (is_cold, new) = (from.layout.is_cold(block), to.func.dfg.make_block());
            to.func.layout.insert_block(new, before);
            if is_cold {
                to.func.layout.set_cold(new);
            }
            self.blocks.insert(block, new);
            for (parameter, ty) in parameters {
                self.values.insert(parameter, to.func.dfg.append_block_param(new, ty));
            }
        }
        let mut made = Vec::new();
        for &block in blocks {
            for inst in source.unwrap_or(to).insts(block) {
                let original = Original::of(source.unwrap_or(to), inst);
                let from = source.map(|it| &it.func);
                let data = original.data.map(Mapper { copier: self, from, to: &mut to.func });
                let new = to.func.dfg.make_inst(data);
                to.func.dfg.make_inst_results(new, original.ty);
                to.func.layout.append_inst(new, self.blocks[&block]);
                to.locate(new, original.at);
                to.notes.instructions[new] = original.note;
                let results = to.func.dfg.inst_results(new).iter().copied();
                self.values.extend(original.results.into_iter().zip(results));
                made.push(new);
            }
        }
        made
    }
}

impl Original {
    fn of(body: &Body, inst: Inst) -> Self {
        let dfg = &body.func.dfg;
        let (ty, results) = (dfg.ctrl_typevar(inst), dfg.inst_results(inst).to_vec());
        let (at, note) = (body.func.srcloc(inst), body.notes.instructions[inst].clone());
        Self { data: dfg.insts[inst], ty, results, at, note }
    }
}

struct Mapper<'m> {
    copier: &'m mut Copier,
    from: Option<&'m Function>,
    to: &'m mut Function,
}

impl Mapper<'_> {
    fn source(&self) -> &Function {
        self.from.unwrap_or(self.to)
    }

    fn rename(&mut self, from: &Function, name: &mut ExternalName) {
        if let ExternalName::User(own) = name {
            *own = self
                .to
                .declare_imported_user_function(from.params.user_named_funcs()[*own].clone());
        }
    }
}

impl InstructionMapper for Mapper<'_> {
    fn map_value(&mut self, value: Value) -> Value {
        self.copier.value(value)
    }

    fn map_value_list(&mut self, list: ValueList) -> ValueList {
        let values = list.as_slice(&self.source().dfg.value_lists).iter();
        let values = Vec::from_iter(values.map(|it| self.copier.value(*it)));
        ValueList::from_slice(&values, &mut self.to.dfg.value_lists)
    }

    fn map_block(&mut self, block: Block) -> Block {
        self.copier.blocks.get(&block).copied().unwrap_or(block)
    }

    fn map_block_call(&mut self, edge: BlockCall) -> BlockCall {
        let pool = &self.source().dfg.value_lists;
        let (block, arguments) = (edge.block(pool), edge.args(pool));
        let arguments =
            Vec::from_iter(arguments.map(|it| it.map_value(|it| self.copier.value(it))));
        BlockCall::new(self.map_block(block), arguments, &mut self.to.dfg.value_lists)
    }

    fn map_jump_table(&mut self, table: ir::JumpTable) -> ir::JumpTable {
        let edges = self.source().dfg.jump_tables[table].all_branches().to_vec();
        let edges = Vec::from_iter(edges.into_iter().map(|edge| self.map_block_call(edge)));
        self.to.create_jump_table(JumpTableData::new(edges[0], &edges[1..]))
    }

    /// One symbol has one entity, so that its addresses are seen to be equal.
    fn map_global_value(&mut self, global: ir::GlobalValue) -> ir::GlobalValue {
        let Some(from) = self.from else { return global };
        let mut data = from.global_values[global].clone();
        if let GlobalValueData::Symbol { name, .. } = &mut data {
            self.rename(from, name);
        }
        let known = self.to.global_values.iter().find(|(_, it)| **it == data).map(|it| it.0);
        known.unwrap_or_else(|| self.to.create_global_value(data))
    }

    fn map_func_ref(&mut self, callee: ir::FuncRef) -> ir::FuncRef {
        let Some(from) = self.from else { return callee };
        let mut data = from.dfg.ext_funcs[callee].clone();
        self.rename(from, &mut data.name);
        data.signature = self.map_sig_ref(data.signature);
        self.to.import_function(data)
    }

    fn map_sig_ref(&mut self, signature: ir::SigRef) -> ir::SigRef {
        self.from
            .map_or(signature, |it| self.to.import_signature(it.dfg.signatures[signature].clone()))
    }

    fn map_stack_slot(&mut self, slot: ir::StackSlot) -> ir::StackSlot {
        let Some(from) = self.from else { return slot };
        let new = || self.to.create_sized_stack_slot(from.sized_stack_slots[slot].clone());
        *self.copier.slots.entry(slot).or_insert_with(new)
    }

    fn map_constant(&mut self, constant: ir::Constant) -> ir::Constant {
        let Some(from) = self.from else { return constant };
        self.to.dfg.constants.insert(from.dfg.constants.get(constant).clone())
    }

    fn map_immediate(&mut self, immediate: ir::Immediate) -> ir::Immediate {
        self.from.map_or(immediate, |it| {
            self.to.dfg.immediates.push(it.dfg.immediates[immediate].clone())
        })
    }

    fn map_mem_flags(&mut self, flags: ir::MemFlags) -> ir::MemFlags {
        self.from
            .map_or(flags, |it| self.to.dfg.mem_flags.insert_unchecked(it.dfg.mem_flags[flags]))
    }

    // The lowering makes neither of these.

    fn map_exception_table(&mut self, table: ir::ExceptionTable) -> ir::ExceptionTable {
        table
    }

    fn map_dynamic_stack_slot(&mut self, slot: ir::DynamicStackSlot) -> ir::DynamicStackSlot {
        slot
    }
}
