//! Keeps in registers the stack slots that are only loaded and stored at constant offsets. Inlining
//! makes such of actual arguments, and unrolling of short arrays.

use std::collections::BTreeMap;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{InstructionData, StackSlot, Value};

use super::variable::Variable;
use super::{Access, Body, Maker, simplify};

/// Each may cost a walk over the blocks.
const MOST_WORDS: usize = 400;
/// A slot may hold the address of another, as a descriptor does.
const ROUNDS: usize = 3;

pub fn run(body: &mut Body) {
    for _ in 0..ROUNDS {
        if !promote(body) {
            return;
        }
        simplify(body);
    }
}

/// Whether it found any.
fn promote(body: &mut Body) -> bool {
    let slot_of = |value: Value| match body.definition(value)? {
        InstructionData::StackAddr { stack_slot, offset, .. } => {
            Some((stack_slot, i64::from(offset)))
        }
        _ => None,
    };
    let mut escapes = SecondaryMap::<StackSlot, bool>::new();
    let mut words: SecondaryMap<StackSlot, BTreeMap<i64, Vec<Access>>> = SecondaryMap::new();
    for inst in body.all_insts() {
        let access = body.access(inst);
        if let Some((access, (slot, start))) = access.and_then(|it| Some((it, slot_of(it.base)?))) {
            words[slot].entry(start + access.offset).or_default().push(access);
        }
        let others = body
            .func
            .dfg
            .inst_values(inst)
            .filter(|it| access.is_none_or(|access| access.stored == Some(*it)));
        others.filter_map(slot_of).for_each(|(slot, _)| escapes[slot] = true);
    }
    let Some(entry) = body.func.layout.entry_block() else { return false };
    let (graph, mut room) = (ControlFlowGraph::with_function(&body.func), MOST_WORDS);
    for slot in Vec::from_iter(body.func.sized_stack_slots.keys()) {
        let words = &words[slot];
        if escapes[slot] || words.len() > room || !are_apart(words) {
            continue;
        }
        room -= words.len();
        body.func.sized_stack_slots[slot].size = 0;
        for accesses in words.values() {
            let ty = accesses.iter().find(|it| it.ty.is_float()).unwrap_or(&accesses[0]).ty;
            let mut maker = Maker::new(body, body.insts(entry)[0]);
            let unset = if ty.is_float() { maker.real(ty, 0.0) } else { maker.integer(ty, 0) };
            Variable::new(body, &graph, (entry, unset), accesses);
        }
    }
    body.func.dfg.resolve_all_aliases();
    room < MOST_WORDS
}

/// Whether each word has one size, and none reaches into the next.
fn are_apart(words: &BTreeMap<i64, Vec<Access>>) -> bool {
    let mut end = i64::MIN;
    words.iter().all(|(start, accesses)| {
        let size = accesses[0].ty.bytes();
        let is_plain = |it: &Access| {
            it.ty.bytes() == size && size <= 8 && it.ty != cranelift_codegen::ir::types::F16
        };
        std::mem::replace(&mut end, start + i64::from(size)) <= *start
            && accesses.iter().all(is_plain)
    })
}
