//! Shared libraries in this process.

use std::{
    ffi::OsStr,
    fmt,
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    sync::Arc,
};

use cranelift_jit::JITBuilder;

use super::origin::{self, Clue};
use super::{foreign, gfortran, inspect};
use crate::error::{Result, ensure, error};

/// A shared library whose procedures generated code can call. Clones share it.
///
/// It stays loaded until the process ends, since compiled code, and the runtime's I/O units, may
/// hold its addresses.
#[derive(Clone)]
pub struct Library {
    handle: Arc<ManuallyDrop<libloading::Library>>,
    path: PathBuf,
    clues: Vec<Clue>,
}

/// Who sees a library's symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// Only those who ask this handle.
    Local,
    /// Also every library loaded later.
    #[cfg_attr(not(feature = "runtime"), expect(dead_code))]
    Global,
}

impl Library {
    /// Loads a library that does not use Flang's runtime: C, or Fortran built by gfortran. For one
    /// that does, use `FlangRuntime::load_library`.
    ///
    /// A bare name, such as `liblapack.so.3`, is looked for where the system keeps libraries.
    /// Every symbol that the library needs must be found now, not at its first call.
    ///
    /// A [`guard`](super::guard()) catches gfortran's errors and `STOP`, and LAPACK's `XERBLA`, in
    /// this library and in those that it needs.
    ///
    /// # Safety
    ///
    /// Loading runs the library's initialisers.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        ensure!(path.file_name().is_some(), Load, "cannot load {path:?}: it names no file");
        if path.components().count() > 1 {
            inspect::require_whole(path)?;
        }
        // SAFETY: the caller's promise.
        let library = unsafe { Self::open_in(path, Scope::Local) }?;
        let bound = cfg_select! {
            feature = "runtime" => { super::FlangRuntime::shared().map(|runtime| runtime.version()) }
            _ => { None }
        };
        let library = Self { clues: origin::of_loaded(path, bound), ..library };
        if let Some(release) = bound.filter(|_| origin::is_bound(&library.clues)) {
            library.require_release(release)?;
        }
        foreign::adopt(path).map_err(|error| error.within(path.display()))?;
        Ok(library)
    }

    /// Writes out what has been written to the units of the gfortran runtime that it uses, if any.
    pub fn flush(&self) -> Result<()> {
        self.symbol("_gfortran_st_flush").map_or(Ok(()), foreign::flush_runtime_at)
    }

    /// Refuses the runtime of another release of Flang than built it, or a library that it needs.
    pub(super) fn require_release(&self, runtime: u32) -> Result<()> {
        origin::require_release(&self.clues, runtime)
    }

    /// Which Fortran compiler built it, if only one has left a trace.
    #[cfg(feature = "compiler")]
    pub(crate) fn compiler(&self) -> Option<crate::procedure::Compiler> {
        let by_gfortran =
            self.symbol("_gfortran_st_write").is_some() || gfortran::names_its_source(&self.path);
        match (self.clues.is_empty(), by_gfortran) {
            (false, false) => Some(crate::procedure::Compiler::Flang),
            (true, true) => Some(crate::procedure::Compiler::Gfortran),
            _ => None,
        }
    }

    /// The program itself, with every library whose symbols are global.
    pub(super) fn process() -> Option<Self> {
        let handle = cfg_select! {
            unix => { libloading::os::unix::Library::this() }
            _ => { libloading::os::windows::Library::this().ok()? }
        };
        Some(Self {
            handle: Arc::new(ManuallyDrop::new(handle.into())),
            path: PathBuf::new(),
            clues: Vec::new(),
        })
    }

    /// # Safety
    ///
    /// As for [`open`](Self::open).
    pub(super) unsafe fn open_in(path: &Path, scope: Scope) -> Result<Self> {
        // SAFETY: the caller's promise.
        let handle = unsafe { load(path.as_os_str(), scope) }.map_err(|cause| {
            let reason = std::error::Error::source(&cause).unwrap_or(&cause);
            error!(Load, "cannot load {}: {reason}", path.display())
        })?;
        gfortran::of_library(path);
        Ok(Self {
            handle: Arc::new(ManuallyDrop::new(handle)),
            path: path.into(),
            clues: Vec::new(),
        })
    }

    /// Gives up this handle, so that the loader may unload the library.
    ///
    /// # Safety
    ///
    /// Afterwards it and its clones may only be dropped.
    #[cfg(feature = "compiler")]
    pub(crate) unsafe fn close(&self) {
        // SAFETY: the caller's promise, and dropping the original does nothing.
        drop(unsafe { std::ptr::read::<libloading::Library>(&**self.handle) });
    }

    /// The path that it was loaded by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The address of a symbol in this library or in one that it depends on.
    pub fn symbol(&self, name: &str) -> Option<*const u8> {
        // SAFETY: the symbol is read as an address and nothing more.
        let address = *unsafe { self.handle.get::<*const u8>(name) }.ok()?;
        (!address.is_null()).then_some(address)
    }

    /// Makes its symbols visible to a module. The library installed last is searched first.
    ///
    /// A copy of Flang's runtime inside it stays hidden.
    pub fn install(&self, builder: &mut JITBuilder) {
        let library = self.clone();
        builder.symbol_lookup_fn(Box::new(move |name| {
            let alone = std::slice::from_ref(&library);
            (library
                .symbol(name)
                .filter(|_| !origin::is_runtime_entry(name) && !is_allocator(name)))
            .map(|function| foreign::guarded(name, function))
            .or_else(|| {
                gfortran::objection(name, |it| library.symbol(it), alone, []).map(gfortran::mark)
            })
        }));
    }
}

/// These must be looked up in the whole process. A library's handle finds the C library's own, but
/// the library's code calls those of jemalloc or a sanitizer if the process has one.
pub(super) fn is_allocator(symbol: &str) -> bool {
    ["malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free"].contains(&symbol)
}

#[cfg(unix)]
unsafe fn load(path: &OsStr, scope: Scope) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
    let scope = if scope == Scope::Local { RTLD_LOCAL } else { RTLD_GLOBAL };
    // SAFETY: the caller vouches for the initialisers.
    unsafe { Library::open(Some(path), RTLD_NOW | scope) }.map(Into::into)
}

#[cfg(not(unix))]
unsafe fn load(path: &OsStr, _: Scope) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the caller vouches for the initialisers.
    unsafe { libloading::Library::new(path) }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.path).finish()
    }
}
