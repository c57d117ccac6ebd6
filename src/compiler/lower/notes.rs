//! With `-O`, says of each load, store and call which variables it may touch.

use std::rc::Rc;

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{self, Block, Inst, InstructionData};
use smallvec::smallvec;

use super::context::Context;
use crate::compiler::analysis::places::{Base, Holds, Key, Place, is_address, number_bytes};
use crate::compiler::analysis::{Note, PlaceList, Representation};
use crate::compiler::fir::{Opcode, Operation, Type, ValueId};
use crate::table::Computes;

/// How far the function had got before an operation was lowered.
#[derive(Clone, Copy)]
pub struct Mark {
    instructions: usize,
    slots: usize,
    block: Option<Block>,
}

pub fn mark(cx: &Context) -> Mark {
    let builder = &cx.f.builder;
    let (instructions, slots) =
        (builder.func.dfg.num_insts(), builder.func.sized_stack_slots.len());
    Mark { instructions, slots, block: builder.current_block() }
}

/// Those since the mark that touch memory.
fn accesses(cx: &Context, from: Mark) -> Vec<Inst> {
    let dfg = &cx.f.builder.func.dfg;
    let touches = |inst: &Inst| {
        let opcode = dfg.insts[*inst].opcode();
        opcode.is_call() || matches!(opcode, ir::Opcode::Load | ir::Opcode::Store)
    };
    let all = (from.instructions..dfg.num_insts()).map(Inst::new);
    all.filter(|_| cx.facts.is_optimised).filter(touches).collect()
}

fn scratch() -> Rc<Note> {
    let (reads, writes) = (smallvec![Base::Scratch.into()], smallvec![Base::Scratch.into()]);
    Rc::new(Note { reads, writes, ..Note::default() })
}

/// The code since the mark touches only the lowering's own memory.
pub fn as_scratch(cx: &mut Context, from: Mark) {
    for inst in accesses(cx, from) {
        cx.notes.instructions[inst].get_or_insert_with(scratch);
    }
}

/// The calls since the mark give the same whenever the thread makes them.
pub fn as_pure(cx: &mut Context, from: Mark) {
    for inst in accesses(cx, from) {
        cx.notes.instructions[inst] = Some(Rc::new(Note { is_pure: true, ..Note::default() }));
    }
}

/// The last instruction repeats a loop whose passes are independent.
pub fn as_independent(cx: &mut Context) {
    let last = Inst::new(cx.f.builder.func.dfg.num_insts() - 1);
    cx.notes.instructions[last] = Some(Rc::new(Note { is_independent: true, ..Note::default() }));
}

/// The code since the mark is that of an operation.
pub fn take(cx: &mut Context, operation: &Operation, from: Mark) {
    if let (Opcode::Declare, Some(name), &[variable], true) = (
        operation.opcode,
        operation.optional_text("uniq_name"),
        &operation.results[..],
        cx.facts.is_optimised,
    ) {
        cx.notes.variables.insert(Key::of(name), cx.facts.places.of(cx.fir(), variable));
    }
    let accesses = if operation.regions.is_empty() { accesses(cx, from) } else { Vec::new() };
    if accesses.is_empty() {
        return;
    }
    let note = effects(cx, operation);
    if note.reads.iter().chain(&note.writes).any(|place| place.is_volatile) {
        return;
    }
    let (function, note) = (&*cx.f.builder.func, Rc::new(note));
    let is_own_slot = |address| {
        let made = function.dfg.value_def(address).inst();
        let slot = made.and_then(|inst| function.dfg.insts[inst].stack_slot());
        slot.is_some_and(|slot| slot.index() >= from.slots)
    };
    for inst in accesses {
        let mut own = Note::clone(&note);
        match function.dfg.insts[inst] {
            InstructionData::Store { args: [_, address], .. } if is_own_slot(address) => {
                own = Note::clone(&scratch());
            }
            InstructionData::Store { .. } => own.writes.retain(|it| it.base != Base::Scratch),
            InstructionData::Load { .. } if operation.opcode == Opcode::Call => {
                own.reads = smallvec![Base::Anywhere.into()];
            }
            InstructionData::Load { .. } if function.layout.inst_block(inst) != from.block => {
                own.reads.iter_mut().for_each(|place| place.exists = false);
            }
            _ => {}
        }
        if own.writes.is_empty() && !own.is_pure {
            own.writes.push(Base::Scratch.into());
        }
        cx.notes.instructions[inst] = Some(if own == *note { note.clone() } else { own.into() });
    }
}

fn effects(cx: &Context, operation: &Operation) -> Note {
    use crate::compiler::analysis::Note;
    use Opcode::*;
    let fir = cx.fir();
    let place = |value: ValueId| cx.facts.places.of(fir, value);
    let whole = |value| Place { holds: Holds::Either, exists: false, ..place(value) };
    let anywhere = Place::from(Base::Anywhere);
    let descriptors = Place { holds: Holds::Descriptors, ..anywhere.clone() };
    let (reads, writes) = match (operation.opcode, &operation.operands[..]) {
        (Load, &[from]) => (place(from), Base::Scratch.into()),
        (Store, &[value, to]) if fir.representation(value) == Representation::Box => {
            (descriptors, place(to))
        }
        (Store | SaveResult, &[_, to, ..]) => (anywhere, place(to)),
        (Copy, &[from, to]) | (MemMove, &[to, from, _]) => (whole(from), whole(to)),
        (FreeMem, &[block]) => (Base::Scratch.into(), place(block)),
        (Call | Dispatch, _) => return call(cx, operation),
        (Math(_) | ComplexQuotient | ComplexPower | ComplexIntegerPower, _)
            if operation.operands.iter().all(|it| is_plain(cx, *it)) =>
        {
            return Note { is_pure: true, ..Note::default() };
        }
        (Alloca | StackSave | StackRestore, _) => (Base::Scratch.into(), Base::Scratch.into()),
        (Declare | ArrayCoor | CoordinateOf | BoxAddr | BoxDims | Rebox | Target | Apart, _) => {
            (descriptors, Base::Scratch.into())
        }
        (AllocMem | Embox | ExtractValue | Integer(_) | Real(_) | Inquire(_) | IsPresent, _) => {
            (anywhere, Base::Scratch.into())
        }
        _ => (anywhere.clone(), anywhere),
    };
    Note { reads: smallvec![reads], writes: smallvec![writes], ..Note::default() }
}

/// Whether a call takes and gives such a value in registers.
fn is_plain(cx: &Context, value: ValueId) -> bool {
    let (types, ty) = (cx.types(), cx.fir().type_of(value));
    let part = if let Type::Complex(part) = types[ty] { part } else { ty };
    number_bytes(types, part).is_some_and(|bytes| bytes == 4 || bytes == 8)
}

fn call(cx: &Context, operation: &Operation) -> Note {
    let (fir, name) = (cx.fir(), operation.optional_text("callee").unwrap_or_default());
    let given = |value: ValueId| fir.trace(value, |it| it.opcode == Opcode::Convert);
    let place = |value: ValueId| Place { exists: false, ..cx.facts.places.of(fir, given(value)) };
    let is_of_numbers = |value: ValueId| {
        number_bytes(&fir.types, fir.types.object_element(fir.type_of(given(value)))).is_some()
    };
    let anywhere: PlaceList = smallvec![Base::Anywhere.into()];
    let mut note = Note { reads: anywhere.clone(), ..Note::default() };
    let mut values = operation.operands.iter().chain(&operation.results);
    let is_library = name.starts_with("llvm.")
        || cx.unit.named(name).is_some_and(|it| it.has("fir.runtime") && !name.starts_with('_'));
    match (name, &operation.operands[..]) {
        // The C library's mathematics takes reals. What reads or sets any state does not.
        (_, &[first, ..])
            if is_library
                && matches!(fir.kind_of(first), Type::Real(_) | Type::Complex(_))
                && values.all(|it| is_plain(cx, *it)) =>
        {
            return Note { is_pure: true, ..Note::default() };
        }
        (
            "_FortranACharacterCompareScalar1"
            | "_FortranAIndex1"
            | "_FortranAScan1"
            | "_FortranAVerify1",
            _,
        ) => {}
        ("_FortranAAssign", &[to, from, ..]) if is_of_numbers(to) && is_of_numbers(from) => {
            note.writes = assigned(cx, given(to));
        }
        (_, &[first, ..])
            if Computes::of(name).is_some_and(|it| it != Computes::Reduce)
                && matches!(fir.kind_of(first), Type::Box { .. })
                && is_of_numbers(first)
                && operation.results.len() == 1 =>
        {
            note.reads = smallvec![Place { holds: Holds::Descriptors, ..anywhere[0].clone() }];
            let arrays = operation.operands.iter().filter(|it| is_address(fir, **it));
            note.reads.extend(arrays.map(|it| place(*it)));
        }
        _ => {
            note.writes = anywhere;
            note.arguments =
                operation.operands.iter().map(|it| cx.facts.places.of(fir, *it)).collect();
        }
    }
    note.writes.push(Base::Scratch.into());
    note
}

/// What the runtime writes when it assigns numbers to the descriptor at an address.
fn assigned(cx: &Context, variable: ValueId) -> PlaceList {
    let (fir, places) = (cx.fir(), &cx.facts.places);
    let descriptor = Place { exists: false, ..places.of(fir, variable) };
    let data = match (fir.only_stored(variable), descriptor.is_owner) {
        (Some(boxed), _) => places.of(fir, boxed),
        (_, true)
            if fir.types.attribute(fir.types.pointee(fir.type_of(variable)))
                == crate::Attribute::Allocatable =>
        {
            descriptor.clone()
        }
        _ => Base::Anywhere.into(),
    };
    smallvec![descriptor, Place { holds: Holds::Data, ..data }]
}
