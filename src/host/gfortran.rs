//! Which libraries in this process were built by a gfortran whose descriptors we cannot exchange.
//!
//! Code that needs a later gfortran refers to a weak symbol, which is defined only when the other
//! side is too old. A [`Jit`](super::Jit) then refuses to link it, and elsewhere it reports.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{collections::BTreeMap, fmt, fs::File};

use elf::{ElfStream, abi::STT_FILE, endian::AnyEndian};

use super::Library;
use crate::procedure::{OLD_GFORTRAN, OLDEST_GFORTRAN};

/// Releases 9 to 11 convert each `BIND(C)` descriptor through these, and later ones never do.
const CONVERTERS: [&str; 2] = ["_gfortran_cfi_desc_to_gfc_desc", "_gfortran_gfc_desc_to_cfi_desc"];

#[derive(Clone)]
pub(super) struct Old {
    path: PathBuf,
    /// `None` if the library was stripped of it.
    release: Option<u32>,
}

impl fmt::Display for Old {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let release = self.release.map_or("9, 10 or 11".into(), |release| release.to_string());
        write!(
            f,
            "gfortran {release} built {}, but BIND(C) descriptors, and assumed-rank arrays in a \
             generated procedure, need gfortran {OLDEST_GFORTRAN} or later; build it again with one",
            self.path.display()
        )
    }
}

/// The reason to define `name`, if it is one of those weak symbols. Where it names no procedure,
/// any of the `libraries` may be the other side, and so may the one at any of the `addresses`.
pub(super) fn objection(
    name: &str,
    find: impl FnOnce(&str) -> Option<*const u8>,
    libraries: &[Library],
    addresses: impl IntoIterator<Item = *const u8>,
) -> Option<Old> {
    match name.strip_prefix(OLD_GFORTRAN)? {
        "" => (libraries.iter().find_map(|library| of_library(library.path())))
            .or_else(|| addresses.into_iter().find_map(at)),
        symbol => at(find(symbol)?),
    }
}

/// What such a symbol is defined as. Code only compares it with null.
pub(super) fn mark(_: Old) -> *const u8 {
    OLD_GFORTRAN.as_ptr()
}

/// Judges a library that is loaded. The first time should be soon, since its file may be removed.
pub(super) fn of_library(name: &Path) -> Option<Old> {
    judge(&loader::file_of(name)?)
}

/// Whether a library that is loaded has the mark that only gfortran leaves.
#[cfg(feature = "compiler")]
pub(super) fn names_its_source(name: &Path) -> bool {
    let file = loader::file_of(name).and_then(|path| File::open(path).ok());
    let elf = file.and_then(|file| ElfStream::<AnyEndian, _>::open_stream(file).ok());
    elf.is_some_and(|mut elf| has_fortran_source(&mut elf))
}

fn at(address: *const u8) -> Option<Old> {
    judge(&loader::file_at(address)?)
}

fn judge(path: &Path) -> Option<Old> {
    static JUDGED: Mutex<BTreeMap<PathBuf, Option<Old>>> = Mutex::new(BTreeMap::new());
    let mut judged = JUDGED.lock().unwrap_or_else(PoisonError::into_inner);
    judged.entry(path.into()).or_insert_with(|| read(path)).clone()
}

fn read(path: &Path) -> Option<Old> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let release = recorded_release(&mut elf).filter(|release| *release < OLDEST_GFORTRAN);
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let name = |symbol: elf::symbol::Symbol| names.get(symbol.st_name as usize).ok();
    let mut imports = symbols.iter().filter(|symbol| symbol.is_undefined()).filter_map(name);
    let converts = imports.any(|name| CONVERTERS.contains(&name));
    // GCC's start-up files leave their release in C's and Flang's libraries too.
    let is_gfortrans = |name: &str| name.starts_with("_gfortran_") || name.contains("_MOD_");
    let is_old = converts
        || release.is_some()
            && (symbols.iter().filter_map(name).any(is_gfortrans) || has_fortran_source(&mut elf));
    is_old.then(|| Old { path: path.into(), release })
}

/// The oldest in entries such as `GCC: (Debian 12.2.0-14) 12.2.0`. Of several, the first is that of
/// the C library's start-up file, which may be far older than the compiler.
fn recorded_release(elf: &mut ElfStream<AnyEndian, File>) -> Option<u32> {
    let header = *elf.section_header_by_name(".comment").ok()??;
    let comment = String::from_utf8_lossy(elf.section_data(&header).ok()?.0);
    let release = |entry: &str| {
        entry.strip_prefix("GCC: ")?.split_once(") ")?.1.split('.').next()?.parse().ok()
    };
    let mut releases = comment.split('\0').filter_map(release);
    let first = releases.next();
    releases.min().or(first)
}

/// gfortran records the name of each source file, and Flang does not.
fn has_fortran_source(elf: &mut ElfStream<AnyEndian, File>) -> bool {
    let Ok(Some((symbols, names))) = elf.symbol_table() else { return false };
    let files = symbols.iter().filter(|symbol| symbol.st_symtype() == STT_FILE);
    let mut files = files.filter_map(|symbol| names.get(symbol.st_name as usize).ok());
    files.any(|file| file.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(['f', 'F'])))
}

#[cfg(target_os = "linux")]
pub(super) mod loader {
    use std::ffi::{CStr, CString, OsStr, c_char};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    /// The start of the loader's `link_map`.
    #[repr(C)]
    struct LinkMap {
        _bias: usize,
        name: *const c_char,
    }

    /// The file of a library that was loaded by that name.
    pub fn file_of(name: &Path) -> Option<PathBuf> {
        let name = CString::new(name.as_os_str().as_bytes()).ok()?;
        let mut map: *const LinkMap = std::ptr::null();
        // SAFETY: nothing is loaded, and the map is read while the handle keeps its library.
        unsafe {
            let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let handle = std::ptr::NonNull::new(handle)?.as_ptr();
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            let file = map.as_ref().and_then(|map| path(map.name));
            libc::dlclose(handle);
            file
        }
    }

    pub fn file_at(address: *const u8) -> Option<PathBuf> {
        // SAFETY: `dladdr` takes any address, and leaves the name null unless it finds one.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address.cast(), &mut found);
            path(found.dli_fname)
        }
    }

    /// # Safety
    ///
    /// `name` is null or a C string.
    unsafe fn path(name: *const c_char) -> Option<PathBuf> {
        // SAFETY: the caller's promise.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) mod loader {
    use std::path::{Path, PathBuf};

    pub fn file_of(_: &Path) -> Option<PathBuf> {
        None
    }

    pub fn file_at(_: *const u8) -> Option<PathBuf> {
        None
    }
}
