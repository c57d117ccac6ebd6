//! Keeps values out of registers across a long region of code.
//!
//! Cranelift's register allocator visits every live value in every block. A procedure's arguments
//! each add both, so with thousands of them the values have to wait in memory.

use std::collections::HashMap;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Function, Inst, InstBuilder, InstructionData, StackSlot, StackSlotData, StackSlotKind, Type,
    Value, ValueDef,
};

use super::{Emitter, memory::DATA};

/// A region with no more blocks than this is left as it is.
const FEW_BLOCKS: usize = 100;
/// How many instructions after its definition a value may still be used directly.
const NEAR: u32 = 400;

/// Where some code began.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    instruction: u32,
    block: usize,
}

/// A stack slot that values are copied to as soon as they are defined.
pub(super) struct SpillSlot {
    slot: StackSlot,
    pointer: Type,
    offsets: HashMap<Value, i32>,
}

pub(crate) fn begin_region(f: &Emitter) -> Region {
    let dfg = &f.builder.func.dfg;
    Region { instruction: dfg.num_insts() as u32, block: dfg.num_blocks() }
}

/// If the region is long, makes each distant use in it read from memory, and replaces the
/// `results` by what is read at its end.
pub(crate) fn spill_across<'v>(
    f: &mut Emitter,
    region: Region,
    results: impl IntoIterator<Item = &'v mut Value>,
) {
    if f.builder.func.dfg.num_blocks() - region.block <= FEW_BLOCKS {
        return;
    }
    let (end, pointer) = (f.ins().nop(), f.pointer);
    let function = &mut *f.builder.func;
    let uses_of = |user: Inst| {
        let is_distant = |value: &Value| {
            let next = first_after(function, *value).map(Inst::as_u32);
            next.is_some_and(|next| user.as_u32() > next.max(region.instruction) + NEAR)
        };
        (user, function.dfg.inst_values(user).filter(is_distant).collect::<Vec<_>>())
    };
    let uses = (region.instruction..end.as_u32()).map(Inst::from_u32).map(uses_of);
    let uses: Vec<_> = uses.filter(|(_, values)| !values.is_empty()).collect();

    let spill_slot = f.spill_slot.get_or_insert_with(|| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
        SpillSlot { slot: function.create_sized_stack_slot(slot), pointer, offsets: HashMap::new() }
    });
    for (user, values) in uses {
        let copies = spill_slot.read_before(function, user, values);
        function.dfg.map_inst_values(user, |value| copies.get(&value).copied().unwrap_or(value));
    }
    let results: Vec<_> = results.into_iter().collect();
    let copies = spill_slot.read_before(function, end, results.iter().map(|it| **it).collect());
    results.into_iter().for_each(|value| *value = copies[value]);
}

impl SpillSlot {
    fn read_before(
        &mut self,
        function: &mut Function,
        user: Inst,
        values: Vec<Value>,
    ) -> HashMap<Value, Value> {
        let offsets: Vec<_> =
            values.iter().map(|value| self.offset_of(function, *value, user)).collect();
        let mut cursor = FuncCursor::new(function).at_inst(user);
        // An offset in the address itself would be one more value to keep.
        let start = cursor.ins().stack_addr(self.pointer, self.slot, 0);
        // Unless a store comes between two loads, the optimiser keeps the value of the first.
        let number = cursor.ins().iconst(self.pointer, i64::from(user.as_u32()));
        cursor.ins().store(DATA, number, start, 0);
        let read = |(value, offset)| {
            let ty = cursor.func.dfg.value_type(value);
            (value, cursor.ins().load(ty, DATA, start, offset))
        };
        values.into_iter().zip(offsets).map(read).collect()
    }

    fn offset_of(&mut self, function: &mut Function, value: Value, user: Inst) -> i32 {
        *self.offsets.entry(value).or_insert_with(|| {
            let bytes = function.dfg.value_type(value).bytes().next_multiple_of(8);
            let offset = function.sized_stack_slots[self.slot].size as i32;
            function.sized_stack_slots[self.slot].size += bytes;
            let next = first_after(function, value).unwrap_or(user);
            let mut cursor = FuncCursor::new(function).at_inst(next);
            let start = cursor.ins().stack_addr(self.pointer, self.slot, 0);
            cursor.ins().store(DATA, value, start, offset);
            offset
        })
    }
}

/// The first instruction that could use a value. An entry block that only jumps is kept so, for the
/// verifier's sake.
fn first_after(function: &Function, value: Value) -> Option<Inst> {
    let (layout, graph) = (&function.layout, &function.dfg);
    match graph.value_def(value) {
        ValueDef::Param(block, _) => {
            layout.first_inst(block).and_then(|first| match graph.insts[first] {
                InstructionData::Jump { destination, .. }
                    if layout.entry_block() == Some(block) =>
                {
                    layout.first_inst(destination.block(&graph.value_lists))
                }
                _ => Some(first),
            })
        }
        definition => definition.inst().and_then(|defining| layout.next_inst(defining)),
    }
}
