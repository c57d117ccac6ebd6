//! Results that own their memory.

use std::ops::Deref;

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::embox::size_overflows;
use super::stored::read_field;
use super::view::require_view;
use super::{Contents, Dimension, Extents, View, element, inquiry::element_count};
use crate::abi::{CType, Prototype};
use crate::call::failure::report;
use crate::clif::heap::{adopt, allocate_temporary, free_temporary, notify};
use crate::clif::index::{compare, materialize, multiply, select, widen};
use crate::clif::{Emitter, Index, memory::resolve, symbols};
use crate::error::Result;
use crate::layout::{Attribute, Field};
use crate::types::ElementType;

/// A contiguous result whose data came from `malloc`. Use it as a [`View`], then
/// [`free`](Emitter::free) it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a temporary owns memory at run time: pass it to `Emitter::free`"]
pub struct Temporary {
    view: View,
    components: Components,
}

/// Whose the allocatable components of a derived type's elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Components {
    /// Another object's: only the elements' own bytes were copied.
    Shared,
    /// This one's, which is a copy and is not finalized.
    Owned,
    /// This one's, which is a function's result and so is finalized (F2018 7.5.6.3).
    Finalized,
}

impl Temporary {
    pub(crate) fn new(view: View, components: Components) -> Self {
        Self { view, components }
    }

    /// One whose elements have their values, so that a guard can free their components too.
    pub(crate) fn complete(f: &mut Emitter, view: View, components: Components) -> Result<Self> {
        if components != Components::Shared && may_be_described(f, &view) {
            notify(f, "fortlift_own_components", None, |f| {
                Ok([f.store(&view, Attribute::Other)?.address, component_destroyer(f)?])
            })?;
        }
        Ok(Self::new(view, components))
    }

    /// One that owns nothing but its block.
    pub(crate) fn shallow(view: View) -> Self {
        Self::new(view, Components::Shared)
    }
}

impl Deref for Temporary {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

impl Emitter<'_, '_> {
    /// Releases a result's memory. Where control flow forks, free a clone on each path. If every
    /// path frees it, so does a guard when the call fails.
    ///
    /// If it has a derived type with type information, and the settings have a runtime, this also
    /// frees the allocatable components that it owns, and finalizes an allocatable function result.
    pub fn free(&mut self, temporary: Temporary) -> Result<()> {
        require_view(self, &temporary)?;
        symbols::require_machine(self, self.target())?;
        destroy(self, &temporary, temporary.components)?;
        let data = resolve(self, temporary.base);
        free_temporary(self, data)
    }
}

/// The entries do nothing for a type that has nothing to release, or no type information.
pub(crate) fn destroy(f: &mut Emitter, view: &View, components: Components) -> Result<()> {
    let entry = match components {
        _ if !may_be_described(f, view) => return Ok(()),
        Components::Shared => return Ok(()),
        Components::Owned => "_FortranADestroyWithoutFinalization",
        Components::Finalized => "_FortranADestroy",
    };
    let plan = f.codegen.plan(&Prototype::new([CType::Pointer]))?;
    let descriptor = f.store(view, Attribute::Other)?;
    f.call(entry, &plan, &[descriptor.address.into()]).map(drop)
}

/// The address of the entry that frees a descriptor's components, and finalizes nothing.
pub(crate) fn component_destroyer(f: &mut Emitter) -> Result<Value> {
    let signature = symbols::signature(f, &[f.pointer], &[]);
    let entry = symbols::import(f, "_FortranADestroyWithoutFinalization", &signature)?;
    symbols::function_address(f, entry)
}

/// Whether there is a runtime, and it may find type information in this view's descriptor.
pub(crate) fn may_be_described(f: &Emitter, view: &View) -> bool {
    view.type_info() != 0.into() && f.codegen.runtime().is_some()
}

/// An undefined result of an intrinsic type with no length.
pub(crate) fn temporary_of(f: &mut Emitter, ty: ElementType, shape: &[Index]) -> Result<Temporary> {
    let contents = element::contents(f, &ty.into());
    new_temporary(f, contents, shape)
}

/// An undefined result. Even an empty one has an address, as the runtime's have.
pub(crate) fn new_temporary(
    f: &mut Emitter,
    contents: Contents,
    shape: &[Index],
) -> Result<Temporary> {
    let null = materialize(f, 0.into());
    let mut view = contiguous_view(f, null, contents, shape);
    // Reducing an empty dimension away, or copying a stride of 0, can need more than there is.
    let (overflows, count) = (size_overflows(f, &view.dimensions), element_count(f, &view));
    let bytes = multiply(f, count, contents.bytes);
    let bytes = select(f, overflows, i64::MAX, bytes);
    view.base = allocate_bytes(f, bytes, "a result")?.into();
    Ok(Temporary::shallow(view))
}

/// Column-major data with lower bounds of 1. No extent is negative.
pub(crate) fn contiguous_view(
    f: &mut Emitter,
    base: Value,
    contents: Contents,
    shape: &[Index],
) -> View {
    let mut view = View {
        base: base.into(),
        contents,
        dimensions: Default::default(),
        contiguous: shape.len(),
        extents: Extents::NotNegative,
    };
    for &extent in shape {
        let (last, extent) = (view.dimensions.last().copied(), widen(f, extent));
        let stride = last.map_or(contents.bytes, |last| multiply(f, last.stride, last.extent));
        view.dimensions.push(Dimension { lower_bound: 1.into(), extent, stride });
    }
    view
}

/// Takes over the data that the runtime or a callee has allocated for a result's descriptor.
pub(crate) fn adopt_result(f: &mut Emitter, descriptor: Value) -> Result<Value> {
    let base = read_field(f, descriptor, Field::Base);
    adopt(f, base)
}

/// A temporary block, or a report.
pub(crate) fn allocate_bytes(f: &mut Emitter, bytes: Index, purpose: &str) -> Result<Value> {
    allocate_temporary(f, bytes).and_then(|memory| require_memory(f, memory, bytes, purpose))
}

/// Reports an allocation of that size that gave null.
pub(crate) fn require_memory(
    f: &mut Emitter,
    memory: Value,
    bytes: Index,
    purpose: &str,
) -> Result<Value> {
    let failed = compare(f, IntCC::Equal, memory, 0);
    report_no_memory(f, failed, bytes, purpose).map(|()| memory)
}

pub(crate) fn report_no_memory(
    f: &mut Emitter,
    failed: crate::clif::Flag,
    bytes: Index,
    purpose: &str,
) -> Result<()> {
    let message = format!("there is no memory for {purpose}: could not allocate {{}} bytes");
    report(f, failed, &message, &[bytes])
}
