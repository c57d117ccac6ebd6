//! Fortran's elemental intrinsics, as methods of an [`Expression`](super::Expression).

mod bits;
pub(super) mod complex;
mod mathematical;
mod model;
mod numeric;
mod power;
mod user;
pub(super) mod wide;
