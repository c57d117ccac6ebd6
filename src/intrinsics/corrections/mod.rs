//! Every call of the runtime passes through here, and is guarded against the runtime's faults.
//!
//! `operands` avoids arguments that the runtime mishandles, `limits` reports results that it would
//! let overflow, and `values` mends results that it gets wrong. All else is the runtime's, bit for bit.

mod limits;
mod operands;
mod values;

use cranelift_codegen::ir::Value;

use crate::abi::CallPlan;
use crate::call::CValue;
use crate::clif::Emitter;
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::table::{Computes, Entry, Role};
use crate::types::ElementType;
pub(super) use limits::TOO_LARGE;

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
    /// Emits the call with its corrections.
    pub fn emit(mut self, f: &mut Emitter) -> Result<Option<CValue>> {
        let Some(intrinsic) = corrected_as(f, self.entry) else { return self.emit_plain(f) };
        operands::adapt(f, intrinsic, &mut self)?;
        limits::check_size(f, intrinsic, &self)?;
        limits::check_kind(f, intrinsic, &self)?;
        let returned = self.emit_plain(f)?;
        values::mend(f, intrinsic, &self, returned)
    }

    fn emit_plain(&self, f: &mut Emitter) -> Result<Option<CValue>> {
        f.call(self.entry.symbol(), self.plan, &self.arguments)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.entry.parameters().iter().position(|parameter| parameter.name() == name)
    }

    fn role(&self, name: &str) -> Option<&Role> {
        Some(self.entry.parameters()[self.position(name)?].role())
    }

    /// Whether the entry allocates its result. Of a reduction's entries, those are the ones for `DIM`.
    fn allocates(&self) -> bool {
        self.role("result") == Some(&Role::ResultDescriptor)
    }

    fn value(&self, name: &str) -> Option<Value> {
        self.arguments[self.position(name)?].scalar().ok()
    }

    fn descriptor(&self, name: &str) -> Option<Descriptor> {
        matches!(self.role(name)?, Role::Descriptor | Role::OptionalDescriptor).then_some(())?;
        let Declared { ty, rank } = self.declared[self.position(name)?];
        let any = Descriptor::assumed_rank(self.value(name)?, ty.unwrap_or(ElementType::UNLIMITED));
        Some(Descriptor { rank, ..any })
    }

    fn replace(&mut self, name: &str, value: Value) {
        if let Some(position) = self.position(name) {
            self.arguments[position] = value.into();
        }
    }
}

/// Checks that the corrections of an entry can be emitted. Emits nothing.
pub(super) fn require(f: &Emitter, entry: &Entry) -> Result<()> {
    corrected_as(f, entry).map_or(Ok(()), |intrinsic| values::require(f, intrinsic, entry))
}

/// An entry that the user's table has given other parameters is no longer one that we know.
fn corrected_as(f: &Emitter, entry: &Entry) -> Option<Computes> {
    Computes::of(entry.symbol())
        .filter(|_| f.codegen.table.require_like_built_in(entry.symbol()).is_ok())
}
