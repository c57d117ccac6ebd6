//! Rust functions that generated code calls through weak imports, if they are there.

use std::ffi::{CStr, c_char, c_int};
use std::io::{Cursor, Write};

use cranelift_jit::JITBuilder;

use super::guard::{self, owned};
use crate::call::failure::{BUFFER, MARK, MAX_VALUES, REPORTER};

/// Lets generated code reach this library's own functions: those that turn a failed check into
/// the error of a [`guard`](super::guard()) and tell it what to free, and the one that spreads a
/// large kernel over threads.
///
/// Code works without them. [`Jit`](super::Jit) and `FlangRuntime::install` call this for you.
pub fn install(builder: &mut JITBuilder) {
    builder.symbol_lookup_fn(Box::new(find));
}

/// The address of the hook of that name.
pub(super) fn find(symbol: &str) -> Option<*const u8> {
    match symbol {
        "fortlift_report" => Some(guard::report as *const u8),
        REPORTER => Some(report_values as *const u8),
        "fortlift_locate" => Some(guard::locate as *const u8),
        "fortlift_own" => Some(owned::own as *const u8),
        "fortlift_own_components" => Some(owned::own_components as *const u8),
        "fortlift_disown" => Some(owned::disown as *const u8),
        "fortlift_allocate" => Some(owned::allocate as *const u8),
        "fortlift_free" => Some(owned::free as *const u8),
        "fortlift_hold" => Some(owned::hold as *const u8),
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        "fortlift_register_frames" => Some(register_frames as *const u8),
        #[cfg(feature = "threads")]
        "fortlift_spread" => Some(super::threads::spread as *const u8),
        _ => None,
    }
}

/// Does what the generated [`REPORTER`] does. It allocates nothing, since a guard does not return here.
#[cfg_attr(target_os = "linux", unsafe(link_section = "fortlift_entries"))]
unsafe extern "C" fn report_values(
    message: *const c_char,
    file: *const c_char,
    line: isize,
    a: isize,
    b: isize,
    c: isize,
    d: isize,
) {
    guard::probe_stack();
    let (values, mut text): ([_; MAX_VALUES], _) =
        ([a, b, c, d], Cursor::new([0; BUFFER as usize]));
    // SAFETY: generated code passes C strings, and the buffer has room for a zero after any message.
    unsafe {
        for (place, piece) in
            CStr::from_ptr(message).to_bytes().split(|byte| *byte == MARK as u8).enumerate()
        {
            let before = place.checked_sub(1).and_then(|place| values.get(place));
            _ = before.map_or(Ok(()), |value| write!(text, "{value}")).and(text.write_all(piece));
        }
        let message = text.get_ref().as_ptr().cast();
        guard::report(message, file, line as c_int);
        let [file, message] = [file, message].map(|it| CStr::from_ptr(it).to_string_lossy());
        _ = writeln!(std::io::stderr(), "\nfatal Fortran runtime error({file}:{line}): {message}");
    }
    std::process::abort()
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe extern "C" {
    fn __register_frame(section: *const u8);
    fn __deregister_frame(section: *const u8);
}

/// `fortlift_register_frames`: lets the unwinder pass through a mapping of trampolines.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn register_frames(section: *const u8) {
    guard::probe_stack();
    // SAFETY: generated code passes a section that stays until `forget_frames`.
    unsafe { __register_frame(section) }
}

/// # Safety
///
/// The section must be null, or one that `fortlift_register_frames` was given.
#[cfg(target_os = "linux")]
pub(super) unsafe fn forget_frames(section: *const u8) {
    if !section.is_null() {
        #[cfg(target_env = "gnu")]
        // SAFETY: the caller's promise.
        unsafe {
            __deregister_frame(section)
        }
    }
}
