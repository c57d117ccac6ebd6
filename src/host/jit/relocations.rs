//! The relocations that a JIT can apply, as each processor's ELF supplement defines them.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use cranelift_codegen::binemit::Reloc::*;
use cranelift_module::{FuncId, ModuleReloc, ModuleRelocTarget, ModuleResult};

use crate::clif::define::unsupported;

pub(super) fn require_kinds(id: FuncId, relocations: &[ModuleReloc]) -> ModuleResult<()> {
    let mut previous: Option<&ModuleReloc> = None;
    for relocation in relocations {
        let is_known = match relocation.kind {
            Abs4 | Abs8 | X86PCRel4 | X86CallPCRel4 | S390xPCRel32Dbl | S390xPLTRel32Dbl => true,
            X86CallPLTRel4 | X86GOTPCRel4 => true,
            Arm64Call | Aarch64AdrPrelPgHi21 | Aarch64AddAbsLo12Nc => true,
            RiscvCallPlt | RiscvPCRelHi20 => true,
            // It names the place of the upper half, which must come just before it.
            RiscvPCRelLo12I => previous.is_some_and(|upper| {
                upper.kind == RiscvPCRelHi20
                    && matches!(relocation.name, ModuleRelocTarget::FunctionOffset(own, at)
                        if (own, at) == (id, upper.offset))
            }),
            _ => false,
        };
        if !is_known {
            return Err(unsupported(format!("a {:?} relocation in a JIT", relocation.kind)));
        }
        previous = Some(relocation);
    }
    Ok(())
}

/// A stub is eight bytes that jump to the address in the next eight. It serves as an entry of both
/// a PLT and a GOT.
const STUB: usize = 16;
/// `jmp [rip + 2]; ud2`.
const X86_JUMP: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b];
/// `ldr x16, 8; br x16`.
const AARCH64_JUMP: [u8; 8] = [0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6];

pub(super) fn length_with_stubs(length: usize, relocations: &[ModuleReloc]) -> usize {
    let may_need_one =
        |it: &&ModuleReloc| matches!(it.kind, X86CallPLTRel4 | X86GOTPCRel4 | Arm64Call);
    match relocations.iter().filter(may_need_one).count() {
        0 => length,
        stubs => length.next_multiple_of(8) + stubs * STUB,
    }
}

/// Applies the relocations of one definition, in order, where it is to run.
pub(super) struct Patcher<'p> {
    place: &'p mut [u8],
    /// Stubs are made from the end.
    last_stub: usize,
    /// The distance in the last RISC-V upper half.
    upper: u32,
}

impl<'p> Patcher<'p> {
    pub fn new(place: &'p mut [u8]) -> Self {
        Self { last_stub: place.len(), place, upper: 0 }
    }

    /// `None` if the value does not fit.
    pub fn apply(&mut self, relocation: &ModuleReloc, symbol: usize) -> Option<()> {
        let &ModuleReloc { kind, offset, addend, .. } = relocation;
        let (offset, symbol) = (offset as usize, symbol as i64);
        let here = (self.place.as_ptr().addr() + offset) as i64;
        let value = symbol.checked_add(addend).filter(|value| *value >= 0)?;
        let word = |distance: i64| i32::try_from(distance).ok().map(i32::cast_unsigned);
        let distance = value - here;
        let (mask, bits) = match kind {
            Abs8 => {
                self.place[offset..][..8].copy_from_slice(&value.to_ne_bytes());
                return Some(());
            }
            Abs4 => (!0, u32::try_from(value).ok()?),
            X86PCRel4 | X86CallPCRel4 => (!0, word(distance)?),
            X86CallPLTRel4 => {
                let far = || word((self.stub(X86_JUMP, symbol) - here).checked_add(addend)?);
                (!0, word(distance).or_else(far)?)
            }
            X86GOTPCRel4 => {
                (!0, word((self.stub(X86_JUMP, symbol) + 8 - here).checked_add(addend)?)?)
            }
            S390xPCRel32Dbl | S390xPLTRel32Dbl => (!0, word(distance >> 1)?),
            Arm64Call => {
                let near =
                    |distance: i64| (-1 << 27..1 << 27).contains(&distance).then_some(distance);
                let distance =
                    near(distance).or_else(|| near(self.stub(AARCH64_JUMP, value) - here))?;
                (0x03ff_ffff, word(distance)? >> 2)
            }
            Aarch64AdrPrelPgHi21 => {
                let pages = (word((value & !0xfff) - (here & !0xfff))?.cast_signed() >> 12) as u32;
                (0x60ff_ffe0, (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5)
            }
            Aarch64AddAbsLo12Nc => (0xfff << 10, (value as u32) << 10),
            RiscvCallPlt | RiscvPCRelHi20 => {
                self.upper = word(distance)?;
                if kind == RiscvCallPlt {
                    self.set(offset + 4, 0xfff << 20, self.upper << 20);
                }
                // The lower half is signed.
                (!0xfff, word(distance + 0x800)?)
            }
            RiscvPCRelLo12I => (0xfff << 20, self.upper << 20),
            _ => return None,
        };
        self.set(offset, mask, bits);
        Some(())
    }

    fn set(&mut self, offset: usize, mask: u32, bits: u32) {
        if let Some(word) = self.place[offset..].first_chunk_mut() {
            *word = (u32::from_ne_bytes(*word) & !mask | bits & mask).to_ne_bytes();
        }
    }

    /// Makes a stub, and gives its address.
    fn stub(&mut self, jump: [u8; 8], to: i64) -> i64 {
        self.last_stub -= STUB;
        let stub = &mut self.place[self.last_stub..][..STUB];
        stub.copy_from_slice([jump, to.to_ne_bytes()].as_flattened());
        stub.as_ptr().addr() as i64
    }
}
