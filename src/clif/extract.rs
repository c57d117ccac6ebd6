//! Copies the body that was last drafted in a function to a new one, with numbers from zero.

use std::{collections::HashMap, fmt};

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::instructions::InstructionMapper;
use cranelift_codegen::ir::{
    Block, BlockCall, Constant, DynamicStackSlot, ExceptionTable, ExternalName, FuncRef, Function,
    GlobalValue, GlobalValueData, Immediate, Inst, JumpTable, JumpTableData, SigRef, StackSlot,
    Value, ValueList,
};

use crate::error::{Error, Result, error};

/// How many things of each kind a function has, and so the number of the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub values: usize,
    pub stack_slots: usize,
    pub global_values: usize,
    pub signatures: usize,
    pub functions: usize,
    pub immediates: usize,
    blocks: usize,
    jump_tables: usize,
    constants: usize,
}

impl Counts {
    pub fn of(function: &Function) -> Self {
        let graph = &function.dfg;
        Self {
            values: graph.num_values(),
            stack_slots: function.sized_stack_slots.len(),
            global_values: function.global_values.len(),
            signatures: graph.signatures.len(),
            functions: graph.ext_funcs.len(),
            immediates: graph.immediates.len(),
            blocks: graph.num_blocks(),
            jump_tables: graph.jump_tables.len(),
            constants: graph.constants.len(),
        }
    }
}

pub(super) fn captured(what: impl fmt::Display) -> Error {
    error!(
        Builder,
        "{what} belongs to another function: a closure is a function of its own, so it must make \
         or load all that it uses"
    )
}

/// The function that `from` lays out. It is refused if it uses anything numbered before `first`.
pub(super) fn extract(from: &Function, first: Counts) -> Result<Function> {
    let mut to = Function::new();
    to.signature = from.signature.clone();
    to.dfg.mem_flags = from.dfg.mem_flags.clone();
    to.dfg.alias_regions = from.dfg.alias_regions.clone();
    let (blocks, fault) = Default::default();
    let mut copy = Copier { from, to, first, last: Counts::of(from), blocks, fault };
    copy.declarations();

    let mut values = HashMap::new();
    for block in from.layout.blocks() {
        copy.own(block, first.blocks, copy.last.blocks);
        let new = copy.to.dfg.make_block();
        copy.to.layout.append_block(new);
        if from.layout.is_cold(block) {
            copy.to.layout.set_cold(new);
        }
        copy.blocks.insert(block, new);
        for &value in from.dfg.block_params(block) {
            values.insert(value, copy.to.dfg.append_block_param(new, from.dfg.value_type(value)));
        }
    }
    for block in from.layout.blocks() {
        for old in from.layout.block_insts(block) {
            let data = from.dfg.insts[old].map(&mut copy);
            copy.fault.take().map_or(Ok(()), Err)?;
            let new = copy.to.dfg.make_inst(data);
            copy.to.layout.append_inst(new, copy.blocks[&block]);
            if !from.srcloc(old).is_default() {
                copy.to.set_srcloc(new, from.srcloc(old));
            }
            copy.to.dfg.make_inst_results(new, from.dfg.ctrl_typevar(old));
            let results = copy.to.dfg.inst_results(new).iter().copied();
            values.extend(from.dfg.inst_results(old).iter().copied().zip(results));
        }
    }
    // Operands come last, since a block may be laid out before one that defines them.
    let Copier { mut to, mut fault, .. } = copy;
    for instruction in (0..to.dfg.num_insts()).map(Inst::new) {
        to.dfg.map_inst_values(instruction, |value| {
            let is_known = from.dfg.value_is_valid(value);
            let value = if is_known { from.dfg.resolve_aliases(value) } else { value };
            values.get(&value).copied().unwrap_or_else(|| {
                fault.get_or_insert_with(|| captured(value));
                value
            })
        });
    }
    fault.map_or(Ok(to), Err)
}

struct Copier<'a> {
    from: &'a Function,
    to: Function,
    first: Counts,
    last: Counts,
    blocks: HashMap<Block, Block>,
    /// A mapper cannot fail, so it goes on with numbers that mean nothing.
    fault: Option<Error>,
}

impl Copier<'_> {
    fn declarations(&mut self) {
        let Self { from, first, last, .. } = *self;
        for slot in (first.stack_slots..last.stack_slots).map(StackSlot::new) {
            self.to.create_sized_stack_slot(from.sized_stack_slots[slot].clone());
        }
        for signature in (first.signatures..last.signatures).map(SigRef::new) {
            self.to.import_signature(from.dfg.signatures[signature].clone());
        }
        for immediate in (first.immediates..last.immediates).map(Immediate::new) {
            self.to.dfg.immediates.push(from.dfg.immediates[immediate].clone());
        }
        for function in (first.functions..last.functions).map(FuncRef::new) {
            let mut data = from.dfg.ext_funcs[function].clone();
            data.signature = self.map_sig_ref(data.signature);
            self.rename(&mut data.name);
            self.to.import_function(data);
        }
        for global in (first.global_values..last.global_values).map(GlobalValue::new) {
            let mut data = from.global_values[global].clone();
            match &mut data {
                GlobalValueData::Symbol { name, .. } => self.rename(name),
                GlobalValueData::Load { base, .. } | GlobalValueData::IAddImm { base, .. } => {
                    *base = self.map_global_value(*base);
                }
                _ => {}
            }
            self.to.create_global_value(data);
        }
    }

    fn rename(&mut self, name: &mut ExternalName) {
        let ExternalName::User(reference) = name else { return };
        match self.from.params.user_named_funcs().get(*reference) {
            Some(name) => *reference = self.to.declare_imported_user_function(name.clone()),
            None => self.refuse(*reference),
        }
    }

    /// The new number of something whose kind is copied in order.
    fn own<K: EntityRef + fmt::Display>(&mut self, key: K, first: usize, last: usize) -> K {
        if !(first..last).contains(&key.index()) {
            self.refuse(key);
        }
        K::new(key.index().saturating_sub(first))
    }

    fn refuse(&mut self, what: impl fmt::Display) {
        self.fault.get_or_insert_with(|| captured(what));
    }

    fn unsupported<K: fmt::Display>(&mut self, key: K) -> K {
        self.fault.get_or_insert_with(|| error!(Unsupported, "a closure cannot use {key}"));
        key
    }
}

impl InstructionMapper for Copier<'_> {
    fn map_value(&mut self, value: Value) -> Value {
        value
    }

    fn map_value_list(&mut self, list: ValueList) -> ValueList {
        let values = list.as_slice(&self.from.dfg.value_lists);
        ValueList::from_slice(values, &mut self.to.dfg.value_lists)
    }

    fn map_block(&mut self, block: Block) -> Block {
        self.own(block, self.first.blocks, self.last.blocks);
        self.blocks.get(&block).copied().unwrap_or_else(|| {
            self.fault.get_or_insert_with(|| error!(Builder, "{block} has no instructions"));
            block
        })
    }

    fn map_block_call(&mut self, call: BlockCall) -> BlockCall {
        let lists = &self.from.dfg.value_lists;
        BlockCall::new(
            self.map_block(call.block(lists)),
            call.args(lists),
            &mut self.to.dfg.value_lists,
        )
    }

    fn map_jump_table(&mut self, table: JumpTable) -> JumpTable {
        self.own(table, self.first.jump_tables, self.last.jump_tables);
        let Some(data) = self.from.dfg.jump_tables.get(table) else { return table };
        let calls: Vec<_> = data.as_slice().iter().map(|it| self.map_block_call(*it)).collect();
        let data = JumpTableData::new(self.map_block_call(data.default_block()), &calls);
        self.to.create_jump_table(data)
    }

    fn map_constant(&mut self, constant: Constant) -> Constant {
        self.own(constant, self.first.constants, self.last.constants);
        match self.fault {
            None => self.to.dfg.constants.insert(self.from.dfg.constants.get(constant).clone()),
            Some(_) => constant,
        }
    }

    fn map_global_value(&mut self, global: GlobalValue) -> GlobalValue {
        self.own(global, self.first.global_values, self.last.global_values)
    }

    fn map_func_ref(&mut self, function: FuncRef) -> FuncRef {
        self.own(function, self.first.functions, self.last.functions)
    }

    fn map_sig_ref(&mut self, signature: SigRef) -> SigRef {
        self.own(signature, self.first.signatures, self.last.signatures)
    }

    fn map_stack_slot(&mut self, slot: StackSlot) -> StackSlot {
        self.own(slot, self.first.stack_slots, self.last.stack_slots)
    }

    fn map_immediate(&mut self, immediate: Immediate) -> Immediate {
        self.own(immediate, self.first.immediates, self.last.immediates)
    }

    fn map_exception_table(&mut self, table: ExceptionTable) -> ExceptionTable {
        self.unsupported(table)
    }

    fn map_dynamic_stack_slot(&mut self, slot: DynamicStackSlot) -> DynamicStackSlot {
        self.unsupported(slot)
    }
}
