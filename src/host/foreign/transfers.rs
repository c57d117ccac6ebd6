//! Stand-ins for gfortran's I/O statements.
//!
//! In a guarded call each entry is lent an `IOSTAT`, so that the runtime tidies up in its own way
//! before the call fails. An error in the middle of a list reaches `exit` instead, and the statement
//! is ended from there.

use std::ffi::{c_char, c_int, c_void};
use std::{io::Write, mem::transmute, ptr};

use super::libgfortran::Runtime;
use super::object::Loaded;
use super::thunk::{Records, Thunk, Unused};
use super::writes;
use crate::host::guard::statements::{self, Abandon, Statement};
use crate::host::guard::units::{Io, Unit, Units};
use crate::host::guard::{self, Cause, FailureKind};

/// `st_parameter_common`, with which the parameters of every statement start.
#[derive(Clone, Copy)]
#[repr(C)]
struct Common {
    flags: u32,
    unit: i32,
    file: *const c_char,
    line: c_int,
    message_length: usize,
    message: *mut u8,
    status: *mut i32,
}

// The `IOPARM_` flags of libgfortran.h and io.h. The lowest two bits are the statement's outcome.
const OUTCOME: u32 = 3;
const FAILED: u32 = 1;
const HAS_ERR: u32 = 1 << 2;
const HAS_END: u32 = 1 << 3;
const HAS_EOR: u32 = 1 << 4;
const HAS_IOSTAT: u32 = 1 << 5;
const HAS_IOMSG: u32 = 1 << 6;
const IS_INTERNAL: u32 = 1 << 14;
const HAS_NAMELIST: u32 = 1 << 15;
const IS_ASYNCHRONOUS: u32 = 1 << 18;

type Entry = unsafe extern "C-unwind" fn(*mut Common);
type StandIn = unsafe extern "C-unwind" fn(*mut Common, Unused, Unused, Unused, &'static Original);

struct Original {
    entry: Entry,
    /// What ends the statement that `entry` begins, if it is a `READ` or `WRITE`.
    done: Option<Entry>,
    units: &'static Units,
}

pub fn stand_in(name: &[u8], target: &dyn Fn() -> Option<usize>) -> Option<Thunk> {
    let (function, done): (StandIn, _) = match name.strip_prefix(b"_gfortran_st_")? {
        b"read" => (begin::<false>, Some(c"_gfortran_st_read_done")),
        b"write" => (begin::<true>, Some(c"_gfortran_st_write_done")),
        b"read_done" | b"write_done" => (end, None),
        b"open" => (open, None),
        b"close" => (close, None),
        b"endfile" | b"rewind" | b"backspace" | b"flush" | b"inquire" => (whole, None),
        _ => return None,
    };
    let target = target()?;
    let runtime = Runtime::at(target)?;
    static ORIGINALS: Records<Original> = Records::new();
    let original = ORIGINALS.address(target, || {
        let done = done.and_then(|done| Loaded::at(target)?.own(done)).map(entry);
        Original { entry: entry(target), done, units: runtime.units }
    });
    Some(Thunk::new(function as *const (), original))
}

fn entry(address: usize) -> Entry {
    // SAFETY: every statement's entry has this type, and calling it is unsafe.
    unsafe { transmute(address) }
}

/// Calls an entry with an `IOSTAT` and an `IOMSG` of ours, and returns the former.
///
/// # Safety
///
/// The parameters must suit the entry.
#[inline(always)]
unsafe fn with_status(entry: Entry, parameters: *mut Common, message: &mut [u8]) -> i32 {
    const LENT: u32 = HAS_IOSTAT | HAS_IOMSG;
    let mut status = 0;
    // SAFETY: the caller's promise. The fields that a statement does not use may be uninitialised,
    // so they are copied as bytes.
    unsafe {
        let before = parameters.cast::<std::mem::MaybeUninit<Common>>().read();
        let (before, flags) = (before.as_ptr(), (*parameters).flags);
        (*parameters).flags |= LENT;
        (*parameters).status = &raw mut status;
        (*parameters).message = message.as_mut_ptr();
        (*parameters).message_length = message.len();
        entry(parameters);
        (*parameters).flags = (*parameters).flags & !LENT | flags & LENT;
        if flags & HAS_IOMSG != 0 {
            let (length, theirs) = ((*before).message_length, (*before).message);
            ((*parameters).message_length, (*parameters).message) = (length, theirs);
            if status != 0 {
                theirs.write_bytes(b' ', length);
                theirs.copy_from(message.as_ptr(), length.min(message.len()));
            }
        }
        if flags & HAS_IOSTAT != 0 {
            (*parameters).status = (*before).status;
        }
    }
    status
}

/// Calls an entry, then `after`, and then fails the call if the program does not handle an error.
///
/// # Safety
///
/// The parameters must suit the entry, and the frames down to Fortran's own nothing.
#[inline]
unsafe fn call(entry: Entry, parameters: *mut Common, may_lend: bool, after: impl FnOnce() + Copy) {
    // SAFETY: the caller's promise.
    unsafe {
        let flags = (*parameters).flags;
        if !may_lend || flags & HAS_IOSTAT != 0 || !guard::will_recover() {
            entry(parameters);
            return after();
        }
        let mut message = [b' '; 320];
        let status = with_status(entry, parameters, &mut message);
        after();
        let handler = match status {
            0 => return,
            -1 => HAS_END,
            -2 => HAS_EOR,
            _ => HAS_ERR,
        };
        if flags & handler == 0 {
            let cause = Cause::new(FailureKind::Error, Some(2), message.trim_ascii_end());
            guard::fail(Cause {
                file: guard::bytes((*parameters).file),
                line: (*parameters).line,
                ..cause
            });
        }
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn begin<const WRITES: bool>(
    parameters: *mut Common,
    _: Unused,
    _: Unused,
    _: Unused,
    original: &'static Original,
) {
    guard::probe_stack();
    // SAFETY: the library's own call.
    unsafe {
        let flags = (*parameters).flags;
        let unit = (flags & IS_INTERNAL == 0).then(|| original.units.get((*parameters).unit));
        unit.inspect(|unit| unit.transfer(WRITES));
        statements::push(Statement {
            cookie: parameters.cast(),
            context: original.done.map_or(ptr::null_mut(), |done| done as *mut c_void),
            abandon: original.done.map(|_| abandon::<WRITES> as Abandon),
            ..Statement::new(unit)
        });
        // Another thread finishes an asynchronous statement, when what was lent is gone. An
        // internal file has no implied `OPEN` to tidy up after.
        call(original.entry, parameters, flags & (IS_ASYNCHRONOUS | IS_INTERNAL) == 0, || ());
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn end(
    parameters: *mut Common,
    _: Unused,
    _: Unused,
    _: Unused,
    original: &'static Original,
) {
    // SAFETY: the library's own call.
    unsafe {
        let may_lend = (*parameters).flags & IS_ASYNCHRONOUS == 0;
        call(original.entry, parameters, may_lend, || statements::end(parameters.cast(), true));
    }
}

/// A `WRITE` that has no error of its own ends its record. A `READ` must not wait for more input.
unsafe extern "C" fn abandon<const WRITES: bool>(parameters: *mut c_void, done: *mut c_void) {
    let parameters = parameters.cast::<Common>();
    // SAFETY: the statement is open, and its frame intact.
    unsafe {
        (*parameters).flags &= !(HAS_NAMELIST | HAS_IOMSG);
        if !WRITES {
            (*parameters).flags = (*parameters).flags & !OUTCOME | FAILED;
        }
        with_status(entry(done.expose_provenance()), parameters, &mut [0; 8]);
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn open(
    parameters: *mut Common,
    _: Unused,
    _: Unused,
    _: Unused,
    original: &'static Original,
) {
    guard::probe_stack();
    // SAFETY: the library's own call, which leaves the number of a `NEWUNIT` in the parameters.
    unsafe {
        call(original.entry, parameters, true, || {
            if (*parameters).flags & OUTCOME == 0 {
                original.units.get((*parameters).unit).opened();
            }
        });
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn close(
    parameters: *mut Common,
    _: Unused,
    _: Unused,
    _: Unused,
    original: &'static Original,
) {
    guard::probe_stack();
    // SAFETY: the library's own call.
    unsafe {
        // Afterwards, another thread may have been given the number.
        original.units.find((*parameters).unit).inspect(|unit| unit.closed());
        call(original.entry, parameters, true, || ());
    }
}

#[unsafe(link_section = "fortlift_entries")]
unsafe extern "C-unwind" fn whole(
    parameters: *mut Common,
    _: Unused,
    _: Unused,
    _: Unused,
    original: &'static Original,
) {
    guard::probe_stack();
    // SAFETY: the library's own call.
    unsafe { call(original.entry, parameters, true, || ()) }
}

/// A library that contains the runtime has only the entries that it uses.
pub struct GfortranIo {
    flush: Option<Entry>,
    close: Option<Entry>,
}

impl GfortranIo {
    pub fn of(runtime: &Loaded) -> Self {
        let [flush, close] =
            [c"_gfortran_st_flush", c"_gfortran_st_close"].map(|name| runtime.own(name).map(entry));
        Self { flush, close }
    }
}

/// Executes a statement that has a unit and no other specifier, and passes over its errors.
fn execute(entry: Option<Entry>, unit: &Unit) {
    // Zeros are the right parameters, and these are more than `FLUSH` or `CLOSE` has.
    let mut parameters = [0_u64; 16];
    let parameters = parameters.as_mut_ptr().cast::<Common>();
    if let Some(entry) = entry {
        // SAFETY: as said.
        unsafe {
            (*parameters).unit = unit.number;
            with_status(entry, parameters, &mut [0; 8]);
        }
    }
}

impl Io for GfortranIo {
    fn flush(&self, unit: &'static Unit, mut message: &mut [u8]) -> bool {
        // Its own status only tells of a unit that is not connected, which holds nothing.
        let error = writes::error_during(|| execute(self.flush, unit));
        // A message that is cut short is still the best one.
        error.map(|error| _ = write!(message, "{error}")).is_none()
    }

    fn close(&self, unit: &'static Unit) {
        unit.closed();
        execute(self.close, unit);
    }
}
