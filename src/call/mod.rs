//! Calls and function definitions, both emitted from a [`CallPlan`](crate::abi::CallPlan).

mod callee;
mod caller;
mod failure;
mod pieces;
mod signature;
mod value;
mod x87;

pub use caller::Callee;
pub use value::CValue;

pub(crate) use caller::struct_bytes;
