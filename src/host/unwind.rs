//! DWARF's description of stack frames, which lets panics, debuggers and profilers pass through.

use cranelift_codegen::gimli::write::{Address, EhFrame, FrameTable, Writer};
use cranelift_codegen::gimli::write::{CallFrameInstruction, FrameDescriptionEntry};
use cranelift_codegen::gimli::{DwEhPe, X86_64};
use cranelift_codegen::isa::TargetIsa;
use target_lexicon::{Architecture, BinaryFormat, Triple};

use crate::clif::define::Unwind;
use crate::error::{Result, error};

/// Writes the `.eh_frame` section for some functions, with their addresses in that encoding.
pub(super) fn eh_frame<'u, W: Writer>(
    isa: &dyn TargetIsa,
    encoding: DwEhPe,
    functions: impl Iterator<Item = (Address, &'u Unwind)>,
    writer: W,
) -> Result<W> {
    let Some(mut common) = isa.create_systemv_cie() else { return Ok(writer) };
    common.fde_address_encoding = encoding;
    let (mut table, mut section) = (FrameTable::default(), EhFrame(writer));
    let common = table.add_cie(common);
    let write = || {
        for (address, unwind) in functions {
            match *unwind {
                Unwind::Described(ref info) => table.add_fde(common, info.to_fde(address)),
                Unwind::FramePointer(length) => table.add_fde(common, by_pointer(address, length)),
                #[cfg(feature = "compiler")]
                Unwind::Encoded(ref bytes) => {
                    // The common entry has its length first. In the other, two words precede the address.
                    let at =
                        bytes.first_chunk().map_or(0, |it| u32::from_ne_bytes(*it)) as usize + 12;
                    section.write(&bytes[..at])?;
                    section.write_eh_pointer(address, encoding, 8)?;
                    section.write(&bytes[at + 8..])?;
                }
            }
        }
        table.write_eh_frame(&mut section)
    };
    write().map(|()| section.0).map_err(|cause| error!(Module, "cannot write .eh_frame: {cause}"))
}

/// What [`Unwind::Encoded`] holds. It serves only sections whose addresses are absolute.
#[cfg(feature = "compiler")]
pub(super) fn encode(isa: &dyn TargetIsa, unwind: &Unwind) -> Result<Vec<u8>> {
    use cranelift_codegen::gimli::{DW_EH_PE_absptr, NativeEndian, write::EndianVec};
    let (only, section) =
        ([(Address::Constant(0), unwind)], EndianVec::new(NativeEndian::default()));
    eh_frame(isa, DW_EH_PE_absptr, only.into_iter(), section).map(EndianVec::into_vec)
}

/// The frame of code that came as bytes, if it starts with `push rbp; mov rbp, rsp`.
pub(super) fn recognise(code: &[u8], triple: &Triple) -> Option<Unwind> {
    let is_known = (triple.architecture, triple.binary_format)
        == (Architecture::X86_64, BinaryFormat::Elf)
        && code.starts_with(&[0x55, 0x48, 0x89, 0xe5]);
    u32::try_from(code.len()).ok().filter(|_| is_known).map(Unwind::FramePointer)
}

fn by_pointer(address: Address, length: u32) -> FrameDescriptionEntry {
    let mut entry = FrameDescriptionEntry::new(address, length);
    entry.add_instruction(1, CallFrameInstruction::CfaOffset(16));
    entry.add_instruction(1, CallFrameInstruction::Offset(X86_64::RBP, -16));
    entry.add_instruction(4, CallFrameInstruction::CfaRegister(X86_64::RBP));
    entry
}
