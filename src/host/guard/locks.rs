//! The locks of Fortran runtimes that this thread holds.

use std::{cell::UnsafeCell, ffi::c_void};

pub type Release = unsafe extern "C" fn(lock: *mut c_void);

#[derive(Clone, Copy)]
struct Lock {
    address: *mut c_void,
    release: Option<Release>,
    epoch: u64,
}

/// Only nested I/O statements could hold more, and those release theirs when they are ended.
const MOST: usize = 32;

struct Held {
    count: usize,
    locks: [Lock; MOST],
}

#[inline]
fn with_held<T>(action: impl FnOnce(&mut Held) -> T) -> T {
    const NONE: Lock = Lock { address: std::ptr::null_mut(), release: None, epoch: 0 };
    thread_local! {
        static HELD: UnsafeCell<Held> = const { UnsafeCell::new(Held { count: 0, locks: [NONE; MOST] }) };
    }
    // SAFETY: only this function borrows it, and no action comes back here.
    action(unsafe { &mut *HELD.with(UnsafeCell::get) })
}

impl Held {
    #[inline]
    fn position(&self, address: *mut c_void) -> Option<usize> {
        self.locks.iter().take(self.count).rposition(|lock| lock.address == address)
    }
}

#[inline]
pub fn is_held(address: *mut c_void) -> bool {
    with_held(|held| held.position(address).is_some())
}

#[inline]
pub fn taken(address: *mut c_void, release: Release) {
    with_held(|held| {
        if let Some(free) = held.locks.get_mut(held.count) {
            *free = Lock { address, release: Some(release), epoch: super::frame::epoch() };
            held.count += 1;
        }
    });
}

#[inline]
pub fn released(address: *mut c_void) {
    with_held(|held| {
        if let Some(position) = held.position(address) {
            held.count -= 1;
            if position < held.count {
                held.locks.copy_within(position + 1..=held.count, position);
            }
        }
    });
}

/// Releases those of that epoch or later, the latest first.
pub(super) fn release_since(epoch: u64) {
    let latest = |held: &mut Held| held.locks[..held.count].last().copied();
    while let Some(lock) = with_held(latest).filter(|lock| lock.epoch >= epoch) {
        released(lock.address);
        // SAFETY: this thread holds it, on behalf of code that will not go on.
        lock.release.inspect(|release| unsafe { release(lock.address) });
    }
}
