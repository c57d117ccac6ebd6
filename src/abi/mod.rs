//! C types, and how each target passes them. None of this needs Fortran.
//!
//! A [`CallPlan`] says where every byte of a call goes. The same plan gives the Cranelift
//! [`signature`](CallPlan::signature), the caller's code ([`Emitter::call`](crate::Emitter::call))
//! and the callee's ([`Emitter::enter`](crate::Emitter::enter)).

mod aarch64;
mod explain;
mod flang;
mod i386;
mod plan;
mod planner;
mod ppc64le;
mod riscv64;
mod s390x;
mod x64_system_v;
mod x64_windows;

pub use crate::types::{CType, Float, Layout, Prototype, StructType};
pub use plan::{CallPlan, Content, Convention, Extension, Location, Machine, Operand, Slot};
