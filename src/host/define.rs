//! What [`Jit`](super::Jit) and [`Object`](super::Object) share: defining a function.

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::ir::Signature;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module, ModuleError, ModuleReloc};

use super::definitions::unsupported;
use crate::abi::CallPlan;
use crate::clif::{
    MAX_FRAME,
    emitter::{is_in_open_block, require_finished},
    frame_size,
};
use crate::error::Result;
use crate::{CValue, Codegen, Emitter};

/// The methods that need only the fields `module` and `codegen`, and `define_planned`.
macro_rules! common_methods {
    () => {
        /// Changes the settings that later functions are generated under.
        #[must_use]
        pub fn configure(self, change: impl FnOnce(Codegen) -> Codegen) -> Self {
            Self { codegen: change(self.codegen), ..self }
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
                if result.is_some() || crate::clif::emitter::is_in_open_block(f) {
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
    module: &mut dyn Module,
    codegen: &Codegen,
    name: &str,
    plan: &CallPlan,
    body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
) -> Result<FuncId> {
    crate::clif::require_symbol(name)?;
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    let signature: Signature = plan.signature();
    context.func.signature = signature.clone();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let mut emitter = codegen.emitter(module, &mut builder);
    let arguments = emitter.enter(plan)?;
    let result = body(&mut emitter, &arguments)?;
    if result.is_some() || is_in_open_block(&mut emitter) {
        emitter.leave(plan, result).map_err(|error| error.within(name))?;
    }
    require_finished(&mut emitter).map_err(|error| error.within(name))?;
    builder.seal_all_blocks();
    builder.finalize(module.target_config());

    compile(module, &mut context, &mut ControlPlane::default(), false)?;
    let id = module.declare_function(name, Linkage::Export, &signature)?;
    define_compiled(module, id, &context)?;
    Ok(id)
}

#[expect(clippy::result_large_err, reason = "the error is Cranelift's")]
pub(super) fn compile(
    module: &dyn Module,
    context: &mut Context,
    control: &mut ControlPlane,
    has_near_code: bool,
) -> Result<(), ModuleError> {
    if !module.isa().flags().is_pic() {
        // A JIT may map its parts further apart than a relative reference reaches.
        let (names, declarations) = (context.func.params.user_named_funcs(), module.declarations());
        for callee in context.func.stencil.dfg.ext_funcs.values_mut() {
            let name =
                if let ExternalName::User(name) = callee.name { names.get(name) } else { None };
            let known = declarations.get_functions().size_hint().0;
            let own = name.filter(|name| name.namespace == 0 && (name.index as usize) < known);
            let linkage = own
                .map(|name| declarations.get_function_decl(FuncId::from_u32(name.index)).linkage);
            callee.colocated = has_near_code && linkage.is_some_and(Linkage::is_final);
        }
        for value in context.func.global_values.values_mut() {
            if let cranelift_codegen::ir::GlobalValueData::Symbol { colocated, .. } = value {
                *colocated = false;
            }
        }
    }
    let frame = frame_size(&context.func);
    if frame > MAX_FRAME {
        let most = MAX_FRAME >> 20;
        return Err(unsupported(format!("a stack frame of {frame} bytes; the most is {most} MiB")));
    }
    context.compile(module.isa(), control)?;
    Ok(())
}

#[expect(clippy::result_large_err, reason = "the error is Cranelift's")]
pub(super) fn define_compiled(
    module: &mut dyn Module,
    id: FuncId,
    context: &Context,
) -> Result<(), ModuleError> {
    let uncompiled = || unsupported("the function was not compiled");
    let code = &context.compiled_code().ok_or_else(uncompiled)?.buffer;
    let convert = |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, id);
    let relocations: Vec<_> = code.relocs().iter().map(convert).collect();
    module.define_function_bytes(id, code.alignment.into(), code.data(), &relocations)
}
