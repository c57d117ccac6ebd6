//! gfortran's defined I/O.
//!
//! A unit counts the procedures that are running on it, where we cannot reach. So such a procedure
//! has a guard of its own. If it fails or panics, it first returns to the runtime, and the call fails
//! or unwinds after.

use std::{cell::Cell, ffi::c_void, ptr};

use super::libgfortran::Runtime;
use super::thunk::{Thunk, Unused};
use crate::host::guard::{self, Interruption};

/// A formatted one has these eight arguments, and an unformatted one fewer.
type Procedure =
    unsafe extern "C-unwind" fn(Unused, Unused, Unused, Unused, Unused, Unused, Unused, Unused);
type Transfer = unsafe extern "C-unwind" fn(parameters: *mut c_void, item: *mut c_void, Option<Procedure>);

struct Call {
    procedure: Procedure,
    failure: Option<Interruption>,
}

thread_local!(static CALL: Cell<*mut Call> = const { Cell::new(ptr::null_mut()) });

pub fn stand_in(name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    let original = (name == b"_gfortran_transfer_derived").then(target)??;
    Runtime::at(original).map(|_| Thunk::new(transfer as *const (), original))
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn transfer(
    parameters: *mut c_void,
    item: *mut c_void,
    procedure: Option<Procedure>,
    _: Unused,
    original: Transfer,
) {
    // SAFETY: the library's own call, which calls the procedure before it returns.
    unsafe {
        let Some(procedure) = procedure.filter(|_| guard::will_recover()) else {
            return original(parameters, item, procedure);
        };
        let mut call = Call { procedure, failure: None };
        let outer = CALL.replace(&raw mut call);
        original(parameters, item, Some(guarded));
        CALL.set(outer);
        if let Some(failure) = call.failure {
            guard::resume(failure);
        }
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn guarded(
    a: Unused,
    b: Unused,
    c: Unused,
    d: Unused,
    e: Unused,
    f: Unused,
    g: Unused,
    h: Unused,
) {
    guard::probe_stack();
    let call = CALL.get();
    // SAFETY: `transfer` is under way, and the closure owns nothing.
    unsafe {
        let procedure = (*call).procedure;
        (*call).failure = guard::attempt(&mut || procedure(a, b, c, d, e, f, g, h), false).err();
    }
}
