//! Stand-ins for the lock functions that a Fortran runtime calls, which tell guards what it holds.

use std::ffi::{c_int, c_void};

use super::thunk::Thunk;
use crate::host::guard::{self, Cause, FailureKind, locks};

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    #[cfg_attr(not(feature = "runtime"), expect(dead_code))]
    Flang,
    Gfortran,
}

type StandIn = unsafe extern "C" fn(*mut c_void) -> c_int;

pub fn stand_in(owner: Owner, name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    let function: StandIn = match (name.strip_prefix(b"pthread_")?, owner) {
        (b"mutex_lock", Owner::Flang) => lock_for_flang,
        (b"mutex_lock", Owner::Gfortran) => lock_for_gfortran,
        (b"mutex_trylock", _) => try_lock,
        (b"mutex_unlock", _) => unlock,
        (b"rwlock_rdlock", _) => lock_shared::<false>,
        (b"rwlock_wrlock", _) => lock_shared::<true>,
        (b"rwlock_unlock", _) => unlock_shared,
        _ => return None,
    };
    target().map(|_| Thunk::direct(function as *const ()))
}

/// After the probe nothing can fail, so the lock is noted first and the call is a jump.
#[inline(always)]
unsafe fn take(lock: *mut c_void, release: locks::Release) -> c_int {
    guard::probe_stack();
    locks::taken(lock, release);
    // SAFETY: the runtime's own call.
    unsafe { libc::pthread_mutex_lock(lock.cast()) }
}

#[inline(always)]
fn attempt(lock: *mut c_void, release: locks::Release, take: impl FnOnce() -> c_int) -> c_int {
    guard::probe_stack();
    let status = take();
    if status == 0 {
        locks::taken(lock, release);
    }
    status
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn lock_for_flang(lock: *mut c_void) -> c_int {
    // To report an error, the runtime takes a lock that it may hold already, and would hang.
    if locks::is_held(lock) {
        return 0;
    }
    // SAFETY: the runtime's own call.
    unsafe { take(lock, release_flangs) }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn lock_for_gfortran(lock: *mut c_void) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe fn refuse() {
        let message = b"recursive I/O: a statement on this unit is already under way";
        // SAFETY: no frame down to the runtime's owns anything.
        unsafe { guard::fail(Cause::new(FailureKind::Error, None, message)) }
    }
    // SAFETY: the runtime's own call.
    unsafe {
        if locks::is_held(lock) {
            refuse();
        }
        take(lock, release_mutex)
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn try_lock(lock: *mut c_void) -> c_int {
    // SAFETY: the runtime's own call.
    attempt(lock, release_mutex, || unsafe { libc::pthread_mutex_trylock(lock.cast()) })
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn lock_shared<const WRITES: bool>(lock: *mut c_void) -> c_int {
    let original = if WRITES { libc::pthread_rwlock_wrlock } else { libc::pthread_rwlock_rdlock };
    // SAFETY: the runtime's own call.
    attempt(lock, release_shared, || unsafe { original(lock.cast()) })
}

/// It needs no probe: the one before the lock was taken reached further.
#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn unlock(lock: *mut c_void) -> c_int {
    locks::released(lock);
    // SAFETY: the runtime's own call.
    unsafe { libc::pthread_mutex_unlock(lock.cast()) }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn unlock_shared(lock: *mut c_void) -> c_int {
    locks::released(lock);
    // SAFETY: the runtime's own call.
    unsafe { libc::pthread_rwlock_unlock(lock.cast()) }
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
