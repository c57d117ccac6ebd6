//! Gives registers to values, and writes the code, in one pass over each block.
//!
//! Blocks on the usual path come first, so the others bear the cost of agreeing with them. Within a
//! block the value that is spilled is the one whose next use is furthest away.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_codegen::entity::SecondaryMap;

use super::assemble::Rank;
use super::edges::{Expected, Move, expect, moves, perform};
use super::function::{Callee, Function, Origin, Step};
use super::instruction::{Base, Condition, Instruction, Register, Source, Virtual};
use super::liveness::{Needs, needs};
use super::opcodes::{ADD, AND, LEA, MOV_TO, Role, SUB};
use super::places::{KEPT, Location, NEVER, Place, Places};
use super::{Assembled, Heap};

/// A frame is touched this often as it grows, so that it cannot step over the stack's guard.
const PAGE: u32 = 4096;
/// What a use counts as further away, if it is behind a branch that is not the loop's own.
const UNLIKELY: u32 = 1 << 20;

struct Allocator<'h> {
    places: Places,
    heap: Option<&'h Heap>,
    needs: Vec<Needs>,
    expected: Vec<Option<Expected>>,
    ready: BinaryHeap<Reverse<(Rank, usize)>>,
    /// The label and the place of a parameter that a value is passed to.
    passed_to: SecondaryMap<Virtual, Option<(usize, usize)>>,
    /// For the steps of this block, last first: each value that it touches, and that one's next use.
    later_uses: Vec<(Virtual, u32)>,
    marks: Vec<usize>,
}

pub fn allocate(function: Function, vector_bytes: usize, heap: Option<&Heap>) -> Assembled {
    let needs = needs(&function);
    let entry = needs[0].values.iter().map(|(value, _)| {
        let register =
            if let Origin::Entry(it) = function.values[*value].origin { Some(it) } else { None };
        (*value, Place { register, slot: None })
    });
    let mut expected = vec![None; needs.len()];
    expected[0] = Some(entry.collect());
    let mut it = Allocator {
        places: Places::new(function, vector_bytes),
        heap,
        needs,
        expected,
        ready: BinaryHeap::new(),
        passed_to: SecondaryMap::new(),
        later_uses: Vec::new(),
        marks: Vec::new(),
    };
    it.block(0);
    while let Some(Reverse((_, label))) = it.ready.pop() {
        it.block(label);
    }

    let Places { mut code, function, .. } = it.places;
    code.begin((0, 0), None, false);
    code.enter();
    let adjust = |opcode, number| {
        Instruction::new(opcode, 8, None, Source::None).with(number).giving(Register::RSP)
    };
    let mut left = function.locals;
    while left > 0 {
        let step = left.min(PAGE - 64);
        code.put(adjust(&SUB[1], step as i32));
        left -= step;
        code.put(match left {
            0 => adjust(&AND[1], -64),
            _ => Instruction::new(&MOV_TO, 8, Some(Register::RAX), Source::Memory(Base::Locals, 0)),
        });
    }
    code.finish(&function.pool)
}

impl Allocator<'_> {
    /// Odd, so that there is room before each block.
    fn rank(&self, label: usize) -> Rank {
        let block = &self.places.function.blocks[label];
        (block.distance, 2 * block.steps.start as u32 + 1)
    }

    fn block(&mut self, label: usize) {
        let is_loop = self.needs[label].predecessors.contains(&label);
        let rank = self.rank(label);
        self.places.code.begin(rank, Some(label), is_loop);
        self.places.reset(self.expected[label].as_deref().unwrap_or_default());
        self.look_ahead(label);
        for place in self.places.function.blocks[label].steps.clone() {
            let mark = self.marks.pop().unwrap_or(0);
            match self.places.function.steps[place].clone() {
                Step::Nothing => {}
                Step::Do(instruction) => self.instruction(instruction, mark),
                Step::Jump { condition, label: target, arguments } => {
                    self.jump(label, condition, target, &arguments)
                }
                Step::Call { function, argument, result } => self.call(function, argument, result),
                Step::Return(values) => self.leave(&values),
            }
            for (value, next_use) in self.later_uses.drain(mark..) {
                self.places.next_use[value] = next_use;
                if next_use == NEVER {
                    self.places.release(value);
                }
            }
        }
    }

    /// Finds each next use, from the block's end to its start.
    fn look_ahead(&mut self, label: usize) {
        let Places { function, next_use, .. } = &mut self.places;
        let steps = &function.steps[function.blocks[label].steps.clone()];
        for (place, step) in steps.iter().enumerate().rev() {
            let (place, mark) = (place as u32, self.later_uses.len());
            self.marks.push(mark);
            step.for_each_source(|value| self.later_uses.push((value, next_use[value])));
            let sources = mark..self.later_uses.len();
            if let Step::Jump { condition, label: target, arguments } = step {
                let needed = &self.needs[*target].values;
                self.later_uses.extend(needed.iter().map(|(value, _)| (*value, next_use[*value])));
                let start =
                    place + if condition.is_some() && *target != label { UNLIKELY } else { 0 };
                needed.iter().for_each(|(value, distance)| {
                    next_use[*value] = next_use[*value].min(start + distance)
                });
                for (parameter, argument) in arguments.iter().enumerate() {
                    if self.expected[*target].is_some()
                        && (*target == label || self.passed_to[*argument].is_none())
                    {
                        self.passed_to[*argument] = Some((*target, parameter));
                    }
                }
            }
            self.later_uses[sources].iter().for_each(|(value, _)| next_use[*value] = place);
            if let Some(result) = step.result() {
                self.later_uses.push((result, std::mem::replace(&mut next_use[result], NEVER)));
            }
        }
    }

    fn instruction(&mut self, mut it: Instruction<Virtual>, mark: usize) {
        let later_uses = &self.later_uses[mark..];
        let dies = |value| later_uses.contains(&(value, NEVER));
        let places = &mut self.places;
        if let (Role::Commutes, Source::Register(b)) = (it.opcode.role, it.b) {
            let is_held = |value: Virtual| places.of[value].register.is_some();
            let is_better = match (it.a, it.tied) {
                (Some(a), _) => !is_held(a),
                (None, tied) => tied.is_some_and(|tied| !(is_held(tied) && dies(tied))) && dies(b),
            };
            if is_better && is_held(b) {
                it.commute();
            }
        }
        // A sum that must keep both its terms would need a copy first.
        if let (true, Some(a), Source::Register(b)) = (*it.opcode == ADD[0], it.tied, it.b)
            && !dies(a)
            && [a, b].iter().all(|term| places.of[*term].register.is_some())
        {
            it = Instruction {
                opcode: &LEA,
                tied: None,
                b: Source::Memory(Base::Sum(a, b), 0),
                ..it
            };
        }
        let mut locked = it
            .sources()
            .filter_map(|value| places.of[value].register)
            .fold(0, |all, it| all | it.bit());
        let mut fetch = |places: &mut Places, value: Virtual| {
            places.of[value].register.unwrap_or_else(|| {
                let register = places.take_register(value, locked, None);
                places.copy(value, Location::Register(register), places.location(value));
                places.hold(value, register);
                locked |= register.bit();
                register
            })
        };
        let (a, mask) = (it.a.map(|a| fetch(places, a)), it.mask.map(|mask| fetch(places, mask)));
        let b = match it.b {
            Source::None => Source::None,
            Source::Memory(Base::Register(base), offset) => {
                Source::Memory(Base::Register(fetch(places, base)), offset)
            }
            Source::Memory(Base::Sum(base, index), offset) => {
                Source::Memory(Base::Sum(fetch(places, base), fetch(places, index)), offset)
            }
            Source::Memory(Base::Lanes(all), offset) => {
                Source::Memory(Base::Lanes(fetch(places, all)), offset)
            }
            Source::Memory(Base::Locals, offset) => Source::Memory(Base::Locals, offset),
            Source::Memory(Base::Arguments, offset) => Source::Memory(Base::Arguments, offset),
            Source::Memory(Base::Pool, offset) => Source::Memory(Base::Pool, offset),
            Source::Register(b) => {
                let can_stay = (1..=places.function.values[b].bytes).contains(&it.span);
                let should_stay = can_stay && (dies(b) || !places.has_free_register(b));
                let source = places.location(b).source().filter(|_| should_stay);
                source.unwrap_or_else(|| Source::Register(fetch(places, b)))
            }
        };

        let wished = it.result.and_then(|result| self.passed_to[result]);
        let wished =
            wished.and_then(|(label, place)| self.expected[label].as_ref()?[place].1.register);
        let result = it.result.map(|result| {
            let register = match it.tied.map(|tied| (tied, places.of[tied].register)) {
                Some((tied, Some(register))) if dies(tied) => register,
                Some((tied, _)) => {
                    let register = places.take_register(result, locked, wished);
                    places.copy(tied, Location::Register(register), places.location(tied));
                    register
                }
                None => {
                    let mut freed = None;
                    for source in it.sources().filter(|source| dies(*source)) {
                        let register = places.of[source].register.inspect(|it| places.vacate(*it));
                        freed = freed.or(register);
                    }
                    places.take_register(result, 0, wished.or(freed))
                }
            };
            places.vacate(register);
            places.of[result] = Place::default();
            places.hold(result, register);
            register
        });
        let Instruction { opcode, width, span, immediate, .. } = it;
        places.code.put(Instruction {
            opcode,
            width,
            span,
            result,
            tied: None,
            a,
            b,
            mask,
            immediate,
        });
    }

    fn jump(
        &mut self,
        from: usize,
        condition: Option<Condition>,
        label: usize,
        arguments: &[Virtual],
    ) {
        let (here, there) = (self.rank(from), self.rank(label));
        let expected = self.expected[label].get_or_insert_with(|| {
            self.ready.push(Reverse((there, label)));
            expect(&mut self.places, &self.needs, label, arguments)
        });
        let (moves, places) = (moves(&self.places, expected, arguments), &mut self.places);
        let Some(condition) = condition.filter(|_| !moves.is_empty()) else {
            perform(places, moves);
            return places.code.jump(condition, label);
        };
        // A loop's own moves stay in line. Others go before their target, or out of the way.
        let detour = places.code.new_label();
        if label == from {
            places.code.jump(Some(condition.negated()), detour);
        } else {
            places.code.jump(Some(condition), detour);
            let rank = if there.0 > here.0 { (there.0, there.1 - 1) } else { (u8::MAX, 0) };
            places.code.begin(rank, Some(detour), false);
        }
        perform(places, moves);
        places.code.jump(None, label);
        places.code.begin(here, (label == from).then_some(detour), false);
    }

    fn call(&mut self, function: Callee, argument: Virtual, result: Option<Virtual>) {
        let places = &mut self.places;
        let lost = (0..Register::COUNT as u8).map(Register).filter(|it| !KEPT.contains(it));
        lost.for_each(|register| places.evict(register));
        // System V's register, and Windows'.
        for register in [Register::RDI, Register::RCX] {
            places.copy(argument, Location::Register(register), places.location(argument));
        }
        match function {
            Callee::At(it) => {
                places.copy(it, Location::Register(Register::RAX), places.location(it))
            }
            Callee::Heap(which) => {
                places.code.find(self.heap.expect("a kernel that may overlap has a heap"), which)
            }
        }
        places.code.call();
        if let Some(result) = result {
            places.of[result] = Place::default();
            places.hold(result, Register::RAX);
        }
    }

    fn leave(&mut self, values: &[(Virtual, Register)]) {
        let moves = values.iter().map(|(value, register)| Move {
            like: *value,
            to: Location::Register(*register),
            from: self.places.location(*value),
        });
        let moves = moves.filter(|it| it.to != it.from).collect();
        perform(&mut self.places, moves);
        self.places.code.leave();
    }
}
