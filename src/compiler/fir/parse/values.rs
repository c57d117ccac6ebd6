//! Resolves the names of SSA values. A use may come before its definition in the text.

use std::collections::HashMap;

use crate::compiler::fir::{Module, TypeId, ValueId};

/// `%name#position`.
type Name<'a> = (&'a str, usize);

#[derive(Default)]
pub struct Names<'a> {
    visible: HashMap<Name<'a>, ValueId>,
    /// The names in `visible`, oldest first.
    defined: Vec<Name<'a>>,
    /// Values that are used but not yet defined, each with the offset of its first use.
    awaited: HashMap<Name<'a>, (ValueId, usize)>,
}

impl<'a> Names<'a> {
    pub fn use_of(
        &mut self,
        module: &mut Module,
        text: &'a str,
        ty: TypeId,
        offset: usize,
    ) -> Result<ValueId, String> {
        let name = match text.split_once('#') {
            Some((name, position)) => (name, position.parse().unwrap_or(usize::MAX)),
            None => (text, 0),
        };
        let value = match self.visible.get(&name) {
            Some(value) => *value,
            None => self.awaited.entry(name).or_insert_with(|| (module.new_value(ty), offset)).0,
        };
        check(module, value, text, ty)
    }

    pub fn define(
        &mut self,
        module: &mut Module,
        name: Name<'a>,
        ty: TypeId,
    ) -> Result<ValueId, String> {
        let awaited = self.awaited.remove(&name);
        let value = awaited.map_or_else(|| module.new_value(ty), |(value, _)| value);
        if self.visible.insert(name, value).is_some() {
            return Err(format!("{} is defined twice", name.0));
        }
        self.defined.push(name);
        check(module, value, name.0, ty)
    }

    pub fn open_scope(&self) -> usize {
        self.defined.len()
    }

    pub fn close_scope(&mut self, scope: usize) {
        for name in self.defined.drain(scope..) {
            self.visible.remove(&name);
        }
    }

    /// The offset and name of the first use that has no definition.
    pub fn first_undefined(&self) -> Option<(usize, &'a str)> {
        self.awaited.iter().map(|((name, _), (_, offset))| (*offset, *name)).min()
    }
}

fn check(module: &Module, value: ValueId, name: &str, ty: TypeId) -> Result<ValueId, String> {
    let agrees = module.type_of(value) == ty;
    agrees.then_some(value).ok_or_else(|| format!("{name} has another type elsewhere"))
}
