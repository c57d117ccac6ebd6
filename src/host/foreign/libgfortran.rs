//! The ways in which gfortran's runtime ends the process.
//!
//! `STOP` and `ABORT` are caught at their entries. An error may arise anywhere inside the runtime,
//! which then always sets a flag against a second error, writes the text to standard error, and
//! calls `exit`. So the flag is kept clear, the text is kept, and `exit` fails the call.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{cell::Cell, mem::transmute, ptr, slice};

use libc::{STDERR_FILENO, iovec, pthread_key_t};

use super::object::Loaded;
use super::thunk::{Thunk, Unused};
use super::transfers::GfortranIo;
use super::writes;
use crate::host::guard::{self, Cause, FailureKind, units::Units};

/// One copy of the runtime.
pub struct Runtime {
    object: super::Object,
    pub units: &'static Units,
    flag: OnceLock<Flag>,
    /// Its own entry for errors.
    runtime_error: unsafe extern "C" fn(*const c_char, ...),
}

/// Where the runtime notes that it is reporting an error.
#[derive(Clone, Copy)]
enum Flag {
    PerThread(pthread_key_t),
    /// In older releases. It is [`MAGIC`] or zero.
    Shared(&'static AtomicI32),
}

const MAGIC: i32 = 0x20DE_8101;

static RUNTIMES: Mutex<Vec<&Runtime>> = Mutex::new(Vec::new());

thread_local! {
    /// This thread is provoking an error, to see where the flag is.
    static IS_SEARCHING: Cell<bool> = const { Cell::new(false) };
}

impl Runtime {
    /// If the library is or contains one, of release 8 or later.
    pub fn of(library: &Loaded) -> Option<&'static Self> {
        let runtime_error = library.own(c"_gfortran_runtime_error")?;
        if library.object.is_named(&["libgfortran.so.3", "libgfortran.so.4"]) {
            return None;
        }
        Self::at(runtime_error).or_else(|| {
            let runtime = Box::leak(Box::new(Self {
                object: library.object,
                units: Units::new(GfortranIo::of(library)),
                flag: OnceLock::new(),
                // SAFETY: its type in libgfortran.h.
                runtime_error: unsafe {
                    transmute::<usize, unsafe extern "C" fn(_, ...)>(runtime_error)
                },
            }));
            RUNTIMES.lock().unwrap_or_else(PoisonError::into_inner).push(runtime);
            Some(runtime)
        })
    }

    pub fn at(address: usize) -> Option<&'static Self> {
        let runtimes = RUNTIMES.lock().unwrap_or_else(PoisonError::into_inner);
        runtimes.iter().copied().find(|runtime| runtime.object.contains(address))
    }

    /// Provokes an error, once its imports are rebound. The flag has no symbol.
    pub fn find_error_flag(&self, library: &Loaded) {
        // A runtime that is linked into the program would call the real `exit`.
        if !library.object.imports().iter().any(|import| import.name == c"exit") {
            return;
        }
        IS_SEARCHING.set(true);
        // SAFETY: the format has no conversion, and the closure owns nothing.
        unsafe { guard::run(&mut || (self.runtime_error)(c"".as_ptr())) };
        IS_SEARCHING.set(false);
        if self.flag.get().is_none() {
            let words = self
                .object
                .memory(true)
                .flat_map(|it| (it.start.next_multiple_of(4)..it.end - 3).step_by(4));
            // SAFETY: the runtime's variables, which stay mapped.
            let mut words = words
                .map(|at| unsafe { AtomicI32::from_ptr(ptr::with_exposed_provenance_mut(at)) });
            if let Some(flag) =
                words.find(|word| word.compare_exchange(MAGIC, 0, Relaxed, Relaxed).is_ok())
            {
                self.flag.get_or_init(|| Flag::Shared(flag));
            }
        }
    }

    /// Keeps text for standard error, if it is the report of an error in a guarded call.
    fn keeps(&self, text: &[u8]) -> bool {
        let keep = |notes: &mut guard::Notes| {
            if let Some(Flag::Shared(flag)) = self.flag.get()
                && flag.swap(0, Relaxed) == MAGIC
            {
                notes.complaint = Some(Vec::new());
            }
            notes.complaint.as_mut().map(|complaint| complaint.extend(text)).is_some()
        };
        IS_SEARCHING.get() || guard::with_notes(keep).unwrap_or(false)
    }
}

/// A function that the runtime imports, and that runtime.
#[repr(C)]
struct Inner<F> {
    original: F,
    runtime: &'static Runtime,
}

/// For the runtime's own imports.
pub fn inner_stand_in(
    runtime: &'static Runtime,
    name: &[u8],
    target: &dyn Fn() -> Option<usize>,
) -> Option<Thunk> {
    let function = match name {
        b"exit" => return Some(Thunk::new(exit as *const (), target()?)),
        b"abort" => return Some(Thunk::new(abort as *const (), target()?)),
        b"write" => write as *const (),
        b"writev" => write_vector as *const (),
        b"pthread_setspecific" => set_specific as *const (),
        _ => return None,
    };
    let inner = Box::into_raw(Box::new(Inner { original: target()?, runtime }));
    Some(Thunk::new(function, inner.expose_provenance()))
}

/// For the imports of any library.
pub fn stand_in(name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    let function = match name.strip_prefix(b"_gfortran_")? {
        b"stop_numeric" => stop_numeric::<false> as *const (),
        b"error_stop_numeric" => stop_numeric::<true> as *const (),
        b"stop_string" => stop_string::<false> as *const (),
        b"error_stop_string" => stop_string::<true> as *const (),
        // It would first close every unit.
        b"abort" => abort as *const (),
        _ => return None,
    };
    Some(Thunk::new(function, target().filter(|&entry| Runtime::at(entry).is_some())?))
}

const fn stop_kind(is_error: bool) -> FailureKind {
    if is_error { FailureKind::ErrorStop } else { FailureKind::Stop }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn stop_numeric<const IS_ERROR: bool>(
    code: c_int,
    quiet: u8,
    _: Unused,
    _: Unused,
    original: unsafe extern "C" fn(c_int, u8),
) {
    // SAFETY: the library's own call, and this frame owns nothing.
    unsafe {
        guard::fail(Cause::new(stop_kind(IS_ERROR), Some(code), b""));
        original(code, quiet);
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn stop_string<const IS_ERROR: bool>(
    text: *const u8,
    length: usize,
    quiet: u8,
    _: Unused,
    original: unsafe extern "C" fn(*const u8, usize, u8),
) {
    // SAFETY: the library's own call, and this frame owns nothing.
    unsafe {
        let message = if text.is_null() { &[] } else { slice::from_raw_parts(text, length) };
        guard::fail(Cause::new(stop_kind(IS_ERROR), Some(IS_ERROR.into()), message));
        original(text, length, quiet);
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn abort(
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    original: unsafe extern "C" fn(),
) {
    // SAFETY: the library's own call, and this frame owns nothing.
    unsafe {
        guard::fail(Cause::new(FailureKind::Abort, None, b""));
        original();
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn exit(
    status: c_int,
    _: Unused,
    _: Unused,
    _: Unused,
    original: unsafe extern "C" fn(c_int),
) {
    let complaint = guard::with_notes(|notes| notes.complaint.as_deref().map(ptr::from_ref));
    // SAFETY: the runtime's own call. The guard keeps the text, and this frame owns nothing.
    unsafe {
        guard::fail(match complaint.flatten() {
            Some(text) => Cause { code: Some(status), ..parse(&*text) },
            None => Cause::new(FailureKind::Exit, Some(status), b""),
        });
        original(status);
    }
}

/// The runtime allocates a thread's flag at its first error. A guarded call never stores that, so
/// each error is the first.
#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn set_specific(
    key: pthread_key_t,
    value: *mut c_void,
    _: Unused,
    _: Unused,
    inner: &Inner<unsafe extern "C" fn(pthread_key_t, *mut c_void) -> c_int>,
) -> c_int {
    let is_flag = match inner.runtime.flag.get() {
        Some(flag) => matches!(*flag, Flag::PerThread(flag) if flag == key),
        None => IS_SEARCHING.get() && inner.runtime.flag.set(Flag::PerThread(key)).is_ok(),
    };
    if is_flag && guard::will_recover() {
        guard::owned::own(value, libc::free);
        guard::with_notes(|notes| notes.complaint = Some(Vec::new()));
        return 0;
    }
    // SAFETY: the runtime's own call.
    unsafe { (inner.original)(key, value) }
}

/// Takes the place of a `write` of these bytes, or returns false.
///
/// # Safety
///
/// The frames down to Fortran's must own nothing.
unsafe fn intercept(runtime: &Runtime, text: &[u8]) -> bool {
    // After a Fortran main program has started, the runtime goes on to print a backtrace.
    if text.starts_with(b"\nError termination. Backtrace:") && runtime.keeps(b"") {
        let complaint = guard::with_notes(|notes| notes.complaint.as_deref().map(ptr::from_ref));
        // SAFETY: the guard keeps the text, and the rest is the caller's promise.
        unsafe {
            guard::fail(Cause {
                code: Some(2),
                ..parse(complaint.flatten().map_or(b"", |it| &*it))
            })
        };
    }
    runtime.keeps(text)
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn write(
    file: c_int,
    text: *const u8,
    length: usize,
    unused: Unused,
    inner: &Inner<writes::Write>,
) -> isize {
    // SAFETY: the runtime's own call, and this frame owns nothing.
    unsafe {
        match file == STDERR_FILENO
            && length > 0
            && intercept(inner.runtime, slice::from_raw_parts(text, length))
        {
            true => length.cast_signed(),
            false => writes::write(file, text, length, unused, inner.original),
        }
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C" fn write_vector(
    file: c_int,
    parts: *const iovec,
    count: c_int,
    _: Unused,
    inner: &Inner<unsafe extern "C" fn(c_int, *const iovec, c_int) -> isize>,
) -> isize {
    // SAFETY: the runtime's own call.
    unsafe {
        if file != STDERR_FILENO || !inner.runtime.keeps(b"") {
            return (inner.original)(file, parts, count);
        }
        let parts = slice::from_raw_parts(parts, count as usize);
        for part in parts.iter().filter(|part| part.iov_len > 0) {
            inner.runtime.keeps(slice::from_raw_parts(part.iov_base.cast(), part.iov_len));
        }
        parts.iter().map(|part| part.iov_len.cast_signed()).sum()
    }
}

/// Splits a report into its position, if it starts with one, and its message.
fn parse(report: &[u8]) -> Cause<'_> {
    fn split<'a>(text: &'a [u8], at: &str) -> Option<(&'a [u8], &'a [u8])> {
        let start = text.windows(at.len()).position(|window| window == at.as_bytes())?;
        Some((&text[..start], &text[start + at.len()..]))
    }
    let located = split(report, "\n").and_then(|(first, rest)| {
        let (file, line) = match first.strip_prefix(b"At line ") {
            Some(first) => {
                let (line, file) = split(first, " of file ")?;
                (split(file, " (unit = ").map_or(file, |parts| parts.0), line)
            }
            None => split(first.strip_prefix(b"In file '")?, "', around line ")?,
        };
        Some((Some(file), str::from_utf8(line).ok()?.parse().ok()?, rest))
    });
    let (file, line, rest) = located.unwrap_or((None, 0, report));
    let message = rest.strip_prefix(b"Fortran runtime error: ").unwrap_or(rest).trim_ascii();
    Cause { file, line, ..Cause::new(FailureKind::Error, None, message) }
}
