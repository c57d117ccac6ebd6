//! Rust's side of `interposer.c`, the library that intercepts calls of the runtime.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::error::{Result, ensure, error};
use crate::host::guard::{self, FailureKind, statements};
use crate::host::library::Library;

/// `struct host`.
#[repr(C)]
struct Host {
    runtime: *const Library,
    find: unsafe extern "C" fn(&Library, *const c_char) -> *const u8,
    fail: unsafe extern "C" fn(c_int, c_int, *const u8, usize),
    report: unsafe extern "C" fn(*const c_char, *const c_char, c_int),
    began: extern "C" fn(*mut c_void, unsafe extern "C" fn(*mut c_void)),
    ended: extern "C" fn(*mut c_void),
}

/// How C++ names spell the target's `va_list`.
pub(super) const VA_LIST: &str = cfg_select! {
    any(target_arch = "x86_64", target_arch = "s390x") => { "A1_13__va_list_tag" }
    all(target_arch = "aarch64", not(target_vendor = "apple")) => { "St9__va_list" }
    target_arch = "riscv64" => { "Pv" }
    _ => { "Pc" }
};

/// Points the interposer at the runtime, and both at the guards.
pub(super) fn attach(interposer: &Library, runtime: &Library) -> Result<()> {
    type Attach = unsafe extern "C" fn(&Host, *const u8) -> *const c_char;
    let attach = interposer
        .symbol("fortlift_attach")
        .ok_or_else(|| error!(Load, "{} is not what was linked", interposer.path().display()))?;
    let (began, ended) = (statements::began, statements::ended);
    let host = Host { runtime, find, fail, report: guard::report, began, ended };
    let register = "_ZN7Fortran7runtime10Terminator20RegisterCrashHandlerEPFvPKciS3_R";
    let register = runtime.symbol(&format!("{register}{VA_LIST}E")).unwrap_or_default();
    // SAFETY: the type is that of `interposer.c`, which uses `runtime` only during the call, and
    // returns null or a literal.
    let missing =
        unsafe { guard::bytes(std::mem::transmute::<*const u8, Attach>(attach)(&host, register)) };
    let missing = String::from_utf8_lossy(missing.unwrap_or_default());
    ensure!(missing.is_empty(), Load, "the runtime is incomplete: it lacks {missing}");
    Ok(())
}

pub(super) fn flush(interposer: &Library) {
    if let Some(flush) = interposer.symbol("fortlift_flush") {
        // SAFETY: the type is that of `interposer.c`, and the closure owns nothing. The only failure
        // is that this thread is in the middle of printing, when there is nothing to be done.
        _ = unsafe {
            let flush = std::mem::transmute::<*const u8, unsafe extern "C" fn()>(flush);
            guard::guard(|| flush())
        };
    }
}

unsafe extern "C" fn find(runtime: &Library, symbol: *const c_char) -> *const u8 {
    // SAFETY: `interposer.c` passes a literal.
    let symbol = unsafe { CStr::from_ptr(symbol) };
    runtime.symbol(&symbol.to_string_lossy()).unwrap_or_default()
}

unsafe extern "C" fn fail(cause: c_int, code: c_int, text: *const u8, length: usize) {
    let (kind, code) = match cause {
        0 => (FailureKind::Stop, Some(code)),
        1 => (FailureKind::ErrorStop, Some(code)),
        2 => (FailureKind::Exit, Some(code)),
        4 => (FailureKind::FailImage, Some(code)),
        _ => (FailureKind::Abort, None),
    };
    // SAFETY: a stop code is `length` bytes long, and this frame owns nothing.
    unsafe {
        let text = if length == 0 { &[] } else { std::slice::from_raw_parts(text, length) };
        guard::fail(kind, code, text, std::ptr::null(), 0);
    }
}
