//! Defining Fortran procedures in a [`Jit`](super::Jit) or an [`Object`](super::Object).

use cranelift_module::FuncId;

use crate::error::Result;
use crate::procedure::{Activation, Interface};
use crate::{Emitter, Scalar};

macro_rules! define_procedure {
    ($feature:literal, $host:ty) => {
        #[cfg(feature = $feature)]
        impl $host {
            /// Compiles a procedure that Fortran can call, under the interface's symbol.
            ///
            /// `body` gets the dummy arguments, and gives the result if that is a number or a
            /// logical value; or else it ends every block itself, with
            /// [`leave_procedure`](Emitter::leave_procedure).
            pub fn define_procedure(
                &mut self,
                interface: &Interface,
                body: impl FnOnce(&mut Emitter, &Activation) -> Result<Option<Scalar>>,
            ) -> Result<FuncId> {
                let plan = interface.plan(self.codegen().target())?;
                self.define_planned(&interface.symbol()?, &plan, |f, _| {
                    let activation = f.enter_procedure(interface)?;
                    let result = body(f, &activation)?;
                    if result.is_some() || f.is_in_open_block() {
                        f.leave_procedure(&activation, result)?;
                    }
                    Ok(None)
                })
            }
        }
    };
}

define_procedure!("jit", super::Jit);
define_procedure!("object", super::Object);
