//! The memory that a guarded call holds, and that nothing else could free if the call is abandoned.
//!
//! It is gathered while the frames are intact, and freed once they are gone, since the destructors
//! that a panic runs in between may still read it.

use std::{cell::Cell, collections::BTreeMap, ffi::c_void, hint, mem::MaybeUninit, ptr, slice};

use smallvec::SmallVec;

use super::frame::{self, INNERMOST};
use super::probe_stack;

type Release = unsafe extern "C" fn(*mut c_void);
/// The runtime's entry that frees the allocatable components of what a descriptor describes.
pub(super) type Destroy = unsafe extern "C" fn(*mut Descriptor);

/// The head of Flang's descriptor. Its dimensions follow, and then two words if it has an addendum.
#[repr(C)]
pub(in crate::host) struct Descriptor {
    base: *mut c_void,
    element_bytes: usize,
    version: i32,
    rank: u8,
    kind: [u8; 2],
    extra: u8,
}

struct Block {
    address: *mut c_void,
    release: Release,
    components: Option<(Destroy, *mut Descriptor)>,
}

/// What a compiled procedure keeps in its frame: see `compiler/lower/holdings.rs`. Its cells follow.
#[repr(C)]
pub(in crate::host) struct Holdings {
    outer: *mut Holdings,
    count: usize,
    destroy: Option<Destroy>,
}

/// A cell is null, a block, or the address of a descriptor plus one or both of these.
pub(crate) const HOLDS_DATA: usize = 1;
pub(crate) const HOLDS_COMPONENTS: usize = 2;

thread_local! {
    /// The stack of automatic objects: its first free address, its end and its start.
    pub(crate) static AUTOMATIC: Cell<[usize; 3]> = const { Cell::new([0; 3]) };
}

#[derive(Default)]
pub(super) struct Owned {
    /// It is never full.
    blocks: SmallVec<[Block; 4]>,
    holdings: *mut Holdings,
}

/// What an abandoned call held.
#[derive(Default)]
pub(super) struct Remains {
    /// Copies of a descriptor and of its data, which may have been on the stack.
    components: Vec<(Destroy, Vec<usize>, Vec<MaybeUninit<u8>>)>,
    blocks: BTreeMap<*mut c_void, Release>,
}

#[inline(always)]
fn innermost<'a>() -> Option<&'a mut Owned> {
    // SAFETY: a listed frame is live, and no hook calls another while it holds this.
    unsafe { INNERMOST.get().as_mut() }.filter(|it| !it.is_programs).map(|frame| &mut frame.owned)
}

/// `fortlift_own`.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(in crate::host) extern "C" fn own(address: *mut c_void, release: Release) {
    #[cold]
    fn grow(blocks: &mut SmallVec<[Block; 4]>) {
        probe_stack();
        blocks.reserve(1);
    }
    let Some(Owned { blocks, .. }) = innermost() else { return };
    let is_last = blocks.len() + 1 == blocks.capacity();
    blocks.push(Block { address, release, components: None });
    // If the stack overflows here, the block is known already.
    if is_last {
        grow(blocks);
    }
}

/// `fortlift_own_components`: the elements of a block have been given their values.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(in crate::host) extern "C" fn own_components(descriptor: *mut Descriptor, destroy: Destroy) {
    // SAFETY: generated code passes a descriptor.
    let address = unsafe { (*descriptor).base };
    let block = innermost().and_then(|it| it.blocks.iter_mut().rfind(|it| it.address == address));
    block.into_iter().for_each(|block| block.components = Some((destroy, descriptor)));
}

/// `fortlift_disown`.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(in crate::host) extern "C" fn disown(address: *mut c_void) {
    if let Some(Owned { blocks, .. }) = innermost()
        && let Some(position) = blocks.iter().rposition(|block| block.address == address)
    {
        // Most often it is the last, and copying that onto itself would be half of the cost.
        match position + 1 == blocks.len() {
            true => blocks.truncate(position),
            false => _ = blocks.swap_remove(position),
        }
    }
}

/// `fortlift_allocate`.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(in crate::host) extern "C" fn allocate(bytes: usize) -> *mut c_void {
    probe_stack();
    // SAFETY: it takes any size.
    let block = unsafe { libc::malloc(bytes) };
    own(block, libc::free);
    block
}

/// `fortlift_free`.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(crate) unsafe extern "C" fn free(block: *mut c_void) {
    probe_stack();
    disown(block);
    // SAFETY: generated code passes what `allocate` gave.
    unsafe { libc::free(block) }
}

/// `fortlift_hold`: lists a procedure's holdings. It returns the word to which that procedure
/// writes `outer` when it returns.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(in crate::host) unsafe extern "C" fn hold(holdings: *mut Holdings) -> *mut *mut Holdings {
    /// Components cannot be trusted if the stack overflows in the runtime, so it overflows here.
    #[inline(never)]
    fn probe_for_the_runtime() {
        hint::black_box(&mut MaybeUninit::<[u8; 16 << 10]>::uninit());
    }
    let Some(owned) = innermost() else { return holdings.cast() };
    // SAFETY: generated code passes its own.
    unsafe {
        if (*holdings).destroy.is_some() {
            probe_for_the_runtime();
        }
        (*holdings).outer = owned.holdings;
    }
    owned.holdings = holdings;
    &raw mut owned.holdings
}

impl Owned {
    /// Takes it all from the call's variables. The components are left unless `is_whole` says that
    /// the runtime with that entry was not interrupted.
    ///
    /// # Safety
    ///
    /// The call's frames must be intact, and must not go on.
    pub(super) unsafe fn take(&mut self, is_whole: impl Fn(Destroy) -> bool) -> Remains {
        let (mut remains, mut cells) = (Remains::default(), Vec::new());
        for Block { address, release, components } in self.blocks.drain(..) {
            remains.blocks.insert(address, release);
            cells.extend(components.map(|(destroy, it)| (Some(destroy), it, HOLDS_COMPONENTS)));
        }
        // SAFETY: the caller's promise, and a cell is set only while what it names is whole.
        unsafe {
            while let Some(&Holdings { outer, count, destroy }) = self.holdings.as_ref() {
                let own = slice::from_raw_parts(self.holdings.add(1).cast::<*mut c_void>(), count);
                for &cell in own.iter().filter(|cell| !cell.is_null()) {
                    match cell.addr() & (HOLDS_DATA | HOLDS_COMPONENTS) {
                        0 => _ = remains.blocks.insert(cell, libc::free),
                        holds => cells.push((destroy, cell.byte_sub(holds).cast(), holds)),
                    }
                }
                self.holdings = outer;
            }
            for (destroy, descriptor, holds) in cells {
                if (*descriptor).base.is_null() {
                    continue;
                }
                if let Some(destroy) =
                    destroy.filter(|it| holds & HOLDS_COMPONENTS != 0 && is_whole(*it))
                {
                    remains.components.extend(moved(descriptor).map(|it| (destroy, it.0, it.1)));
                }
                if holds & HOLDS_DATA != 0 {
                    let data = ptr::replace(&raw mut (*descriptor).base, ptr::null_mut());
                    remains.blocks.insert(data, libc::free);
                }
            }
        }
        remains
    }
}

/// Copies of a descriptor and of its data, which it leaves as zeros, so that a function's result is
/// not taken from the caller too. `None` if they are not contiguous, or there is no room.
///
/// # Safety
///
/// It must describe data that can be written.
unsafe fn moved(descriptor: *mut Descriptor) -> Option<(Vec<usize>, Vec<MaybeUninit<u8>>)> {
    // SAFETY: the caller's promise.
    unsafe {
        let Descriptor { base, element_bytes, rank, extra, .. } = descriptor.read();
        let end = 3 + 3 * usize::from(rank);
        let words = (extra & 1 == 1).then(|| slice::from_raw_parts(descriptor.cast(), end + 2))?;
        let bytes = words[3..end].as_chunks::<3>().0.iter().try_fold(
            element_bytes,
            |bytes, &[_, extent, stride]: &[usize; 3]| {
                bytes.checked_mul(extent).filter(|_| stride == bytes || extent <= 1)
            },
        )?;
        let (mut words, mut data) = (words.to_vec(), Vec::new());
        data.try_reserve_exact(bytes).ok()?;
        data.extend_from_slice(slice::from_raw_parts(base.cast::<MaybeUninit<u8>>(), bytes));
        base.write_bytes(0, bytes);
        words[0] = data.as_mut_ptr().expose_provenance();
        Some((words, data))
    }
}

impl Remains {
    /// # Safety
    ///
    /// Nothing may use the memory again, and the code that allocated it must still be there.
    pub(super) unsafe fn free(self) {
        // SAFETY: the caller's promise. Should the runtime fail, the first failure is the one to
        // report, and the rest of that variable is left.
        unsafe {
            for (destroy, mut descriptor, _data) in self.components {
                frame::run(&mut || destroy(descriptor.as_mut_ptr().cast()));
            }
            self.blocks.into_iter().for_each(|(address, release)| release(address));
        }
    }
}

/// Frees the automatic objects that are newer than this first free address, which is zero if the
/// thread had no such stack yet.
pub(super) fn release_automatics(mark: usize) {
    let [_, end, start] = AUTOMATIC.get();
    AUTOMATIC.set([mark.max(start), end, start]);
}
