//! What a shared library's file tells before it is loaded.

use std::{fs::File, path::Path};

use elf::{ElfStream, endian::AnyEndian};

use crate::error::{Result, ensure};

pub(crate) type Elf = ElfStream<AnyEndian, File>;

/// `None` for a file of another format, which is left to the system's loader.
pub(crate) fn open(path: &Path) -> Option<Elf> {
    Elf::open_stream(File::open(path).ok()?).ok()
}

/// The loader maps a library without looking at its size, and a missing page raises SIGBUS.
pub(crate) fn require_whole(path: &Path) -> Result<()> {
    let Ok(mut file) = File::open(path) else { return Ok(()) };
    let mut magic = [0; 4];
    if std::io::Read::read_exact(&mut file, &mut magic).is_err() || magic != elf::abi::ELFMAGIC {
        return Ok(());
    }
    let size = file.metadata().map_or(u64::MAX, |metadata| metadata.len());
    let whole = open(path).is_some_and(|elf| {
        elf.segments()
            .iter()
            .all(|segment| segment.p_offset.saturating_add(segment.p_filesz) <= size)
    });
    ensure!(whole, Load, "cannot load {}: the file is truncated or damaged", path.display());
    Ok(())
}

pub(super) fn section<'e>(elf: &'e mut Elf, name: &str) -> Option<&'e [u8]> {
    let header = *elf.section_header_by_name(name).ok()??;
    Some(elf.section_data(&header).ok()?.0)
}

/// Visits the name of each symbol that the loader sees, with whether the library defines it.
pub(crate) fn dynamic_symbols(elf: &mut Elf, mut visit: impl FnMut(&str, bool)) {
    let Ok(Some((symbols, names))) = elf.dynamic_symbol_table() else { return };
    for symbol in symbols {
        visit(names.get(symbol.st_name as usize).unwrap_or_default(), !symbol.is_undefined());
    }
}
