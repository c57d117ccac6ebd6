//! What the program is linked with: Flang's runtime, the user's libraries and the compiler's.

use std::collections::HashSet;
use std::path::{self, Path, PathBuf};

use super::{exports::Exports, loader, table::Table};
use crate::error::{Result, error};
use crate::host::{FlangRuntime, Jit, Library, inspect};

#[derive(Debug)]
pub struct Libraries {
    pub(super) runtime: FlangRuntime,
    /// The user's, in the order given.
    linked: Vec<Library>,
    /// One that the host has loaded, and keeps.
    pub loaded: Option<Library>,
    /// The generated libraries that those were loaded with.
    scopes: Vec<libloading::Library>,
    /// Has the routines for 128-bit integers, complex division and the rarer reals.
    compiler_support: Option<Library>,
    pub(super) exports: Exports,
}

impl Libraries {
    pub fn load(
        runtime: FlangRuntime,
        paths: &[PathBuf],
        jit: &mut Jit,
        program: &Table<'_>,
    ) -> Result<Self> {
        // SAFETY: it is the system's, and has no initialiser that matters. Some systems lack it.
        let compiler_support = unsafe { Library::open("libgcc_s.so.1") }.ok();
        let (linked, scopes, exports, mut seen) = Default::default();
        let mut this = Self { runtime, linked, loaded: None, scopes, compiler_support, exports };
        if !paths.is_empty() {
            this.exports.add_procedures(jit, program)?;
        }
        paths.iter().try_for_each(|path| this.add(path, program, &mut seen))?;
        Ok(this)
    }

    /// `seen` has the files that earlier libraries brought.
    fn add(&mut self, path: &Path, program: &Table<'_>, seen: &mut HashSet<PathBuf>) -> Result<()> {
        let (mut path, mut runtime) = (path.to_owned(), None);
        // The loader looks for a bare name among the system's libraries, which do not use Flang.
        if path.components().count() != 1 || path.exists() {
            path = path::absolute(&path)
                .map_err(|cause| error!(Load, "cannot load {path:?}: {cause}"))?;
            inspect::require_whole(&path)?;
            self.runtime.require_compatible(&path)?;
            runtime = Some(&self.runtime);
        }
        let (mut defined, mut files) = (HashSet::new(), Vec::new());
        for file in loader::files_of(&path)? {
            let mut names = Vec::new();
            if let Some(mut elf) = inspect::open(&file) {
                inspect::dynamic_symbols(&mut elf, |name, is_defined| {
                    names.push(name.to_owned());
                    defined.extend(is_defined.then(|| name.to_owned()));
                });
            }
            files.extend(seen.insert(file.clone()).then_some((file, names)));
        }
        // A variable that a library defines stays its own, with its size and its initial value.
        let is_outside = |name: &String| self.runtime.symbol(name).is_some();
        for name in files.iter().flat_map(|(_, names)| names) {
            if !defined.contains(name) && !is_outside(name) {
                self.exports.add_variable(name, program)?;
            }
        }
        let addresses = &self.exports.addresses;
        let is_programs = |name: &String| addresses.contains_key(name) && !is_outside(name);
        let files: Vec<_> =
            files.into_iter().map(|(file, names)| (file, names.iter().any(is_programs))).collect();
        // SAFETY: promised by the caller of `Build::library`.
        unsafe {
            self.scopes.push(loader::load(&path, runtime, addresses, &files)?);
            self.linked.push(Library::open(&path)?);
        }
        Ok(())
    }

    /// The user's libraries, in the order of a search.
    pub(super) fn of_user(&self) -> impl DoubleEndedIterator<Item = &Library> {
        self.linked.iter().chain(&self.loaded)
    }

    /// Lets the program find their symbols, and the variables that it shares with them.
    pub fn supply(&self, jit: Jit) -> Jit {
        let last_first = self.compiler_support.iter().chain(self.of_user().rev());
        let jit = last_first.fold(jit, Jit::with_library);
        self.exports.variables.iter().fold(jit, |jit, variable| variable.supply(jit))
    }
}

impl Drop for Libraries {
    fn drop(&mut self) {
        if self.scopes.is_empty() {
            return;
        }
        crate::host::unloading(|| {
            for library in self.linked.iter().rev() {
                // SAFETY: its only clone is in the program's JIT, which links nothing more.
                unsafe { library.close() };
            }
            self.scopes.clear();
        });
    }
}

impl Libraries {
    /// The most bytes that a symbol can have, if one of the user's libraries defines it.
    pub(super) fn linked_size(&self, symbol: &str) -> Option<u64> {
        // A library also offers the symbols of the C library, as the runtime does.
        let mut addresses = self.of_user().filter_map(|library| library.symbol(symbol));
        let address = addresses.find(|address| Some(*address) != self.runtime.symbol(symbol))?;
        Some(size_of_symbol(address).unwrap_or(u64::MAX))
    }

    /// Whether those libraries, Flang's runtime or the C library have it.
    pub(super) fn exists(&self, symbol: &str) -> bool {
        let mut libraries = self.of_user().chain(&self.compiler_support);
        self.runtime.symbol(symbol).is_some()
            || libraries.any(|library| library.symbol(symbol).is_some())
    }

    /// Whether the user's libraries can name this symbol of the program. A variable's memory is then
    /// already there.
    pub(super) fn is_exported(&self, symbol: &str) -> bool {
        self.exports.addresses.contains_key(symbol)
    }
}

/// The size of the symbol at an address in a library, if the loader knows it.
fn size_of_symbol(address: *const u8) -> Option<u64> {
    cfg_select! {
        all(target_os = "linux", target_env = "gnu") => {
            const RTLD_DL_SYMENT: i32 = 1;
            let (mut about, mut entry) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
            // SAFETY: the loader fills in both, and the library that has the entry stays loaded.
            let entry = unsafe {
                libc::dladdr1(address.cast(), about.as_mut_ptr(), &mut entry, RTLD_DL_SYMENT);
                entry.cast::<libc::Elf64_Sym>().as_ref()
            };
            entry.map(|entry| entry.st_size).filter(|size| *size > 0)
        }
        _ => { None }
    }
}
