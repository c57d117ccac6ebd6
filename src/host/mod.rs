//! This process: the JIT, Flang's runtime, and arrays shared with Rust. Also object files.
#![allow(unsafe_code)]

mod arrays;
#[cfg(any(feature = "jit", feature = "object"))]
mod debug_lines;
#[cfg(any(feature = "jit", feature = "object"))]
mod define;
#[cfg(any(feature = "jit", feature = "object"))]
mod definitions;
#[cfg(any(feature = "jit", feature = "object"))]
mod flags;
#[cfg(feature = "jit")]
mod foreign;
#[cfg(feature = "jit")]
mod gfortran;
#[cfg(feature = "jit")]
pub(crate) mod guard;
#[cfg(feature = "jit")]
mod hooks;
#[cfg(feature = "jit")]
pub(crate) mod inspect;
#[cfg(feature = "jit")]
mod jit;
#[cfg(feature = "jit")]
mod library;
#[cfg(feature = "object")]
mod object;
#[cfg(feature = "jit")]
mod origin;
#[cfg(feature = "runtime")]
mod runtime;
#[cfg(any(feature = "jit", feature = "object"))]
mod spelling;
#[cfg(feature = "threads")]
mod threads;
#[cfg(feature = "compiler")]
pub(crate) mod traps;
#[cfg(any(feature = "jit", feature = "object"))]
mod unwind;

pub use arrays::{ArrayElement, BorrowedArray, Logical, Order, OwnedArray};
#[cfg(feature = "object")]
pub use object::Object;
#[cfg(feature = "runtime")]
pub use runtime::FlangRuntime;
#[cfg(feature = "compiler")]
pub(crate) use {
    foreign::unloading,
    gfortran::loader::file_at as library_at,
    jit::image,
    runtime::{cache::private_cache, link::compilers as c_compilers},
};
#[cfg(feature = "jit")]
pub use {
    guard::{Failure, FailureKind, StackFrame, guard, leave_signals_alone},
    hooks::install,
    jit::{CCompatible, Callable, FunctionType, Jit, Location},
    library::Library,
};
