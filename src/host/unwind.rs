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
    for (address, unwind) in functions {
        table.add_fde(common, entry(address, unwind));
    }
    let written = table.write_eh_frame(&mut section);
    written.map(|()| section.0).map_err(|cause| error!(Module, "cannot write .eh_frame: {cause}"))
}

/// The frame of code that came as bytes, if it starts with `push rbp; mov rbp, rsp`.
pub(super) fn recognise(code: &[u8], triple: &Triple) -> Option<Unwind> {
    let is_known = (triple.architecture, triple.binary_format)
        == (Architecture::X86_64, BinaryFormat::Elf)
        && code.starts_with(&[0x55, 0x48, 0x89, 0xe5]);
    u32::try_from(code.len()).ok().filter(|_| is_known).map(Unwind::FramePointer)
}

fn entry(address: Address, unwind: &Unwind) -> FrameDescriptionEntry {
    match *unwind {
        Unwind::Described(ref info) => info.to_fde(address),
        Unwind::FramePointer(length) => {
            let mut entry = FrameDescriptionEntry::new(address, length);
            entry.add_instruction(1, CallFrameInstruction::CfaOffset(16));
            entry.add_instruction(1, CallFrameInstruction::Offset(X86_64::RBP, -16));
            entry.add_instruction(4, CallFrameInstruction::CfaRegister(X86_64::RBP));
            entry
        }
    }
}
