//! Lets a Cranelift-based compiler or JIT speak Fortran.
#![deny(unsafe_code)]

mod error;
mod target;
mod types;

pub mod abi;
pub mod table;

pub mod host;

pub use error::{Error, ErrorKind, Result};
pub use target::{Abi, Target};
pub use types::{Category, ElementType};

#[cfg(feature = "jit")]
pub use cranelift_jit;
#[cfg(feature = "object")]
pub use cranelift_object;
pub use {cranelift_codegen, cranelift_frontend, cranelift_module, target_lexicon};
