//! The I/O statements that this thread has begun and not ended.
//!
//! Each holds its unit's lock. Left open, it would make every later statement on the unit fail,
//! or on another thread wait for ever.

use std::{cell::UnsafeCell, ffi::c_void, mem::ManuallyDrop, ptr};

use super::frame;
use super::units::{self, Unit};

/// Ends a statement, ignoring its errors.
pub type Abandon = unsafe extern "C" fn(cookie: *mut c_void, context: *mut c_void);

/// Its first three fields are `struct statement` in `interposer.c`.
#[repr(C)]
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

/// Few statements are nested, so the latest has a fixed place, where it is built and dropped.
struct Open {
    latest: Option<Statement>,
    /// The earliest first. It holds no memory while it is empty.
    outer: Vec<Statement>,
}

impl Open {
    #[cold]
    fn nest(&mut self) {
        self.outer.extend(self.latest.take());
    }

    fn remove(&mut self, test: impl Fn(&Statement) -> bool) -> Option<Statement> {
        let removed = match self.latest.as_ref().is_some_and(&test) {
            true => std::mem::replace(&mut self.latest, self.outer.pop()),
            false => self.outer.iter().rposition(test).map(|at| self.outer.remove(at)),
        };
        if self.outer.is_empty() {
            self.outer.shrink_to_fit();
        }
        removed
    }
}

/// Each caller has let go of it before another asks, and before it calls Fortran.
#[inline(always)]
fn open<'a>() -> &'a mut Open {
    thread_local! {
        /// Has no destructor.
        static OPEN: UnsafeCell<ManuallyDrop<Open>> =
            const { UnsafeCell::new(ManuallyDrop::new(Open { latest: None, outer: Vec::new() })) };
    }
    // SAFETY: as said.
    unsafe { &mut *OPEN.with(UnsafeCell::get) }
}

/// The stack must have been probed, since this may allocate. The result is valid until another
/// statement begins or ends.
#[inline(always)]
pub fn push(statement: Statement) -> *mut Statement {
    // If unwinding could drop it, it would be built on the stack and copied, at twice the cost.
    let (open, statement) = (open(), ManuallyDrop::new(statement));
    if open.latest.is_some() {
        open.nest();
    }
    // SAFETY: it is empty. An assignment would test that again.
    unsafe { ptr::from_mut(&mut open.latest).write(Some(ManuallyDrop::into_inner(statement))) };
    open.latest.as_mut().map_or(ptr::null_mut(), ptr::from_mut)
}

/// For an `OPEN` that has been given its `NEWUNIT`.
#[cfg(feature = "runtime")]
pub fn set_unit(cookie: *mut c_void, unit: &'static Unit) {
    let Open { latest, outer } = open();
    if let Some(statement) = outer.iter_mut().chain(latest).rfind(|it| it.cookie == cookie) {
        statement.unit = Some(unit);
    }
}

#[inline(always)]
pub fn end(cookie: *mut c_void, succeeded: bool) {
    #[cold]
    #[inline(never)]
    fn end_any(cookie: *mut c_void, succeeded: bool) {
        if let Some(statement) = open().remove(|it| it.cookie == cookie) {
            statement.finish(succeeded);
        }
    }
    let Open { latest, outer } = open();
    match latest {
        Some(it) if it.cookie == cookie && !it.changes_connection() && outer.is_empty() => {
            *latest = None
        }
        _ => end_any(cookie, succeeded),
    }
}

#[inline(always)]
pub(super) fn any(test: impl Fn(&Statement) -> bool) -> bool {
    let Open { latest, outer } = open();
    latest.is_some() && outer.iter().chain(&*latest).any(test)
}

/// Whether this thread is in the middle of a statement on the unit.
#[inline]
pub(super) fn is_using(unit: &'static Unit) -> bool {
    any(|statement| statement.unit == Some(unit))
}

/// Ends those of that epoch or later, the latest first.
pub(super) fn abandon_since(epoch: u64) {
    while let Some(statement) = open().remove(|it| it.epoch >= epoch) {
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
