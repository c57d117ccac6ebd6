//! The locks of Fortran runtimes that this thread holds.

use std::{cell::UnsafeCell, ffi::c_void, ptr};

pub type Release = unsafe extern "C" fn(lock: *mut c_void);

#[derive(Clone, Copy)]
struct Lock {
    /// Null in a free place.
    address: *mut c_void,
    release: Option<Release>,
    epoch: u64,
}

/// Only nested I/O statements could hold more, and those release theirs when they are ended.
const MOST: usize = 32;

/// A runtime does not release its locks in order, so each takes the first free place.
struct Held {
    /// How many places have ever been in use.
    reach: usize,
    locks: [Lock; MOST],
}

/// Each caller has let go of it before another asks.
#[inline(always)]
fn held<'a>() -> &'a mut Held {
    const NONE: Lock = Lock { address: ptr::null_mut(), release: None, epoch: 0 };
    thread_local! {
        static HELD: UnsafeCell<Held> = const { UnsafeCell::new(Held { reach: 0, locks: [NONE; MOST] }) };
    }
    // SAFETY: as said.
    unsafe { &mut *HELD.with(UnsafeCell::get) }
}

#[inline(always)]
fn place(address: *mut c_void) -> Option<&'static mut Lock> {
    let Held { reach, locks } = held();
    locks.get_mut(..*reach)?.iter_mut().find(|lock| lock.address == address)
}

#[inline(always)]
pub fn is_held(address: *mut c_void) -> bool {
    place(address).is_some()
}

#[inline(always)]
pub fn taken(address: *mut c_void, release: Release) {
    let free = place(ptr::null_mut()).or_else(|| {
        let Held { reach, locks } = held();
        locks.get_mut(*reach).inspect(|_| *reach += 1)
    });
    if let Some(free) = free {
        *free = Lock { address, release: Some(release), epoch: super::frame::epoch() };
    }
}

#[inline(always)]
pub fn released(address: *mut c_void) {
    if let Some(lock) = place(address) {
        lock.address = ptr::null_mut();
    }
}

/// Releases those of that epoch or later.
pub(super) fn release_since(epoch: u64) {
    let is_due = |lock: &Lock| !lock.address.is_null() && lock.epoch >= epoch;
    while let Some(lock) = held().locks.iter().copied().find(is_due) {
        released(lock.address);
        // SAFETY: this thread holds it, on behalf of code that will not go on.
        lock.release.inspect(|release| unsafe { release(lock.address) });
    }
}
