//! The layer over Cranelift: the emitter's state, arithmetic, control flow, memory and definitions.

pub(crate) mod closure;
mod codegen;
pub(crate) mod control;
pub(crate) mod define;
mod emitter;
mod extract;
pub(crate) mod frame;
pub(crate) mod heap;
pub(crate) mod index;
pub(crate) mod memory;
pub(crate) mod names;
pub(crate) mod positions;
pub(crate) mod validate;
pub(crate) mod walk;

pub(crate) mod spill;
pub(crate) mod symbols;
mod target;

pub use codegen::{Codegen, Route};
pub use emitter::Emitter;
pub use index::Index;

pub(crate) use index::Flag;
pub(crate) use memory::{Address, DATA, OWN};

pub(crate) use target::{float_type, integer_type};
