//! Fortran's intrinsics and statements, and any entry of the runtime by name.
//!
//! A typed intrinsic goes from `builder`, which collects its arguments, through `planner`, which
//! checks them and chooses the entry or kernel, to `result`, which emits.

mod allocate;
mod assign;
mod builder;
mod by_name;
mod character;
mod check;
pub(crate) mod corrections;
pub(crate) mod deallocate;
mod derived;
mod elementwise;
mod fill;
mod invoke;
mod io;
mod matmul;
mod operand;
mod passing;
mod planner;
mod rearrange;
mod reduce;
mod reductions;
mod result;
mod route;
mod statements;
mod status;
mod transformational;

pub use allocate::Allocation;
pub use builder::Intrinsic;
pub use deallocate::Deallocation;
pub use io::IoStatement;
