//! Arrays that Rust and Fortran share.

mod borrowed;
mod element;
mod owned;
mod storage;

pub use borrowed::{BorrowedArray, Order};
pub use element::{ArrayElement, Logical};
pub use owned::OwnedArray;
