//! What a guarded call returns instead of ending the process.

use std::fmt;

use crate::error::{Error, error};

/// Why Fortran code would have ended the process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(super) kind: FailureKind,
    pub(super) message: String,
    pub(super) code: Option<i32>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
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

    /// The source file. Code that Flang compiled gives none for `STOP` and its like.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line in that file, from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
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
            FailureKind::Error => return f.write_str(&self.message),
            FailureKind::FailImage => return f.write_str("FAIL IMAGE"),
            FailureKind::Stop => "STOP",
            FailureKind::ErrorStop => "ERROR STOP",
            FailureKind::Exit => "CALL EXIT",
            FailureKind::Abort => "CALL ABORT",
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
