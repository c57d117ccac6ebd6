//! C types, and how each target passes them. None of this needs Fortran.
//!
//! A [`CallPlan`] says where every byte of a call goes. The same plan gives the Cranelift
//! [`signature`](CallPlan::signature), the caller's code ([`Emitter::call`](crate::Emitter::call))
//! and the callee's ([`Emitter::enter`](crate::Emitter::enter)).
//!
//! ```
//! use fortlift::abi::{CallPlan, Convention};
//!
//! let target = "x86_64-unknown-linux-gnu".parse()?;
//! let plan = CallPlan::new(&target, Convention::C, &"({f32, f32, i8}) -> i128".parse()?)?;
//! assert_eq!(plan.signature().to_string(), "(f64, i32) -> i64, i64 system_v");
//! assert_eq!(plan.arguments()[1].location.to_string(), "rdi");
//! # Ok::<(), fortlift::Error>(())
//! ```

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
