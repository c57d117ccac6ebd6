//! Fortran's array expressions and reductions, as jobs for kernels. They need no runtime.
//!
//! An [`Expression`] is checked as it is built. `lower` turns it into a job's nodes, `reduce` adds
//! the stages of a reduction, and `assign` a store. `request` says each intrinsic in those terms.

mod assign;
mod compute;
mod division;
mod elemental;
pub(crate) mod elements;
mod expression;
mod fold;
#[cfg(feature = "compiler")]
pub(crate) mod in_order;
mod kinds;
mod lower;
mod operators;
mod reduce;
pub(crate) mod request;
mod stages;

pub use expression::Expression;
pub use fold::Fold;
pub(crate) use kinds::check_fit;
pub(crate) use request::{Reduction, Request};
