//! Guarded calls: what would end the process comes back as a value.

mod failure;
mod jump;
#[cfg(feature = "runtime")]
pub(super) mod statements;

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int},
    panic::{self, AssertUnwindSafe},
    ptr,
};

pub use failure::{Failure, FailureKind};

/// One guarded call that is under way.
#[derive(Default)]
struct Frame {
    outer: *mut Frame,
    landing: jump::Landing,
    failure: Option<Failure>,
    /// The position of the `STOP` that generated code is about to execute.
    position: Position,
    #[cfg(feature = "runtime")]
    statements: statements::Open,
}

type Position = (Option<String>, Option<u32>);

thread_local! {
    /// Has no destructor, so guards also work while a thread's other locals are dropped.
    static INNERMOST: Cell<*mut Frame> = const { Cell::new(ptr::null_mut()) };
}

/// Makes a call into Fortran, and returns an `Err` where that would have ended the process: at a
/// failed check, an error in Flang's runtime, `STOP`, `ERROR STOP`, `FAIL IMAGE`, `CALL EXIT` or
/// `CALL ABORT`.
///
/// It covers the calling thread, in code from any `JITModule` that had [`install`](super::install)
/// or `FlangRuntime::install` called on its builder, and in libraries that
/// `FlangRuntime::load_library` loaded. Guards nest, and the innermost takes the failure. I/O
/// statements left half done are ended, so their units stay usable. Memory that the abandoned code
/// had allocated is not freed. Signals, such as a segmentation fault, are not caught.
///
/// Recovery needs x86-64 or AArch64. On other processors the call runs unguarded.
///
/// # Safety
///
/// A failure discards every frame between it and the guard without running destructors. So `call`,
/// and any Rust function that Fortran calls back, must own nothing that needs dropping while it
/// is in Fortran code. What `call` captures is dropped as usual. A callback that does own
/// something puts a guard of its own around its calls.
pub unsafe fn guard<T>(mut call: impl FnMut() -> T) -> Result<T, Failure> {
    let mut outcome = None;
    // A panic cannot unwind through the assembly, so it is carried around it.
    let mut body = || outcome = Some(panic::catch_unwind(AssertUnwindSafe(&mut call)));
    // SAFETY: the caller's promise; `body` owns nothing while `call` runs.
    let failure = unsafe { run(&mut body) };
    match (outcome, failure) {
        (Some(Ok(value)), _) => Ok(value),
        (Some(Err(payload)), _) => panic::resume_unwind(payload),
        (None, Some(failure)) => Err(failure),
        (None, None) => unreachable!("a call that did not return left a failure"),
    }
}

/// # Safety
///
/// As for [`guard`].
unsafe fn run(mut body: &mut dyn FnMut()) -> Option<Failure> {
    unsafe extern "C" fn call(body: *mut u8) {
        // SAFETY: the address of `body`, passed below.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() }
    }
    let mut frame = Frame { outer: INNERMOST.get(), ..Frame::default() };
    let address = &raw mut frame;
    INNERMOST.set(address);
    // SAFETY: the frame and the closure outlive the call.
    unsafe { jump::enter(&raw mut (*address).landing, call, (&raw mut body).cast()) };
    INNERMOST.set(frame.outer);
    frame.failure
}

/// Looks at this thread's innermost guard, if it has one. `action` must not call Fortran.
fn with_frame<T>(action: impl FnOnce(&mut Frame) -> T) -> Option<T> {
    // SAFETY: `run` keeps the frame alive while it is listed, and does not touch it meanwhile.
    unsafe { INNERMOST.get().as_mut() }.map(action)
}

/// Abandons the innermost guarded call. Returns if there is none.
///
/// # Safety
///
/// Call it only on behalf of Fortran code, from a frame that owns nothing.
pub(super) unsafe fn fail(
    kind: FailureKind,
    code: Option<i32>,
    message: &[u8],
    file: *const c_char,
    line: c_int,
) {
    let frame = INNERMOST.get();
    if frame.is_null() || !jump::AVAILABLE {
        return;
    }
    // SAFETY: a source file's name is null or a C string.
    let position = unsafe { position(file, line) };
    with_frame(move |frame| {
        let located = std::mem::take(&mut frame.position);
        let (file, line) = if position.0.is_some() { position } else { located };
        let message = String::from_utf8_lossy(message).into_owned();
        frame.failure = Some(Failure { kind, message, code, file, line });
    });
    // Before the jump, since a statement may refer to variables in the frames that it discards.
    #[cfg(feature = "runtime")]
    statements::abandon_all();
    // SAFETY: the frame is live, and the caller of `guard` vouches for the frames in between.
    unsafe { jump::leave(&raw const (*frame).landing) }
}

/// # Safety
///
/// `text` must be null or a C string that outlives the result.
pub(super) unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// # Safety
///
/// `file` must be null or a C string.
unsafe fn position(file: *const c_char, line: c_int) -> Position {
    // SAFETY: the caller's promise.
    let file = unsafe { bytes(file) }.map(|file| String::from_utf8_lossy(file).into_owned());
    (file, u32::try_from(line).ok().filter(|&line| line > 0))
}

/// `fortlift_report`: a check has failed. Returns if nothing guards the call.
pub(super) unsafe extern "C" fn report(message: *const c_char, file: *const c_char, line: c_int) {
    // SAFETY: Fortran code passes C strings or nulls, and this frame owns nothing.
    unsafe { fail(FailureKind::Error, None, bytes(message).unwrap_or_default(), file, line) }
}

/// `fortlift_locate`: the position of the `STOP` that follows, since its entry takes none.
pub(super) unsafe extern "C" fn locate(file: *const c_char, line: c_int) {
    // SAFETY: generated code passes a C string or null.
    with_frame(|frame| frame.position = unsafe { position(file, line) });
}
