//! C types, prototypes, and Fortran's element types.

mod c;
mod c_layout;
mod element;
mod prototype;

pub use c::{CType, Float, StructType};
pub use c_layout::Layout;
pub use element::{Category, ElementType};
pub use prototype::Prototype;
