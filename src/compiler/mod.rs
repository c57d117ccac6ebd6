//! Compiles Fortran, by way of Flang's front end.
#![allow(missing_docs, missing_debug_implementations, unnameable_types)]

pub mod fir;
pub mod lower;
mod passes;
