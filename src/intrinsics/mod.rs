//! Fortran's intrinsics and statements, and any entry of the runtime by name.
//!
//! A typed intrinsic goes from `builder`, which collects its arguments, through `planner`, which
//! checks them and chooses the entry or kernel, to `result`, which emits.

mod builder;
mod by_name;
mod check;
mod invoke;
mod operand;
mod passing;
mod planner;
mod reduce;
mod reductions;
mod result;

pub use builder::Intrinsic;
