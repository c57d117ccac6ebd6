//! The guarded calls that are under way on this thread.

use std::{cell::Cell, ffi::c_int, ptr};

use super::jump::{self, Site, probe_stack};
use super::owned::{self, AUTOMATIC, Owned, Remains};
use super::{Failure, FailureKind, units};

/// One guarded call that is under way.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) outer: *mut Frame,
    pub(super) landing: jump::Landing,
    /// What the thread took in this [`epoch`] or a later one is this call's.
    pub(super) epoch: u64,
    /// The host made it. This library's own guards flush nothing, since a flush may be what failed.
    pub(super) is_the_hosts: bool,
    /// It is a main program, and nothing follows its failure.
    pub(super) is_programs: bool,
    pub(super) incident: Option<Incident>,
    /// Boxed, like the next, to keep entering a guard cheap.
    pub(super) failure: Option<Box<Failure>>,
    pub(super) notes: Option<Box<Notes>>,
    pub(super) owned: Owned,
    pub(super) remains: Option<Box<Remains>>,
}

/// What a call has told its guard on the way.
#[derive(Default)]
pub struct Notes {
    /// The position of the `STOP` that generated code is about to execute.
    pub(super) position: (Option<String>, Option<u32>),
    pub(super) units: units::Used,
    /// What gfortran's runtime would have printed, once it has begun to report an error.
    pub complaint: Option<Vec<u8>>,
}

/// Why and where a call is abandoned.
#[derive(Clone, Copy)]
pub(super) struct Incident {
    /// Its texts may lie in the abandoned frames.
    pub(super) cause: Cause<'static>,
    pub(super) site: Site,
}

#[derive(Clone, Copy)]
pub struct Cause<'a> {
    pub kind: FailureKind,
    pub code: Option<i32>,
    pub message: &'a [u8],
    pub file: Option<&'a [u8]>,
    /// From 1. Anything less is no line.
    pub line: c_int,
    /// What the processor could not read, write or execute.
    pub address: Option<usize>,
}

impl<'a> Cause<'a> {
    pub fn new(kind: FailureKind, code: Option<i32>, message: &'a [u8]) -> Self {
        Self { kind, code, message, file: None, line: 0, address: None }
    }
}

// These have no destructors, so guards also work while a thread's other locals are dropped.
thread_local! {
    pub(super) static INNERMOST: Cell<*mut Frame> = const { Cell::new(ptr::null_mut()) };
    static EPOCH: Cell<u64> = const { Cell::new(0) };
}

/// A guard for this library's own calls, which leaves signals as they are.
///
/// # Safety
///
/// As for [`guard`](super::guard()), and `body` must not panic.
pub unsafe fn run(body: &mut dyn FnMut()) -> Option<Box<Failure>> {
    // SAFETY: the caller's promise.
    unsafe { enter(body, false) }
}

/// # Safety
///
/// As for [`run`].
pub(super) unsafe fn enter(mut body: &mut dyn FnMut(), is_the_hosts: bool) -> Option<Box<Failure>> {
    unsafe extern "C" fn call(body: *mut u8) {
        // SAFETY: the address of `body`, passed below.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() }
    }
    let epoch = epoch() + 1;
    EPOCH.set(epoch);
    let mut frame = Frame { outer: INNERMOST.get(), epoch, is_the_hosts, ..Frame::default() };
    let (address, automatics) = (&raw mut frame, AUTOMATIC.get()[0]);
    INNERMOST.set(address);
    // SAFETY: the frame and the closure outlive the call.
    unsafe { jump::enter(&raw mut (*address).landing, call, (&raw mut body).cast()) };
    INNERMOST.set(frame.outer);
    if let Some(remains) = frame.remains {
        owned::release_automatics(automatics);
        // SAFETY: the frames that held it are gone, and their code is the caller's to keep.
        unsafe { remains.free() };
    }
    if let Some(inner) = frame.notes {
        with_notes(|outer| outer.units.absorb(inner.units));
    }
    frame.failure
}

/// Where the innermost guard that the host made is on the stack, or 0.
pub(super) fn hosts_stack_pointer() -> usize {
    // SAFETY: a listed frame is live.
    let mut frames = std::iter::successors(unsafe { INNERMOST.get().as_ref() }, |it| unsafe {
        it.outer.as_ref()
    });
    frames.find(|frame| frame.is_the_hosts).map_or(0, |frame| frame.landing.stack_pointer())
}

/// How many guards this thread has entered.
#[inline]
pub(super) fn epoch() -> u64 {
    EPOCH.get()
}

/// Whether a failure on this thread would be caught.
#[inline]
pub fn is_guarded() -> bool {
    jump::AVAILABLE && !INNERMOST.get().is_null()
}

/// The same, and whether the process would then go on.
#[inline]
pub fn will_recover() -> bool {
    // SAFETY: a listed frame is live.
    is_guarded() && unsafe { !(*INNERMOST.get()).is_programs }
}

/// For the child of a `fork`, which must end where Fortran ends it, and not become a second host.
pub fn forget_guards() {
    INNERMOST.set(ptr::null_mut());
}

/// Looks at the notes of this thread's innermost guard, if it has one. `action` must not call
/// Fortran.
pub fn with_notes<T>(action: impl FnOnce(&mut Notes) -> T) -> Option<T> {
    // SAFETY: `enter` keeps the frame alive while it is listed, and does not touch it meanwhile.
    let frame = unsafe { INNERMOST.get().as_mut() }?;
    probe_stack();
    Some(action(frame.notes.get_or_insert_default()))
}

/// Whether there is a guard, and its notes pass a test. It makes none, and so needs no probe.
#[inline]
pub(super) fn peek_notes(test: impl FnOnce(Option<&Notes>) -> bool) -> bool {
    // SAFETY: a listed frame is live.
    unsafe { INNERMOST.get().as_ref() }.is_some_and(|frame| test(frame.notes.as_deref()))
}
