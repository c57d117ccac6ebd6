//! Code that is close enough together for direct calls.

use cranelift_jit::ArenaMemoryProvider;

use super::Jit;
use crate::error::{Result, ensure, error};

impl Jit {
    /// Reserves addresses for this many bytes of code, up to 1 GiB. Call it before linking anything.
    ///
    /// A function that you define through [`module`](Self::module) then calls the module's other
    /// functions directly, which is faster than through their addresses.
    pub fn with_near_code(self, bytes: usize) -> Result<Self> {
        ensure!((1..=1 << 30).contains(&bytes), Limit, "near code takes from 1 byte to 1 GiB");
        let arena = ArenaMemoryProvider::new_with_size(bytes)
            .map_err(|cause| error!(Module, "cannot reserve {bytes} bytes for code: {cause}"))?;
        let is_first = self.module.backend.memory.place_code_in(arena);
        ensure!(is_first, Module, "this JIT has already placed its code");
        Ok(self)
    }
}
