//! What Flang says about a source.

use std::fmt;

/// One message of Flang's. It displays as Flang prints it, with the source line beneath.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file that it is about, if Flang names one.
    pub file: Option<String>,
    /// The line and column in that file, both from 1.
    pub position: Option<(u32, u32)>,
    /// How serious it is.
    pub severity: Severity,
    /// The message, without its place, its severity or the source line.
    pub text: String,
    /// Whether it comes from the cache, and so has been given before.
    pub is_repeated: bool,
    pub(crate) printed: String,
}

/// How serious a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The source cannot be compiled.
    Error,
    /// The source is doubtful, or is not portable.
    Warning,
    /// More about another message, such as where a name was declared.
    Note,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.printed)
    }
}
