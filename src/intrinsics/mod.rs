//! Fortran's intrinsics and statements, and any entry of the runtime by name.

mod by_name;
mod passing;
