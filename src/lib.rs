//! Lets a compiler or JIT that is built on Cranelift speak Fortran.
//!
//! Make one [`Codegen`] for your ISA. Wherever you are in a function, ask it for an [`Emitter`] on
//! your own module and builder:
//!
//! | To | Start at |
//! |---|---|
//! | describe an array, and take sections of it | [`Emitter::embox`], [`Emitter::section`], [`View`], [`shape!`], [`subscripts!`] |
//! | compute, reduce or assign `a*b + c` | [`Expression`] |
//! | read or pass a descriptor | [`Emitter::load`], [`Emitter::store`], [`Descriptor`] |
//! | use an intrinsic or do I/O | [`Emitter::sum`], [`Intrinsic`], [`IoStatement`] |
//! | call any entry of Flang's runtime | [`Emitter::call_runtime`], [`table`] |
//! | call Fortran from Rust, given only its source | [`Program`] |
//! | call or define a Fortran procedure | [`procedure`] |
//! | call or define a C function | [`Emitter::call`], [`Emitter::enter`], [`abi`] |
//! | load the runtime, run code, recover from `STOP` | [`host`] |
//!
//! ```
//! use fortlift::cranelift_codegen::ir::Value;
//! use fortlift::cranelift_frontend::FunctionBuilder;
//! use fortlift::cranelift_module::Module;
//! use fortlift::{Codegen, ElementType, Result, subscripts};
//!
//! /// Emits `sum(a(n:1:-2))`, for `real(8) a(n)`.
//! fn every_other(
//!     codegen: &Codegen,
//!     module: &mut dyn Module,
//!     builder: &mut FunctionBuilder,
//!     (base, n): (Value, Value),
//! ) -> Result<Value> {
//!     let mut f = codegen.emitter(module, builder);
//!     let a = f.at("model.f90", 42).embox(base, ElementType::REAL8, [n])?;
//!     let part = f.section(&a, subscripts![n:1:-2])?;
//!     Ok(f.sum(&part).emit()?.value())
//! }
//! ```
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `jit` | yes | `host::Jit`, guarded calls, shared libraries |
//! | `runtime` | yes | `host::FlangRuntime`, which finds and loads Flang's runtime |
//! | `wide` | yes | AVX2 and AVX-512 in kernels, unless [`Codegen::with_vector_bits`] says otherwise |
//! | `threads` | yes | a pool for [`Codegen::with_threads`] |
//! | `compiler` | yes | `Program` and `compiler`, which compile Fortran source |
//! | `cli` | yes | the `fortlift` command |
//! | `object` | no | `host::Object`, for object files |
//! | `cross` | no | Cranelift's back ends for other machines than the host |
//! | `ndarray`, `num-complex` | no | descriptors over those crates' arrays and numbers |
#![deny(unsafe_code)]
#![warn(missing_debug_implementations, unnameable_types, clippy::return_self_not_must_use)]

#[cfg(all(doctest, feature = "compiler"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "compiler", feature = "object", feature = "ndarray"))]
mod manual;

#[cfg(feature = "compiler")]
mod diagnostic;
mod error;
mod target;
mod types;

pub mod abi;
mod layout;
pub mod table;

mod clif;

mod call;
mod descriptor;

#[cfg_attr(
    feature = "internals",
    allow(missing_docs, missing_debug_implementations, unnameable_types)
)]
mod kernel;

mod array;
mod intrinsics;
pub mod procedure;

pub mod host;

#[cfg(feature = "compiler")]
pub mod compiler;
#[cfg(feature = "compiler")]
pub mod program;

pub use array::{Expression, Fold};
pub use call::{CValue, Callee};
pub use clif::{Codegen, Emitter, Index, Route};
pub use descriptor::{
    Actual, Bounds, Descriptor, Dimension, Element, Scalar, Subscript, Temporary, View,
};
pub use descriptor::{CharacterBox, Header, HostScope, Intent, LowerBounds, Packed, ProcedureBox};
pub use error::{Error, ErrorKind, Result};
pub use intrinsics::{Allocation, Deallocation, Intrinsic, IoStatement};
#[cfg(feature = "internals")]
#[doc(hidden)]
pub use kernel::internals;
pub use layout::{Attribute, MAX_RANK};
#[cfg(feature = "compiler")]
pub use program::Program;
pub use target::{Abi, Target};
pub use types::{Category, ElementType};

#[cfg(feature = "jit")]
pub use cranelift_jit;
#[cfg(feature = "object")]
pub use cranelift_object;
pub use {cranelift_codegen, cranelift_frontend, cranelift_module, target_lexicon};
