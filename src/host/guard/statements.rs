//! The I/O statements that a guarded call has begun and not ended.
//!
//! Each holds its unit's lock. Left open, it would make every later statement on the unit fail,
//! or on another thread wait for ever.

use std::ffi::c_void;

use smallvec::SmallVec;

use super::{run, with_frame};

/// Ends a statement, ignoring its errors.
type Abandon = unsafe extern "C" fn(cookie: *mut c_void);

pub(super) type Open = SmallVec<[(*mut c_void, Abandon); 2]>;

pub extern "C" fn began(cookie: *mut c_void, abandon: Abandon) {
    with_frame(|frame| frame.statements.push((cookie, abandon)));
}

pub extern "C" fn ended(cookie: *mut c_void) {
    // The statement may have begun outside this guard.
    let mut next = super::INNERMOST.get();
    // SAFETY: every guard in the chain is under way on this thread, and is not borrowed.
    while let Some(frame) = unsafe { next.as_mut() } {
        if let Some(position) = frame.statements.iter().rposition(|open| open.0 == cookie) {
            frame.statements.remove(position);
            return;
        }
        next = frame.outer;
    }
}

/// Ends the open statements of the innermost guard, the latest first.
pub(super) fn abandon_all() {
    while let Some((cookie, abandon)) = with_frame(|frame| frame.statements.pop()).flatten() {
        // SAFETY: the statement is open, and the closure owns nothing. Should ending it fail
        // too, the first failure is the one to report.
        unsafe { run(&mut || abandon(cookie)) };
    }
}
