//! The signature table of Flang's runtime, and tables of your own in the same grammar.

mod entry;
mod runtime;

pub use entry::{Entry, Parameter, Role};
pub use runtime::Runtime;
