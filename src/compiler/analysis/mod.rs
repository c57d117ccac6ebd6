//! Facts about types, files and functions. They are worked out before lowering, and only read by it.

mod constants;
mod definitions;
mod function;
mod holdings;
mod layout;
pub mod names;
mod registers;
mod signatures;
mod unit;

pub use constants::{global_data, string_bytes};
pub use definitions::{Definition, Definitions, Strength, defined_twice};
pub use function::{Facts, is_automatic};
pub use holdings::Held;
pub use layout::Representation;
pub use signatures::{Delivery, Plans, Rules, Signature};
pub use unit::Unit;
