//! A call of an entry, whose arguments the corrections find by name.

use cranelift_codegen::ir::Value;

use crate::abi::CallPlan;
use crate::call::CValue;
use crate::clif::Emitter;
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::table::{Entry, Role};
use crate::types::ElementType;

/// What is known, while emitting, of the object that a descriptor argument describes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Declared {
    pub ty: Option<ElementType>,
    pub rank: Option<usize>,
}

/// A call of an entry, with an argument and a declaration for each of its parameters.
#[derive(Clone)]
pub(crate) struct RuntimeCall<'c> {
    pub entry: &'c Entry,
    pub plan: &'c CallPlan,
    pub arguments: Vec<CValue>,
    pub declared: &'c [Declared],
}

impl RuntimeCall<'_> {
    pub(super) fn emit_plain(&self, f: &mut Emitter) -> Result<Option<CValue>> {
        f.call(self.entry.symbol(), self.plan, &self.arguments)
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.entry.parameters().iter().position(|parameter| parameter.name() == name)
    }

    pub(super) fn role(&self, name: &str) -> Option<&Role> {
        Some(self.entry.parameters()[self.position(name)?].role())
    }

    /// Whether the entry allocates its result. Of a reduction's entries, those are the ones for `DIM`.
    pub(super) fn allocates(&self) -> bool {
        self.role("result") == Some(&Role::ResultDescriptor)
    }

    pub(super) fn value(&self, name: &str) -> Option<Value> {
        self.arguments[self.position(name)?].scalar().ok()
    }

    pub(super) fn descriptor(&self, name: &str) -> Option<Descriptor> {
        matches!(self.role(name)?, Role::Descriptor | Role::OptionalDescriptor).then_some(())?;
        let Declared { ty, rank } = self.declared[self.position(name)?];
        let any = Descriptor::assumed_rank(self.value(name)?, ty.unwrap_or(ElementType::UNLIMITED));
        Some(Descriptor { rank, ..any })
    }

    pub(super) fn replace(&mut self, name: &str, value: Value) {
        if let Some(position) = self.position(name) {
            self.arguments[position] = value.into();
        }
    }
}
