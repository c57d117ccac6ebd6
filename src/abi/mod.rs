//! C types, and how each target passes them. None of this needs Fortran.

pub use crate::types::{CType, Float, Layout, Prototype, StructType};
