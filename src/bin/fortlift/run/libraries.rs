//! What the program is linked with: Flang's runtime, the user's libraries and the compiler's.

use std::path::PathBuf;

use fortlift::host::{FlangRuntime, Jit, Library};

use super::exports::Exports;
use crate::Outcome;
use crate::lower::{Definitions, Externals};

pub struct Libraries {
    runtime: FlangRuntime,
    /// The user's, in the order of the command line.
    linked: Vec<Library>,
    /// Has the routines for 128-bit integers, complex division and the rarer reals.
    compiler_support: Option<Library>,
    exports: Exports,
}

impl Libraries {
    pub fn load(
        runtime: FlangRuntime,
        paths: &[PathBuf],
        jit: &mut Jit,
        program: &Definitions<'_>,
    ) -> Outcome<Self> {
        let (mut linked, mut exports) = (Vec::new(), Exports::default());
        if !paths.is_empty() {
            exports.add_procedures(jit, program)?;
        }
        while let Some(path) = paths.get(linked.len()) {
            let is_the_systems = path.components().count() == 1 && !path.exists();
            // SAFETY: the user asked for this library to be run.
            match unsafe {
                if is_the_systems { Library::open(path) } else { runtime.load_library(path) }
            } {
                Ok(library) => linked.push(library),
                // The loader stops at the first such symbol, before it has run anything.
                Err(error)
                    if let Some((_, symbol)) =
                        error.to_string().rsplit_once("undefined symbol: ")
                        && exports.add_variable(symbol, program)? => {}
                Err(error) => return Err(error.into()),
            }
        }
        // SAFETY: it is the system's, and has no initialiser that matters.
        let compiler_support = unsafe { Library::open("libgcc_s.so.1") }.ok();
        Ok(Self { runtime, linked, compiler_support, exports })
    }

    /// Links a compiled program with them.
    pub fn link(&self, jit: Jit) -> Outcome<Jit> {
        let last_first = self.compiler_support.iter().chain(self.linked.iter().rev());
        self.exports.connect(last_first.fold(jit, Jit::with_library))
    }
}

impl Externals for Libraries {
    fn linked_size(&self, symbol: &str) -> Option<u64> {
        // A library also offers the symbols of the C library, as the runtime does.
        let mut addresses = self.linked.iter().filter_map(|library| library.symbol(symbol));
        let address = addresses.find(|address| Some(*address) != self.runtime.symbol(symbol))?;
        Some(size_of_symbol(address).unwrap_or(u64::MAX))
    }

    fn exists(&self, symbol: &str) -> bool {
        let mut libraries = self.linked.iter().chain(&self.compiler_support);
        self.runtime.symbol(symbol).is_some()
            || libraries.any(|library| library.symbol(symbol).is_some())
    }

    fn is_exported(&self, symbol: &str) -> bool {
        self.exports.contains(symbol)
    }
}

/// Of the symbol at an address in a library, if the loader knows it.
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
