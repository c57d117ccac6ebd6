//! The calls that were under way at a failure.

use std::fmt;

use crate::host::{Location, spelling};

/// A backtrace has at most this many frames.
pub(super) const MOST_FRAMES: usize = 64;

/// One call in the [backtrace](super::Failure::backtrace) of a failure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackFrame {
    /// An address in the instruction that failed, or that made the next call.
    pub address: usize,
    /// The function's symbol, such as `_QMlinearPsolve`.
    pub symbol: Option<String>,
    /// The source file and line. A library has them if it was built with `-g`.
    pub position: Option<(String, u32)>,
    /// The file that the code was loaded from. Generated code has none.
    pub library: Option<String>,
}

impl StackFrame {
    /// The procedure as Fortran spells it, such as `linear::solve`, or else its symbol.
    pub fn procedure(&self) -> Option<String> {
        self.symbol.as_deref().map(|symbol| spelling::procedure(symbol).into())
    }

    pub(super) fn generated(address: usize, location: &Location) -> Self {
        let position = location.position.as_ref().filter(|(_, line)| *line != 0);
        let position = position.map(|(file, line)| (file.to_string(), *line));
        Self { address, symbol: Some(location.function.to_string()), position, library: None }
    }
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.procedure().unwrap_or_else(|| format!("{:#x}", self.address)))?;
        match (&self.position, &self.library) {
            (Some((file, line)), _) => write!(f, " at {file}:{line}"),
            (_, Some(library)) => write!(f, " in {library}"),
            _ => Ok(()),
        }
    }
}

/// The address of each call, innermost first. Generated code may be freed before anyone asks, so it
/// is located at once. Libraries stay loaded, and their files are read only on request.
#[derive(Clone, Default)]
pub(super) struct Trace(pub Vec<(usize, Option<Location>)>);

/// The same failure is equal to itself, whoever made the call.
impl PartialEq for Trace {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Trace {}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}
