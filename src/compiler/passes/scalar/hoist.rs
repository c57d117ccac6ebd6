//! Takes out of each loop what is the same in every pass: arithmetic and loads before it, and stores
//! to one address after it.

use cranelift_codegen::ir::{Inst, InstructionData as Data, Opcode, StackSlotData, StackSlotKind};
use cranelift_codegen::ir::{Value, condcodes::IntCC, types::I64};

use super::flow::{Flow, Loop};
use super::variable::Variable;
use super::{Access, Body, Maker, simplify};
use crate::compiler::analysis::places::{Base, Holds};

/// Each load is compared with each writer, so a loop with more keeps its loads.
const MOST_WRITERS: usize = 400;
/// There are no registers for more.
const MOST_KEPT: usize = 16;

pub fn run(body: &mut Body) {
    let flow = Flow::prepared(body);
    if flow.loops.is_empty() {
        return;
    }
    for own in flow.loops.iter().rev() {
        hoist(body, &flow, own);
    }
    simplify(body);
    let flow = Flow::prepared(body);
    let mut has_kept = false;
    for own in flow.loops.iter().rev() {
        hoist(body, &flow, own);
        has_kept |= keep_in_registers(body, &flow, own);
    }
    if has_kept {
        simplify(body);
        let flow = Flow::prepared(body);
        flow.loops.iter().rev().for_each(|own| hoist(body, &flow, own));
    }
}

fn hoist(body: &mut Body, flow: &Flow, own: &Loop) {
    let (entry, mut writers) = (own.entry(body), own.insts(body));
    writers.retain(|inst| body.is_writer(*inst));
    let is_quiet = writers.iter().all(|inst| body.access(*inst).is_some());
    for &block in &own.blocks {
        let is_cold = body.func.layout.is_cold(block) && !body.func.layout.is_cold(own.header);
        let is_sure = flow.always_reaches(own, block);
        for inst in body.insts(block).into_iter().filter(|_| !is_cold) {
            let is_fixed = |value: &Value| flow.is_invariant(body, own, *value);
            let can_move = || match body.access(inst) {
                Some(load @ Access { stored: None, .. }) => {
                    (is_sure || body.places(&load).iter().all(|it| it.exists))
                        && writers.len() <= MOST_WRITERS
                        && !writers.iter().any(|writer| body.may_write(*writer, &load))
                }
                _ => body.is_arithmetic(inst) || is_sure && is_quiet && body.is_pure_call(inst),
            };
            if body.func.dfg.inst_args(inst).iter().all(is_fixed) && can_move() {
                body.func.layout.remove_inst(inst);
                body.func.layout.insert_inst(inst, entry);
            }
        }
    }
}

/// Whether it found any word that the loop stores, and touches in no other way.
fn keep_in_registers(body: &mut Body, flow: &Flow, own: &Loop) -> bool {
    let mut all = own.insts(body);
    all.retain(|inst| body.is_writer(*inst) || body.data(*inst).opcode().can_load());
    let mut stores: Vec<Access> = Vec::new();
    for store in all.iter().filter_map(|inst| body.access(*inst)).filter(|it| it.stored.is_some()) {
        let is_number = body.places(&store).iter().all(|it| it.holds == Holds::Data);
        let is_new = !stores.iter().any(|known| known.is_at(&store));
        if is_number && is_new && store.ty.bits() <= 64 && flow.is_invariant(body, own, store.base)
        {
            stores.push(store);
        }
    }
    let mut count = 0;
    for store in stores.iter().take(4 * MOST_KEPT) {
        all.retain(|inst| body.func.layout.inst_block(*inst).is_some());
        if count < MOST_KEPT && keep(body, flow, own, &all, store).is_some() {
            count += 1;
        }
    }
    if count > 0 {
        body.func.dfg.resolve_all_aliases();
    }
    count > 0
}

fn keep(body: &mut Body, flow: &Flow, own: &Loop, all: &[Inst], store: &Access) -> Option<()> {
    let mut accesses = Vec::new();
    for &inst in all {
        match body.access(inst).filter(|it| it.is_at(store)) {
            Some(access) => accesses.push(access),
            None if body.may_write(inst, store) || body.may_read(inst, store) => return None,
            None => {}
        }
    }
    let is_sure = |access: &Access| {
        body.func.layout.inst_block(access.inst).is_some_and(|it| flow.always_reaches(own, it))
    };
    let places = body.places(store);
    (accesses.iter().any(is_sure) || places.iter().all(|it| it.exists)).then_some(())?;
    // Other memory may be constant, or another thread's.
    let can_write = accesses.iter().any(|it| it.stored.is_some() && is_sure(it))
        || places.iter().all(|it| matches!(it.base, Base::Local { .. }));
    let Data::Store { flags, offset, .. } = body.data(store.inst) else { return None };
    let mut note = body.note(store.inst)?.clone();
    note.reads = note.writes.clone();
    let (note, entry) = (Some(std::rc::Rc::new(note)), own.entry(body));

    let load = Data::Load { opcode: Opcode::Load, arg: store.base, flags, offset };
    let load = Maker::new(body, entry).insert(load, store.ty);
    body.notes.instructions[load] = note.clone();
    let first = body.result(load);
    let mut variable = Variable::new(body, &flow.graph, (own.preheader, first), &accesses);
    for &(_, exit) in &own.exits {
        let (last, start) = (variable.at_start(body, exit), body.insts(exit)[0]);
        let mut maker = Maker::new(body, start);
        let base = match can_write {
            true => store.base,
            false => unless_equal(&mut maker, [first, last], store),
        };
        let data = Data::Store { opcode: Opcode::Store, args: [last, base], flags, offset };
        let inst = maker.insert(data, store.ty);
        body.notes.instructions[inst] = note.clone();
    }
    Some(())
}

/// The store's base, or if the values have the same bits, one that sends it to a spare slot.
fn unless_equal(maker: &mut Maker, values: [Value; 2], store: &Access) -> Value {
    let [a, b] = values.map(|it| {
        let value = maker.body.func.dfg.resolve_aliases(it);
        if store.ty.is_int() { value } else { maker.reinterpret(value, store.ty.as_int()) }
    });
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
    let stack_slot = maker.body.func.create_sized_stack_slot(slot);
    let spare = maker
        .make(Data::StackAddr { opcode: Opcode::StackAddr, stack_slot, offset: 0.into() }, I64);
    let (spare, is_equal) =
        (maker.with_number(Opcode::Iadd, spare, -store.offset), maker.compare(IntCC::Equal, a, b));
    maker.select(is_equal, spare, store.base)
}
