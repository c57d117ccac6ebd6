//! Calls to Fortran procedures, and procedures that Fortran calls.
//!
//! An [`Interface`] says what an `INTERFACE` block does, and who compiled the other side. From it,
//! [`Emitter::call_procedure`](crate::Emitter::call_procedure) emits a call and
//! [`Emitter::enter_procedure`](crate::Emitter::enter_procedure) begins a definition.

mod activation;
mod arguments;
mod association;
mod callee;
mod caller;
mod checks;
mod declared;
mod dummy;
mod effective;
mod extent;
mod gfortran;
mod interface;
mod lowering;
mod old_gfortran;
mod returned;
mod rules;

pub use activation::Activation;
pub use declared::Type;
pub use dummy::{Dummy, FunctionResult};
pub use extent::Extent;
#[cfg(feature = "compiler")]
pub(crate) use gfortran::native_type;
pub use interface::{Compiler, Interface};
#[cfg(feature = "jit")]
pub(crate) use old_gfortran::{OLD_GFORTRAN, OLDEST_GFORTRAN};
pub use returned::Returned;
