//! Code memory that is freed when its last user is dropped.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider, SystemMemoryProvider};
use cranelift_module::ModuleResult;

/// A module holds one clone, and each callable another.
#[derive(Clone)]
pub(super) struct Memory(Arc<Mutex<Pages>>);

/// The second field is the address of the list of trampoline mappings, or 0.
struct Pages(SystemMemoryProvider, usize);

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the module and all callables are gone, and raw addresses are documented as valid
        // only until then.
        unsafe {
            #[cfg(target_os = "linux")]
            unmap_trampolines(self.1);
            self.0.free_memory()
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
        while let Some(&[next, start, length]) = pointer::<[usize; 3]>(item).as_ref() {
            munmap(pointer(start), length);
            item = next;
        }
    }
}

impl Memory {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Pages(SystemMemoryProvider::new(), 0))))
    }

    /// Frees the mappings on this list along with the code.
    pub fn adopt_trampolines(&self, list: *const u8) {
        self.pages().1 = list.expose_provenance();
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl JITMemoryProvider for Memory {
    fn allocate(&mut self, size: usize, align: u64, kind: JITMemoryKind) -> io::Result<*mut u8> {
        self.pages().0.allocate(size, align, kind)
    }

    /// Dropping frees it.
    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, protection: BranchProtection) -> ModuleResult<()> {
        self.pages().0.finalize(protection)
    }
}
