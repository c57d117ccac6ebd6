//! What a shared library's file tells before it is loaded.

use std::{fs::File, path::Path};

use elf::{ElfStream, endian::AnyEndian};

use crate::error::{Result, ensure};

type Elf = ElfStream<AnyEndian, File>;

/// `None` for a file of another format, which is left to the system's loader.
fn open(path: &Path) -> Option<Elf> {
    Elf::open_stream(File::open(path).ok()?).ok()
}

/// The loader maps a library without looking at its size, and a missing page raises SIGBUS.
pub(super) fn require_whole(path: &Path) -> Result<()> {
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

/// How a library stands to Flang's runtime.
#[cfg(feature = "runtime")]
#[derive(Default)]
pub(super) struct Origin {
    /// The release that compiled it, which Flang 19 does not record.
    pub flang: Option<u32>,
    /// It holds a copy of the runtime.
    pub carries_runtime: bool,
    /// It calls the runtime through the loader, which can then bind it to another copy.
    pub binds_late: bool,
}

#[cfg(feature = "runtime")]
impl Origin {
    pub fn of(path: &Path) -> Self {
        let Some(mut elf) = open(path) else { return Self::default() };
        let flang = after(&mut elf, ".comment", "flang version ")
            .and_then(|rest| String::from_utf8_lossy(rest).split('.').next()?.parse().ok());
        // Every part of the runtime that can fail brings this text, even if its symbols are hidden.
        let carries_runtime =
            after(&mut elf, ".rodata", "\nfatal Fortran runtime error\0").is_some();
        Self { flang, carries_runtime, binds_late: binds_late(&mut elf).unwrap_or(false) }
    }
}

/// What follows a text in a section.
#[cfg(feature = "runtime")]
fn after<'a>(elf: &'a mut Elf, section: &str, text: &str) -> Option<&'a [u8]> {
    let header = *elf.section_header_by_name(section).ok()??;
    let (bytes, _) = elf.section_data(&header).ok()?;
    let start = bytes.windows(text.len()).position(|window| window == text.as_bytes())?;
    bytes.get(start + text.len()..)
}

#[cfg(feature = "runtime")]
fn binds_late(elf: &mut Elf) -> Option<bool> {
    let mut bound = Vec::new();
    for header in elf.section_headers().clone() {
        if header.sh_type == elf::abi::SHT_RELA {
            bound.extend(
                elf.section_data_as_relas(&header).ok()?.map(|relocation| relocation.r_sym),
            );
        }
    }
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let name = |index: u32| names.get(symbols.get(index as usize).ok()?.st_name as usize).ok();
    Some(bound.into_iter().filter_map(name).any(super::library::is_runtime_entry))
}
