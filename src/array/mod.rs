//! Fortran's array expressions and reductions, as jobs for kernels. They need no runtime.
//!
//! | Modules | Job |
//! |---|---|
//! | `expression`, `typing`, `shape` | an [`Expression`], which is checked as it is built |
//! | `operators`, `functions`, `movement`, `whole` | the ways to build one |
//! | `elements`, `compute`, `request` | what the user and the intrinsics ask for |
//! | `validate`, `settle`, `settled`, `extents`, `overlap` | what comes before a nest of loops |
//! | `fused`, `coordinate`, `lower`, `lanes`, `elemental`, `faults` | a nest's nodes |
//! | `store`, `reduce`, `stages`, `prefix`, `packing`, `matmul` | its stages |

mod compute;
mod coordinate;
mod elemental;
mod elements;
mod expression;
mod extents;
mod faults;
mod fold;
mod functions;
mod fused;
mod kinds;
mod lanes;
mod lower;
mod matmul;
mod movement;
mod operators;
mod overlap;
mod packing;
mod prefix;
mod reduce;
pub(crate) mod request;
mod settle;
mod settled;
mod shape;
mod stages;
mod store;
mod typing;
mod validate;
mod whole;

pub(crate) use compute::compute_elements_as;
pub(crate) use elements::fill;
pub use expression::Expression;
pub use fold::Fold;
pub(crate) use kinds::check_fit;
pub(crate) use request::{Reduction, Request};
