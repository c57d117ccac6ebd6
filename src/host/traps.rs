//! Which floating-point exceptions stop this thread.

use std::ffi::c_int;

/// C's `FE_` bit for each name that gfortran's `-ffpe-trap` takes. The C library cannot turn on a trap
/// for denormal operands.
pub const EXCEPTIONS: &[(&str, c_int)] = cfg_select! {
    all(target_os = "linux", target_env = "gnu", target_arch = "x86_64") => {
        &[("invalid", 1), ("zero", 4), ("overflow", 8), ("underflow", 16), ("inexact", 32)]
    }
    _ => { &[] }
};

/// Does `work` with these exceptions trapped, or with them not, and then puts them back as they were.
#[inline]
pub fn with_traps<T>(exceptions: c_int, are_on: bool, work: impl FnOnce() -> T) -> T {
    let _before = (exceptions != 0).then(|| Before(set(exceptions, are_on)));
    work()
}

struct Before(c_int);

impl Drop for Before {
    fn drop(&mut self) {
        set(!self.0, false);
        set(self.0, true);
    }
}

/// Gives those that were trapped.
#[cold]
fn set(exceptions: c_int, are_on: bool) -> c_int {
    cfg_select! {
        all(target_os = "linux", target_env = "gnu", target_arch = "x86_64") => {
            unsafe extern "C" {
                fn feclearexcept(exceptions: c_int) -> c_int;
                fn feenableexcept(exceptions: c_int) -> c_int;
                fn fedisableexcept(exceptions: c_int) -> c_int;
            }
            // SAFETY: only Fortran runs while a trap is on. A flag that is already set would be taken
            // for the cause of the next one.
            unsafe {
                if are_on {
                    feclearexcept(exceptions);
                    feenableexcept(exceptions)
                } else {
                    fedisableexcept(exceptions)
                }
            }
        }
        _ => { exceptions & c_int::from(are_on) }
    }
}
