//! The I/O statements that this thread has begun and not ended.
//!
//! Each holds its unit's lock. Left open, it would make every later statement on the unit fail,
//! or on another thread wait for ever.

use std::{cell::UnsafeCell, ffi::c_void, mem::ManuallyDrop, ptr};

use smallvec::SmallVec;

use super::frame;
use super::units::{self, Unit};

/// Ends a statement, ignoring its errors.
pub type Abandon = unsafe extern "C" fn(cookie: *mut c_void, context: *mut c_void);

pub struct Statement {
    /// What its runtime knows it by.
    pub cookie: *mut c_void,
    pub context: *mut c_void,
    /// `None` until the runtime has something to end.
    pub abandon: Option<Abandon>,
    pub unit: Option<&'static Unit>,
    pub epoch: u64,
    #[cfg(feature = "runtime")]
    pub turn: super::turns::Turn,
}

impl Statement {
    #[inline]
    pub fn new(unit: Option<&'static Unit>) -> Self {
        Self {
            cookie: ptr::null_mut(),
            context: ptr::null_mut(),
            abandon: None,
            unit,
            epoch: frame::epoch(),
            #[cfg(feature = "runtime")]
            turn: Default::default(),
        }
    }

    #[inline]
    fn changes_connection(&self) -> bool {
        cfg_select! {
            feature = "runtime" => { self.turn.opens_or_closes() }
            _ => { false }
        }
    }

    #[inline]
    fn finish(self, _succeeded: bool) {
        #[cfg(feature = "runtime")]
        self.turn.finish(self.unit, _succeeded);
    }
}

type Open = SmallVec<[Statement; 4]>;

/// `action` must not call Fortran.
#[inline(always)]
fn with_open<T>(action: impl FnOnce(&mut Open) -> T) -> T {
    thread_local! {
        /// Has no destructor, and holds no memory while it is empty.
        static OPEN: UnsafeCell<ManuallyDrop<Option<Open>>> =
            const { UnsafeCell::new(ManuallyDrop::new(None)) };
    }
    // SAFETY: only this function borrows it, and no action comes back here.
    let open = unsafe { &mut *OPEN.with(UnsafeCell::get) }.get_or_insert_default();
    let result = action(open);
    if open.spilled() && open.is_empty() {
        open.shrink_to_fit();
    }
    result
}

#[inline(always)]
pub fn push(statement: Statement) {
    with_open(|open| open.push(statement));
}

#[cfg(feature = "runtime")]
pub fn identify_latest(cookie: *mut c_void, abandon: Abandon) {
    with_open(|open| {
        if let Some(latest) = open.last_mut() {
            (latest.cookie, latest.abandon) = (cookie, Some(abandon));
        }
    });
}

/// For an `OPEN` that has been given its `NEWUNIT`.
#[cfg(feature = "runtime")]
pub fn set_unit(cookie: *mut c_void, unit: &'static Unit) {
    with_open(|open| {
        if let Some(statement) = open.iter_mut().rfind(|open| open.cookie == cookie) {
            statement.unit = Some(unit);
        }
    });
}

#[inline]
pub fn end(cookie: *mut c_void, succeeded: bool) {
    let ended = with_open(|open| {
        let position = open.iter().rposition(|open| open.cookie == cookie)?;
        // Most statements need only be dropped, and moving one out would be much of their cost.
        if position + 1 == open.len() && !open[position].changes_connection() {
            open.truncate(position);
            return None;
        }
        Some(open.remove(position))
    });
    if let Some(statement) = ended {
        statement.finish(succeeded);
    }
}

pub(super) fn any(test: impl Fn(&Statement) -> bool) -> bool {
    with_open(|open| open.iter().rev().any(test))
}

/// Whether this thread is in the middle of a statement on the unit.
pub(super) fn is_using(unit: &'static Unit) -> bool {
    any(|statement| statement.unit == Some(unit))
}

/// Ends those of that epoch or later, the latest first.
pub(super) fn abandon_since(epoch: u64) {
    let next = |open: &mut Open| if open.last()?.epoch >= epoch { open.pop() } else { None };
    while let Some(statement) = with_open(next) {
        let end = |abandon: Abandon| {
            // SAFETY: the statement is open, and the closure owns nothing. Should ending it fail
            // too, the first failure is the one to report.
            unsafe { frame::run(&mut || abandon(statement.cookie, statement.context)) };
        };
        match (statement.abandon, statement.unit) {
            // An `OPEN` that is abandoned closes its unit too.
            (Some(abandon), Some(unit)) if statement.changes_connection() => {
                units::discarding(|| end(abandon));
                unit.closed();
            }
            (Some(abandon), _) => end(abandon),
            (None, _) => {}
        }
    }
}
