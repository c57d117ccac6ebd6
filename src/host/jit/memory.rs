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

struct Pages(SystemMemoryProvider);

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the module and all callables are gone, and raw addresses are documented as valid
        // only until then.
        unsafe { self.0.free_memory() }
    }
}

impl Memory {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Pages(SystemMemoryProvider::new()))))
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
