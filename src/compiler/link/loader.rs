//! Loads a library so that it sees one program's symbols, and no other library does.
//!
//! It is loaded as a dependency of a generated library that has those symbols. The loader resolves
//! a dependency's symbols among all that were loaded with it, from the first on.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, PoisonError},
};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

use super::symbol_library;
use crate::compiler::scratch::private_directory;
use crate::error::{Result, ensure, error};
use crate::host::FlangRuntime;

/// The files that the loader would load for a library: itself, and all that it depends on. Those
/// that are missing are left out, for [`load`] to report.
pub fn files_of(library: &Path) -> Result<Vec<PathBuf>> {
    // As in `ldd`, the loader lists them and runs none of their code.
    let listing = with_file(&HashMap::new(), &[library], |file| {
        let mut command = Command::new(symbol_library::LOADER);
        let output = command.arg(file).env("LD_TRACE_LOADED_OBJECTS", "1").output();
        output.map_err(|cause| error!(Load, "cannot run {}: {cause}", symbol_library::LOADER))
    })?;
    let file = |line: &str| {
        let (names, _address) = line.strip_prefix('\t')?.rsplit_once(" (")?;
        fs::canonicalize(names.split_once(" => ").map_or(names, |(_, file)| file)).ok()
    };
    Ok(String::from_utf8_lossy(&listing.stdout).lines().filter_map(file).collect())
}

/// Loads `library` after these symbols and the runtime. `files` are those that are new
/// to this program, each with whether it names any of the symbols.
///
/// # Safety
///
/// Loading runs the library's initialisers.
pub unsafe fn load(
    library: &Path,
    runtime: Option<&FlangRuntime>,
    symbols: &HashMap<String, usize>,
    files: &[(PathBuf, bool)],
) -> Result<libloading::Library> {
    // The loader has one copy of a file for the whole process, and does not say what it is bound to.
    static BOUND: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut bound = BOUND.lock().unwrap_or_else(PoisonError::into_inner);
    for (file, names_program) in files {
        // SAFETY: nothing is loaded.
        let is_loaded = unsafe { Library::open(Some(file), RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok();
        ensure!(
            !(is_loaded && (*names_program || bound.contains(file))),
            Load,
            "{} is already loaded, and cannot be bound to the procedures and variables of two \
             programs; drop the other program, or link a copy of the file",
            file.display()
        );
        if *names_program {
            bound.insert(file.clone())
        } else {
            bound.remove(file)
        };
    }
    let needed: Vec<_> = runtime.into_iter().flat_map(FlangRuntime::files).chain([library]).collect();
    with_file(symbols, &needed, |file| {
        // SAFETY: the caller's promise.
        unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL) }.map(Into::into).map_err(
            |cause| {
                let reason = std::error::Error::source(&cause).unwrap_or(&cause);
                error!(Load, "cannot load {}: {reason}", library.display())
            },
        )
    })
}

fn with_file<T>(
    symbols: &HashMap<String, usize>,
    needed: &[&Path],
    work: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let directory = private_directory("libraries")?;
    let file = directory.path().join("symbols.so");
    fs::write(&file, symbol_library::write(symbols, needed))
        .map_err(|cause| error!(Io, "cannot write {}: {cause}", file.display()))?;
    work(&file)
}
