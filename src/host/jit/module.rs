//! A `JITModule` that cannot be made to panic by a missing symbol or a bad definition.
//!
//! Cranelift links all that it was given at once, and panics if a symbol is missing. So definitions
//! wait here, and are handed over only when they are wanted and all that they refer to is there.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Linkage, Module, ModuleReloc,
    ModuleRelocTarget, ModuleResult, default_libcall_names,
};

use super::{memory::Memory, relocations, symbols::Symbols};
use crate::clif::{define::Compiled, positions::Positions};
use crate::error::{Result, ensure, error};
use crate::host::definitions::{Backend, Checked};
use crate::host::{definitions, origin::is_runtime_entry};

pub(super) type LazyModule = Checked<Lazy>;

pub(super) struct Lazy {
    inner: JITModule,
    symbols: Arc<Mutex<Symbols>>,
    pub memory: Memory,
    pub positions: Arc<Positions>,
    waiting: HashMap<Id, (Waiting, Vec<ModuleReloc>)>,
    /// Linking failed with part of a group handed over, which can now never be linked.
    stuck: bool,
}

enum Waiting {
    Function(FuncId, Compiled),
    Data(DataId, DataDescription),
}

fn lock(symbols: &Mutex<Symbols>) -> MutexGuard<'_, Symbols> {
    symbols.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LazyModule {
    pub fn new(isa: OwnedTargetIsa) -> Self {
        let (symbols, memory) = (Arc::<Mutex<Symbols>>::default(), Memory::new());
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        let shared = symbols.clone();
        // Null, not `None`, or Cranelift would go on to search the process itself.
        let find = move |name: &str| Some(lock(&shared).find(name).unwrap_or_default());
        builder.symbol_lookup_fn(Box::new(find)).memory_provider(Box::new(memory.clone()));
        let (inner, (positions, waiting, defined)) = (JITModule::new(builder), Default::default());
        Self { backend: Lazy { inner, symbols, memory, positions, waiting, stuck: false }, defined }
    }

    pub fn symbols(&self) -> MutexGuard<'_, Symbols> {
        lock(&self.backend.symbols)
    }

    /// The name and linkage of something declared here.
    pub fn declaration(&self, id: Id) -> Result<(std::borrow::Cow<'_, str>, Linkage)> {
        definitions::declaration(self.declarations(), id)
            .ok_or_else(|| error!(ArgumentValue, "{id:?} is not from this module"))
    }

    /// Links a definition and all that it reaches, and gives its address.
    pub fn link(&mut self, root: Id) -> Result<*const u8> {
        let (name, _) = self.declaration(root)?;
        if !self.defined.contains(&root) {
            let address = self.symbols().find(&name);
            return address.ok_or_else(|| error!(UnresolvedSymbol, "nothing defines `{name}`"));
        }
        ensure!(
            !self.backend.stuck,
            Module,
            "this JIT ran out of memory or met a relocation out of reach, and can link no more"
        );
        let group = self.reachable(root).map_err(|error| error.within(name))?;
        self.backend.stuck = true;
        let (mut placed, mut functions) = (Vec::new(), Vec::new());
        for (id, (definition, relocations)) in
            group.iter().filter_map(|id| self.backend.waiting.remove_entry(id))
        {
            match definition {
                Waiting::Function(id, compiled) => {
                    self.backend.inner.define_function_bytes(
                        id,
                        compiled.alignment,
                        &compiled.code,
                        &relocations,
                    )?;
                    functions.push((id, compiled));
                }
                Waiting::Data(id, data) => self.backend.inner.define_data(id, &data)?,
            }
            placed.push((id, relocations));
        }
        for (id, relocations) in &placed {
            if let Some(far) = relocations::out_of_reach(&self.backend.inner, *id, relocations) {
                let ((name, _), kind, offset) = (self.declaration(*id)?, far.kind, far.offset);
                return Err(error!(
                    Module,
                    "the {kind:?} relocation at offset {offset} of `{name}` cannot hold its value"
                ));
            }
        }
        self.backend.inner.finalize_definitions()?;
        self.backend.memory.pages().code_map.add(
            &self.backend.inner,
            &self.backend.positions,
            functions,
        )?;
        self.backend.stuck = false;
        if let Some(Id::Data(list)) = self.get_name(crate::descriptor::MAPPINGS) {
            self.backend.memory.adopt_trampolines(self.backend.inner.get_finalized_data(list).0);
        }
        Ok(match root {
            Id::Func(id) => self.backend.inner.get_finalized_function(id),
            Id::Data(id) => self.backend.inner.get_finalized_data(id).0,
        })
    }

    /// Gives LAPACK and BLAS the `XERBLA` that was defined or given here, if there is one. No
    /// relocation leads to it, since only the libraries call it.
    pub fn offer_xerbla(&mut self) -> Result<()> {
        let xerbla = match self.get_name("xerbla_").filter(|id| self.defined.contains(id)) {
            Some(id) => Some(self.link(id)?.expose_provenance()),
            None => self.symbols().given.get("xerbla_").copied(),
        };
        self.backend.memory.pages().xerbla = xerbla;
        Ok(())
    }

    /// The waiting definitions that one reaches, if every symbol that they need can be found.
    fn reachable(&self, root: Id) -> Result<BTreeSet<Id>> {
        let (mut seen, mut next, mut imports) = (BTreeSet::from([root]), vec![root], Vec::new());
        while let Some(id) = next.pop() {
            if !self.defined.contains(&id) {
                imports.push(self.declaration(id)?);
            }
            for relocation in self.backend.waiting.get(&id).iter().flat_map(|waiting| &waiting.1) {
                let target = match (definitions::target(relocation), &relocation.name) {
                    (Some(target), _) => target,
                    (_, ModuleRelocTarget::LibCall(call)) => {
                        imports.push((default_libcall_names()(*call).into(), Linkage::Import));
                        continue;
                    }
                    (_, other) => return Err(error!(Unsupported, "a JIT cannot refer to {other}")),
                };
                next.extend(seen.insert(target).then_some(target));
            }
        }
        let symbols = self.symbols();
        if let Some(old) = imports.iter().find_map(|(name, _)| symbols.objection(name)) {
            return Err(error!(Unsupported, "{old}"));
        }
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
}

impl Backend for Lazy {
    // Memory comes in pages, and so is aligned no further.
    const MAX_ALIGNMENT: u64 = 4096;
    const HAS_THREAD_LOCALS: bool = false;

    fn module(&self) -> &dyn Module {
        &self.inner
    }

    fn module_mut(&mut self) -> &mut dyn Module {
        &mut self.inner
    }

    fn has_near_code(&self) -> bool {
        self.memory.has_near_code()
    }

    fn add_function(&mut self, id: FuncId, mut compiled: Compiled) -> ModuleResult<()> {
        let relocations = std::mem::take(&mut compiled.relocations);
        relocations::require_kinds(id, &relocations)?;
        self.waiting.insert(Id::Func(id), (Waiting::Function(id, compiled), relocations));
        Ok(())
    }

    fn add_data(
        &mut self,
        id: DataId,
        data: &DataDescription,
        to: Vec<ModuleReloc>,
    ) -> ModuleResult<()> {
        if to.is_empty() {
            // Large arrays are of this kind: they are not copied twice, and fail here if too large.
            return self.inner.define_data(id, data);
        }
        self.waiting.insert(Id::Data(id), (Waiting::Data(id, data.clone()), to));
        Ok(())
    }
}
