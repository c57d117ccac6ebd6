//! Whose code a fault is in. It runs in the signal handler, so it allocates nothing.
//!
//! A fault in the C library is that of its caller. One in the program that holds this library is
//! the host's, unless it is under one of the functions that we give Fortran to call: those are in
//! the section `fortlift_entries`.

use super::{Site, walk::Rule};
use crate::host::foreign::Object;

/// More than the C library or one of our entries ever has.
const MOST_FRAMES: usize = 64;

/// If `has_called`, the counter is a return address.
pub fn is_the_hosts(mut site: Site, mut has_called: bool, guard: usize) -> bool {
    unsafe extern "C" {
        static __start_fortlift_entries: u8;
        static __stop_fortlift_entries: u8;
    }
    let entries =
        (&raw const __start_fortlift_entries).addr()..(&raw const __stop_fortlift_entries).addr();
    let mut is_in_host = false;
    for _ in 0..MOST_FRAMES {
        // A call may be the last instruction of its function.
        let counter = site.counter.wrapping_sub(has_called.into());
        if entries.contains(&counter) {
            return false;
        }
        let Some(object) = Object::at(counter) else { break };
        let is_host = object.is_program() || object.contains(entries.start) || object.is_rusts();
        if !is_host && !object.is_system() {
            break;
        }
        is_in_host |= is_host;
        let next = Rule::in_object(&object, counter).and_then(|rule| rule.caller(site, guard));
        let Some(next) = next else { break };
        (site, has_called) = (next, true);
    }
    is_in_host
}
