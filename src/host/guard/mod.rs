//! Guarded calls: what would end the process comes back as a value.
//!
//! Whatever the cause, it is first recorded as an [`Incident`], which takes no memory and no lock.
//! Then [`recover`] runs on a stack of its own, while the abandoned frames are still intact.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod backtrace;
mod failure;
mod flushing;
mod frame;
mod jump;
pub(super) mod locks;
pub(crate) mod owned;
mod panics;
pub(super) mod statements;
#[cfg(feature = "runtime")]
pub(super) mod turns;
pub(super) mod units;

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod signals;
    }
    _ => {
        #[path = "signals/uncaught.rs"]
        mod signals;
    }
}

use std::{
    any::Any,
    ffi::{CStr, c_char, c_int},
    mem,
    panic::{self, AssertUnwindSafe},
};

pub use backtrace::StackFrame;
pub use failure::{Failure, FailureKind};
pub(super) use frame::{Cause, Notes, forget_guards, is_guarded, run, will_recover, with_notes};
use frame::{INNERMOST, Incident, enter};
use jump::Site;
pub(super) use jump::probe_stack;

/// Makes a call into Fortran, and returns an `Err` where that would have ended the process: at a
/// failed check, an error in Flang's or gfortran's runtime, `STOP` and its like, an argument that
/// LAPACK refuses, a division by zero, a bad address, a trap or a stack overflow.
///
/// It covers the calling thread, in code from any `JITModule` that had [`install`](super::install)
/// or `FlangRuntime::install` called on its builder, and in libraries that
/// [`Library::open`](super::Library::open) or `FlangRuntime::load_library` loaded. Guards nest, and
/// the innermost takes the failure. I/O statements left half done are ended, the runtime's locks
/// are released, and the units that the call wrote to are flushed. The temporaries, local
/// allocatables, automatic objects and trampolines of generated code are freed.
///
/// A panic in an `extern "C-unwind"` callback unwinds to the caller of the guard, and the same is
/// cleaned up.
///
/// The first guard installs signal handlers, unless [`leave_signals_alone`] was called.
///
/// Recovery needs x86-64 or AArch64. On other processors the call runs unguarded. Signals,
/// gfortran's runtime and LAPACK are covered on Linux only.
///
/// # Safety
///
/// A failure discards every frame between it and the guard without running destructors. So `call`,
/// and any Rust function that Fortran calls back, must own nothing that needs dropping while it
/// is in Fortran code. What `call` captures is dropped as usual. A callback that does own
/// something puts a guard of its own around its calls. So does one that catches panics, inside its
/// `catch_unwind`, since the guard must hear of each Fortran frame that is unwound.
///
/// A guard does not make unsound code sound: a wild write may do damage before one is caught.
pub unsafe fn guard<T>(mut call: impl FnMut() -> T) -> Result<T, Failure> {
    signals::prepare();
    // SAFETY: the caller's promise.
    unsafe { attempt(&mut call, true) }.map_err(|interruption| match interruption {
        Interruption::Failure(failure) => *failure,
        Interruption::Panic(payload) => panic::resume_unwind(payload),
    })
}

/// A guard for a main program, whose failure will end the process. It lets `STOP` and its like do so at
/// once, leaves libraries to report their own errors, and spends nothing on knowing what to free.
///
/// # Safety
///
/// As for [`guard`].
#[cfg(feature = "compiler")]
pub(crate) unsafe fn guard_program<T>(mut call: impl FnMut() -> T) -> Result<T, Failure> {
    // SAFETY: the caller's promise, and the guard's frame is the innermost.
    unsafe {
        guard(|| {
            (*INNERMOST.get()).is_programs = true;
            call()
        })
    }
}

/// A guard on a thread that works for a guarded one, which then [`resume`]s what it gives.
///
/// # Safety
///
/// As for [`guard`].
#[cfg(feature = "threads")]
pub(super) unsafe fn guard_worker(call: &mut impl FnMut()) -> Result<(), Interruption> {
    signals::prepare();
    // SAFETY: the caller's promise.
    unsafe { attempt(call, false) }
}

/// Why a call did not return.
pub(super) enum Interruption {
    Failure(Box<Failure>),
    Panic(Box<dyn Any + Send>),
}

/// A guard for a call that may panic.
///
/// # Safety
///
/// As for [`guard`].
#[inline]
pub(super) unsafe fn attempt<T>(
    call: &mut impl FnMut() -> T,
    is_the_hosts: bool,
) -> Result<T, Interruption> {
    let (mut value, mut payload) = (None, None);
    // A panic cannot unwind through the assembly, so it is carried around it.
    let mut body = || {
        let watched = || panics::watching(&mut || value = Some(call()));
        payload = panic::catch_unwind(AssertUnwindSafe(watched)).err();
        if payload.is_some() && is_guarded() {
            // SAFETY: this closure owns nothing. Leaving restores the floating-point modes.
            unsafe { jump::leave(&raw const (*INNERMOST.get()).landing) }
        }
    };
    // SAFETY: the caller's promise; `body` owns nothing while `call` runs.
    match (unsafe { enter(&mut body, is_the_hosts) }, value, payload) {
        (_, Some(value), _) => Ok(value),
        (_, _, Some(payload)) => Err(Interruption::Panic(payload)),
        (Some(failure), ..) => Err(Interruption::Failure(failure)),
        (None, None, None) => unreachable!("a call that did not return left a failure"),
    }
}

/// Keeps guards from catching signals, in the whole process and for good. It is for a host that
/// has its own use for `SIGSEGV`, `SIGBUS`, `SIGFPE` or `SIGILL`.
///
/// Before the first [`guard`], it means that no handler and no alternate stack is ever installed.
/// After that, the handlers stay, and pass every signal on.
pub fn leave_signals_alone() {
    signals::decline();
}

/// Abandons the innermost guarded call. Returns if there is none.
///
/// # Safety
///
/// Call it only on behalf of Fortran code, from a frame that owns nothing.
#[inline(never)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(super) unsafe fn fail(cause: Cause<'_>) {
    let is_fault = matches!(cause.kind, FailureKind::Error | FailureKind::Abort);
    if !(will_recover() || is_guarded() && is_fault) {
        return;
    }
    // SAFETY: the frames that hold the texts stay as they are until `recover` has copied them.
    unsafe {
        let cause = mem::transmute::<Cause<'_>, Cause<'static>>(cause);
        let site = Site::here();
        (*INNERMOST.get()).incident = Some(Incident { cause, site });
        signals::on_recovery_stack(site, recover)
    }
}

/// Abandons the innermost guarded call, for what interrupted an [`attempt`] inside it.
///
/// # Safety
///
/// There must be one, and the rest is as for [`fail`].
pub(super) unsafe fn resume(interruption: Interruption) -> ! {
    let failure = match interruption {
        Interruption::Failure(failure) => failure,
        Interruption::Panic(payload) => panic::resume_unwind(payload),
    };
    // SAFETY: the caller's promise.
    unsafe {
        (*INNERMOST.get()).failure = Some(failure);
        signals::on_recovery_stack(Site::here(), recover)
    }
}

/// Cleans up after the innermost guard's incident, and returns from that guard.
///
/// # Safety
///
/// It must have one, or a failure, and the frames that it arose in must be intact.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
unsafe extern "C" fn recover() -> ! {
    let frame = INNERMOST.get();
    // SAFETY: the frame is live, and the caller of `guard` vouches for the frames in between.
    unsafe {
        if let Some(incident) = (*frame).incident {
            (*frame).failure = Some(Box::new(describe(incident)));
        }
        tidy();
        jump::leave(&raw const (*frame).landing)
    }
}

/// Ends what the innermost guarded call has begun, and takes the memory that it holds.
///
/// # Safety
///
/// There must be one, whose frames are intact and will not go on.
unsafe fn tidy() {
    let frame = INNERMOST.get();
    // SAFETY: the caller's promise.
    unsafe {
        let epoch = (*frame).epoch;
        // Statements come first, since they release most locks in the runtime's own way.
        statements::abandon_since(epoch);
        locks::release_since(epoch);
        let notes = (*frame).notes.as_ref().filter(|_| (*frame).is_the_hosts);
        if let Some(used) = notes.map(|notes| notes.units.clone()) {
            used.flush();
            (*frame).failure.iter_mut().for_each(|failure| failure.opened = used.opened());
        }
        let fault = (*frame).incident.filter(|incident| incident.cause.kind.is_signal());
        let is_whole = |destroy| {
            !fault.is_some_and(|fault| signals::interrupts(fault.site.counter, destroy as usize))
        };
        let is_overrun =
            fault.and_then(|fault| fault.cause.address).is_some_and(signals::is_overrun);
        let remains = (!is_overrun).then(|| (*frame).owned.take(is_whole));
        (*frame).remains = Some(Box::new(remains.unwrap_or_default()));
    }
}

fn describe(Incident { cause, site }: Incident) -> Failure {
    let (file, line) = match cause.file {
        Some(_) => position(cause.file, cause.line),
        None => with_notes(|notes| mem::take(&mut notes.position)).unwrap_or_default(),
    };
    let message = String::from_utf8_lossy(cause.message).into_owned();
    let trace = signals::trace(site, cause.address, frame::hosts_stack_pointer());
    let (kind, code, opened) = (cause.kind, cause.code, Vec::new());
    let failure = Failure { kind, message, code, file, line, opened, trace };
    if cause.kind.is_signal() { signals::explain(failure, cause.address, site) } else { failure }
}

/// # Safety
///
/// `text` must be null or a C string that outlives the result.
pub(super) unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn position(file: Option<&[u8]>, line: c_int) -> (Option<String>, Option<u32>) {
    let file = file.map(|file| String::from_utf8_lossy(file).into_owned());
    (file, u32::try_from(line).ok().filter(|&line| line > 0))
}

/// `fortlift_report`: a check has failed. Returns if nothing guards the call.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(super) unsafe extern "C" fn report(message: *const c_char, file: *const c_char, line: c_int) {
    // SAFETY: Fortran code passes C strings or nulls, and this frame owns nothing.
    unsafe {
        let cause = Cause::new(FailureKind::Error, None, bytes(message).unwrap_or_default());
        fail(Cause { file: bytes(file), line, ..cause });
    }
}

/// `fortlift_locate`: the position of the `STOP` that follows, since its entry takes none.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
pub(super) unsafe extern "C" fn locate(file: *const c_char, line: c_int) {
    // SAFETY: generated code passes a C string or null.
    with_notes(|notes| notes.position = position(unsafe { bytes(file) }, line));
}
