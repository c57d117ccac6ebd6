//! Compiles Fortran in memory, by way of Flang's front end.
//!
//! ```no_run
//! let built = fortlift::compiler::Build::new().file("twice.f90").optimise(true).compile()?;
//! // SAFETY: `twice` is a BIND(C) function of this type, and `built` outlives the call.
//! let six = unsafe { built.output.function::<fn(i32) -> i32>("twice")?.call(3) };
//! # Ok::<(), fortlift::Error>(())
//! ```

mod analysis;
mod build;
mod cache;
mod fir;
mod flags;
mod flang;
mod generate;
mod link;
mod lower;
mod object;
mod passes;
mod pipeline;
mod scratch;

pub use crate::diagnostic::{Diagnostic, Severity};
pub use build::{Build, Built};
pub use flang::find_flang;
pub(crate) use flang::{Contents as ModuleFiles, Source};
pub use link::Executable;
pub use scratch::remove_temporary_files;
