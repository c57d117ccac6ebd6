//! A JIT's functions and data, by number and by name.
//!
//! Cranelift's declarations can neither shrink nor change. So once something has been freed, names
//! are kept only here: Cranelift gets anonymous declarations, which any function of the same
//! signature, or any text, can use again.
#![expect(clippy::result_large_err, reason = "the errors are Cranelift's")]

use std::collections::{HashMap, HashSet};
use std::{cell::Cell, sync::Arc};

use cranelift_codegen::ir::Signature;
use cranelift_module::{
    DataId, FuncId, FuncOrDataId as Id, Init, Linkage, ModuleDeclarations, ModuleError,
    ModuleReloc, ModuleResult,
};

use super::group::Group;
use crate::clif::{define::Compiled, positions::Lines, symbols::TEXT_PREFIX};
use crate::host::definitions::target;

/// Slots are collected when one in so many has been released, so that each release costs little.
const SLACK: usize = 64;

#[derive(Default)]
pub(super) struct Slots {
    pub declarations: ModuleDeclarations,
    pub all: HashMap<Id, Slot>,
    pub names: HashMap<Arc<str>, Id>,
    /// `Jit::define` is under way, so the numbers of texts and closures go no further than its body.
    pub is_defining: bool,
    pub is_recycling: bool,
    spare_functions: HashMap<Signature, Vec<FuncId>>,
    spare_texts: Vec<DataId>,
    releases_to_go: usize,
}

pub(super) struct Slot {
    pub name: Arc<str>,
    pub linkage: Linkage,
    pub is_writable: bool,
    /// Someone may have its number. Otherwise it lasts only while a waiting definition needs it.
    pub is_kept: Cell<bool>,
    pub state: State,
}

pub(super) enum State {
    Declared,
    Waiting(Box<Contents>, Vec<ModuleReloc>),
    /// A variable that refers to nothing has no group.
    Linked(usize, Option<Arc<Group>>),
}

pub(super) enum Contents {
    Function(Compiled, Lines),
    Constant { bytes: Init, alignment: usize },
    Variable { address: usize, length: usize },
}

impl Slot {
    pub fn is_text(&self) -> bool {
        self.name.starts_with(TEXT_PREFIX)
    }

    pub fn relocations(&self) -> &[ModuleReloc] {
        if let State::Waiting(_, relocations) = &self.state { relocations } else { &[] }
    }

    pub fn group(&self) -> Option<&Arc<Group>> {
        if let State::Linked(_, group) = &self.state { group.as_ref() } else { None }
    }
}

impl Slots {
    pub fn get_name(&self, name: &str) -> Option<Id> {
        let id = *self.names.get(name)?;
        if !self.is_defining {
            self.all[&id].is_kept.set(true);
        }
        Some(id)
    }

    pub fn declare_function(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        let known = name.and_then(|name| self.names.get_key_value(name));
        let id = match (name, known) {
            (Some(name), _) if self.is_cranelifts(name) => {
                self.declarations.declare_function(name, linkage, signature)?.0
            }
            (_, Some((name, &Id::Func(id)))) => {
                let declared = &self.declarations.get_function_decl(id).signature;
                if declared != signature {
                    let (name, old, new) = (name.to_string(), declared.clone(), signature.clone());
                    return Err(ModuleError::IncompatibleSignature(name, old, new));
                }
                id
            }
            (_, Some((name, _))) => {
                return Err(ModuleError::IncompatibleDeclaration(name.to_string()));
            }
            (_, None) => match self.spare_functions.get_mut(signature).and_then(Vec::pop) {
                Some(id) => id,
                None => self.declarations.declare_anonymous_function(signature)?,
            },
        };
        self.record(Id::Func(id), name, linkage);
        Ok(id)
    }

    pub fn declare_data(
        &mut self,
        name: Option<&str>,
        linkage: Linkage,
        is_writable: bool,
    ) -> ModuleResult<DataId> {
        let is_text = name.is_some_and(|name| name.starts_with(TEXT_PREFIX));
        let known = name.and_then(|name| self.names.get_key_value(name));
        let id = match (name, known) {
            (Some(name), _) if self.is_cranelifts(name) => {
                self.declarations.declare_data(name, linkage, is_writable, false)?.0
            }
            (_, Some((_, &Id::Data(id)))) => id,
            (_, Some((name, _))) => {
                return Err(ModuleError::IncompatibleDeclaration(name.to_string()));
            }
            (_, None) => match self.spare_texts.pop_if(|_| is_text) {
                Some(id) => id,
                None => self.declarations.declare_anonymous_data(is_writable, false)?,
            },
        };
        let is_kept = !(is_text && self.is_defining);
        let slot = self.record(Id::Data(id), name, linkage);
        slot.is_writable |= is_writable;
        slot.is_kept.set(is_kept);
        Ok(id)
    }

    /// Whether Cranelift's declarations are to hold a name, or do hold its present meaning.
    fn is_cranelifts(&self, name: &str) -> bool {
        !self.is_recycling
            || self.names.get(name).is_some_and(|id| self.declarations.get_name(name) == Some(*id))
    }

    fn record(&mut self, id: Id, name: Option<&str>, linkage: Linkage) -> &mut Slot {
        use Linkage::*;
        let slot = self.all.entry(id).or_insert_with(|| {
            let label: Arc<str> = match (name, id) {
                (Some(name), _) => name.into(),
                (_, Id::Func(id)) => {
                    self.declarations.get_function_decl(id).linkage_name(id).into()
                }
                (_, Id::Data(id)) => self.declarations.get_data_decl(id).linkage_name(id).into(),
            };
            self.names.extend(name.map(|_| (label.clone(), id)));
            let (is_kept, state) = (true.into(), State::Declared);
            Slot { name: label, linkage, is_writable: false, is_kept, state }
        });
        let is_given = |it: &Linkage| [slot.linkage, linkage].contains(it);
        slot.linkage =
            [Export, Preemptible, Hidden, Local].into_iter().find(is_given).unwrap_or(Import);
        slot
    }

    /// Gives up a slot and its name. Returns the slots that are thereby gone.
    pub fn release(&mut self, id: Id) -> Vec<Id> {
        self.is_recycling = true;
        let slot = &self.all[&id];
        slot.is_kept.set(false);
        if self.names.get(&slot.name) == Some(&id) {
            self.names.remove(&slot.name);
        }
        if let Some(fewer) = self.releases_to_go.checked_sub(1) {
            self.releases_to_go = fewer;
            return Vec::new();
        }
        let gone = self.unreached();
        gone.iter().for_each(|id| self.vacate(*id));
        self.releases_to_go = self.all.len() / SLACK;
        gone
    }

    /// What is linked needs no slots: its group holds all that it refers to.
    fn unreached(&self) -> Vec<Id> {
        let (kept, others): (Vec<_>, Vec<_>) = self.all.iter().partition(|it| it.1.is_kept.get());
        let mut next: Vec<_> = kept.into_iter().map(|(_, slot)| slot).collect();
        let mut unreached: HashSet<_> = others.into_iter().map(|(id, _)| *id).collect();
        while let Some(slot) = next.pop() {
            let reached = slot.relocations().iter().filter_map(target);
            next.extend(reached.filter(|id| unreached.remove(id)).map(|id| &self.all[&id]));
        }
        let mut unreached = Vec::from_iter(unreached);
        unreached.sort_unstable();
        unreached
    }

    fn vacate(&mut self, id: Id) {
        let Some(slot) = self.all.remove(&id) else { return };
        if self.names.get(&slot.name) == Some(&id) {
            self.names.remove(&slot.name);
        }
        // A declaration that has a name would give its next owner a wrong one.
        if self.declarations.get_name(&slot.name) == Some(id) {
            return;
        }
        match id {
            Id::Func(id) => {
                let signature = self.declarations.get_function_decl(id).signature.clone();
                self.spare_functions.entry(signature).or_default().push(id);
            }
            Id::Data(id) => self.spare_texts.push(id),
        }
    }
}
