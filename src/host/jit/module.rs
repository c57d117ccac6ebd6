//! A JIT's module. Definitions wait in it until they are wanted.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicUsize};

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_module::{
    DataDescription, DataId, FuncId, FuncOrDataId as Id, Init, Linkage, ModuleDeclarations,
    ModuleError, ModuleReloc, ModuleResult,
};

use super::memory::{self, Arena};
use super::slots::{Contents, Slots, State};
use super::{group::Estate, relocations, symbols::Symbols};
use crate::clif::{define::Compiled, positions::Lines};
use crate::host::definitions::Backend;

pub(super) struct Lazy {
    pub isa: OwnedTargetIsa,
    pub symbols: Symbols,
    pub slots: Slots,
    pub estate: Arc<Mutex<Estate>>,
    /// Where code goes, if it must be close together.
    pub near: Option<Arena>,
    pub has_code: bool,
    /// The address that LAPACK and BLAS report to, in the calls that this code makes, or 0.
    pub xerbla: Arc<AtomicUsize>,
}

impl Lazy {
    pub fn new(isa: OwnedTargetIsa) -> Self {
        let (symbols, slots, estate, xerbla) = Default::default();
        Self { isa, symbols, slots, estate, near: None, has_code: false, xerbla }
    }

    pub fn lock_estate(&self) -> MutexGuard<'_, Estate> {
        self.estate.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_state(&mut self, id: Id, state: State) {
        self.slots.all.entry(id).and_modify(|slot| slot.state = state);
    }
}

impl Drop for Lazy {
    /// An address stays valid while any callable lives.
    fn drop(&mut self) {
        let groups = self.slots.all.values().filter_map(|slot| slot.group().cloned());
        self.lock_estate().groups.extend(groups);
    }
}

impl Backend for Lazy {
    // Memory comes in pages, and so is aligned no further.
    const MAX_ALIGNMENT: u64 = 4096;
    const HAS_THREAD_LOCALS: bool = false;

    fn isa(&self) -> &dyn TargetIsa {
        &*self.isa
    }

    fn declarations(&self) -> &ModuleDeclarations {
        &self.slots.declarations
    }

    fn get_name(&self, name: &str) -> Option<Id> {
        self.slots.get_name(name)
    }

    fn declaration(&self, id: Id) -> Option<(Cow<'_, str>, Linkage)> {
        self.slots.all.get(&id).map(|slot| (Cow::Borrowed(&*slot.name), slot.linkage))
    }

    fn has_near_code(&self) -> bool {
        self.near.is_some()
    }

    fn declare_function(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        self.slots.declare_function(name, linkage, signature)
    }

    fn declare_data(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        writable: bool,
        _: bool,
    ) -> ModuleResult<DataId> {
        self.slots.declare_data(name, linkage, writable)
    }

    fn add_function(
        &mut self,
        id: FuncId,
        mut compiled: Compiled,
        lines: Lines,
    ) -> ModuleResult<()> {
        let to = std::mem::take(&mut compiled.relocations);
        relocations::require_kinds(id, &to)?;
        if compiled.is_closure && self.slots.is_defining {
            self.slots.all[&Id::Func(id)].is_kept.set(false);
        }
        self.set_state(
            Id::Func(id),
            State::Waiting(Contents::Function(compiled, lines).into(), to),
        );
        Ok(())
    }

    fn add_data(
        &mut self,
        id: DataId,
        data: &DataDescription,
        to: Vec<ModuleReloc>,
    ) -> ModuleResult<()> {
        let (id, length) = (Id::Data(id), data.init.size());
        let (slot, alignment) = (&self.slots.all[&id], data.align.unwrap_or(8).max(2) as usize);
        if !slot.is_writable {
            let constant = Contents::Constant { bytes: data.init.clone(), alignment };
            self.set_state(id, State::Waiting(constant.into(), to));
            return Ok(());
        }
        // Large arrays are variables: they are not copied twice, and fail here if too large.
        let mut estate = self.lock_estate();
        let address = (estate.variables.allocate(length.max(1), alignment))
            .map_err(|err| ModuleError::Allocation { err })?;
        if &*slot.name == crate::descriptor::MAPPINGS {
            estate.variables.trampolines = address;
        }
        drop(estate);
        if let Init::Bytes { contents } = &data.init {
            // SAFETY: they have just been allocated.
            unsafe { memory::bytes(address, length) }.copy_from_slice(contents);
        }
        let state = match to.is_empty() {
            true => State::Linked(address, None),
            false => State::Waiting(Contents::Variable { address, length }.into(), to),
        };
        self.set_state(id, state);
        Ok(())
    }
}
