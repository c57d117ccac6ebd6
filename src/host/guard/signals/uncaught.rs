//! On this system guards do not catch signals.

use super::{Failure, StackFrame, backtrace::Trace, jump::Site};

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

pub fn trace(_: Site, _: Option<usize>, _: usize) -> Trace {
    Trace::default()
}

pub fn stack_frames(_: &Trace) -> Vec<StackFrame> {
    Vec::new()
}

/// # Safety
///
/// The call must be sound.
pub unsafe fn on_recovery_stack(_: Site, recover: unsafe extern "C" fn() -> !) -> ! {
    // SAFETY: the caller's promise.
    unsafe { recover() }
}
