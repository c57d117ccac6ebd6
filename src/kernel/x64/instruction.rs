//! One instruction, over values or over the registers that they were given.

use cranelift_codegen::entity::entity_impl;

use super::opcodes::{LOAD, Opcode, STORE};

/// A value that has no register yet. It is defined once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Virtual(u32);
entity_impl!(Virtual, "v");

/// The 16 general registers, then the 32 for vectors, then the 8 for masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 56;
    pub const RAX: Self = Self(0);
    pub const RCX: Self = Self(1);
    pub const RDX: Self = Self(2);
    pub const RSP: Self = Self(4);
    pub const RBP: Self = Self(5);
    pub const RDI: Self = Self(7);
    /// No value lives in it, so that memory can be copied at any time.
    pub const SCRATCH: Self = Self::vector(15);

    pub const fn vector(number: u8) -> Self {
        Self(16 + number)
    }

    pub fn bank(self) -> Bank {
        match self.0 {
            ..16 => Bank::Word,
            16..48 => Bank::Vector,
            _ => Bank::Mask,
        }
    }

    /// Its number within its bank.
    pub fn number(self) -> u8 {
        self.0 - [0, 16, 48][self.bank() as usize]
    }

    pub fn bit(self) -> u64 {
        1 << self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Word,
    Vector,
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base<R> {
    Register(R),
    Sum(R, R),
    /// An address in each lane of a vector.
    Lanes(R),
    /// The function's own stack memory, which is aligned for any vector.
    Locals,
    /// The arguments that came on the stack.
    Arguments,
    /// The constants after the code.
    Pool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<R> {
    None,
    Register(R),
    Memory(Base<R>, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<R> {
    pub opcode: &'static Opcode,
    /// The length of its vectors, in bytes.
    pub width: u8,
    /// How many bytes `b` has in memory, or 0 if it cannot be there.
    pub span: u8,
    pub result: Option<R>,
    /// What the result's register must hold beforehand.
    pub tied: Option<R>,
    pub a: Option<R>,
    pub b: Source<R>,
    pub mask: Option<R>,
    pub immediate: Option<i32>,
}

impl<R: Copy> Instruction<R> {
    /// `b` is as long as the vectors are.
    pub fn new(opcode: &'static Opcode, bytes: usize, a: Option<R>, b: Source<R>) -> Self {
        let width = bytes.max(16) as u8;
        Self {
            opcode,
            width,
            span: width,
            result: None,
            tied: None,
            a,
            b,
            mask: None,
            immediate: None,
        }
    }

    pub fn unary(opcode: &'static Opcode, bytes: usize, b: R) -> Self {
        Self::new(opcode, bytes, None, Source::Register(b))
    }

    pub fn binary(opcode: &'static Opcode, bytes: usize, a: R, b: R) -> Self {
        Self::new(opcode, bytes, Some(a), Source::Register(b))
    }

    /// Reads exactly these bytes into a vector register.
    pub fn load(bytes: usize, from: Source<R>) -> Self {
        Self::new(&LOAD[(bytes.ilog2() as usize).min(4)], bytes, None, from).spanning(bytes)
    }

    pub fn store(bytes: usize, value: R, to: Source<R>) -> Self {
        let store = Self::new(&STORE[(bytes.ilog2() as usize).min(4)], bytes, Some(value), to);
        Self { immediate: (bytes < 4).then_some(0), ..store.spanning(bytes) }
    }

    pub fn spanning(self, bytes: usize) -> Self {
        Self { span: bytes as u8, ..self }
    }

    pub fn with(self, immediate: i32) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    pub fn onto(self, tied: R) -> Self {
        Self { tied: Some(tied), ..self }
    }

    pub fn under(self, mask: R) -> Self {
        Self { mask: Some(mask), ..self }
    }

    pub fn giving(self, result: R) -> Self {
        Self { result: Some(result), ..self }
    }

    /// All that it reads.
    pub fn sources(&self) -> impl Iterator<Item = R> + use<R> {
        let b = match self.b {
            Source::Register(it) | Source::Memory(Base::Register(it) | Base::Lanes(it), _) => {
                [Some(it), None]
            }
            Source::Memory(Base::Sum(base, index), _) => [Some(base), Some(index)],
            _ => [None; 2],
        };
        [self.tied, self.a, b[0], b[1], self.mask].into_iter().flatten()
    }

    /// Exchanges `b` and the other operand of an instruction that commutes.
    pub fn commute(&mut self) {
        if let (Some(other), Source::Register(b)) =
            (self.a.as_mut().or(self.tied.as_mut()), &mut self.b)
        {
            std::mem::swap(other, b);
        }
    }
}

/// The low bits of `jcc`'s opcode. Bit 0 negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}
