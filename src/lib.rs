//! Lets a Cranelift-based compiler or JIT speak Fortran.
#![deny(unsafe_code)]

mod error;
mod target;
mod types;

pub mod abi;
mod layout;
pub mod table;

mod clif;

mod call;
mod descriptor;

mod intrinsics;
mod kernels;

pub mod host;

pub use call::{CValue, Callee};
pub use clif::{Codegen, Emitter, Index, Route};
pub use descriptor::{
    Actual, Bounds, Descriptor, Dimension, Element, Scalar, Subscript, Temporary, View,
};
pub use descriptor::{CharacterBox, Header, HostScope, Intent, LowerBounds, Packed, ProcedureBox};
pub use error::{Error, ErrorKind, Result};
pub use intrinsics::{Intrinsic, IoStatement};
pub use kernels::{Expression, Fold};
pub use layout::{Attribute, MAX_RANK};
pub use target::{Abi, Target};
pub use types::{Category, ElementType};

#[cfg(feature = "jit")]
pub use cranelift_jit;
#[cfg(feature = "object")]
pub use cranelift_object;
pub use {cranelift_codegen, cranelift_frontend, cranelift_module, target_lexicon};
