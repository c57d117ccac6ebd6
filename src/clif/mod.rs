//! The emitter's footing in Cranelift: the builder, the module, and folding arithmetic.

mod codegen;
pub(crate) mod control;
pub(crate) mod define;
mod emitter;
mod extract;
pub(crate) mod frame;
pub(crate) mod heap;
pub(crate) mod index;
pub(crate) mod inner;
pub(crate) mod memory;
pub(crate) mod names;
pub(crate) mod positions;
pub(crate) mod validate;
pub(crate) mod walk;

pub(crate) mod stretch;
pub(crate) mod symbols;
mod target;

pub use codegen::{Codegen, Route};
pub use emitter::Emitter;
pub use index::Index;

pub(crate) use index::Flag;
pub(crate) use memory::{Address, DATA, OWN};

pub(crate) use target::{float_type, integer_type};
