//! Rust's side of `interposer.c`, the library that intercepts calls of the runtime.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::{Mutex, PoisonError};

use crate::error::{Result, ensure, error};
use crate::host::guard::statements::{self, Abandon, Statement};
use crate::host::guard::turns::{Action, Turn};
use crate::host::guard::units::{Io, Unit, Units};
use crate::host::guard::{self, Cause, FailureKind};
use crate::host::library::Library;

/// `struct host`.
#[repr(C)]
struct Host {
    runtime: *const Library,
    find: unsafe extern "C" fn(&Library, *const c_char) -> *const u8,
    fail: unsafe extern "C" fn(c_int, c_int, *const u8, usize),
    report: unsafe extern "C" fn(*const c_char, *const c_char, c_int),
    units: &'static Units,
    beginning: extern "C" fn(&'static Units, Action, c_int) -> *mut Statement,
    pushed: extern "C" fn(*mut c_void, *mut c_void, Abandon),
    numbered: extern "C" fn(&'static Units, *mut c_void, c_int),
    ended: extern "C" fn(*mut c_void, c_int),
    each_written: unsafe extern "C" fn(&'static Units, unsafe extern "C" fn(c_int)),
}

/// `fortlift_children` in `crash.c`.
#[repr(C)]
struct Children {
    pushed: extern "C" fn(*mut c_void, *mut c_void, Abandon),
    popped: extern "C" fn(*mut c_void),
}

/// How C++ names spell the target's `va_list`.
pub(super) const VA_LIST: &str = cfg_select! {
    any(target_arch = "x86_64", target_arch = "s390x") => { "A1_13__va_list_tag" }
    all(target_arch = "aarch64", not(target_vendor = "apple")) => { "St9__va_list" }
    target_arch = "riscv64" => { "Pv" }
    _ => { "Pc" }
};

/// Points the interposer at the runtime, and both at the guards.
pub(super) fn attach(interposer: &Library, runtime: &Library) -> Result<&'static Units> {
    type Attach = unsafe extern "C" fn(&Host, *const u8) -> *const c_char;
    let [attach, flush, close] =
        ["fortlift_attach", "fortlift_flush", "fortlift_close"].map(|name| {
            let missing = || error!(Load, "{} is not what was linked", interposer.path().display());
            interposer.symbol(name).ok_or_else(missing)
        });
    let register = "_ZN7Fortran7runtime10Terminator20RegisterCrashHandlerEPFvPKciS3_R";
    let register = runtime.symbol(&format!("{register}{VA_LIST}E")).unwrap_or_default();
    // SAFETY: the types are those of `interposer.c` and `crash.c`. The former uses `runtime` only
    // during the call, and returns null or a literal.
    let (units, missing) = unsafe {
        let flush = transmute::<*const u8, Flush>(flush?);
        let units = Units::new(FlangIo { flush, close: transmute::<*const u8, Close>(close?) });
        if let Some(children) = runtime.symbol("fortlift_children") {
            children.cast::<Children>().cast_mut().write(Children { pushed, popped });
        }
        let report = guard::report;
        let host = Host {
            runtime,
            find,
            fail,
            report,
            units,
            beginning,
            pushed,
            numbered,
            ended,
            each_written,
        };
        (units, guard::bytes(transmute::<*const u8, Attach>(attach?)(&host, register)))
    };
    let missing = String::from_utf8_lossy(missing.unwrap_or_default());
    ensure!(missing.is_empty(), Load, "the runtime is incomplete: it lacks {missing}");
    Ok(units)
}

type Flush = unsafe extern "C" fn(c_int, *mut u8, usize) -> c_int;
type Close = unsafe extern "C" fn(c_int);

struct FlangIo {
    flush: Flush,
    close: Close,
}

impl Io for FlangIo {
    fn flush(&self, unit: &'static Unit, message: &mut [u8]) -> bool {
        // SAFETY: the buffer has that length.
        let is_saved =
            unsafe { (self.flush)(unit.number, message.as_mut_ptr(), message.len()) } == 0;
        if !is_saved {
            close_at_exit(unit);
        }
        is_saved
    }

    fn close(&self, unit: &'static Unit) {
        // SAFETY: it takes any number.
        unsafe { (self.close)(unit.number) }
    }
}

/// The runtime keeps what it could not write, tries again as the process ends, and then aborts. The
/// host has been told of the error, so the unit is closed with an `IOSTAT` before that.
fn close_at_exit(unit: &'static Unit) {
    static UNWRITABLE: Mutex<Vec<&Unit>> = Mutex::new(Vec::new());
    extern "C" fn close_last() {
        let unit = UNWRITABLE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        unit.into_iter().for_each(Unit::discard);
    }
    let mut units = UNWRITABLE.lock().unwrap_or_else(PoisonError::into_inner);
    if !units.contains(&unit) {
        units.push(unit);
        // SAFETY: it takes any function. The runtime registered its own at its first I/O, which is
        // past, so this one runs before it.
        unsafe { libc::atexit(close_last) };
    }
}

unsafe extern "C" fn find(runtime: &Library, symbol: *const c_char) -> *const u8 {
    // SAFETY: `interposer.c` passes a literal.
    let symbol = unsafe { CStr::from_ptr(symbol) };
    runtime.symbol(&symbol.to_string_lossy()).unwrap_or_default()
}

#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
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
        guard::fail(Cause::new(kind, code, text));
    }
}

#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
extern "C" fn beginning(units: &'static Units, action: Action, number: c_int) -> *mut Statement {
    guard::probe_stack();
    let (unit, turn) = Turn::wait(units, action, number);
    statements::push(Statement { turn, ..Statement::new(unit) })
}

#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
extern "C" fn numbered(units: &'static Units, cookie: *mut c_void, number: c_int) {
    guard::probe_stack();
    statements::set_unit(cookie, units.get(number));
}

#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
extern "C" fn ended(cookie: *mut c_void, status: c_int) {
    statements::end(cookie, status == 0);
}

#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
unsafe extern "C" fn each_written(units: &'static Units, visit: unsafe extern "C" fn(c_int)) {
    // SAFETY: `interposer.c` passes a function that takes any number.
    units.each_written(&mut |unit| unsafe { visit(unit.number) });
}

/// The runtime has just allocated what the cookie points to, and so has probed the stack.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
extern "C" fn pushed(cookie: *mut c_void, context: *mut c_void, abandon: Abandon) {
    statements::push(Statement { cookie, context, abandon: Some(abandon), ..Statement::new(None) });
}

#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
extern "C" fn popped(child: *mut c_void) {
    statements::end(child, true);
}
