//! One file of a program, once no pass will change it.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use super::layout::Layout;
use super::names;
use crate::Codegen;
use crate::compiler::fir::{Attribute, MAX_DEPTH, Module, Operation, OperationId, Type, TypeId};

pub struct Unit {
    pub fir: Module,
    pub codegen: Codegen,
    /// Its position among the files of the program.
    pub number: usize,
    /// The operations at the top of the module, by name.
    named: HashMap<String, OperationId>,
    pub(super) layouts: RefCell<HashMap<TypeId, Rc<Layout>>>,
}

impl Operation {
    pub fn linkage(&self) -> &str {
        match self.attribute("llvm.linkage") {
            Some(Attribute::Dialect { body, .. }) => body,
            _ => self.optional_text("linkName").unwrap_or_default(),
        }
    }

    pub fn is_internal(&self) -> bool {
        self.linkage() == "internal"
    }
}

impl Unit {
    pub fn new(fir: Module, number: usize, codegen: &Codegen) -> Self {
        let named = |operation: &Operation| {
            Some((operation.optional_text("sym_name")?.into(), operation.id))
        };
        let named = fir.children(fir.root()).filter_map(named).collect();
        Self { fir, codegen: codegen.clone(), number, named, layouts: RefCell::default() }
    }

    pub fn named(&self, name: &str) -> Option<&Operation> {
        self.named.get(name).map(|id| &self.fir[*id])
    }

    /// The symbol of a name in this file.
    pub fn symbol(&self, name: &str) -> String {
        match self.number > 0 && self.named(name).is_some_and(Operation::is_internal) {
            true => format!("{}.{}", names::symbol(name), self.number),
            false => names::symbol(name).into_owned(),
        }
    }

    /// The `fir.type_info` of a derived type.
    pub fn type_declaration(&self, ty: TypeId) -> Option<&Operation> {
        let Type::Record(name) = &self.fir.types[ty] else { return None };
        self.named(name)
    }

    /// The bindings and components that it lists.
    pub fn type_members(&self, ty: TypeId) -> impl Iterator<Item = &Operation> {
        self.type_declaration(ty).into_iter().flat_map(|declared| self.fir.children(declared))
    }

    pub fn ancestor_count(&self, ty: TypeId) -> u32 {
        let parent = |ty: &TypeId| self.type_declaration(*ty)?.attribute("parent_type")?.ty();
        std::iter::successors(Some(ty), parent).take(MAX_DEPTH as usize).count() as u32
    }
}
