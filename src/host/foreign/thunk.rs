//! A few instructions that give a function a fifth argument, so that one function can stand in for
//! those of many libraries.
//!
//! They first touch the stack further down. If it is about to overflow, it then does so here, and
//! not in `malloc`.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::{io, mem, ptr};

use memmap2::MmapMut;
use region::Protection;

/// A register that a function does not take, before the fifth.
pub type Unused = mem::MaybeUninit<usize>;

/// What an import is to be bound to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thunk {
    function: usize,
    /// With none, the import is bound to the function itself.
    fifth: Option<usize>,
}

/// Thunks share their pages, since at the start of a page each they would evict one another from
/// the processor's caches. So their code never changes, and reads its two words from this far on.
const DISTANCE: usize = if cfg!(target_arch = "x86_64") { 4 << 10 } else { 64 << 10 };
const SIZE: usize = 32;

/// The probe is less than a page deep. A load that is whole pages from the return address would
/// wait for the store of that.
fn code() -> Vec<u8> {
    let distance = DISTANCE as u32;
    cfg_select! {
        target_arch = "x86_64" => {
            let parts: [&[u8]; _] = [
                b"\x48\x81\xec\x00\x0c\x00\x00",                 // sub rsp, 3072
                b"\x4c\x8b\x1c\x24",                             // mov r11, [rsp]
                b"\x48\x81\xc4\x00\x0c\x00\x00",                 // add rsp, 3072
                b"\x4c\x8b\x05", &(distance - 25).to_le_bytes(), // mov r8, [fifth]
                b"\xff\x25", &(distance + 8 - 31).to_le_bytes(), // jmp [function]
            ];
            parts.concat()
        }
        _ => {
            let words: [u32; _] = [
                0xd130_03ff,                       // sub sp, sp, 3072
                0xf940_03f0,                       // ldr x16, [sp]
                0x9130_03ff,                       // add sp, sp, 3072
                0x5800_0004 | (distance - 12) << 3, // ldr x4, fifth
                0x5800_0010 | (distance - 8) << 3,  // ldr x16, function
                0xd61f_0200,                       // br x16
            ];
            words.map(u32::to_le_bytes).concat()
        }
    }
}

/// The address of code for many thunks, with room for their words after it. It is never freed.
fn map_thunks() -> io::Result<usize> {
    let (mut mapping, code) = (MmapMut::map_anon(2 * DISTANCE)?, code());
    mapping[..DISTANCE].chunks_mut(SIZE).for_each(|it| it[..code.len()].copy_from_slice(&code));
    // SAFETY: the pages are new. Making them executable brings the instruction cache up to date.
    unsafe { region::protect(mapping.as_ptr(), DISTANCE, Protection::READ_EXECUTE) }
        .map_err(io::Error::other)?;
    Ok(mem::ManuallyDrop::new(mapping).as_mut_ptr().expose_provenance())
}

impl Thunk {
    pub fn new(function: *const (), fifth: usize) -> Self {
        Self { function: function.expose_provenance(), fifth: Some(fifth) }
    }

    /// Only the probe, for a function of at most four integers and pointers.
    pub fn probing(function: usize) -> Self {
        Self { function, fifth: Some(0) }
    }

    /// For a stand-in that is the same for every library, and probes for itself.
    pub fn direct(function: *const ()) -> Self {
        Self { function: function.expose_provenance(), fifth: None }
    }

    /// Where its code is. Each is made once.
    pub fn address(self) -> io::Result<usize> {
        static MADE: Mutex<(BTreeMap<Thunk, usize>, usize)> = Mutex::new((BTreeMap::new(), 0));
        let Some(fifth) = self.fifth else { return Ok(self.function) };
        let (made, latest) = &mut *MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&address) = made.get(&self) {
            return Ok(address);
        }
        let is_full = made.len().is_multiple_of(DISTANCE / SIZE);
        *latest = if is_full { map_thunks()? } else { *latest + SIZE };
        let words = ptr::with_exposed_provenance_mut::<[usize; 2]>(*latest + DISTANCE);
        // SAFETY: they are this thunk's, and nothing has its address yet.
        unsafe { words.write([fifth, self.function]) };
        made.insert(self, *latest);
        Ok(*latest)
    }
}

/// Records to pass as the fifth argument, one for each original function. They are never freed.
pub struct Records<T: 'static>(Mutex<BTreeMap<usize, &'static T>>);

impl<T> Records<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn address(&self, original: usize, make: impl FnOnce() -> T) -> usize {
        let mut records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let record = *records.entry(original).or_insert_with(|| Box::leak(Box::new(make())));
        ptr::from_ref(record).expose_provenance()
    }
}
