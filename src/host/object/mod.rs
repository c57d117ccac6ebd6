//! A ready-made object file: the same emitting code as for a JIT, for any machine.

mod module;

use std::fmt;

use cranelift_module::{FuncId, Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};

use super::define;
use super::definitions::Checked;
use crate::abi::{CallPlan, Prototype};
use crate::error::{Result, ensure};
use crate::{Abi, CValue, Codegen, Emitter, Target};

/// Compiles functions into an object file that is position-independent and needs no executable
/// stack. Use it unless you have an `ObjectModule` already.
///
/// Other machines than the host need the `cross` feature. To call Flang's runtime, name its
/// release: `.configure(|codegen| codegen.with_runtime(release))`.
pub struct Object {
    module: Checked<module::ObjectFile>,
    codegen: Codegen,
}

impl Object {
    /// An object file that is optimised for the oldest processor of the target, with stack probes
    /// and Cranelift's verifier on.
    pub fn new(target: &Target) -> Result<Self> {
        Self::with_flags(target, &[])
    }

    /// The same with some of Cranelift's settings changed, such as `("has_avx2", "true")`.
    pub fn with_flags(target: &Target, flags: &[(&str, &str)]) -> Result<Self> {
        // Any other call has its absolute address in s390x code.
        let through_plt = if target.abi() == Abi::S390x { "true" } else { "false" };
        // Cranelift writes only absolute addresses for AArch64 Windows, whose loader relocates them.
        let relative = target.abi() != Abi::Arm64Windows;
        let is_pic = if relative { "true" } else { "false" };
        let defaults = [("is_pic", is_pic), ("use_colocated_libcalls", through_plt)];
        let isa = super::flags::isa(target.isa()?, &[&defaults, flags].concat())?;
        let setting = if relative { "on" } else { "off" };
        ensure!(
            isa.flags().is_pic() == relative,
            ArgumentValue,
            "an `Object` needs is_pic {setting}"
        );
        let module =
            ObjectModule::new(ObjectBuilder::new(isa, "fortlift", default_libcall_names())?);
        let module = Checked::new(module::ObjectFile::new(module));
        let mut codegen = Codegen::for_target(target.clone());
        codegen.positions = Some(module.positions.clone());
        Ok(Self { module, codegen })
    }

    define::common_methods!();

    /// [`define`](Self::define) for a plan of any convention.
    pub fn define_planned(
        &mut self,
        name: &str,
        plan: &CallPlan,
        body: impl FnOnce(&mut Emitter, &[CValue]) -> Result<Option<CValue>>,
    ) -> Result<FuncId> {
        define::function(&mut self.module, &self.codegen, name, plan, body)
    }

    /// What a C compiler needs after the object's name to link the code defined so far, besides a
    /// `-L` for the runtime's directory and the libraries of your own procedures.
    pub fn link_arguments(&self) -> Vec<&'static str> {
        let calls_runtime = self.module.declarations().get_functions().any(|(_, function)| {
            let name = function.name.as_deref().unwrap_or_default();
            function.linkage == Linkage::Import
                && (name.starts_with("_Fortran") || name.starts_with("CFI_"))
        });
        let runtime: &[_] = match self.codegen.runtime().map(|runtime| runtime.version()) {
            _ if !calls_runtime => &[],
            Some(..=20) => &["-lFortranRuntime", "-lFortranDecimal"],
            _ => &["-lflang_rt.runtime"],
        };
        let mathematics = (!self.codegen.target().is_windows()).then_some("-lm");
        runtime.iter().copied().chain(mathematics).collect()
    }

    /// The bytes of the file.
    pub fn finish(self) -> Result<Vec<u8>> {
        self.module.finish()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").field("codegen", &self.codegen).finish_non_exhaustive()
    }
}
