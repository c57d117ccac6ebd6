//! C types, and how each target passes them. None of this needs Fortran.
//!
//! A [`CallPlan`] says where every byte of a call goes. The same plan gives the Cranelift
//! [`signature`](CallPlan::signature), the caller's code ([`Emitter::call`](crate::Emitter::call))
//! and the callee's ([`Emitter::enter`](crate::Emitter::enter)).

mod plan;
mod planner;
mod x64_system_v;

pub use crate::types::{CType, Float, Layout, Prototype, StructType};
pub use plan::{CallPlan, Content, Convention, Extension, Location, Machine, Operand, Slot};
