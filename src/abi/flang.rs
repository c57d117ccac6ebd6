//! What Flang's convention is on every target. Each classifier holds its own target's differences.

use super::planner::Bank;
use crate::error::{Result, ensure};
use crate::target::{Abi, Target};
use crate::types::{CType, Float, Prototype};

/// Refuses what Flang 22 cannot compile: there is no convention to follow.
pub(super) fn require_emitted(target: &Target, prototype: &Prototype) -> Result<()> {
    let abi = target.abi();
    ensure!(abi != Abi::S390x, UnsupportedTarget, "Flang emits no code for {target}");
    for ty in prototype.parameters().iter().chain(prototype.result()) {
        let emitted = match ty {
            CType::Struct(fields) => {
                !matches!(abi, Abi::X64Windows | Abi::Riscv64 | Abi::I386)
                    && fields.declared_alignment() == 1
            }
            CType::Complex(float) => match target.float_format(*float)? {
                Float::F32 | Float::F64 => true,
                Float::F16 | Float::DoubleDouble => false,
                _ => !matches!(abi, Abi::Riscv64 | Abi::I386),
            },
            _ => true,
        };
        ensure!(
            emitted,
            UnsupportedType,
            "Flang neither passes nor returns {ty} by value on {target}"
        );
    }
    Ok(())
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
