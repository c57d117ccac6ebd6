//! The signature table of Flang's runtime, and tables of your own in the same grammar.

mod builtin;
mod entry;
mod entry_syntax;
mod family;
mod intrinsic;
mod operands;
mod parsed;
mod replacement;
mod runtime;
mod scanner;
mod source;
mod type_syntax;

pub use entry::{Entry, Parameter, Role};
pub use parsed::Table;
pub use runtime::Runtime;

/// What the symbols of the runtime's own entries start with.
pub(crate) const PREFIX: &str = "_FortranA";

pub(crate) use intrinsic::Computes;
