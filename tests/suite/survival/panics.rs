//! A panic in a callback, under Fortran's frames and the runtimes'.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{ffi::c_int, hint::black_box, mem::transmute, thread};

use fortlift::host::guard;

use super::{Cases, add_for_each, outcome, refuse};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    add_for_each(suite, module_path!(), "leave_no_statement_or_lock", leave_no_statement_or_lock);
}

pub const WAYS: c_int = 7;

/// Has the callback called in that way, with the unit open.
pub fn interrupt(cases: &Cases, unit: c_int, way: c_int, callback: extern "C-unwind" fn()) {
    type Interrupted = extern "C-unwind" fn(c_int, c_int, extern "C-unwind" fn());
    // SAFETY: that is its type, and the closure owns nothing.
    let ended = unsafe {
        let call =
            transmute::<*const u8, Interrupted>(cases.library.symbol("interrupted").unwrap());
        outcome(|| guard(|| call(unit, way, callback)))
    };
    assert_eq!(ended, Some(None), "way {way}");
}

fn leave_no_statement_or_lock(cases: &Cases) -> Outcome {
    static DROPPED: AtomicI32 = AtomicI32::new(0);
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            DROPPED.fetch_add(1, Relaxed);
        }
    }
    extern "C-unwind" fn own_and_refuse() {
        let _owned = Counted;
        refuse();
    }
    cases.call("on_unit", 21, 0)?;
    for way in 0..WAYS {
        interrupt(cases, 21, way, own_and_refuse);
        assert_eq!(DROPPED.load(Relaxed), way + 1);
        assert_eq!(black_box(1.0) / black_box(0.0), f64::INFINITY, "halting is off again");
        // A lock that stayed would let its own thread through.
        let elsewhere = thread::scope(|scope| scope.spawn(|| cases.call("on_unit", 21, 77)).join());
        assert_eq!(elsewhere.ok(), Some(Ok(77)), "way {way}");
        assert_eq!(cases.call("on_unit", 21, 78), Ok(78));
    }
    Ok(())
}
