//! Calls and function definitions, both emitted from a [`CallPlan`](crate::abi::CallPlan).

mod callee;
pub(crate) mod caller;
pub(crate) mod failure;
pub(crate) mod pieces;
mod promotion;
mod signature;
mod thunk;
pub(crate) mod value;
mod x87;

pub use caller::Callee;
pub use value::CValue;

pub(crate) use caller::struct_bytes;
