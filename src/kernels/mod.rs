//! Reductions and assignments generated as Cranelift IR, which need no runtime.
//!
//! An [`Expression`] is bound to a `nest` of axes. Three drivers run over it, all made of the one
//! loop in `loops`: `accumulate` folds it, `search` finds where it is true, and `assign` stores it.
//! `partial` builds `DIM` from those, and `request` says each intrinsic in their terms.

mod accumulate;
mod arithmetic;
mod assign;
mod compute;
mod elements;
mod evaluate;
mod expression;
mod fold;
mod lanes;
mod loops;
mod nest;
mod operators;
mod outline;
mod overlap;
mod partial;
mod recheck;
mod request;
mod search;
mod short;
mod wide;

pub use expression::Expression;
pub use fold::Fold;
pub(crate) use request::{Reduction, Request};
