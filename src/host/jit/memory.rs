//! Code memory that is freed when its last user is dropped.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cranelift_jit::{
    ArenaMemoryProvider, BranchProtection, JITMemoryKind, JITMemoryProvider, SystemMemoryProvider,
};
use cranelift_module::ModuleResult;

use super::{code_map::CodeMap, live::Listing};

/// A module holds one clone, and each callable another.
#[derive(Clone)]
pub(super) struct Memory(Arc<Mutex<Pages>>);

pub(super) struct Pages {
    pub code_map: CodeMap,
    /// The address that LAPACK and BLAS report to, in the calls that this code makes.
    pub xerbla: Option<usize>,
    _listing: Listing,
    system: SystemMemoryProvider,
    /// Where code goes instead, if it must be close together.
    near: Option<ArenaMemoryProvider>,
    has_code: bool,
    /// The address of the list of trampoline mappings, or 0.
    trampolines: usize,
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.code_map.clear();
        // SAFETY: the module and all callables are gone, and raw addresses are documented as valid
        // only until then.
        unsafe {
            #[cfg(target_os = "linux")]
            unmap_trampolines(self.trampolines);
            self.system.free_memory();
            self.near.iter_mut().for_each(|near| near.free_memory());
        }
    }
}

/// # Safety
///
/// `list` must be 0 or the address of [`MAPPINGS`](crate::descriptor::MAPPINGS) in a module whose
/// code will not run again.
#[cfg(target_os = "linux")]
unsafe fn unmap_trampolines(list: usize) {
    unsafe extern "C" {
        fn munmap(start: *mut std::ffi::c_void, length: usize) -> std::ffi::c_int;
    }
    use std::ptr::with_exposed_provenance_mut as pointer;
    // SAFETY: the caller's promise; an item is read before its mapping goes.
    unsafe {
        let mut item = pointer::<usize>(list).as_ref().copied().unwrap_or(0);
        while let Some(&[next, start, length, frames]) = pointer::<[usize; 4]>(item).as_ref() {
            crate::host::hooks::forget_frames(pointer(frames));
            munmap(pointer(start), length);
            item = next;
        }
    }
}

impl Memory {
    pub fn new() -> Self {
        Self(Arc::new_cyclic(|pages| {
            Mutex::new(Pages {
                code_map: CodeMap::default(),
                xerbla: None,
                _listing: Listing::new(pages),
                system: SystemMemoryProvider::new(),
                near: None,
                has_code: false,
                trampolines: 0,
            })
        }))
    }

    pub fn has_near_code(&self) -> bool {
        self.pages().near.is_some()
    }

    /// False if it is too late.
    pub fn place_code_in(&self, arena: ArenaMemoryProvider) -> bool {
        let mut pages = self.pages();
        let is_first = !pages.has_code && pages.near.is_none();
        if is_first {
            pages.near = Some(arena);
        }
        is_first
    }

    /// Frees the mappings on this list along with the code.
    pub fn adopt_trampolines(&self, list: *const u8) {
        self.pages().trampolines = list.expose_provenance();
    }

    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl JITMemoryProvider for Memory {
    fn allocate(&mut self, size: usize, align: u64, kind: JITMemoryKind) -> io::Result<*mut u8> {
        let (pages, is_code) = (&mut *self.pages(), matches!(kind, JITMemoryKind::Executable));
        pages.has_code |= is_code;
        match &mut pages.near {
            Some(near) if is_code => near.allocate(size, align, kind),
            _ => pages.system.allocate(size, align, kind),
        }
    }

    /// Dropping frees it.
    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, protection: BranchProtection) -> ModuleResult<()> {
        let mut pages = self.pages();
        if let Some(near) = &mut pages.near {
            near.finalize(protection)?;
        }
        pages.system.finalize(protection)
    }
}
