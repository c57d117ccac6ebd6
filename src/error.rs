//! The one error type of the library.

use std::fmt;

#[cfg(feature = "compiler")]
use crate::diagnostic::Diagnostic;

/// The result of every fallible operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused.
///
/// Match on [`kind`](Self::kind); the message is for people. An error from an
/// [`Emitter`](crate::Emitter) leaves the function under construction as it was.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, thiserror::Error)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    /// A line or a column that is not known is 0.
    position: Option<(u32, u32)>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
    #[cfg(feature = "compiler")]
    diagnostics: Vec<Diagnostic>,
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = self.position.into_iter().flat_map(<[u32; 2]>::from).filter(|at| *at != 0);
        let mut place = self.file.iter().cloned().chain(numbers.map(|at| at.to_string()));
        let has_place = place.try_fold(false, |_, part| write!(f, "{part}:").map(|()| true))?;
        write!(f, "{}{}", if has_place { " " } else { "" }, self.message)
    }
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The triple names an ABI that has no classifier, or is not the module's.
    UnsupportedTarget,
    /// Machine code was asked for, but Cranelift has no back end for the target.
    NoBackend,
    /// The type or kind does not exist, at all or on this target.
    UnsupportedType,
    /// The request is well formed but cannot be expressed, such as a struct with no fields.
    Unsupported,
    /// A stated limit was exceeded, or a size does not fit the target's address space.
    Limit,
    /// A rank is above 15, or is not one that the operation takes.
    Rank,
    /// The number of subscripts or bounds is not the array's rank.
    SubscriptCount,
    /// A subscript, substring or `DIM` lies outside its range.
    OutOfBounds,
    /// A subscript triplet has a step of zero.
    ZeroStep,
    /// Shapes do not conform, or an assumed-size array stands where a shape is needed.
    Shape,
    /// Too many or too few arguments.
    ArgumentCount,
    /// An argument has the wrong type, kind or attribute.
    ArgumentType,
    /// An argument has the right type, but a value that is not allowed.
    ArgumentValue,
    /// The builder is not in an open block, or a value is not from its function.
    Builder,
    /// Text does not follow the grammar of tables, or of FIR; see [`Error::position`].
    Syntax,
    /// A program breaks a rule of Fortran; see [`Error::file`].
    InvalidProgram,
    /// An operation of FIR has operands, attributes or regions that it does not take.
    InvalidFir,
    /// The table has no entry of that name.
    UnknownEntry,
    /// The table has the entry, but the runtime in use lacks it.
    MissingEntry,
    /// Flang's runtime is needed, and none was found or configured.
    NoRuntime,
    /// The runtime's version is too old, or is not covered by the table.
    RuntimeVersion,
    /// A file could not be read or written, or Flang could not be found or run.
    Io,
    /// A library could not be linked or loaded.
    Load,
    /// Compiled code refers to a symbol that nothing defines.
    UnresolvedSymbol,
    /// Cranelift refused a declaration or a definition.
    Module,
    /// A guarded call failed; the error's source is the `host::Failure`.
    Failure,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            file: None,
            position: None,
            source: None,
            #[cfg(feature = "compiler")]
            diagnostics: Vec::new(),
        }))
    }

    pub(crate) fn at(mut self, line: u32, column: u32) -> Self {
        self.0.position = Some((line, column));
        self
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn in_file(mut self, file: impl Into<String>) -> Self {
        self.0.file = Some(file.into());
        self
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn with_diagnostics(mut self, diagnostics: Vec<Diagnostic>) -> Self {
        self.0.diagnostics = diagnostics;
        self
    }

    /// Adds another fault of the same kind, on a line of its own.
    #[cfg(feature = "compiler")]
    pub(crate) fn followed_by(mut self, other: &Self) -> Self {
        self.0.message += &format!("\n{other}");
        self
    }

    /// Names the operation or argument that the error is about.
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    pub(crate) fn caused_by(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What Flang said about the sources of a build that failed.
    #[cfg(feature = "compiler")]
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// The Fortran or FIR file that a fault is in.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line and column, both from 1, of a fault in text. The column is 0 if it is not known.
    pub fn position(&self) -> Option<(u32, u32)> {
        self.0.position
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Builds an [`Error`] from the name of a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
