//! Intrinsic assignment, with reallocation.

use cranelift_codegen::ir::condcodes::IntCC;

use super::check::{Check, Range, emit_check};
use super::derived::{
    by_description, call_entry, conform, conform_to, is_described, require_entries,
};
use super::operand::{DataObject, bytes_of, operand, view_of};
use super::{corrections::TOO_LARGE, deallocate::snapshot};
use crate::call::failure::report;
use crate::clif::heap::free_object;
use crate::clif::index::{and, any_differ, compare, multiply, not, or};
use crate::clif::memory::resolve;
use crate::clif::names::require_entry;
use crate::clif::{Emitter, Flag, Index, control::when, validate::require_open_block};
use crate::descriptor::compatible::{require_compatible, seen_as};
use crate::descriptor::embox::size_overflows;
use crate::descriptor::inquiry::element_count;
use crate::descriptor::stored::{require_descriptor, write_descriptor, write_field};
use crate::descriptor::temporary::{contiguous_view, new_temporary};
use crate::descriptor::view::{check_extents, require_view};
use crate::descriptor::{
    Actual, Components, Contents, Descriptor, Dimension, Element, Temporary, View,
};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::layout::{Attribute, Field};
use crate::table::PREFIX;
use crate::types::{Category, ElementType};

const NAME: &str = "assignment";

impl Emitter<'_, '_> {
    /// `variable = value`, by Flang's runtime. The value is read first, so it may overlap the
    /// variable or lie in one of its allocatable components.
    ///
    /// The variable is a view or a descriptor. An allocatable is allocated, or allocated again, if
    /// its shape, dynamic type or deferred length is not the value's; a pointer stands for its
    /// target. The value is a scalar or an array of the same rank, and has the same type and kind.
    /// Characters are cut or padded. A derived type with type information is finalised first, and
    /// is copied with its allocatable components.
    ///
    /// For numbers that need no reallocation, [`assign_elements`](Self::assign_elements) needs no
    /// runtime, and converts them.
    ///
    /// Shapes or types that do not agree are an error, or are reported whether checks are on or not.
    pub fn assign<'v>(
        &mut self,
        variable: impl Into<Actual<'v>>,
        value: impl Into<Actual<'v>>,
    ) -> Result<()> {
        let (variable, value) = (variable.into(), value.into());
        require_open_block(self)?;
        match variable {
            Actual::View(view) => assign_view(self, view, value),
            Actual::Descriptor(object) => assign_descriptor(self, &object, value),
            _ => Err(error!(ArgumentType, "the variable must be a view or a descriptor")),
        }
        .map_err(|error| error.within(NAME))
    }
}

fn assign_view(f: &mut Emitter, variable: &View, value: Actual) -> Result<()> {
    require_view(f, variable)?;
    variable.require_shape("the variable")?;
    let value = plan_assignment(f, &dynamic_type(variable), variable.rank(), value, None)?;
    extent_checks(variable, value).try_for_each(|it| it.settle(ErrorKind::Shape).map(drop))?;
    overwrite(f, variable, value)
}

fn assign_descriptor(f: &mut Emitter, object: &Descriptor, value: Actual) -> Result<()> {
    let object = require_descriptor(f, object)?;
    let rank = (object.rank)
        .ok_or_else(|| error!(Rank, "select the rank of an assumed-rank variable first"))?;
    let declared = object.element;
    let entry = (object.attribute == Attribute::Allocatable).then(|| match declared {
        Element { polymorphic: true, .. } => "AssignPolymorphic",
        Element { length: Some(_), .. } if declared.ty.category() == Category::Character => {
            "AssignExplicitLengthCharacter"
        }
        _ => "Assign",
    });
    let value = plan_assignment(f, &declared, rank, value, entry)?;

    let old = snapshot(f, &object)?;
    let null = compare(f, IntCC::Equal, old.base.base, 0);
    let Some(entry) = entry else {
        if object.attribute == Attribute::Pointer {
            report(f, null, "assignment: the pointer is not associated", &[])?;
        }
        return overwrite(f, &old, value);
    };
    if value.rank() != rank {
        let message = "assignment: a scalar gives no shape to an array that is not allocated";
        report(f, null, message, &[])?;
    }
    let value = view_of(f, value)?;
    check_extents(f, NAME, &value)?;
    let value = conform_to(f, NAME, &value, &object)?;
    // The runtime would allocate the wrapped size, and write past it.
    let bytes = seen_as(f, &value, &declared).element_size();
    let shaped = if value.rank() == rank { &value } else { &old };
    let shape: Vec<_> = shaped.shape().collect();
    let packed = contiguous_view(f, old.base.base, Contents { bytes, ..old.contents }, &shape);
    let overflows = size_overflows(f, &packed.dimensions);
    report(f, overflows, &format!("{NAME}: {TOO_LARGE}"), &[])?;
    if declared.ty == ElementType::UNLIMITED {
        // Flang's MOVE_ALLOC from an intrinsic type drops the addendum, and with it any
        // derived type that is assigned later.
        write_descriptor(f, &old, Attribute::Allocatable, object.address);
    }
    let in_place = |f: &mut Emitter| assign_by(f, entry, &object, &old, &value);
    let (allocated, described) = (not(f, null), is_described(f, &old));
    if described == Flag::Known(false) {
        return in_place(f);
    }

    let types = declared.polymorphic.then(|| (old.type_info(), value.type_info()));
    let differs = any_differ(f, old.shape().zip(value.shape()).chain(types));
    let replaced = [allocated, described].into_iter().fold(differs, |a, b| and(f, a, b));
    by_description(f, NAME, replaced, |f| replace(f, entry, &object, &old, &value), in_place)
}

/// Calls the entry on a variable that is now `old`. The runtime frees its allocatable components
/// before it reads the value, which may lie in one, so then it is given a deep copy.
fn assign_by(
    f: &mut Emitter,
    entry: &str,
    variable: &Descriptor,
    old: &View,
    value: &View,
) -> Result<()> {
    let assign = |f: &mut Emitter, value: &View| {
        call_entry(f, entry, &[(*variable).into(), value.into()]).map(drop)
    };
    let described = is_described(f, old);
    if described == Flag::Known(false) {
        return assign(f, value);
    }
    // Each such component is a descriptor.
    let least = f.codegen.layout().offset(Field::LowerBound(0));
    let has_room = compare(f, IntCC::SignedGreaterThanOrEqual, old.element_size(), least);
    let base = resolve(f, old.base);
    let allocated = compare(f, IntCC::NotEqual, base, 0);
    let may_own = [has_room, allocated].into_iter().fold(described, |a, b| and(f, a, b));
    let from_copy = |f: &mut Emitter| {
        let copy = new_temporary(f, value.contents, &value.shape().collect::<Vec<_>>())?;
        let to = f.store(&copy, Attribute::Other)?;
        call_entry(f, "AssignTemporary", &[to.into(), value.into()])?;
        assign(f, &copy)?;
        f.free(Temporary::new((*copy).clone(), Components::Owned))
    };
    by_description(f, NAME, may_own, from_copy, |f| assign(f, value))
}

/// Left to reallocate a derived type, the runtime would leak its allocatable components.
fn replace(
    f: &mut Emitter,
    entry: &str,
    object: &Descriptor,
    old: &View,
    value: &View,
) -> Result<()> {
    let mut value = value.clone();
    if value.rank() != old.rank() {
        let repeated = |dimension: &Dimension| Dimension { stride: 0.into(), ..*dimension };
        value.dimensions = old.dimensions.iter().map(repeated).collect();
    }
    write_field(f, object.address, Field::Base, 0);
    call_entry(f, entry, &[(*object).into(), (&value).into()])?;
    // Last, since the value may be a part of it.
    call_entry(f, "Destroy", &[old.into()])?;
    free_object(f, old.base.base)
}

/// `reallocator` is the entry for an allocatable.
fn plan_assignment<'v>(
    f: &Emitter,
    declared: &Element,
    rank: usize,
    value: Actual<'v>,
    reallocator: Option<&str>,
) -> Result<DataObject<'v>> {
    ensure!(
        reallocator.is_some() || declared.ty != ElementType::UNLIMITED,
        ArgumentType,
        "a CLASS(*) variable must be allocatable; `narrow` it first"
    );
    let value = operand(f, value, declared.ty)?;
    let value = value.ok_or_else(|| error!(ArgumentCount, "the value is absent"))?;
    require_value_for(f, declared, rank, value)?;
    require_entry(f, &format!("{PREFIX}{}", reallocator.unwrap_or("Assign")))?;
    require_entries(f, &[*declared], &["AssignTemporary", "ClassIs", "Destroy"]).map(|()| value)
}

/// Checks a value against the object that takes it, and gives its element size if that is a
/// constant. Emits nothing.
pub(super) fn require_value_for(
    f: &Emitter,
    declared: &Element,
    rank: usize,
    value: DataObject,
) -> Result<Option<i64>> {
    if let DataObject::View(view) = value {
        view.require_shape("the value")?;
    }
    let given = value.rank();
    ensure!(
        given == 0 || given == rank,
        Rank,
        "an object of rank {rank} cannot take an array of rank {given}"
    );
    let bytes = bytes_of(f, value).constant();
    require_compatible(f, declared, value.ty(), bytes).map(|()| bytes)
}

fn overwrite(f: &mut Emitter, variable: &View, value: DataObject) -> Result<()> {
    check_extents(f, NAME, variable)?;
    // The runtime compares only the numbers of elements.
    for range in extent_checks(variable, value) {
        emit_check(f, NAME, &Check::Range(range))?;
    }
    let value = view_of(f, value)?;
    let value = conform(f, NAME, &value, &dynamic_type(variable))?;
    // The runtime refuses a null base, which an object of no bytes may have.
    let (count, base) = (element_count(f, variable), resolve(f, variable.base));
    let bytes = multiply(f, count, variable.element_size());
    let [has_bytes, has_base] = [bytes, base.into()].map(|it| compare(f, IntCC::NotEqual, it, 0));
    let needed = or(f, has_bytes, has_base);
    when(f, needed, |f| {
        let to = f.store(variable, Attribute::Other)?;
        assign_by(f, "Assign", &to, variable, &value)
    })
}

/// A variable that cannot be reallocated takes only values of the type that it has.
fn dynamic_type(variable: &View) -> Element {
    let type_info = match variable.type_info() {
        Index::Value(type_info) => Some(type_info),
        Index::Constant(_) => None,
    };
    match variable.category() {
        Category::Derived => Element::derived(variable.element_size(), type_info),
        _ => variable.ty().into(),
    }
}

fn extent_checks(variable: &View, value: DataObject) -> impl Iterator<Item = Range> {
    (1..).zip(value.shape().into_iter().zip(variable.shape())).map(|(dim, (given, needed))| {
        let message =
            format!("the value has the extent {{}} in dimension {dim}, and the variable {{}}");
        Range::equal(given, needed, message)
    })
}
