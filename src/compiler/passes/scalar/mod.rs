//! With `-O`, what Cranelift cannot do for a function without knowing Fortran's rules.
//!
//! These passes rewrite Cranelift's IR, where DO loops, GO TO loops and inlined code look alike. The
//! lowering's notes tell them which variable each load, store and call may touch.

mod body;
mod copy;
mod dead;
pub mod evolution;
mod flatten;
pub mod flow;
mod fold;
mod forward;
pub mod fuse;
pub mod hoist;
pub mod inline;
pub mod polynomial;
pub mod promote;
mod simplify;
pub mod strides;
pub mod unroll;
mod variable;

pub use body::{Access, Body};
pub use fold::Maker;
pub use simplify::simplify;
