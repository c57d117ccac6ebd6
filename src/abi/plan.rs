//! What a classifier produces: the machine-level form of a call.

use super::planner::Planner;
use super::{aarch64, flang, i386, ppc64le, riscv64, s390x, x64_system_v, x64_windows};
use crate::error::{Result, ensure};
use crate::target::{Abi, Target};
use crate::types::Prototype;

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
    arguments: Vec<Slot>,
    results: Vec<Slot>,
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
    /// It refuses a variadic one, a type that the target or the convention lacks, and more than
    /// 4,096 arguments or 64 MiB of values.
    pub fn new(target: &Target, convention: Convention, prototype: &Prototype) -> Result<Self> {
        ensure!(
            !prototype.is_variadic(),
            Unsupported,
            "Cranelift cannot make a variadic call; call a wrapper with fixed parameters"
        );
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
        let (arguments, results) = Planner::run(target, convention, prototype, classify)?;
        Ok(Self {
            target: target.clone(),
            convention,
            prototype: prototype.clone(),
            arguments,
            results,
        })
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
        &self.arguments
    }

    /// The machine-level results.
    pub fn results(&self) -> &[Slot] {
        &self.results
    }
}

impl Slot {
    pub(crate) fn operand(&self) -> Option<Operand> {
        match self.content {
            Content::Piece { of, .. } | Content::Address(of) => Some(of),
            Content::Padding => None,
        }
    }
}
