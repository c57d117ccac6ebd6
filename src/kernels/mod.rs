//! Reductions and assignments generated as Cranelift IR, which need no runtime.
//!
//! An [`Expression`] is bound to a `nest` of axes. Three drivers run over it, all made of the one
//! loop in `clif::walk`: `accumulate` folds it, `search` finds where it is true, and `assign` stores it.
//! `partial` builds `DIM` from those, and `request` says each intrinsic in their terms.

mod accumulate;
mod arithmetic;
mod assign;
mod compute;
mod division;
pub(crate) mod elements;
mod evaluate;
mod expression;
mod fold;
#[cfg(feature = "compiler")]
pub(crate) mod in_order;
mod kinds;
pub(crate) mod lanes;

mod nest;
mod operators;
mod outline;
mod overlap;
mod partial;
mod recheck;
pub(crate) mod request;
mod search;
mod short;
mod summation;
mod wide;

pub use expression::Expression;
pub use fold::Fold;
pub(crate) use kinds::check_fit;
pub(crate) use request::{Reduction, Request};
#[cfg(all(feature = "wide", target_arch = "x86_64"))]
pub(crate) use {summation::CHAIN, wide::Leaf};
