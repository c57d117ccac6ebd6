//! Lowers FIR to Cranelift's IR. Every descriptor, call and signature comes from the library.
//!
//! `dispatch` has the place of each operation. All is free functions of a [`context::Context`].

mod addressing;
mod aggregates;
mod boxes;
mod branches;
mod calls;
mod complex;
mod context;
mod conversions;
mod dispatch;
mod embox;
mod external;
mod fast_paths;
mod frame;
mod function;
mod holdings;
mod in_place;
mod inquiry;
mod integers;
mod kinds;
mod labels;
mod loops;
mod math;
mod memory;
mod notes;
mod numbers;
mod operands;
mod paths;
mod polymorphism;
mod procedures;
mod reals;
mod regions;
mod runtime_calls;
mod symbols;
mod transfer;
mod vector_subscripts;
mod whole_arrays;

pub use context::Context;
pub use frame::AUTOMATIC_STACK;
pub use function::{function, initialiser};
pub use symbols::Symbols;
