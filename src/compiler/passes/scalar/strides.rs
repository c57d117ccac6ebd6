//! Steps the addresses of each innermost loop by their strides, where the program computes them from
//! subscripts. What one pass stores for the next stays in a register.

use std::collections::HashMap;

use cranelift_codegen::ir::{InstructionData as Data, Opcode, Value, condcodes::IntCC, types::I64};

use super::evolution::{Affine, Evolution};
use super::flow::{Flow, Loop};
use super::polynomial::Polynomial;
use super::{Access, Body, Maker, dead};

/// Each access is compared with the groups so far.
const MOST_ACCESSES: usize = 400;

/// Accesses that are a constant distance apart.
struct Group {
    affine: Affine,
    members: Vec<(Access, i64)>,
}

pub fn run(body: &mut Body) {
    let flow = Flow::prepared(body);
    if flow.loops.is_empty() {
        return;
    }
    flow.close(body);
    for own in &flow.loops {
        if own.children.is_empty()
            && own.latches.len() == 1
            && !body.func.layout.is_cold(own.header)
        {
            reduce(body, &flow, own);
        }
    }
    body.func.dfg.resolve_all_aliases();
    dead::remove_values(body);
}

/// Adds a parameter to the header, and gives it. `next` makes its value for the next pass.
fn carry(
    body: &mut Body,
    own: &Loop,
    first: Value,
    next: impl FnOnce(&mut Maker, Value) -> Value,
) -> Value {
    let (ty, repeat) = (body.type_of(first), body.terminator(own.latches[0]));
    let parameter = body.func.dfg.append_block_param(own.header, ty);
    let next = next(&mut Maker::new(body, repeat), parameter);
    for (branch, value) in [(own.entry(body), first), (repeat, next)] {
        body.change_edges(branch, own.header, |_, arguments| arguments.push(value));
    }
    parameter
}

fn reduce(body: &mut Body, flow: &Flow, own: &Loop) {
    let mut evolution = Evolution::new(body, flow, vec![own], HashMap::new());
    let (count, entry) = (evolution.count(body, 0), own.entry(body));
    let accesses = own.insts(body).into_iter().filter_map(|inst| body.access(inst));
    let mut moving = Vec::from_iter(accesses.take(MOST_ACCESSES).filter_map(|access| {
        let affine = evolution.affine(body, &access)?;
        (affine.strides[0].constant() != Some(0)).then_some((access, affine))
    }));
    if let Some((count, exit)) = count {
        compute_final_values(body, &evolution, count, exit);
    }
    let all = moving.clone();
    moving.retain(|(load, affine)| forward(body, &evolution, (load, affine), &all).is_none());

    let mut groups: Vec<Group> = Vec::new();
    for (access, affine) in moving {
        let distance = |group: &Group| {
            let distance = affine.start.plus(&group.affine.start, -1).constant()?;
            (group.affine.strides == affine.strides && distance.unsigned_abs() < 1 << 28)
                .then_some(distance)
        };
        match groups.iter_mut().find_map(|group| Some((distance(group)?, group))) {
            Some((distance, group)) => group.members.push((access, distance)),
            None => groups.push(Group { affine, members: vec![(access, 0)] }),
        }
    }

    // An addressing mode can scale the number of passes. Other strides each get a running offset.
    let zero = Maker::new(body, entry).integer(I64, 0);
    let mut next_pass = zero;
    let passes = carry(body, own, zero, |maker, passes| {
        next_pass = maker.with_number(Opcode::Iadd, passes, 1);
        next_pass
    });
    let (mut offsets, mut uses_passes) = (HashMap::<&Polynomial, Value>::new(), false);
    for group in &groups {
        let (stride, leader) = (&group.affine.strides[0], group.members[0].0);
        let maker = &mut Maker::new(body, entry);
        let start = evolution.first_address(maker, &leader, &group.affine);
        let (start, more) = Some(maker.split(start))
            .filter(|it| it.1.unsigned_abs() < 1 << 28)
            .unwrap_or((start, 0));
        let step = stride.compute(maker);
        let advance = |maker: &mut Maker, it| maker.binary(Opcode::Iadd, it, step);
        let is_alone = groups.iter().filter(|it| it.affine.strides[0] == *stride).count() == 1;
        let (base, index, shift) = match stride.constant() {
            Some(size @ (1 | 2 | 4 | 8)) => (start, passes, size.ilog2()),
            _ if is_alone => (carry(body, own, start, advance), zero, 0),
            _ => (
                start,
                *offsets.entry(stride).or_insert_with(|| carry(body, own, zero, advance)),
                0,
            ),
        };
        uses_passes |= index == passes;
        for (access, distance) in &group.members {
            let maker = &mut Maker::new(body, access.inst);
            let scaled = maker.with_number(Opcode::Ishl, index, shift.into());
            let address = maker.binary(Opcode::Iadd, base, scaled);
            if let Data::Load { arg, offset, .. } | Data::Store { args: [_, arg], offset, .. } =
                &mut body.func.dfg.insts[access.inst]
            {
                (*arg, *offset) = (address, ((leader.offset + more + distance) as i32).into());
            }
        }
    }
    let repeat = body.terminator(own.latches[0]);
    if let (Some((count, _)), Data::Brif { opcode, mut blocks, .. }, true) =
        (count, body.data(repeat), uses_passes)
    {
        blocks.sort_by_key(|edge| body.target(*edge) != own.header);
        let arg = Maker::new(body, repeat).compare(IntCC::NotEqual, next_pass, count);
        body.func.dfg.insts[repeat] = Data::Brif { opcode, arg, blocks };
    }
}

/// So that an index which only addresses need not be counted.
fn compute_final_values(
    body: &mut Body,
    evolution: &Evolution,
    count: Value,
    exit: cranelift_codegen::ir::Block,
) {
    let own = evolution.outermost();
    let (mut values, entry) = (body.passed(own.latches[0], exit), own.entry(body));
    let maker = &mut Maker::new(body, entry);
    let last = maker.with_number(Opcode::Iadd, count, -1);
    for value in &mut values {
        if maker.body.type_of(*value).is_int() && evolution.is_computable(maker.body, *value) {
            *value = evolution.compute(maker, *value, &[last]);
        }
    }
    body.change_edges(body.terminator(own.latches[0]), exit, |_, all| *all = values.clone());
}

/// Removes a load of what the pass before has stored.
fn forward(
    body: &mut Body,
    evolution: &Evolution,
    (load, affine): (&Access, &Affine),
    all: &[(Access, Affine)],
) -> Option<()> {
    let (own, stride) = (evolution.outermost(), &affine.strides[0]);
    load.stored.is_none().then_some(())?;
    let (position, (store, _)) = all.iter().enumerate().find(|(_, (store, at))| {
        (store.stored.is_some() && store.ty == load.ty && at.strides == affine.strides)
            && at.start == affine.start.plus(stride, 1)
    })?;
    let is_sure = |it: &Access| {
        body.func
            .layout
            .inst_block(it.inst)
            .is_some_and(|it| evolution.flow.always_reaches(own, it))
    };
    // A stride that is not known may be zero.
    let is_apart = stride.constant().is_some_and(|it| it.unsigned_abs() >= load.ty.bytes().into())
        || all[..position].iter().any(|(it, _)| it.inst == load.inst);
    let is_only =
        own.insts(body).into_iter().all(|it| it == store.inst || !body.may_write(it, load));
    (is_sure(load) && is_sure(store) && is_apart && is_only).then_some(())?;

    let Data::Load { opcode, flags, offset, .. } = body.data(load.inst) else { return None };
    let (entry, stored) = (own.entry(body), body.access(store.inst)?.stored?);
    let maker = &mut Maker::new(body, entry);
    let arg = evolution.first_address(maker, load, affine);
    let first = maker.insert(Data::Load { opcode, arg, flags, offset }, load.ty);
    body.notes.instructions[first] = body.notes.instructions[load.inst].clone();
    let carried = carry(body, own, body.result(first), |_, _| stored);
    body.replace_by(load.inst, carried);
    Some(())
}
