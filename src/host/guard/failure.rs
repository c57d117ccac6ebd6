//! What a guarded call returns instead of ending the process.

use std::fmt;

use super::backtrace::{StackFrame, Trace};
use super::units::Opened;
use crate::error::{Error, Result, error};

/// Why Fortran code would have ended the process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(super) kind: FailureKind,
    pub(super) message: String,
    pub(super) code: Option<i32>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
    pub(super) opened: Vec<Opened>,
    pub(super) trace: Trace,
}

/// The cause of a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// A check failed, in generated code, in compiled Fortran or in the runtime.
    Error,
    /// `STOP`, or the end of a main program.
    Stop,
    /// `ERROR STOP`.
    ErrorStop,
    /// `CALL EXIT`.
    Exit,
    /// `CALL ABORT`.
    Abort,
    /// `FAIL IMAGE`.
    FailImage,
    /// LAPACK or BLAS refused an argument, and called `XERBLA`.
    IllegalArgument,
    /// An integer was divided by zero, or the least integer by -1.
    DivisionByZero,
    /// A floating-point exception for which halting was turned on.
    FloatingPoint,
    /// A null or wild address was read, written or called.
    InvalidAddress,
    /// The thread's stack ran out.
    StackOverflow,
    /// A trap in generated code, or an instruction that the processor does not have.
    Trap,
}

impl FailureKind {
    pub(super) fn is_signal(self) -> bool {
        use FailureKind::*;
        matches!(self, DivisionByZero | FloatingPoint | InvalidAddress | StackOverflow | Trap)
    }
}

impl Failure {
    /// The cause.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The text of the error, or a character stop code. Empty if there is neither.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The status that the process would have exited with, which for an integer stop code is
    /// that code. `None` if it would have aborted.
    pub fn code(&self) -> Option<i32> {
        self.code
    }

    /// The source file. A library gives none for `STOP` and its like, nor for a signal.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line in that file, from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The calls that were under way inside the guard: the innermost first, and at most 64. It is
    /// empty on systems other than Linux.
    ///
    /// A failure only notes addresses. Each call of this reads the libraries' files for their names.
    pub fn backtrace(&self) -> Vec<StackFrame> {
        super::signals::stack_frames(&self.trace)
    }

    /// The numbers of the units that the call opened and that are still open.
    pub fn open_units(&self) -> Vec<i32> {
        self.opened.iter().filter(|opened| opened.is_open()).map(Opened::number).collect()
    }

    /// Closes those units, in Flang's runtime or in gfortran's, as `CLOSE` would.
    ///
    /// If what was written to one cannot be saved, that is an [`Io`](crate::ErrorKind::Io) error.
    /// All are closed even so, except one that this thread is in the middle of a statement on.
    pub fn close_units(&self) -> Result<()> {
        self.opened.iter().map(Opened::close).fold(Ok(()), Result::and)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        f.write_str(match self.kind {
            FailureKind::FailImage => return f.write_str("FAIL IMAGE"),
            FailureKind::Stop => "STOP",
            FailureKind::ErrorStop => "ERROR STOP",
            FailureKind::Exit => "CALL EXIT",
            FailureKind::Abort => "CALL ABORT",
            _ => return f.write_str(&self.message),
        })?;
        match self.code {
            _ if !self.message.is_empty() => write!(f, ": {}", self.message),
            Some(code) if code != 0 => write!(f, ": code {code}"),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        error!(Failure, "{failure}").caused_by(failure)
    }
}
