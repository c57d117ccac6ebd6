//! Loops over arrays, as data and as vector code.
//!
//! | Module | Job |
//! |---|---|
//! | `ir`, `rewrite` | what a kernel computes |
//! | `maths` | elementary functions, as nodes |
//! | `schedule` | how its loops are laid out |
//! | `emit` | the loop generator |
//! | `clif`, `x64` | its two back ends |
//! | `launch` | binds a kernel to the values of a function, and calls it |

mod clif;
pub(crate) mod convention;
mod emit;
#[cfg(feature = "internals")]
pub mod internals;
pub(crate) mod ir;
pub(crate) mod launch;
pub(crate) mod maths;
mod rewrite;
mod schedule;
mod x64;

pub(crate) use clif::{pattern, scalar_type};
