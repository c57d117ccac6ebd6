//! The memory for a thread's automatic objects.

use std::cell::{Cell, OnceCell};

use memmap2::{MmapMut, MmapOptions};

/// Address space, of which a program has only the pages that it touches.
const MOST_BYTES: usize = 1 << 36;

thread_local! {
    /// The first free address and the end, which compiled code reads and writes.
    static LIMITS: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
    static MEMORY: OnceCell<Memory> = const { OnceCell::new() };
}

struct Memory(#[expect(dead_code, reason = "it is kept to be unmapped")] MmapMut);

impl Drop for Memory {
    fn drop(&mut self) {
        LIMITS.set([0; 2]);
    }
}

/// What [`AUTOMATIC_STACK`](crate::lower::AUTOMATIC_STACK) names.
pub extern "C" fn limits() -> *mut [usize; 2] {
    if LIMITS.get()[1] == 0 {
        reserve();
    }
    LIMITS.with(Cell::as_ptr)
}

/// If there is no memory at all, the first automatic object reports it.
#[cold]
fn reserve() {
    // A process with a limit on its address space needs some for its heap.
    let mut sizes =
        std::iter::successors(Some(MOST_BYTES), |size| (*size > 1 << 16).then(|| size / 8));
    let map = |size| MmapOptions::new().len(size).no_reserve_swap().map_anon().ok();
    let Some(mut memory) = sizes.find_map(map) else { return };
    let range = memory.as_mut_ptr_range();
    LIMITS.set([range.start, range.end].map(|end| end.expose_provenance()));
    // An exit handler runs after the thread's variables are dropped, and keeps its memory.
    let mut memory = Some(Memory(memory));
    let _ = MEMORY.try_with(|kept| memory.take().map(|memory| kept.set(memory)));
    std::mem::forget(memory);
}
