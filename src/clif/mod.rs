//! The emitter's footing in Cranelift: the builder, the module, and folding arithmetic.

mod codegen;
pub(crate) mod emitter;
mod extract;
pub(crate) mod frame;
pub(crate) mod index;
pub(crate) mod inner;
pub(crate) mod memory;
pub(crate) mod names;
mod s390x;
pub(crate) mod stretch;
pub(crate) mod symbols;
mod target;

pub use codegen::{Codegen, Route};
pub use emitter::Emitter;
pub use index::Index;

#[cfg(any(feature = "jit", feature = "object"))]
pub(crate) use frame::{MAX_FRAME, frame_size};
pub(crate) use index::Flag;
pub(crate) use memory::{Address, DATA, OWN};
#[cfg(any(feature = "jit", feature = "object"))]
pub(crate) use names::require_symbol;
pub(crate) use target::{float_type, integer_type};
