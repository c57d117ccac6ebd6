//! Writes that fail inside a runtime.
//!
//! Neither runtime can close a unit whose buffer cannot be written: Flang's fails a check of its
//! own, and gfortran's leaves the file open. And gfortran's `FLUSH` never reports an error.

use std::{cell::Cell, ffi::c_int, io};

use super::thunk::Unused;
use crate::host::guard::units;

pub type Write = unsafe extern "C" fn(c_int, *const u8, usize) -> isize;

thread_local!(static LAST_ERROR: Cell<Option<i32>> = const { Cell::new(None) });

/// The error of a write that fails during an action.
pub fn error_during(action: impl FnOnce()) -> Option<io::Error> {
    LAST_ERROR.set(None);
    action();
    LAST_ERROR.get().map(io::Error::from_raw_os_error)
}

/// Stands in for `write`. While a unit is being given up, what cannot be written counts as written.
#[unsafe(link_section = "fortlift_entries")]
pub unsafe extern "C" fn write(
    file: c_int,
    data: *const u8,
    length: usize,
    _: Unused,
    original: Write,
) -> isize {
    // SAFETY: the runtime's own call.
    let written = unsafe { original(file, data, length) };
    if written >= 0 {
        return written;
    }
    let error = io::Error::last_os_error().raw_os_error().filter(|&error| error != libc::EINTR);
    LAST_ERROR.set(error);
    if error.is_some() && units::is_discarding() { length.cast_signed() } else { written }
}
