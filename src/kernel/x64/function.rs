//! A function before its values have registers.

use std::collections::HashMap;
use std::ops::Range;

use cranelift_codegen::entity::PrimaryMap;
use smallvec::SmallVec;

use super::instruction::{Bank, Base, Condition, Instruction, Register, Source, Virtual};

pub type Virtuals = SmallVec<[Virtual; 6]>;

#[derive(Clone, Debug)]
pub enum Step {
    /// It was not needed.
    Nothing,
    Do(Instruction<Virtual>),
    /// With a condition, the block goes on.
    Jump {
        condition: Option<Condition>,
        label: usize,
        arguments: Virtuals,
    },
    Call {
        function: Callee,
        argument: Virtual,
        result: Option<Virtual>,
    },
    Return(Vec<(Virtual, Register)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// One of the heap's two functions.
    Heap(usize),
    At(Virtual),
}

impl Step {
    pub fn result(&self) -> Option<Virtual> {
        match self {
            Self::Do(instruction) => instruction.result,
            Self::Call { result, .. } => *result,
            _ => None,
        }
    }

    pub fn for_each_source(&self, mut visit: impl FnMut(Virtual)) {
        match self {
            Self::Nothing => {}
            Self::Do(instruction) => instruction.sources().for_each(visit),
            Self::Jump { arguments, .. } => arguments.iter().copied().for_each(visit),
            Self::Call { function: Callee::At(address), argument, .. } => {
                [*address, *argument].into_iter().for_each(visit)
            }
            Self::Call { argument, .. } => visit(*argument),
            Self::Return(values) => values.iter().for_each(|(value, _)| visit(*value)),
        }
    }
}

/// It is entered at its start, and may be left at any step.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub parameters: Virtuals,
    pub steps: Range<usize>,
    pub distance: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Step(usize),
    Parameter {
        label: usize,
        place: usize,
    },
    /// It came in this register.
    Entry(Register),
    /// It is always to be had from there, so it needs no definition, and is never spilled.
    Home(Home),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Pool(i32),
    Argument(i32),
    /// A word, or a vector of zeros.
    Number(i32),
}

impl Home {
    pub fn memory<R>(self) -> Option<Source<R>> {
        match self {
            Self::Pool(offset) => Some(Source::Memory(Base::Pool, offset)),
            Self::Argument(offset) => Some(Source::Memory(Base::Arguments, offset)),
            Self::Number(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Definition {
    pub bank: Bank,
    /// How many are kept if it is spilled: 8, 16, 32 or 64.
    pub bytes: u8,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Function {
    pub values: PrimaryMap<Virtual, Definition>,
    pub steps: Vec<Step>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    /// The bytes of stack that are spoken for.
    pub locals: u32,
    pub pool: Vec<u8>,
    /// Whether a callee may unwind through it. Nothing would then restore a caller's register.
    pub may_unwind: bool,
    constants: HashMap<Vec<u8>, Virtual>,
}

impl Function {
    pub fn value(&mut self, bank: Bank, bytes: usize, origin: Origin) -> Virtual {
        let bytes = if bank == Bank::Vector { bytes.max(8) as u8 } else { 8 };
        self.values.push(Definition { bank, bytes, origin })
    }

    pub fn home(&self, value: Virtual) -> Option<Home> {
        if let Origin::Home(home) = self.values[value].origin { Some(home) } else { None }
    }

    /// The instruction that gives a value.
    pub fn instruction(&self, value: Virtual) -> Option<Instruction<Virtual>> {
        let Origin::Step(step) = self.values[value].origin else { return None };
        if let Step::Do(instruction) = self.steps[step] { Some(instruction) } else { None }
    }

    /// A word has 8 bytes, and a vector 16 or more.
    pub fn constant(&mut self, bytes: Vec<u8>) -> Virtual {
        if let Some(known) = self.constants.get(&bytes) {
            return *known;
        }
        let home = if bytes.iter().all(|byte| *byte == 0) {
            Home::Number(0)
        } else {
            let offset = self.pool.len().next_multiple_of(bytes.len());
            self.pool.resize(offset, 0);
            self.pool.extend(&bytes);
            Home::Pool(offset as i32)
        };
        let bank = if bytes.len() == 8 { Bank::Word } else { Bank::Vector };
        let value = self.value(bank, bytes.len(), Origin::Home(home));
        *self.constants.entry(bytes).or_insert(value)
    }

    /// The offset of new stack memory.
    pub fn reserve(&mut self, bytes: u32) -> i32 {
        let offset = self.locals.next_multiple_of(bytes.next_power_of_two().min(64));
        self.locals = offset + bytes;
        offset as i32
    }

    /// The labels that a block jumps to.
    pub fn successors(&self, label: usize) -> impl Iterator<Item = usize> {
        self.steps[self.blocks[label].steps.clone()].iter().filter_map(|step| match step {
            Step::Jump { label, .. } => Some(*label),
            _ => None,
        })
    }
}
