//! What a fault may have left half done, so that freeing it could end the process.

use std::ptr;

use crate::host::foreign::Object;

/// Whether a page beside a refused address is in use, as when a loop has run off an array. That has
/// probably overwritten the allocator's own records on its way.
pub fn is_overrun(address: usize) -> bool {
    // SAFETY: both calls only answer questions, the second with one byte.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = address & !(size - 1);
        [page.wrapping_sub(size), page.wrapping_add(size)].into_iter().any(|beside| {
            let mut state = 0;
            libc::mincore(ptr::without_provenance_mut(beside), 1, &mut state) == 0 && state & 1 == 1
        })
    }
}

/// Whether an instruction may be part of the work of the library that has this entry.
pub fn interrupts(counter: usize, entry: usize) -> bool {
    Object::at(counter).is_some_and(|object| object.is_system() || object.contains(entry))
}
