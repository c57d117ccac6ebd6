//! What a classifier produces: the machine-level form of a call.

use super::planner::{Planner, require_within_limits};
use super::{aarch64, flang, i386, ppc64le, riscv64, s390x, x64_system_v, x64_windows};
use crate::error::{Result, ensure};
use crate::target::{Abi, Target};
use crate::types::{CType, Prototype};

/// Whose rules a call follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    /// The platform's C ABI. Flang's runtime, gfortran and C compilers follow it.
    #[default]
    C,
    /// What Flang emits for procedures that it compiles, `BIND(C)` ones included.
    Flang,
}

/// Where every byte of a call's arguments and result goes, on one target. It displays as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPlan {
    target: Target,
    convention: Convention,
    prototype: Prototype,
    places: Places,
}

/// What a classifier fills in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Places {
    pub arguments: Vec<Slot>,
    pub extras: Vec<Slot>,
    pub results: Vec<Slot>,
    pub stack_alignment: Option<u32>,
}

/// One machine-level argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// What it carries.
    pub content: Content,
    /// The type that carries it.
    pub machine: Machine,
    /// How it is widened to fill its register.
    pub extension: Extension,
    /// Where the ABI puts it.
    pub location: Location,
}

/// A value in a prototype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The argument at this position, from 0.
    Argument(usize),
    /// The result.
    Result,
}

/// What a [`Slot`] carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Some bytes of a value. If they do not fill the slot, they are its least significant.
    /// Of a variadic argument, they are bytes of the value that C promotes it to.
    Piece {
        /// The value.
        of: Operand,
        /// The first byte, in the value's layout in memory.
        offset: u32,
        /// The number of bytes.
        size: u32,
    },
    /// The address of a copy of an argument, or of the place for the result.
    Address(Operand),
    /// Nothing: it uses up a register or stack space that the ABI skips.
    Padding,
    /// This number: how many vector registers a variadic call uses.
    VectorCount(u8),
}

/// The type of a [`Slot`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Machine {
    /// An integer or pointer of this many bytes.
    Integer(u32),
    /// An IEEE number of this many bytes.
    Float(u32),
    /// A 16-byte vector.
    Vector,
    /// A register of the x87 stack, which Cranelift does not know.
    X87,
    /// This many bytes, copied onto the stack.
    Block(u32),
}

/// How an integer is widened to fill its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// The other bits are undefined.
    None,
    /// By its sign.
    Sign,
    /// With zeros.
    Zero,
}

/// Where a [`Slot`] is at the moment of the call or return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// In the register of this name.
    Register(&'static str),
    /// This many bytes into the stack's argument area.
    Stack(u32),
}

impl CallPlan {
    /// Classifies a prototype.
    ///
    /// It refuses a type that the target or the convention lacks, and more than 4,096 arguments or
    /// 64 MiB of values.
    pub fn new(target: &Target, convention: Convention, prototype: &Prototype) -> Result<Self> {
        let mut types = prototype.parameters().iter().chain(prototype.result());
        ensure!(
            !(prototype.is_variadic() && types.any(|ty| *ty == CType::Character)),
            Unsupported,
            "a variadic call has no place for the hidden length of a character; pass a `ptr`"
        );
        require_within_limits(target, prototype)?;
        if convention == Convention::Flang {
            flang::require_emitted(target, prototype)?;
        }
        let classify = match target.abi() {
            Abi::X64SystemV => x64_system_v::classify,
            Abi::X64Windows => x64_windows::classify,
            Abi::Aapcs64 | Abi::Arm64Apple | Abi::Arm64Windows => aarch64::classify,
            Abi::Riscv64 => riscv64::classify,
            Abi::S390x => s390x::classify,
            Abi::I386 => i386::classify,
            Abi::Ppc64le => ppc64le::classify,
        };
        let places = Planner::run(target, convention, prototype, classify)?;
        Ok(Self { target: target.clone(), convention, prototype: prototype.clone(), places })
    }

    /// The target.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The convention.
    pub fn convention(&self) -> Convention {
        self.convention
    }

    /// The prototype.
    pub fn prototype(&self) -> &Prototype {
        &self.prototype
    }

    /// The machine-level arguments, in the order of the signature.
    pub fn arguments(&self) -> &[Slot] {
        &self.places.arguments
    }

    /// What a variadic call on x86-64 must also put in registers, and no signature can say.
    /// [`Emitter::call`](crate::Emitter::call) sees to it.
    pub fn extra_arguments(&self) -> &[Slot] {
        &self.places.extras
    }

    /// The alignment that the arguments on the stack need, if that is more than the usual 16
    /// bytes. No signature can say this either, and [`Emitter::call`](crate::Emitter::call) sees
    /// to it.
    pub fn stack_alignment(&self) -> Option<u32> {
        self.places.stack_alignment
    }

    /// The machine-level results.
    pub fn results(&self) -> &[Slot] {
        &self.places.results
    }
}

impl Slot {
    pub(crate) fn operand(&self) -> Option<Operand> {
        match self.content {
            Content::Piece { of, .. } | Content::Address(of) => Some(of),
            Content::Padding | Content::VectorCount(_) => None,
        }
    }
}
