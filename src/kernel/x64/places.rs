//! Where each value is at one point of the code: in a register, on the stack, or both.

use cranelift_codegen::entity::SecondaryMap;

use super::assemble::Assembler;
use super::function::{Function, Home};
use super::instruction::{Bank, Base, Instruction, Register, Source, Virtual};
use super::opcodes::{KMOVQ, KMOVQ_TO, MOV, MOV_NUMBER, MOV_TO, VMOVAPS, VXORPS};

/// The next use of a value that has none.
pub const NEVER: u32 = u32::MAX;
/// The registers that a function must give back as they came: `rbx` and `r12` to `r15`.
pub const KEPT: [Register; 5] =
    [Register(3), Register(12), Register(13), Register(14), Register(15)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub offset: i32,
    /// Whether it has room for a whole vector, and not only for 8 bytes.
    pub is_large: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub register: Option<Register>,
    pub slot: Option<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    Slot(i32),
    Home(Home),
}

impl Location {
    pub fn source(self) -> Option<Source<Register>> {
        match self {
            Self::Register(register) => Some(Source::Register(register)),
            Self::Slot(offset) => Some(Source::Memory(Base::Locals, offset)),
            Self::Home(home) => home.memory(),
        }
    }
}

pub struct Places {
    pub function: Function,
    pub code: Assembler,
    pub of: SecondaryMap<Virtual, Place>,
    pub next_use: SecondaryMap<Virtual, u32>,
    holders: [Option<Virtual>; Register::COUNT],
    occupied: u64,
    /// The registers of each bank that values may have.
    banks: [u64; 3],
    vector_bytes: u32,
    slots: Vec<Slot>,
    /// The small ones, and the large.
    free_slots: [Vec<Slot>; 2],
}

impl Places {
    pub fn new(function: Function, vector_bytes: usize) -> Self {
        let vectors = (if vector_bytes == 64 { 0xffff_ffff } else { 0xffff }) << 16;
        let kept = KEPT.iter().filter(|_| function.may_unwind);
        let words =
            kept.chain(&[Register::RSP, Register::RBP]).fold(0xffff, |all, it| all & !it.bit());
        Self {
            code: Assembler::new(function.blocks.len()),
            of: SecondaryMap::with_capacity(function.values.len()),
            next_use: SecondaryMap::with_default(NEVER),
            holders: [None; Register::COUNT],
            occupied: 0,
            // Mask register 0 stands for no mask.
            banks: [words, vectors & !Register::SCRATCH.bit(), 0xfe << 48],
            vector_bytes: vector_bytes as u32,
            slots: Vec::new(),
            free_slots: Default::default(),
            function,
        }
    }

    /// The registers that a value may have.
    pub fn bank_of(&self, value: Virtual) -> u64 {
        self.banks[self.function.values[value].bank as usize]
    }

    pub fn has_free_register(&self, value: Virtual) -> bool {
        self.bank_of(value) & !self.occupied != 0
    }

    /// Starts from these places alone.
    pub fn reset(&mut self, places: &[(Virtual, Place)]) {
        (0..Register::COUNT as u8).for_each(|register| self.vacate(Register(register)));
        let mut is_taken = vec![false; self.function.locals as usize / 8 + 1];
        for (value, place) in places {
            self.of[*value] = *place;
            place.register.inspect(|register| self.hold(*value, *register));
            place.slot.inspect(|slot| is_taken[slot.offset as usize / 8] = true);
        }
        self.free_slots.iter_mut().for_each(Vec::clear);
        for slot in self.slots.iter().rev().filter(|slot| !is_taken[slot.offset as usize / 8]) {
            self.free_slots[usize::from(slot.is_large)].push(*slot);
        }
    }

    pub fn hold(&mut self, value: Virtual, register: Register) {
        (self.holders[usize::from(register.0)], self.of[value].register) =
            (Some(value), Some(register));
        self.occupied |= register.bit();
    }

    /// Forgets what a register holds.
    pub fn vacate(&mut self, register: Register) {
        if let Some(value) = self.holders[usize::from(register.0)].take() {
            self.of[value].register = None;
            self.occupied &= !register.bit();
        }
    }

    /// Frees the register and the slot of a value that has no next use.
    pub fn release(&mut self, value: Virtual) {
        self.of[value].register.inspect(|register| self.vacate(*register));
        self.of[value].slot.take().inspect(|slot| self.give_back(*slot));
    }

    pub fn take_slot(&mut self, is_large: bool) -> Slot {
        self.free_slots[usize::from(is_large)].pop().unwrap_or_else(|| {
            let offset = self.function.reserve(if is_large { self.vector_bytes } else { 8 });
            self.slots.push(Slot { offset, is_large });
            Slot { offset, is_large }
        })
    }

    pub fn give_back(&mut self, slot: Slot) {
        self.free_slots[usize::from(slot.is_large)].push(slot);
    }

    /// Where a value is most quickly had.
    pub fn location(&self, value: Virtual) -> Location {
        match (self.of[value], self.function.home(value)) {
            (Place { register: Some(register), .. }, _) => Location::Register(register),
            (_, Some(home)) => Location::Home(home),
            (Place { slot, .. }, None) => {
                Location::Slot(slot.expect("a live value is somewhere").offset)
            }
        }
    }

    /// Empties a register, and keeps its value.
    pub fn evict(&mut self, register: Register) {
        let Some(value) = self.holders[usize::from(register.0)] else { return };
        if self.of[value].slot.is_none() && self.function.home(value).is_none() {
            let slot = self.take_slot(self.function.values[value].bytes > 8);
            self.of[value].slot = Some(slot);
            self.copy(value, Location::Slot(slot.offset), Location::Register(register));
        }
        self.vacate(register);
    }

    /// An empty register for a value. If need be it is the one whose next use is furthest away.
    pub fn take_register(
        &mut self,
        value: Virtual,
        locked: u64,
        wished: Option<Register>,
    ) -> Register {
        let allowed = self.bank_of(value) & !locked;
        let free = allowed & !self.occupied;
        if free != 0 {
            return wished
                .filter(|it| free & it.bit() != 0)
                .unwrap_or(Register(free.trailing_zeros() as u8));
        }
        let distance = |register: &Register| match self.holders[usize::from(register.0)] {
            Some(holder) if !is_callers(holder) => self.next_use[holder],
            _ => NEVER,
        };
        let registers =
            (0..Register::COUNT as u8).map(Register).filter(|it| allowed & it.bit() != 0);
        let register = registers.max_by_key(distance).expect("no instruction locks a whole bank");
        self.evict(register);
        register
    }

    /// Copies a value like this one. It leaves the flags alone.
    pub fn copy(&mut self, like: Virtual, to: Location, from: Location) {
        let bytes = usize::from(self.function.values[like].bytes);
        let number = |to| {
            let number = if let Location::Home(Home::Number(number)) = from { number } else { 0 };
            Instruction::new(&MOV_NUMBER, 8, None, to).with(number)
        };
        let instruction = match (to, to.source().unwrap_or(Source::None), from.source()) {
            (Location::Register(to), _, source) => match (to.bank(), source) {
                (Bank::Word, None) => number(Source::None),
                (Bank::Word, Some(source)) => Instruction::new(&MOV, 8, None, source),
                (Bank::Mask, source) => {
                    Instruction::new(&KMOVQ, 8, None, source.unwrap_or(Source::None))
                }
                (Bank::Vector, None) => Instruction::binary(&VXORPS, 16, to, to),
                (Bank::Vector, Some(Source::Register(from))) => {
                    Instruction::unary(&VMOVAPS, bytes, from)
                }
                (Bank::Vector, Some(memory)) => Instruction::load(bytes, memory),
            }
            .giving(to),
            (_, to, Some(Source::Register(from))) => match from.bank() {
                Bank::Word => Instruction::new(&MOV_TO, 8, Some(from), to),
                Bank::Mask => Instruction::new(&KMOVQ_TO, 8, Some(from), to),
                Bank::Vector => Instruction::store(bytes, from, to),
            },
            (_, to, None) if bytes == 8 => number(to),
            _ => {
                self.copy(like, Location::Register(Register::SCRATCH), from);
                return self.copy(like, to, Location::Register(Register::SCRATCH));
            }
        };
        self.code.put(instruction);
    }
}

/// The first values of a function are what [`KEPT`] held. They are needed only as it returns.
pub fn is_callers(value: Virtual) -> bool {
    (value.as_u32() as usize) < KEPT.len()
}
