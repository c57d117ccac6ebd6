//! On this system guards do not catch signals.

use super::{Failure, jump::Site};

pub fn prepare() {}

pub fn decline() {}

pub fn is_overrun(_: usize) -> bool {
    false
}

pub fn interrupts(_: usize, _: usize) -> bool {
    false
}

pub fn explain(failure: Failure, _: Option<usize>, _: Site) -> Failure {
    failure
}

/// # Safety
///
/// The call must be sound.
pub unsafe fn on_recovery_stack(_: Site, recover: unsafe extern "C" fn() -> !) -> ! {
    // SAFETY: the caller's promise.
    unsafe { recover() }
}
