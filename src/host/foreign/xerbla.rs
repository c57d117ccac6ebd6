//! Stand-ins for `XERBLA`, which LAPACK and BLAS call with an argument that they refuse.
//!
//! Theirs prints a line, and then stops with status 0 or returns. A user's own takes its place:
//! that of the JIT whose code made the call, or else that of the library loaded last.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem::transmute, ptr, slice};

use super::object::{Loaded, Object};
use super::thunk::{Records, Thunk, Unused};
use crate::host::guard::{self, Cause, FailureKind};
use crate::host::jit::generated_at;

type Xerbla = unsafe extern "C-unwind" fn(name: *const u8, position: *const c_int, length: usize);

static OF_LIBRARY: AtomicUsize = AtomicUsize::new(0);

/// Remembers the library's `XERBLA`, if it has one of the user's.
pub fn note(library: &Loaded) {
    if let Some(xerbla) = library.own(c"xerbla_").filter(|_| !has_standard(library)) {
        OF_LIBRARY.store(xerbla, Relaxed);
    }
}

#[cfg(feature = "compiler")]
pub fn forget_unloaded() {
    if Object::at(OF_LIBRARY.load(Relaxed)).is_none() {
        OF_LIBRARY.store(0, Relaxed);
    }
}

/// Whether it is LAPACK or BLAS, with their message. A user's library may hold parts of them too.
fn has_standard(library: &Loaded) -> bool {
    let has_text = |text: &str| {
        let mut segments =
            library.object.memory(false).filter_map(|it| library.object.bytes_from(it.start));
        // SAFETY: both are slices.
        segments.any(|it| unsafe {
            !libc::memmem(it.as_ptr().cast(), it.len(), text.as_ptr().cast(), text.len()).is_null()
        })
    };
    [c"lsame_", c"lsame_64_"].iter().any(|name| library.own(name).is_some())
        && ["an illegal value", "was incorrect"].into_iter().any(has_text)
}

/// What a library's import led to.
#[derive(Clone, Copy)]
struct Original {
    function: usize,
    is_standard: bool,
    /// Reference CBLAS sets this for the length of a call, and then reports errors in its own way.
    is_called_from_c: Option<usize>,
}

pub fn stand_in(name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    let stand_in = match name {
        // The second has 64-bit integers, whose first half is read here.
        b"xerbla_" => xerbla::<true> as *const (),
        b"xerbla_64_" => xerbla::<false> as *const (),
        b"cblas_xerbla" => cblas_xerbla as *const (),
        _ => return None,
    };
    let function = target()?;
    static ORIGINALS: Records<Original> = Records::new();
    let original = ORIGINALS.address(function, || {
        let library = Loaded::at(function);
        let is_standard = library.is_some_and(|library| has_standard(&library));
        let is_called_from_c = library.and_then(|library| library.own(c"CBLAS_CallFromC"));
        Original { function, is_standard, is_called_from_c }
    });
    Some(Thunk::new(stand_in, original))
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn xerbla<const IS_REPLACEABLE: bool>(
    name: *const u8,
    position: *const c_int,
    length: usize,
    _: Unused,
    original: &Original,
) {
    guard::probe_stack();
    let of_library =
        || Some(OF_LIBRARY.load(Relaxed)).filter(|&it| it != 0 && original.is_standard);
    let users = IS_REPLACEABLE.then(|| of_calling_jit().or_else(of_library)).flatten();
    // OpenBLAS passes a 32-bit length, which counts a C string's terminator.
    let length = length as u32 as usize;
    // SAFETY: the library's own call, and this frame owns nothing.
    unsafe {
        let length = libc::strnlen(name.cast(), length);
        if users.is_none() {
            refuse(original, slice::from_raw_parts(name, length).trim_ascii(), *position);
        }
        transmute::<usize, Xerbla>(users.unwrap_or(original.function))(name, position, length);
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn cblas_xerbla(
    position: c_int,
    name: *const c_char,
    format: *const c_char,
    value: c_int,
    original: &Original,
) {
    type Cblas = unsafe extern "C-unwind" fn(c_int, *const c_char, *const c_char, ...);
    // SAFETY: the library's own call, whose formats take one integer at most.
    unsafe {
        refuse(original, CStr::from_ptr(name).to_bytes(), position);
        transmute::<usize, Cblas>(original.function)(position, name, format, value);
    }
}

/// Fails a guarded call, unless the library was bound to a handler of the user's.
///
/// # Safety
///
/// The frames down to Fortran's must own nothing.
unsafe fn refuse(original: &Original, routine: &[u8], position: c_int) {
    if !original.is_standard || !guard::will_recover() {
        return;
    }
    let mut buffer = [0; 128];
    let (routine, mut rest) = (routine[..routine.len().min(64)].escape_ascii(), &mut buffer[..]);
    // A message that is cut short is still the best one.
    _ = write!(rest, "{routine}: argument {position} has an illegal value");
    let unused = rest.len();
    // SAFETY: the flag is an `int` of the library's, and the rest is the caller's promise.
    unsafe {
        if let Some(flag) = original.is_called_from_c {
            ptr::with_exposed_provenance_mut::<c_int>(flag).write_volatile(0);
        }
        guard::fail(Cause::new(
            FailureKind::IllegalArgument,
            None,
            &buffer[..buffer.len() - unused],
        ));
    }
}

/// That of the nearest generated code on this thread's stack, which keeps its JIT alive.
fn of_calling_jit() -> Option<usize> {
    type Visit = unsafe extern "C" fn(*mut c_void, &mut usize) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, found: &mut usize) -> c_int;
        fn _Unwind_GetIP(context: *mut c_void) -> usize;
    }
    unsafe extern "C" fn visit(context: *mut c_void, found: &mut usize) -> c_int {
        // SAFETY: the unwinder passes its context.
        let call = unsafe { _Unwind_GetIP(context) }.saturating_sub(1);
        *found = if Object::at(call).is_none() { call } else { 0 };
        (*found != 0).into()
    }
    let mut call = 0;
    // SAFETY: it only reads the stack.
    unsafe { _Unwind_Backtrace(visit, &mut call) };
    generated_at(call)?.1
}
