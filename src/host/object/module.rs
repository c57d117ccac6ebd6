//! An `ObjectModule` that refuses what would make it panic.

use cranelift_codegen::{Context, control::ControlPlane, ir::Signature, isa::TargetIsa};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Linkage, Module, ModuleDeclarations,
    ModuleReloc, ModuleResult,
};
use cranelift_object::ObjectModule;

use crate::error::{Result, ensure, error};
use crate::host::define;
use crate::host::definitions::{Definitions, declaration, unsupported};

/// The file is padded to an alignment, in memory.
const MAX_ALIGNMENT: u64 = 1 << 24;

pub(super) struct CheckedModule {
    inner: ObjectModule,
    defined: Definitions,
}

impl CheckedModule {
    pub fn new(inner: ObjectModule) -> Self {
        Self { inner, defined: Definitions::new(MAX_ALIGNMENT) }
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let all = self.declarations();
        let functions = all.get_functions().map(|(id, _)| Id::Func(id));
        let ids = functions.chain(all.get_data_objects().map(|(id, _)| Id::Data(id)));
        let undefined = ids.filter(|id| !self.defined.contains(*id));
        for (name, linkage) in undefined.filter_map(|id| declaration(all, id)) {
            ensure!(
                !linkage.requires_definition(),
                UnresolvedSymbol,
                "`{name}` is declared as part of this object, but never defined"
            );
        }
        (self.inner.finish().emit())
            .map_err(|cause| error!(Module, "cannot write the object: {cause}"))
    }
}

impl Module for CheckedModule {
    fn isa(&self) -> &dyn TargetIsa {
        self.inner.isa()
    }

    fn declarations(&self) -> &ModuleDeclarations {
        self.inner.declarations()
    }

    fn declare_function(
        &mut self,
        name: &str,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        self.inner.declare_function(name, linkage, signature)
    }

    fn declare_anonymous_function(&mut self, signature: &Signature) -> ModuleResult<FuncId> {
        self.inner.declare_anonymous_function(signature)
    }

    fn declare_data(
        &mut self,
        name: &str,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId> {
        self.inner.declare_data(name, linkage, writable, tls)
    }

    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        self.inner.declare_anonymous_data(writable, tls)
    }

    fn define_function_with_control_plane(
        &mut self,
        id: FuncId,
        context: &mut Context,
        control: &mut ControlPlane,
    ) -> ModuleResult<()> {
        define::compile(self, context, control, false)?;
        define::define_compiled(self, id, context)
    }

    fn define_function_bytes(
        &mut self,
        id: FuncId,
        alignment: u64,
        bytes: &[u8],
        relocations: &[ModuleReloc],
    ) -> ModuleResult<()> {
        self.defined.check(self, Id::Func(id), alignment, bytes.len(), relocations)?;
        self.inner.define_function_bytes(id, alignment, bytes, relocations)?;
        self.defined.insert(Id::Func(id));
        Ok(())
    }

    fn define_data(&mut self, id: DataId, data: &DataDescription) -> ModuleResult<()> {
        let relocations = self.defined.check_data(self, id, data)?;
        if matches!(data.init, Init::Zeros { .. })
            && (!relocations.is_empty() || data.custom_section.is_some())
        {
            return Err(unsupported(
                "zero-initialised data takes no room in an object file, so it can have neither \
                 relocations nor a section of its own; give its bytes with `define`",
            ));
        }
        self.inner.define_data(id, data)?;
        self.defined.insert(Id::Data(id));
        Ok(())
    }
}
