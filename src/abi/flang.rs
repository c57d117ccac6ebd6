//! What Flang's convention is on every target. Each classifier holds its own target's differences.

use super::planner::Bank;
use crate::error::{Result, ensure};
use crate::target::{Abi, Target};
use crate::types::{CType, Float, Prototype};

/// Refuses what Flang 22 cannot compile, since there is then no convention to follow.
pub(super) fn require_emitted(target: &Target, prototype: &Prototype) -> Result<()> {
    let abi = target.abi();
    ensure!(abi != Abi::S390x, UnsupportedTarget, "Flang emits no code for {target}");
    ensure!(!prototype.is_variadic(), Unsupported, "Flang has no variadic procedures");
    for ty in prototype.parameters().iter().chain(prototype.result()) {
        let emitted = match ty {
            CType::Struct(_) if ty.holds(&is_foreign) => false,
            CType::Struct(_) => match abi {
                Abi::X64Windows | Abi::Riscv64 | Abi::I386 => false,
                // Here Flang drops both the alignment and the padding at the end.
                Abi::Ppc64le => target.layout(ty)?.align < 16,
                _ => true,
            },
            CType::Complex(float) => match target.float_format(*float)? {
                Float::F32 | Float::F64 => true,
                Float::F16 | Float::DoubleDouble => false,
                _ => !matches!(abi, Abi::Riscv64 | Abi::I386),
            },
            // Its register there depends on the processor that Flang compiles for.
            CType::Float(Float::F16) => abi != Abi::I386,
            _ => true,
        };
        ensure!(emitted, UnsupportedType, "Flang has no convention for {ty} by value on {target}");
    }
    Ok(())
}

/// No derived type is like this.
fn is_foreign(ty: &CType) -> bool {
    ty.has_declared_alignment()
        || matches!(ty, CType::Struct(fields) if fields.is_union() || fields.packing().is_some())
}

/// A function that fills in a character result also returns the buffer's address and length.
pub(super) fn character_result_registers(target: &Target) -> Bank {
    Bank(match target.abi() {
        Abi::X64SystemV | Abi::X64Windows => &["rax", "rdx"],
        Abi::Aapcs64 | Abi::Arm64Apple | Abi::Arm64Windows => &["x0", "x1"],
        Abi::Riscv64 => &["a0", "a1"],
        Abi::I386 => &["eax", "edx"],
        Abi::Ppc64le => &["r3", "r4"],
        Abi::S390x => &[],
    })
}

/// How Flang decides on AArch64 whether a struct gets registers: by a count of its own, which takes
/// in the result's address, leaves out registers skipped for alignment, and stops for good as soon
/// as either class is used up.
#[derive(Default)]
pub(super) struct Arm64Count {
    used: [usize; 2],
}

impl Arm64Count {
    const REGISTERS: usize = 8;

    pub fn allows(&self, floating: bool, registers: usize) -> bool {
        self.used[usize::from(floating)] + registers <= Self::REGISTERS
    }

    pub fn add(&mut self, floating: bool, registers: usize) {
        if self.used.iter().all(|used| *used < Self::REGISTERS) {
            self.used[usize::from(floating)] += registers;
        }
    }
}
