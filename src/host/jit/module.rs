//! A `JITModule` that cannot be made to panic by a missing symbol.
//!
//! Cranelift links all that it was given at once, and panics if a symbol is missing. So definitions
//! wait here, and are handed over only when they are wanted and all that they refer to is there.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::{CodegenError, Context, binemit::Reloc, control::ControlPlane, ir};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Linkage, Module, ModuleDeclarations,
    ModuleError, ModuleReloc, ModuleRelocTarget, ModuleResult, default_libcall_names,
};

use super::{memory::Memory, symbols::Symbols};
use crate::error::{Result, ensure, error};
use crate::host::{define, library::is_runtime_entry};

pub(super) struct LazyModule {
    inner: JITModule,
    symbols: Arc<Mutex<Symbols>>,
    pub memory: Memory,
    defined: HashSet<Id>,
    waiting: HashMap<Id, (Definition, Vec<ModuleReloc>)>,
    /// Memory ran out with only part of a group handed over, which can now never be linked.
    exhausted: bool,
}

enum Definition {
    Function { id: FuncId, alignment: u64, code: Vec<u8> },
    Data(DataId, DataDescription),
}

fn lock(symbols: &Mutex<Symbols>) -> MutexGuard<'_, Symbols> {
    symbols.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unsupported(what: &str) -> ModuleError {
    CodegenError::Unsupported(what.into()).into()
}

impl LazyModule {
    pub fn new(isa: OwnedTargetIsa) -> Self {
        let (symbols, memory) = (Arc::<Mutex<Symbols>>::default(), Memory::new());
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        let shared = symbols.clone();
        // Null, not `None`, or Cranelift would go on to search the process itself.
        let find = move |name: &str| Some(lock(&shared).find(name).unwrap_or_default());
        builder.symbol_lookup_fn(Box::new(find)).memory_provider(Box::new(memory.clone()));
        let (defined, waiting) = Default::default();
        Self { inner: JITModule::new(builder), symbols, memory, defined, waiting, exhausted: false }
    }

    pub fn symbols(&self) -> MutexGuard<'_, Symbols> {
        lock(&self.symbols)
    }

    /// The name and linkage of something declared here.
    pub fn declaration(&self, id: Id) -> Result<(std::borrow::Cow<'_, str>, Linkage)> {
        let all = self.declarations();
        let known = match id {
            Id::Func(id) => (id.as_u32() as usize) < all.get_functions().size_hint().0,
            Id::Data(id) => (id.as_u32() as usize) < all.get_data_objects().size_hint().0,
        };
        ensure!(known, ArgumentValue, "{id:?} is not from this module");
        Ok(match id {
            Id::Func(id) => {
                let function = all.get_function_decl(id);
                (function.linkage_name(id), function.linkage)
            }
            Id::Data(id) => (all.get_data_decl(id).linkage_name(id), all.get_data_decl(id).linkage),
        })
    }

    /// Links a definition and all that it reaches, and gives its address.
    pub fn link(&mut self, root: Id) -> Result<*const u8> {
        let (name, _) = self.declaration(root)?;
        if !self.defined.contains(&root) {
            let address = self.symbols().find(&name);
            return address.ok_or_else(|| error!(UnresolvedSymbol, "nothing defines `{name}`"));
        }
        ensure!(!self.exhausted, Module, "this JIT has run out of memory for code");
        let group = self.reachable(root).map_err(|error| error.within(name))?;
        self.exhausted = true;
        for (definition, relocations) in group.iter().filter_map(|id| self.waiting.remove(id)) {
            match definition {
                Definition::Function { id, alignment, code } => {
                    self.inner.define_function_bytes(id, alignment, &code, &relocations)?;
                }
                Definition::Data(id, data) => self.inner.define_data(id, &data)?,
            }
        }
        self.inner.finalize_definitions()?;
        self.exhausted = false;
        if let Some(Id::Data(list)) = self.get_name(crate::descriptor::MAPPINGS) {
            self.memory.adopt_trampolines(self.inner.get_finalized_data(list).0);
        }
        Ok(match root {
            Id::Func(id) => self.inner.get_finalized_function(id),
            Id::Data(id) => self.inner.get_finalized_data(id).0,
        })
    }

    /// The waiting definitions that one reaches, if every symbol that they need can be found.
    fn reachable(&self, root: Id) -> Result<BTreeSet<Id>> {
        let (mut seen, mut next, mut imports) = (BTreeSet::from([root]), vec![root], Vec::new());
        while let Some(id) = next.pop() {
            if !self.defined.contains(&id) {
                imports.push(self.declaration(id)?);
            }
            for relocation in self.waiting.get(&id).iter().flat_map(|waiting| &waiting.1) {
                let target = match &relocation.name {
                    ModuleRelocTarget::User { namespace: 0, index } => {
                        Id::Func(FuncId::from_u32(*index))
                    }
                    ModuleRelocTarget::User { namespace: 1, index } => {
                        Id::Data(DataId::from_u32(*index))
                    }
                    ModuleRelocTarget::FunctionOffset(id, _) => Id::Func(*id),
                    ModuleRelocTarget::LibCall(call) => {
                        imports.push((default_libcall_names()(*call).into(), Linkage::Import));
                        continue;
                    }
                    other => return Err(error!(Unsupported, "a JIT cannot refer to {other}")),
                };
                next.extend(seen.insert(target).then_some(target));
            }
        }
        let symbols = self.symbols();
        let missing: BTreeSet<_> = (imports.into_iter())
            .filter(|(name, linkage)| match linkage {
                Linkage::Preemptible => false,
                Linkage::Import => symbols.find(name).is_none(),
                _ => true,
            })
            .map(|(name, _)| name)
            .collect();
        let remedy = match missing.iter().any(|name| is_runtime_entry(name)) {
            true => "give the JIT a Flang runtime that has it, through `with_runtime`",
            false => "define it, or give the JIT a library or an address for it",
        };
        let listed: Vec<_> = missing.iter().take(8).map(|name| format!("`{name}`")).collect();
        let more = if missing.len() > listed.len() { " and more" } else { "" };
        ensure!(
            missing.is_empty(),
            UnresolvedSymbol,
            "nothing defines {}{more}; {remedy}",
            listed.join(", ")
        );
        Ok(seen)
    }

    fn require_undefined(&self, id: Id, alignment: u64) -> ModuleResult<()> {
        let (name, linkage) =
            self.declaration(id).map_err(|_| ModuleError::Undeclared(format!("{id:?}")))?;
        match (linkage.is_definable(), self.defined.contains(&id)) {
            (false, _) => Err(ModuleError::InvalidImportDefinition(name.into())),
            (_, true) => Err(ModuleError::DuplicateDefinition(name.into())),
            _ if alignment > 4096 => Err(unsupported("alignment above 4096 in a JIT")),
            _ => Ok(()),
        }
    }
}

impl Module for LazyModule {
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
        signature: &ir::Signature,
    ) -> ModuleResult<FuncId> {
        self.inner.declare_function(name, linkage, signature)
    }

    fn declare_anonymous_function(&mut self, signature: &ir::Signature) -> ModuleResult<FuncId> {
        self.inner.declare_anonymous_function(signature)
    }

    fn declare_data(
        &mut self,
        name: &str,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId> {
        match tls {
            true => Err(unsupported("thread-local data in a JIT")),
            false => self.inner.declare_data(name, linkage, writable, tls),
        }
    }

    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        match tls {
            true => Err(unsupported("thread-local data in a JIT")),
            false => self.inner.declare_anonymous_data(writable, tls),
        }
    }

    fn define_function_with_control_plane(
        &mut self,
        id: FuncId,
        context: &mut Context,
        control: &mut ControlPlane,
    ) -> ModuleResult<()> {
        define::compile(self, context, control, self.memory.has_near_code())?;
        define::define_compiled(self, id, context)
    }

    fn define_function_bytes(
        &mut self,
        id: FuncId,
        alignment: u64,
        bytes: &[u8],
        relocations: &[ModuleReloc],
    ) -> ModuleResult<()> {
        self.require_undefined(Id::Func(id), alignment)?;
        let definition = Definition::Function { id, alignment, code: bytes.into() };
        self.waiting.insert(Id::Func(id), (definition, relocations.into()));
        self.defined.insert(Id::Func(id));
        Ok(())
    }

    fn define_data(&mut self, id: DataId, data: &DataDescription) -> ModuleResult<()> {
        self.require_undefined(Id::Data(id), data.align.unwrap_or(1))?;
        if matches!(data.init, Init::Uninitialized) {
            return Err(unsupported("data with neither contents nor a size"));
        }
        let relocations: Vec<_> = data.all_relocs(Reloc::Abs8).collect();
        if relocations.is_empty() {
            // Large arrays are of this kind: they are not copied twice, and fail here if too large.
            self.inner.define_data(id, data)?;
        } else {
            self.waiting.insert(Id::Data(id), (Definition::Data(id, data.clone()), relocations));
        }
        self.defined.insert(Id::Data(id));
        Ok(())
    }
}
