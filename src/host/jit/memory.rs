//! Pages for code and constants, and room for variables.
//!
//! A page is never writable and executable at once, and other threads may be running what is linked.
//! So each link has whole pages. They lie side by side and stay executable when they are free, which
//! lets the kernel keep thousands of them as one mapping.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{collections::BTreeMap, io, ops::Range, ptr, slice};

use memmap2::{MmapOptions, MmapRaw};
use region::Protection;

/// How much the process's arena grows by.
const CHUNK: usize = 1 << 20;
/// A larger block has a mapping of its own, and free pages beyond this go back to the system.
const SMALL: usize = CHUNK / 4;

#[derive(Clone, Default)]
pub(super) struct Arena(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    mappings: Vec<MmapRaw>,
    is_fixed: bool,
    /// Writable, and never used.
    fresh: Range<usize>,
    /// The addresses of free blocks, by their length.
    free: BTreeMap<usize, Vec<usize>>,
    /// About how many of their bytes are still in memory.
    idle: usize,
}

/// Whole pages, which are writable until they are sealed.
pub(super) struct Block {
    pub start: usize,
    length: usize,
    arena: Arena,
}

fn addresses(mapping: &MmapRaw) -> Range<usize> {
    let start = mapping.as_mut_ptr().expose_provenance();
    start..start + mapping.len()
}

fn map(bytes: usize) -> io::Result<MmapRaw> {
    MmapOptions::new().len(bytes).map_anon().map(MmapRaw::from)
}

impl Arena {
    /// One that never grows, so that all of its blocks are close together.
    pub fn reserve(bytes: usize) -> io::Result<Self> {
        let bytes = bytes.next_multiple_of(region::page::size());
        Ok(Self::within(MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?.into()))
    }

    fn within(mapping: MmapRaw) -> Self {
        let (fresh, mappings) = (addresses(&mapping), vec![mapping]);
        Self(Arc::new(Mutex::new(Pages { mappings, fresh, is_fixed: true, ..Pages::default() })))
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Block {
    /// With no arena, it comes from that of the process, so a new JIT need map nothing.
    pub fn new(bytes: usize, arena: Option<&Arena>) -> io::Result<Self> {
        static SHARED: LazyLock<Arena> = LazyLock::new(Arena::default);
        let length = bytes.next_multiple_of(region::page::size());
        let arena = match arena {
            Some(arena) => arena.clone(),
            None if length > SMALL => Arena::within(map(length)?),
            None => SHARED.clone(),
        };
        let mut pages = arena.pages();
        if let Some(start) = pages.free.get_mut(&length).and_then(Vec::pop) {
            pages.idle = pages.idle.saturating_sub(length);
            drop(pages);
            let block = Self { start, length, arena };
            return block.protect(Protection::READ_WRITE).map(|()| block);
        }
        if pages.fresh.len() < length {
            if pages.is_fixed {
                return Err(io::Error::other("the addresses reserved for near code are used up"));
            }
            let mapping = map(CHUNK)?;
            pages.fresh = addresses(&mapping);
            pages.mappings.push(mapping);
        }
        let start = pages.fresh.start;
        pages.fresh.start += length;
        drop(pages);
        Ok(Self { start, length, arena })
    }

    fn pointer(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start)
    }

    fn protect(&self, protection: Protection) -> io::Result<()> {
        // SAFETY: the pages are this block's, and nothing runs or reads them yet.
        unsafe { region::protect(self.pointer(), self.length, protection) }
            .map_err(io::Error::other)
    }

    pub fn seal(&self) -> io::Result<()> {
        // SAFETY: the pages are mapped.
        unsafe { icache::clear_cache(self.pointer().cast(), self.length) }
            .map_err(io::Error::other)?;
        self.protect(Protection::READ_EXECUTE)?;
        icache::pipeline_flush_mt().map_err(io::Error::other)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut pages = self.arena.pages();
        // A profiler's map cannot say that an address has changed hands.
        let is_reused = pages.is_fixed || !super::profiler::is_wanted();
        // Elsewhere, Linux brings the caches into step only when a page first becomes executable.
        if is_reused && cfg!(target_arch = "x86_64") && pages.idle + self.length <= SMALL {
            pages.idle += self.length;
        } else {
            #[cfg(target_os = "linux")]
            // SAFETY: nothing uses the pages. If the advice is refused, they only stay in memory.
            unsafe {
                libc::madvise(self.pointer().cast(), self.length, libc::MADV_DONTNEED)
            };
        }
        if is_reused {
            pages.free.entry(self.length).or_default().push(self.start);
        }
    }
}

/// # Safety
///
/// They must be in an unsealed block or among the variables, and nothing else may be using them.
pub(super) unsafe fn bytes<'a>(start: usize, length: usize) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), length) }
}

/// A JIT's writable data, which is freed all at once.
#[derive(Default)]
pub(super) struct Variables {
    mappings: Vec<MmapRaw>,
    fresh: Range<usize>,
    /// The address of the variable that is [`MAPPINGS`](crate::descriptor::MAPPINGS), or 0.
    pub trampolines: usize,
}

impl Variables {
    /// The address of so many zeros.
    pub fn allocate(&mut self, bytes: usize, alignment: usize) -> io::Result<usize> {
        if self.fresh.start.next_multiple_of(alignment) + bytes > self.fresh.end {
            let mapping = map(bytes.max(SMALL))?;
            self.fresh = addresses(&mapping);
            self.mappings.push(mapping);
        }
        let start = self.fresh.start.next_multiple_of(alignment);
        self.fresh.start = start + bytes;
        Ok(start)
    }
}

#[cfg(target_os = "linux")]
impl Drop for Variables {
    fn drop(&mut self) {
        use ptr::with_exposed_provenance_mut as pointer;
        // SAFETY: the JIT and its callables are gone, so the code that made the list will not run
        // again. An item is read before its mapping goes.
        unsafe {
            let mut item = pointer::<usize>(self.trampolines).as_ref().copied().unwrap_or(0);
            while let Some(&[next, start, length, frames]) = pointer::<[usize; 4]>(item).as_ref() {
                crate::host::hooks::forget_frames(ptr::with_exposed_provenance_mut(frames));
                libc::munmap(ptr::with_exposed_provenance_mut(start), length);
                item = next;
            }
        }
    }
}
