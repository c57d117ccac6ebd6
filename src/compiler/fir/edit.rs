//! The changes that a pass can make. Each keeps the uses of every value right.
//!
//! A new operation is in no block, and an erased one stays in its block, until the pass has written
//! that block's list of operations.

use std::collections::HashMap;

use super::{
    Attribute, Block, BlockId, Module, Opcode, Operation, OperationId, Region, TypeId, ValueData,
    ValueId, with_stack,
};

impl Module {
    pub fn new_value(&mut self, ty: TypeId) -> ValueId {
        self.values.push(ValueData { ty, definition: None, uses: Default::default(), use_count: 0 })
    }

    pub fn new_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block)
    }

    /// Adds an operation that stands for part of `like`, and is reported with its position.
    pub fn create(
        &mut self,
        like: OperationId,
        opcode: Opcode,
        [operands, results]: [&[ValueId]; 2],
        attributes: Vec<(&str, Attribute)>,
        regions: Vec<Region>,
    ) -> OperationId {
        self.add(Operation {
            opcode,
            name: opcode.name().into(),
            operands: operands.into(),
            results: results.into(),
            successors: Vec::new(),
            attributes: attributes.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            regions,
            is_erased: false,
            ..self[like]
        })
    }

    /// Gives the operation its number.
    pub(super) fn add(&mut self, operation: Operation) -> OperationId {
        let id = self.operations.next_key();
        for operand in &operation.operands {
            self.values[*operand].uses.push(id);
            self.values[*operand].use_count += 1;
        }
        operation.results.iter().for_each(|result| self.values[*result].definition = Some(id));
        self.operations.push(Operation { id, ..operation })
    }

    /// Erases an operation, and all that are inside it.
    pub fn erase(&mut self, id: OperationId) {
        let all: Vec<_> = self.walk(&self[id]).map(|operation| operation.id).collect();
        for id in all {
            if !std::mem::replace(&mut self.operations[id].is_erased, true) {
                let operands = &self.operations[id].operands;
                operands.iter().for_each(|operand| self.values[*operand].use_count -= 1);
            }
        }
    }

    /// Gives an operation an attribute that has no value.
    pub fn mark(&mut self, id: OperationId, name: &str) {
        self.operations[id].attributes.push((name.into(), Attribute::Unit));
    }

    /// Takes erased operations out of their blocks.
    pub fn sweep(&mut self) {
        for block in self.blocks.values_mut() {
            block.operations.retain(|id| !self.operations[*id].is_erased);
        }
    }

    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        let uses = std::mem::take(&mut self.values[old].uses);
        for user in &uses {
            let operands = self.operations[*user].operands.iter_mut();
            operands.filter(|operand| **operand == old).for_each(|operand| *operand = new);
        }
        self.values[new].use_count += std::mem::take(&mut self.values[old].use_count);
        self.values[new].uses.extend(uses);
    }

    /// A copy of an operation. `renamed` has the values to put for others, and gains the copy's own.
    pub fn copy(
        &mut self,
        id: OperationId,
        renamed: &mut HashMap<ValueId, ValueId>,
    ) -> OperationId {
        let mut copy = self[id].clone();
        copy.operands.iter_mut().for_each(|value| *value = *renamed.get(value).unwrap_or(value));
        for block in copy.regions.iter_mut().flatten() {
            let (mut arguments, mut operations) =
                (self[*block].arguments.clone(), self[*block].operations.clone());
            self.rename(&mut arguments, renamed);
            operations.iter_mut().for_each(|id| *id = with_stack(|| self.copy(*id, renamed)));
            *block = self.new_block(Block { arguments, operations });
        }
        self.rename(&mut copy.results, renamed);
        self.add(copy)
    }

    fn rename(&mut self, values: &mut [ValueId], renamed: &mut HashMap<ValueId, ValueId>) {
        for value in values {
            let new = self.new_value(self.type_of(*value));
            renamed.insert(std::mem::replace(value, new), new);
        }
    }

    /// The blocks inside an operation, outer ones first.
    pub fn blocks_in(&self, parent: &Operation) -> Vec<BlockId> {
        self.walk(parent)
            .flat_map(|operation| operation.regions.iter().flatten().copied())
            .collect()
    }
}
