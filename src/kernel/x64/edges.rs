//! What a jump does to the places of values. The first jump to a block decides where that expects
//! its values, and every jump moves them there.

use cranelift_codegen::entity::EntitySet;

use super::instruction::{Register, Virtual};
use super::liveness::{FAR, Needs, pressure};
use super::places::{Location, Place, Places, is_callers};

/// Where a block expects its parameters, and then the other values that it needs.
pub type Expected = Vec<(Virtual, Place)>;

#[derive(Clone, Copy)]
pub struct Move {
    pub like: Virtual,
    pub to: Location,
    pub from: Location,
}

/// Keeps values where they are, if it can. A loop gets what it uses in registers, and room for its
/// own values, so that it is not spilled in each round.
pub fn expect(
    places: &mut Places,
    needs: &[Needs],
    label: usize,
    arguments: &[Virtual],
) -> Expected {
    let function = &places.function;
    let (parameters, own) = (&function.blocks[label].parameters, &needs[label]);
    let is_loop = own.predecessors.contains(&label);
    let others = own.values.iter().map(|(value, _)| *value);
    let sources = Vec::from_iter(arguments.iter().copied().chain(others.clone()));
    let mut expected = Expected::from_iter(
        parameters.iter().copied().chain(others).map(|it| (it, Place::default())),
    );
    let count = arguments.len();

    let is_in_register = |value: Virtual| places.of[value].register.is_some();
    let mut wants = Vec::from_iter(sources.iter().enumerate().map(|(place, source)| {
        is_in_register(*source) || place < count && (is_loop || function.home(*source).is_some())
    }));
    if is_loop {
        let mut filled = pressure(function, needs, label);
        for is_last in [false, true] {
            for ((value, distance), wants) in own.values.iter().zip(&mut wants[count..]) {
                if is_callers(*value) == is_last {
                    let filled = &mut filled[function.values[*value].bank as usize];
                    let has_room = *filled < places.bank_of(*value).count_ones() as usize;
                    *wants = has_room && (*wants || *distance < FAR && !is_last);
                    *filled += usize::from(*wants);
                }
            }
        }
    }

    // A value that lives on keeps its place, before a parameter that starts as a copy of it.
    let order = || (count..sources.len()).chain(0..count);
    let mut taken = 0;
    for place in order().filter(|place| wants[*place]) {
        let register = places.of[sources[place]].register.filter(|it| taken & it.bit() == 0);
        taken |= register.map_or(0, Register::bit);
        expected[place].1.register = register;
    }
    for place in (0..sources.len()).filter(|place| wants[*place]) {
        let free = places.bank_of(sources[place]) & !taken;
        if expected[place].1.register.is_none() && free != 0 {
            expected[place].1.register = Some(Register(free.trailing_zeros() as u8));
            taken |= 1 << free.trailing_zeros();
        }
    }

    // If others had to fill a slot as well as a register, that would cost them a store.
    let keeps_both = is_loop || own.predecessors.len() == 1;
    let (mut is_claimed, mut borrowed) = (EntitySet::new(), Vec::new());
    for place in order() {
        let (value, Place { register, slot }) = &mut expected[place];
        let is_large = places.function.values[*value].bytes > 8;
        if places.function.home(*value).is_some()
            || register.is_some() && (place < count || !keeps_both)
        {
            continue;
        }
        let held = places.of[sources[place]].slot.filter(|it| it.is_large >= is_large);
        *slot = held.filter(|_| is_claimed.insert(sources[place]));
        if slot.is_none() && register.is_none() {
            *slot = Some(places.take_slot(is_large));
            borrowed.extend(*slot);
        }
    }
    borrowed.into_iter().for_each(|slot| places.give_back(slot));
    expected
}

/// The moves that bring values to where they are expected.
pub fn moves(places: &Places, expected: &Expected, arguments: &[Virtual]) -> Vec<Move> {
    let mut moves = Vec::new();
    for (number, (like, to)) in expected.iter().enumerate() {
        let source = arguments.get(number).unwrap_or(like);
        let now = places.of[*source];
        let register = to.register.filter(|_| to.register != now.register).map(Location::Register);
        let slot = to.slot.filter(|_| to.slot != now.slot).map(|slot| Location::Slot(slot.offset));
        for to in register.into_iter().chain(slot) {
            moves.push(Move { like: *like, to, from: places.location(*source) });
        }
    }
    moves
}

/// Makes all the moves as if at once.
pub fn perform(places: &mut Places, mut moves: Vec<Move>) {
    let key = |location| match location {
        Location::Register(register) => Some(-1 - i32::from(register.0)),
        Location::Slot(offset) => Some(offset),
        Location::Home(_) => None,
    };
    moves.sort_by_key(|it| key(it.to));
    let writer = |it: &Move| moves.binary_search_by_key(&key(it.from), |other| key(other.to)).ok();
    // For each move, the one that overwrites its source; and how many still read its destination.
    let (mut blocked, mut readers) =
        (Vec::from_iter(moves.iter().map(writer)), vec![0; moves.len()]);
    blocked.iter().flatten().for_each(|writer| readers[*writer] += 1);
    let (mut is_done, mut spare) = (vec![false; moves.len()], None);
    for breaks_cycles in [false, true] {
        for first in 0..moves.len() {
            let mut next = Some(first);
            // Only cycles are left. One move's source is set aside, and the others then follow it.
            if breaks_cycles && !is_done[first] {
                let spare =
                    Location::Slot(*spare.get_or_insert_with(|| places.function.reserve(64)));
                places.copy(moves[first].like, spare, moves[first].from);
                (moves[first].from, next) = (spare, blocked[first].take());
                next.inspect(|writer| readers[*writer] -= 1);
            }
            while let Some(place) = next.filter(|it| !is_done[*it] && readers[*it] == 0) {
                places.copy(moves[place].like, moves[place].to, moves[place].from);
                (is_done[place], next) = (true, blocked[place]);
                next.inspect(|writer| readers[*writer] -= 1);
            }
        }
    }
}
