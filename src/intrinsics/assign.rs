//! Intrinsic assignment, with reallocation.

use cranelift_codegen::ir::condcodes::IntCC;

use super::check::{Check, Range};
use super::corrections::TOO_LARGE;
use super::operand::Operand;
use crate::clif::{Emitter, Flag, Index};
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
        self.require_open_block()?;
        match variable {
            Actual::View(view) => self.assign_view(view, value),
            Actual::Descriptor(object) => self.assign_descriptor(&object, value),
            _ => Err(error!(ArgumentType, "the variable must be a view or a descriptor")),
        }
        .map_err(|error| error.within(NAME))
    }

    fn assign_view(&mut self, variable: &View, value: Actual) -> Result<()> {
        self.require_view(variable)?;
        variable.require_shape("the variable")?;
        let value = self.plan_assignment(&dynamic_type(variable), variable.rank(), value, None)?;
        extent_checks(variable, value).try_for_each(|it| it.settle(ErrorKind::Shape).map(drop))?;
        self.overwrite(variable, value)
    }

    fn assign_descriptor(&mut self, object: &Descriptor, value: Actual) -> Result<()> {
        let object = self.require_descriptor(object)?;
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
        let value = self.plan_assignment(&declared, rank, value, entry)?;

        let old = self.snapshot(&object)?;
        let null = self.compare(IntCC::Equal, old.base.base, 0);
        let Some(entry) = entry else {
            if object.attribute == Attribute::Pointer {
                self.report(null, "assignment: the pointer is not associated", &[])?;
            }
            return self.overwrite(&old, value);
        };
        if value.rank() != rank {
            let message = "assignment: a scalar gives no shape to an array that is not allocated";
            self.report(null, message, &[])?;
        }
        let value = self.view_of(value)?;
        self.check_extents(NAME, &value)?;
        let value = self.conform_to(NAME, &value, &object)?;
        // The runtime would allocate the wrapped size, and write past it.
        let bytes = self.seen_as(&value, &declared).element_size();
        let shaped = if value.rank() == rank { &value } else { &old };
        let shape: Vec<_> = shaped.shape().collect();
        let packed =
            self.contiguous_view(old.base.base, Contents { bytes, ..old.contents }, &shape);
        let overflows = self.size_overflows(&packed.dimensions);
        self.report(overflows, &format!("{NAME}: {TOO_LARGE}"), &[])?;
        if declared.ty == ElementType::UNLIMITED {
            // Flang's MOVE_ALLOC from an intrinsic type drops the addendum, and with it any
            // derived type that is assigned later.
            self.write_descriptor(&old, Attribute::Allocatable, object.address);
        }
        let in_place = |f: &mut Self| f.assign_by(entry, &object, &old, &value);
        let (allocated, described) = (self.not(null), self.is_described(&old));
        if described == Flag::Known(false) {
            return in_place(self);
        }
        let mut differs = Flag::Known(false);
        let types = declared.polymorphic.then(|| (old.type_info(), value.type_info()));
        for (ours, theirs) in old.shape().zip(value.shape()).chain(types) {
            let here = self.compare(IntCC::NotEqual, ours, theirs);
            differs = self.or(differs, here);
        }
        let replaced = [allocated, described].into_iter().fold(differs, |a, b| self.and(a, b));
        self.by_description(NAME, replaced, |f| f.replace(entry, &object, &old, &value), in_place)
    }

    /// Calls the entry on a variable that is now `old`. The runtime frees its allocatable components
    /// before it reads the value, which may lie in one, so then it is given a deep copy.
    fn assign_by(
        &mut self,
        entry: &str,
        variable: &Descriptor,
        old: &View,
        value: &View,
    ) -> Result<()> {
        let assign = |f: &mut Self, value: &View| {
            f.call_entry(entry, &[(*variable).into(), value.into()]).map(drop)
        };
        let described = self.is_described(old);
        if described == Flag::Known(false) {
            return assign(self, value);
        }
        // Each such component is a descriptor.
        let least = self.codegen.layout().offset(Field::LowerBound(0));
        let has_room = self.compare(IntCC::SignedGreaterThanOrEqual, old.element_size(), least);
        let base = self.resolve(old.base);
        let allocated = self.compare(IntCC::NotEqual, base, 0);
        let may_own = [has_room, allocated].into_iter().fold(described, |a, b| self.and(a, b));
        let from_copy = |f: &mut Self| {
            let copy = f.new_temporary(value.contents, &value.shape().collect::<Vec<_>>())?;
            let to = f.store(&copy, Attribute::Other)?;
            f.call_entry("AssignTemporary", &[to.into(), value.into()])?;
            assign(f, &copy)?;
            f.free(Temporary::new((*copy).clone(), Components::Owned))
        };
        self.by_description(NAME, may_own, from_copy, |f| assign(f, value))
    }

    /// Left to reallocate a derived type, the runtime would leak its allocatable components.
    fn replace(
        &mut self,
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
        self.write_field(object.address, Field::Base, 0);
        self.call_entry(entry, &[(*object).into(), (&value).into()])?;
        // Last, since the value may be a part of it.
        self.call_entry("Destroy", &[old.into()])?;
        self.call_libc("free", &[old.base.base], 0).map(drop)
    }

    /// `reallocator` is the entry for an allocatable.
    fn plan_assignment<'v>(
        &self,
        declared: &Element,
        rank: usize,
        value: Actual<'v>,
        reallocator: Option<&str>,
    ) -> Result<Operand<'v>> {
        ensure!(
            reallocator.is_some() || declared.ty != ElementType::UNLIMITED,
            ArgumentType,
            "a CLASS(*) variable must be allocatable; `narrow` it first"
        );
        let value = self.operand(value, declared.ty)?;
        let value = value.ok_or_else(|| error!(ArgumentCount, "the value is absent"))?;
        self.require_value_for(declared, rank, value)?;
        self.require_entry(&format!("{PREFIX}{}", reallocator.unwrap_or("Assign")))?;
        self.require_entries(&[*declared], &["AssignTemporary", "ClassIs", "Destroy"])
            .map(|()| value)
    }

    /// Checks a value against the object that takes it, and gives its element size if that is a
    /// constant. Emits nothing.
    pub(super) fn require_value_for(
        &self,
        declared: &Element,
        rank: usize,
        value: Operand,
    ) -> Result<Option<i64>> {
        if let Operand::View(view) = value {
            view.require_shape("the value")?;
        }
        let given = value.rank();
        ensure!(
            given == 0 || given == rank,
            Rank,
            "an object of rank {rank} cannot take an array of rank {given}"
        );
        let bytes = self.bytes_of(value).constant();
        self.require_compatible(declared, value.ty(), bytes).map(|()| bytes)
    }

    fn overwrite(&mut self, variable: &View, value: Operand) -> Result<()> {
        self.check_extents(NAME, variable)?;
        // The runtime compares only the numbers of elements.
        for range in extent_checks(variable, value) {
            self.emit_check(NAME, &Check::Range(range))?;
        }
        let value = self.view_of(value)?;
        let value = self.conform(NAME, &value, &dynamic_type(variable))?;
        // The runtime refuses a null base, which an object of no bytes may have.
        let (count, base) = (self.element_count(variable), self.resolve(variable.base));
        let bytes = self.multiply(count, variable.element_size());
        let [has_bytes, has_base] =
            [bytes, base.into()].map(|it| self.compare(IntCC::NotEqual, it, 0));
        let needed = self.or(has_bytes, has_base);
        self.when(needed, |f| {
            let to = f.store(variable, Attribute::Other)?;
            f.assign_by("Assign", &to, variable, &value)
        })
    }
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

fn extent_checks(variable: &View, value: Operand) -> impl Iterator<Item = Range> {
    (1..).zip(value.shape().into_iter().zip(variable.shape())).map(|(dim, (given, needed))| {
        let message =
            format!("the value has the extent {{}} in dimension {dim}, and the variable {{}}");
        Range::equal(given, needed, message)
    })
}
