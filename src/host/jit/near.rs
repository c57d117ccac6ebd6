//! Code that is close enough together for direct calls.

use super::{Jit, memory::Arena};
use crate::error::{Result, ensure, error};

impl Jit {
    /// Reserves addresses for this many bytes of code, up to 1 GiB. Call it before linking anything.
    ///
    /// A function that you define through [`module`](Self::module) then calls the module's other
    /// functions directly, which is faster than through their addresses.
    pub fn with_near_code(mut self, bytes: usize) -> Result<Self> {
        ensure!((1..=1 << 30).contains(&bytes), Limit, "near code takes from 1 byte to 1 GiB");
        let backend = &mut self.module.backend;
        let is_first = backend.near.is_none() && !backend.has_code;
        ensure!(is_first, Module, "this JIT has already placed its code");
        let arena = Arena::reserve(bytes)
            .map_err(|cause| error!(Module, "cannot reserve {bytes} bytes for code: {cause}"))?;
        backend.near = Some(arena);
        Ok(self)
    }
}
