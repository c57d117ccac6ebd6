//! Stand-ins for the lock functions that a Fortran runtime calls, which tell guards what it holds.

use std::ffi::{c_int, c_void};

use super::thunk::{Thunk, Unused};
use crate::host::guard::{self, Cause, FailureKind, locks};

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    #[cfg_attr(not(feature = "runtime"), expect(dead_code))]
    Flang,
    Gfortran,
}

type Original = unsafe extern "C" fn(*mut c_void) -> c_int;
type StandIn = unsafe extern "C" fn(*mut c_void, Unused, Unused, Unused, Original) -> c_int;

pub fn stand_in(owner: Owner, name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    let function: StandIn = match (name.strip_prefix(b"pthread_")?, owner) {
        (b"mutex_lock", Owner::Flang) => lock_for_flang,
        (b"mutex_lock", Owner::Gfortran) => lock_for_gfortran,
        (b"mutex_trylock", _) => try_lock,
        (b"rwlock_rdlock" | b"rwlock_wrlock", _) => lock_shared,
        (b"mutex_unlock" | b"rwlock_unlock", _) => unlock,
        _ => return None,
    };
    Some(Thunk::new(function as *const (), target()?))
}

#[inline(always)]
unsafe fn take(lock: *mut c_void, original: Original, release: locks::Release) -> c_int {
    // SAFETY: the runtime's own call.
    let status = unsafe { original(lock) };
    if status == 0 {
        locks::taken(lock, release);
    }
    status
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn lock_for_flang(
    lock: *mut c_void,
    _: Unused,
    _: Unused,
    _: Unused,
    original: Original,
) -> c_int {
    // To report an error, the runtime takes a lock that it may hold already, and would hang.
    if locks::is_held(lock) {
        return 0;
    }
    // SAFETY: the runtime's own call.
    unsafe { take(lock, original, release_flangs) }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn lock_for_gfortran(
    lock: *mut c_void,
    _: Unused,
    _: Unused,
    _: Unused,
    original: Original,
) -> c_int {
    // SAFETY: the runtime's own call, and this frame owns nothing.
    unsafe {
        if locks::is_held(lock) {
            let message = b"recursive I/O: a statement on this unit is already under way";
            guard::fail(Cause::new(FailureKind::Error, None, message));
        }
        take(lock, original, release_mutex)
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn try_lock(
    lock: *mut c_void,
    _: Unused,
    _: Unused,
    _: Unused,
    original: Original,
) -> c_int {
    // SAFETY: the runtime's own call.
    unsafe { take(lock, original, release_mutex) }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn lock_shared(
    lock: *mut c_void,
    _: Unused,
    _: Unused,
    _: Unused,
    original: Original,
) -> c_int {
    // SAFETY: the runtime's own call.
    unsafe { take(lock, original, release_shared) }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn unlock(
    lock: *mut c_void,
    _: Unused,
    _: Unused,
    _: Unused,
    original: Original,
) -> c_int {
    locks::released(lock);
    // SAFETY: the runtime's own call.
    unsafe { original(lock) }
}

unsafe extern "C" fn release_mutex(lock: *mut c_void) {
    // SAFETY: this thread holds it.
    unsafe { libc::pthread_mutex_unlock(lock.cast()) };
}

unsafe extern "C" fn release_shared(lock: *mut c_void) {
    // SAFETY: this thread holds it.
    unsafe { libc::pthread_rwlock_unlock(lock.cast()) };
}

/// Flang's `Lock` is a mutex and then a flag, by which it tells recursive I/O.
unsafe extern "C" fn release_flangs(lock: *mut c_void) {
    // SAFETY: this thread holds it, and the runtime has no other mutexes.
    unsafe {
        lock.cast::<libc::pthread_mutex_t>().add(1).cast::<bool>().write_volatile(false);
        release_mutex(lock);
    }
}
