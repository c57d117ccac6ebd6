//! What [`Jit`](super::Jit) and [`Object`](super::Object) share: defining a function.

use cranelift_codegen::Context;
use cranelift_module::{FuncId, Linkage, ModuleRelocTarget};

use crate::abi::CallPlan;
use crate::clif::define::{Definer, build, compile};
use crate::clif::{names::require_symbol, validate::is_in_open_block};
use crate::error::Result;
use crate::{CValue, Codegen, Emitter};

/// The methods that need only the fields `module` and `codegen`, and `define_planned`.
macro_rules! common_methods {
    () => {
        /// Changes the settings that later functions are generated under.
        #[must_use]
        pub fn configure(self, change: impl FnOnce(Codegen) -> Codegen) -> Self {
            let positions = self.codegen.positions.clone();
            let mut codegen = change(self.codegen);
            codegen.positions = positions;
            Self { codegen, ..self }
        }

        /// The settings.
        pub fn codegen(&self) -> &Codegen {
            &self.codegen
        }

        /// The module, for functions and data that you declare and define yourself.
        pub fn module(&mut self) -> &mut dyn Module {
            &mut self.module
        }

        /// Compiles and exports a C function. `body` gets the arguments and gives the result, or
        /// else ends every block itself. After an error the name is still free.
        pub fn define(
            &mut self,
            name: &str,
            prototype: &Prototype,
            body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
        ) -> Result<FuncId> {
            self.define_planned(name, &self.codegen.plan(prototype)?, body)
        }

        /// Compiles a procedure that Fortran can call, under the interface's symbol.
        ///
        /// `body` gets the dummy arguments, and gives the result if that is a number or a logical
        /// value; or else it ends every block itself, with
        /// [`leave_procedure`](Emitter::leave_procedure).
        pub fn define_procedure(
            &mut self,
            interface: &crate::procedure::Interface,
            body: impl FnOnce(
                &mut Emitter,
                &crate::procedure::Activation,
            ) -> Result<Option<crate::Scalar>>,
        ) -> Result<FuncId> {
            let plan = interface.plan(self.codegen.target())?;
            self.define_planned(&interface.symbol()?, &plan, |f, _| {
                let activation = f.enter_procedure(interface)?;
                let result = body(f, &activation)?;
                if result.is_some() || crate::clif::validate::is_in_open_block(f) {
                    f.leave_procedure(&activation, result)?;
                }
                Ok(None)
            })
        }
    };
}
pub(super) use common_methods;

/// Builds, compiles and exports a function. Its name is declared last, so a failure leaves it free.
pub(super) fn function(
    module: &mut dyn Definer,
    codegen: &Codegen,
    name: &str,
    plan: &CallPlan,
    body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
) -> Result<FuncId> {
    require_symbol(name)?;
    let mut context = Context::new();
    context.func.signature = plan.signature();
    build(codegen, module, &mut context.func, |mut f| -> Result<()> {
        let arguments = f.enter(plan)?;
        let result = body(&mut f, &arguments)?;
        if result.is_some() || is_in_open_block(&f) {
            f.leave(plan, result).map_err(|error| error.within(name))?;
        }
        Ok(())
    })?;
    // Some relocations name the function that they are in, which has no number yet.
    let unnumbered = FuncId::from_u32(0);
    let mut compiled = compile(module.isa(), unnumbered, &mut context, |_| false)?;
    let id = module.declare_function(name, Linkage::Export, &plan.signature())?;
    for relocation in &mut compiled.relocations {
        if let ModuleRelocTarget::FunctionOffset(function, _) = &mut relocation.name {
            *function = id;
        }
    }
    module.define_compiled(id, compiled)?;
    Ok(id)
}
