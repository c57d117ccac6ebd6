//! `ALLOCATE`.

use std::fmt;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::derived::{
    by_description, call_entry, conform_to, declared_contents, needs_runtime, require_entries,
};
use super::operand::{DataObject, operand, view_of};
use super::status::{Exit, Fault, fault_if, with_stat};
use super::{assign::require_value_for, deallocate::check_object, fill::fill};
use crate::clif::index::{add, any_differ, compare, divide, max, multiply, or};
use crate::clif::memory::{advance, write};
use crate::clif::{Emitter, Flag, Index, control::when, heap::allocate_object};
use crate::descriptor::compatible::{check_length, require_same_length, seen_as};
use crate::descriptor::element::{constant_size, require_complete};
use crate::descriptor::embox::{column_major, require_bounds, size_overflows, wraps_to_empty};
use crate::descriptor::stored::{read_field, require_descriptor, write_descriptor};
use crate::descriptor::temporary::contiguous_view;
use crate::descriptor::view::check_extents;
use crate::descriptor::{
    Actual, Bounds, Descriptor, Element, Extents, Scalar, Shape, View, element, embox,
};
use crate::error::{Result, ensure, error};
use crate::layout::{Attribute, Field, MAX_RANK};
use crate::types::Category;

const NAME: &str = "ALLOCATE";

/// An `ALLOCATE` statement. Nothing is checked or emitted before `emit`.
///
/// The memory comes from `malloc`, laid out so that code from Flang can deallocate it. Only a
/// derived type with type information needs the runtime. A statement that fails leaves the object
/// as it was.
///
/// ```
/// use fortlift::{Attribute, Bounds, ElementType, Emitter, Result, cranelift_codegen::ir::Value};
///
/// /// `INTEGER, ALLOCATABLE :: a(:)`, `ALLOCATE(a(0:n), SOURCE=7)` and `DEALLOCATE(a)`.
/// fn sevens(f: &mut Emitter, n: Value) -> Result<()> {
///     let a = f.declare(ElementType::INTEGER4, 1, Attribute::Allocatable)?;
///     f.allocate(&a).shape([Bounds::new(0, n)]).source(7).emit()?;
///     f.deallocate(&a).emit()
/// }
/// ```
#[must_use = "a statement does nothing until `emit` is called"]
pub struct Allocation<'e, 'a, 'f> {
    emitter: &'e mut Emitter<'a, 'f>,
    request: Request<'e>,
}

#[derive(Debug)]
struct Request<'v> {
    object: Descriptor,
    shape: Option<Shape>,
    type_spec: Option<Element>,
    source: Actual<'v>,
    mold: Actual<'v>,
}

/// A request that has been checked.
struct Plan<'v> {
    object: Descriptor,
    shape: Option<Shape>,
    type_spec: Option<Element>,
    /// `SOURCE` or `MOLD`.
    model: Option<DataObject<'v>>,
    copies: bool,
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// `ALLOCATE` for an allocatable, or for a pointer that has been [nullified](Self::nullify).
    pub fn allocate<'e>(&'e mut self, object: &Descriptor) -> Allocation<'e, 'a, 'f> {
        let (source, mold) = (Actual::Absent, Actual::Absent);
        let request = Request { object: *object, shape: None, type_spec: None, source, mold };
        Allocation { emitter: self, request }
    }
}

impl<'e> Allocation<'e, '_, '_> {
    /// The bounds of an array. Without them it takes those of `SOURCE` or `MOLD`.
    pub fn shape(mut self, shape: impl IntoIterator<Item = impl Into<Bounds>>) -> Self {
        self.request.shape = Some(shape.into_iter().take(MAX_RANK + 1).map(Into::into).collect());
        self
    }

    /// The dynamic type of a polymorphic object, or the length of a character.
    pub fn type_spec(mut self, element: impl Into<Element>) -> Self {
        self.request.type_spec = Some(element.into());
        self
    }

    /// `SOURCE`: a scalar, or an array of the same shape. It gives the value, and the dynamic type
    /// and any deferred length.
    pub fn source(mut self, source: impl Into<Actual<'e>>) -> Self {
        self.request.source = source.into();
        self
    }

    /// `MOLD`, which gives all that `SOURCE` does but the value.
    pub fn mold(mut self, mold: impl Into<Actual<'e>>) -> Self {
        self.request.mold = mold.into();
        self
    }

    /// Checks the statement and emits it. An error condition is reported at run time.
    pub fn emit(self) -> Result<()> {
        let plan = plan_allocation(self.emitter, self.request).map_err(|it| it.within(NAME))?;
        emit_allocation(self.emitter, &plan, Exit::reporting(NAME))
    }

    /// The same, but it gives `STAT`, an `INTEGER(4)`, and fills `errmsg` unless that is 0.
    ///
    /// As in Flang, it is 12 if the object is allocated, 17 if `SOURCE` has another shape, and 19
    /// if there is no memory or the size overflows.
    pub fn emit_with_stat(self, errmsg: Option<&View>) -> Result<Scalar> {
        let plan = plan_allocation(self.emitter, self.request).map_err(|it| it.within(NAME))?;
        with_stat(self.emitter, NAME, errmsg, |f, exit| emit_allocation(f, &plan, exit))
    }
}

impl fmt::Debug for Allocation<'_, '_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.request.fmt(f)
    }
}

fn plan_allocation<'v>(f: &Emitter, request: Request<'v>) -> Result<Plan<'v>> {
    let object = require_descriptor(f, &request.object)?;
    let (rank, declared) = (object.require_changeable()?, object.element);
    let source = operand(f, request.source, declared.ty)?;
    let mold = operand(f, request.mold, declared.ty)?;
    let type_spec = request.type_spec.map(|it| require_complete(f, it)).transpose()?;
    let given = [source.is_some(), mold.is_some(), type_spec.is_some()];
    let given = given.into_iter().filter(|given| *given).count();
    ensure!(given <= 1, ArgumentCount, "give only one of a type-spec, SOURCE and MOLD");
    let is_open = declared.length.is_none()
        && matches!(declared.ty.category(), Category::Character | Category::Unlimited);
    ensure!(
        given == 1 || !is_open,
        ArgumentCount,
        "the size of {} is deferred; give a type-spec, SOURCE or MOLD",
        declared.ty
    );

    let (model, mut bytes) = (source.or(mold), None);
    if let Some(element) = &type_spec {
        bytes = constant_size(f, element);
        require_same_length(f, &declared, element.ty, bytes)?;
    }
    if let Some(model) = model {
        bytes = require_value_for(f, &declared, rank, model)?;
    }
    if !declared.polymorphic {
        bytes = declared.length.map_or(bytes, |_| None).or(constant_size(f, &declared));
    }

    let shape = request.shape.map(|shape| require_bounds(f, shape, bytes)).transpose()?;
    match &shape {
        Some(shape) => require_shape(shape, rank, source)?,
        None => ensure!(
            model.map_or(0, |model| model.rank()) == rank,
            SubscriptCount,
            "an array needs a shape, or an array as SOURCE or MOLD"
        ),
    }
    let elements: Vec<_> = type_spec.into_iter().chain([declared]).collect();
    require_entries(f, &elements, &["ClassIs", "Initialize", "AssignTemporary"])?;
    Ok(Plan { object, shape, type_spec, model, copies: source.is_some() })
}

fn emit_allocation(f: &mut Emitter, plan: &Plan, exit: Exit) -> Result<()> {
    let object = &plan.object;
    check_object(f, object)?;
    if object.attribute == Attribute::Allocatable {
        let base = read_field(f, object.address, Field::Base);
        let allocated = compare(f, IntCC::NotEqual, base, 0);
        fault_if(f, allocated, exit, Fault::ALLOCATED)?;
    }
    let model = model(f, plan)?;
    let (mut fresh, bytes) = lay_out_object(f, plan, &model, exit)?;
    if plan.copies {
        let differs =
            any_differ(f, fresh.shape().zip(model.shape()).filter(|_| plan.shape.is_some()));
        fault_if(f, differs, exit, Fault::SHAPE)?;
    }
    fresh.base = obtain(f, object.attribute, bytes, exit)?.into();

    let described = needs_runtime(f, &object.element, &fresh);
    let by_runtime = |f: &mut Emitter| {
        let to = f.store(&fresh, Attribute::Other)?.into();
        match plan.copies {
            true => call_entry(f, "AssignTemporary", &[to, (&model).into()]).map(drop),
            false => call_entry(f, "Initialize", &[to]).map(drop),
        }
    };
    by_description(f, NAME, described, by_runtime, |f| {
        when(f, Flag::Known(plan.copies), |f| fill(f, &fresh, bytes, &model))
    })?;
    // Last, since the object may be a component of SOURCE.
    write_descriptor(f, &fresh, object.attribute, object.address);
    Ok(())
}

/// What gives the type: `SOURCE` or `MOLD`, or else a scalar with no data.
fn model(f: &mut Emitter, plan: &Plan) -> Result<View> {
    let declared = &plan.object.element;
    let model = match plan.model {
        Some(model) => view_of(f, model)?.into_owned(),
        None => {
            let contents = match &plan.type_spec {
                Some(element) => element::contents(f, element),
                None => declared_contents(f, &plan.object),
            };
            contiguous_view(f, plan.object.address, contents, &[])
        }
    };
    check_extents(f, NAME, &model)?;
    if plan.type_spec.is_some() && declared.ty.category() == Category::Character {
        check_length(f, NAME, declared, model.element_size())?;
    }
    match plan.type_spec.is_some() || plan.model.is_some() {
        true => conform_to(f, NAME, &model, &plan.object),
        false => Ok(model),
    }
}

/// The new object, as yet with no memory, and its size in bytes.
fn lay_out_object(f: &mut Emitter, plan: &Plan, model: &View, exit: Exit) -> Result<(View, Index)> {
    let contents = seen_as(f, model, &plan.object.element).contents;
    let inherited =
        || model.dimensions.iter().map(|d| Bounds::with_extent(d.lower_bound, d.extent)).collect();
    let shape = plan.shape.clone().unwrap_or_else(inherited);
    let dimensions = column_major(f, &shape, contents.bytes);
    let (too_large, too_wide) = (size_overflows(f, &dimensions), wraps_to_empty(f, &shape));
    let mut overflows = or(f, too_large, too_wide);
    for element in plan.type_spec.iter().chain([&plan.object.element]) {
        if let (Some(length), kind @ 2..) = (element.length, element.ty.kind()) {
            let length = max(f, length, 0);
            let too_long = embox::overflows(f, length, i64::from(kind).into());
            overflows = or(f, overflows, too_long);
        }
    }
    fault_if(f, overflows, exit, Fault::OVERFLOW)?;
    let bytes = dimensions.last().map_or(contents.bytes, |d| multiply(f, d.stride, d.extent));
    let (base, contiguous, extents) = (model.base, dimensions.len(), Extents::NotNegative);
    Ok((View { base, contents, dimensions, contiguous, extents }, bytes))
}

fn obtain(f: &mut Emitter, attribute: Attribute, bytes: Index, exit: Exit) -> Result<Value> {
    let footer = (attribute == Attribute::Pointer).then(|| footer_offset(f, bytes));
    let size = footer.map_or(bytes, |offset| add(f, offset, f.pointer.bytes()));
    let base = allocate_object(f, size)?;
    let failed = compare(f, IntCC::Equal, base, 0);
    fault_if(f, failed, exit, Fault::MEMORY)?;
    if let Some(offset) = footer {
        let (place, mark) = (advance(f, base.into(), offset), f.ins().bnot(base));
        write(f, mark, place);
    }
    Ok(base)
}

/// Flang marks a pointer's whole allocation with the complement of its address, in the first
/// aligned word after the data.
pub(super) fn footer_offset(f: &mut Emitter, bytes: Index) -> Index {
    let word = f.pointer.bytes();
    let rounded = add(f, bytes, word - 1);
    let words = divide(f, rounded, word);
    multiply(f, words, word)
}

fn require_shape(shape: &[Bounds], rank: usize, source: Option<DataObject>) -> Result<()> {
    let given = shape.len();
    ensure!(
        given == rank,
        SubscriptCount,
        "{given} bounds were given for an object of rank {rank}"
    );
    ensure!(!shape.iter().any(Bounds::is_assumed_size), Shape, "the size cannot be assumed");
    let extents = source.map(|source| source.shape()).unwrap_or_default();
    for (dim, (bounds, extent)) in (1..).zip(shape.iter().zip(extents)) {
        match bounds.constant_extent().zip(extent.constant()) {
            Some((ours, theirs)) if ours != theirs.into() => {
                return Err(error!(
                    Shape,
                    "SOURCE has the extent {theirs} in dimension {dim}, where {ours} is needed"
                ));
            }
            _ => {}
        }
    }
    Ok(())
}
