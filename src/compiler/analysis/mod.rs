//! Facts about types, files and functions. They are worked out before lowering, and only read by it.

mod constants;
mod definitions;
mod function;
mod holdings;
mod layout;
pub mod names;
mod notes;
pub mod places;
mod registers;
mod signatures;
mod unit;

pub use constants::{global_data, string_bytes};
pub use definitions::{Definition, Definitions, Strength, defined_twice};
pub use function::{Facts, is_automatic};
pub use holdings::Held;
pub use layout::Representation;
pub use notes::{Note, Notes, PlaceList, any_overlap};
pub use signatures::{Delivery, Plans, Rules, Signature};
pub use unit::Unit;
