//! DWARF's description of stack frames, which lets panics, debuggers and profilers pass through.

use cranelift_codegen::gimli::DwEhPe;
use cranelift_codegen::gimli::write::{Address, EhFrame, FrameTable, Writer};
use cranelift_codegen::isa::{TargetIsa, unwind::UnwindInfo};

use crate::error::{Result, error};

/// Writes the `.eh_frame` section for some functions, with their addresses in that encoding.
pub(super) fn eh_frame<'u, W: Writer>(
    isa: &dyn TargetIsa,
    encoding: DwEhPe,
    functions: impl Iterator<Item = (Address, &'u UnwindInfo)>,
    writer: W,
) -> Result<W> {
    let Some(mut common) = isa.create_systemv_cie() else { return Ok(writer) };
    common.fde_address_encoding = encoding;
    let (mut table, mut section) = (FrameTable::default(), EhFrame(writer));
    let common = table.add_cie(common);
    for (address, info) in functions {
        if let UnwindInfo::SystemV(info) = info {
            table.add_fde(common, info.to_fde(address));
        }
    }
    let written = table.write_eh_frame(&mut section);
    written.map(|()| section.0).map_err(|cause| error!(Module, "cannot write .eh_frame: {cause}"))
}
