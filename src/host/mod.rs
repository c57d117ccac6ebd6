//! This process: the JIT, Flang's runtime, and arrays shared with Rust.
#![allow(unsafe_code)]

#[cfg(feature = "jit")]
mod guard;
#[cfg(feature = "jit")]
mod hooks;
#[cfg(feature = "jit")]
mod library;
#[cfg(feature = "runtime")]
mod runtime;

#[cfg(feature = "runtime")]
pub use runtime::FlangRuntime;
#[cfg(feature = "jit")]
pub use {
    guard::{Failure, FailureKind, guard},
    hooks::install,
    library::Library,
};
