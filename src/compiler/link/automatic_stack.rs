//! The memory for a thread's automatic objects.

use std::cell::{Cell, OnceCell};
use std::mem::ManuallyDrop;

use memmap2::{MmapMut, MmapOptions};

use crate::host::guard::owned::AUTOMATIC;

thread_local! {
    static MEMORY: OnceCell<Memory> = const { OnceCell::new() };
}

struct Memory(Option<MmapMut>);

impl Drop for Memory {
    /// Unmaps the stack only if it is empty. `exit` drops a thread's variables before it runs its
    /// handlers, which may still use the automatic objects of the procedure that stopped.
    fn drop(&mut self) {
        let map = ManuallyDrop::new(self.0.take());
        if map.as_ref().is_some_and(|map| map.as_ptr().addr() == AUTOMATIC.get()[0]) {
            AUTOMATIC.set([0; 3]);
            drop(ManuallyDrop::into_inner(map));
        }
    }
}

/// What [`AUTOMATIC_STACK`](crate::compiler::lower::AUTOMATIC_STACK) names.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub extern "C" fn limits() -> *mut [usize; 3] {
    if AUTOMATIC.get()[1] == 0 {
        reserve();
    }
    AUTOMATIC.with(Cell::as_ptr)
}

/// If there is no memory at all, the first automatic object reports it.
#[cold]
fn reserve() {
    let sizes = (0..4).map(|refusals| (most_bytes() >> (3 * refusals)) & !0xffff);
    let map = |size| MmapOptions::new().len(size).no_reserve_swap().map_anon().ok();
    let Some(mut memory) = sizes.filter(|size| *size > 0).find_map(map) else { return };
    let range = memory.as_mut_ptr_range();
    AUTOMATIC.set([range.start, range.end, range.start].map(|end| end.expose_provenance()));
    // An exit handler runs after the thread's variables are dropped, and keeps its memory.
    let mut memory = ManuallyDrop::new(Some(memory));
    let _ = MEMORY.try_with(|kept| kept.set(Memory(memory.take())));
}

/// Half the machine's memory, so that endless recursion cannot fill it. Under `ulimit -v` it is
/// less, to leave addresses for the heap.
#[cfg(unix)]
fn most_bytes() -> usize {
    // SAFETY: it only answers a question.
    let ask = |name| unsafe { libc::sysconf(name) }.unsigned_abs() as usize;
    let memory = ask(libc::_SC_PHYS_PAGES).saturating_mul(ask(libc::_SC_PAGESIZE));
    (memory / 2).min(super::address_space::share(16))
}

#[cfg(not(unix))]
fn most_bytes() -> usize {
    256 << 20
}
