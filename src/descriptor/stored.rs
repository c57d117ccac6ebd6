//! Descriptors in memory: storing a view, and loading one.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};

use super::any_rank::{read_dimension, skip_dimensions};
use super::element::{Contents, require_element};
use super::embox::{check_base, lower_bound_for};
use super::view::{Extents, require_rank, require_view};
use super::{Dimension, Element, View, element};
use crate::call::failure::report;
use crate::clif::index::{add, all_are, compare, integer, materialize, select};
use crate::clif::memory::{resolve, stack, write};
use crate::clif::validate::{require_open_block, require_type};
use crate::clif::{Address, Emitter, Flag, Index, OWN};
use crate::error::{Result, error};
use crate::layout::{Attribute, Field, MAX_RANK};
use crate::types::{Category, ElementType};

/// A descriptor in memory, with what its declaration says of it.
///
/// Unlike a [`View`], it can change at run time: a callee may allocate it or point it elsewhere.
///
/// ```
/// use fortlift::abi::{CType, Prototype};
/// use fortlift::host::{BorrowedArray, Jit};
/// use fortlift::{Descriptor, ElementType};
///
/// let mut jit = Jit::new()?.configure(|codegen| codegen.with_checks(true));
/// let prototype = Prototype::new([CType::Pointer]).returning(CType::F64);
/// let id = jit.define("third", &prototype, |f, arguments| {
///     // real(8) :: a(:)
///     let a = f.load(&Descriptor::new(arguments[0].scalar()?, ElementType::REAL8, 1))?;
///     let third = f.at("third.f90", 4).section(&a, [3])?;
///     Ok(Some(f.get(&third)?.into()))
/// })?;
/// let third = jit.function::<fn(*const std::ffi::c_void) -> f64>(id)?;
/// // SAFETY: the argument describes a vector of `REAL(8)`.
/// let third = |a: &[f64]| unsafe { third.try_call(BorrowedArray::from(a).as_ptr()) };
/// assert_eq!(third(&[1.0, 2.0, 3.0]), Ok(3.0));
/// assert_eq!(
///     third(&[1.0]).unwrap_err().to_string(),
///     "third.f90:4: subscript 3 is outside the bounds 1:1 of dimension 1"
/// );
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub(crate) address: Value,
    pub(crate) element: Element,
    pub(crate) rank: Option<usize>,
    pub(crate) attribute: Attribute,
}

impl Descriptor {
    /// The descriptor at `address`, such as a dummy argument. It is neither pointer nor allocatable
    /// unless [`with_attribute`](Self::with_attribute) says so.
    pub fn new(address: Value, element: impl Into<Element>, rank: usize) -> Self {
        Self { rank: Some(rank), ..Self::assumed_rank(address, element) }
    }

    /// The same for one whose rank is known only at run time.
    pub fn assumed_rank(address: Value, element: impl Into<Element>) -> Self {
        Self { address, element: element.into(), rank: None, attribute: Attribute::Other }
    }

    /// Declares it a pointer or an allocatable. This does not change the memory.
    #[must_use]
    pub fn with_attribute(self, attribute: Attribute) -> Self {
        Self { attribute, ..self }
    }

    /// Where it is.
    pub fn address(&self) -> Value {
        self.address
    }

    /// The declared type.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The rank, unless it is assumed.
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    /// Whether it is a pointer, an allocatable or neither.
    pub fn attribute(&self) -> Attribute {
        self.attribute
    }
}

impl crate::Codegen {
    /// The bytes that a descriptor takes, such as one in a global or in a derived type. For an
    /// assumed rank (`None`), the most that it can take. It is aligned as a pointer is.
    pub fn descriptor_size(&self, ty: ElementType, rank: Option<usize>) -> Result<u32> {
        let rank = rank.unwrap_or(MAX_RANK);
        require_rank(rank)?;
        Ok(self.layout().size(rank, Element::from(ty).has_addendum()))
    }
}

impl View {
    /// The element that describes this view's contents.
    pub(crate) fn element(&self) -> Element {
        let length =
            self.element_size().constant().map(|bytes| bytes / i64::from(self.ty().kind().max(1)));
        match (self.category(), length) {
            (Category::Character, Some(length)) => Element::character(self.ty(), length),
            _ => self.ty().into(),
        }
    }
}

impl Emitter<'_, '_> {
    /// Stores a view as a descriptor, in a new stack slot.
    pub fn store(&mut self, view: &View, attribute: Attribute) -> Result<Descriptor> {
        require_view(self, view)?;
        let address = descriptor_slot(self, view.rank());
        write_descriptor(self, view, attribute, address);
        Ok(Descriptor::new(address, view.element(), view.rank()).with_attribute(attribute))
    }

    /// Stores a view as a descriptor at `address`, which has room for
    /// [`descriptor_size`](crate::Codegen::descriptor_size) bytes.
    pub fn store_at(
        &mut self,
        view: &View,
        attribute: Attribute,
        address: Value,
    ) -> Result<Descriptor> {
        require_view(self, view)?;
        require_type(self, "a descriptor's address", address, self.pointer)?;
        write_descriptor(self, view, attribute, address);
        Ok(Descriptor::new(address, view.element(), view.rank()).with_attribute(attribute))
    }

    /// A snapshot of a descriptor, with the lower bounds that it holds.
    pub fn load(&mut self, descriptor: &Descriptor) -> Result<View> {
        let descriptor = require_descriptor(self, descriptor)?;
        let rank = (descriptor.rank).ok_or_else(|| {
            error!(Rank, "an assumed-rank descriptor has no view until its rank is selected")
        })?;
        if self.codegen.checks {
            check_header(self, &descriptor, rank)?;
        }
        let view = read_descriptor(self, &descriptor, rank);
        match descriptor.attribute {
            Attribute::Other => {
                check_base(self, &view, "the base address in a descriptor is null")?
            }
            attribute if self.codegen.checks => {
                let null = compare(self, IntCC::Equal, view.base.base, 0);
                let state =
                    if attribute == Attribute::Pointer { "associated" } else { "allocated" };
                report(self, null, &format!("{attribute} is not {state}"), &[])?;
            }
            _ => {}
        }
        Ok(view)
    }
}

/// Checks one of the user's descriptors, and sees through its constants. Emits nothing.
pub(crate) fn require_descriptor(f: &Emitter, descriptor: &Descriptor) -> Result<Descriptor> {
    require_open_block(f)?;
    require_type(f, "a descriptor's address", descriptor.address, f.pointer)?;
    require_rank(descriptor.rank.unwrap_or(0))?;
    Ok(Descriptor { element: require_element(f, descriptor.element)?, ..*descriptor })
}

/// Room for a descriptor, and always for an addendum: the runtime writes one in some results.
pub(crate) fn descriptor_slot(f: &mut Emitter, rank: usize) -> Value {
    stack(f, f.codegen.layout().size(rank, true), 8)
}

pub(crate) fn write_descriptor(f: &mut Emitter, view: &View, attribute: Attribute, address: Value) {
    let (layout, rank, addendum) = (f.codegen.layout(), view.rank(), view.contents.type_info);
    let base = resolve(f, view.base);
    write_field(f, address, Field::Base, base);
    write_field(f, address, Field::ElementLength, view.element_size());
    let code = view.type_code();
    let header =
        layout.header(rank, code.constant().unwrap_or(0) as i8, attribute, addendum.is_some());
    let header = f.ins().iconst(types::I64, header);
    // On a 32-bit target this word need not be aligned.
    write(f, header, Address::from(address).plus(layout.offset(Field::Version)));
    if code.constant().is_none() {
        write_field(f, address, Field::TypeCode, code);
    }
    for (position, dimension) in view.dimensions.iter().enumerate() {
        let lower_bound = lower_bound_for(f, dimension.lower_bound, dimension.extent);
        write_dimension(f, address, position, &Dimension { lower_bound, ..*dimension });
    }
    if let Some(type_info) = addendum {
        write_addendum(f, address, rank, type_info);
    }
}

pub(crate) fn write_dimension(f: &mut Emitter, address: Value, position: usize, from: &Dimension) {
    write_field(f, address, Field::LowerBound(position), from.lower_bound);
    write_field(f, address, Field::Extent(position), from.extent);
    write_field(f, address, Field::Stride(position), from.stride);
}

pub(crate) fn write_addendum(f: &mut Emitter, address: Value, rank: usize, type_info: Index) {
    write_field(f, address, Field::TypeInfo(rank), type_info);
    write_field(f, address, Field::LengthParameter(rank), 0);
}

/// [`load`](Emitter::load) with no checks. Cranelift drops the loads that nothing uses.
pub(crate) fn read_descriptor(f: &mut Emitter, descriptor: &Descriptor, rank: usize) -> View {
    let Descriptor { address, element, attribute, .. } = *descriptor;
    let mut contents = refine(
        f,
        &element,
        |f| read_field(f, address, Field::ElementLength).into(),
        |f| read_type_info(f, address, (rank as i64).into()).into(),
    );
    if element.ty.category() == Category::Unlimited {
        contents.type_code = Some(read_field(f, address, Field::TypeCode).into());
    }
    let dimensions = (0..rank as i64).map(|at| read_dimension(f, address, at.into())).collect();
    let contiguous = if attribute == Attribute::Allocatable { rank } else { 0 };
    let base = read_field(f, address, Field::Base).into();
    View { base, contents, dimensions, contiguous, extents: Extents::Unchecked }
}

/// A descriptor made by C has no addendum to read, even for a struct.
pub(crate) fn read_type_info(f: &mut Emitter, address: Value, rank: Index) -> Value {
    let extra = read_field(f, address, Field::Extra);
    let present = f.ins().band_imm_u(extra, 1);
    let (place, rank) = skip_dimensions(f, address, rank);
    let place = add(f, place, f.codegen.layout().offset(Field::TypeInfo(rank)));
    let place = select(f, Flag::Value(present), place, address);
    let (place, pointer) = (materialize(f, place), f.pointer);
    let word = f.ins().load(pointer, OWN, place, 0);
    let type_info = select(f, Flag::Value(present), word, 0);
    materialize(f, type_info)
}

/// The contents for a declared element, taking from an object only what the declaration leaves open.
pub(crate) fn refine(
    f: &mut Emitter,
    element: &Element,
    bytes: impl FnOnce(&mut Emitter) -> Index,
    type_info: impl FnOnce(&mut Emitter) -> Index,
) -> Contents {
    let mut contents = element::contents(f, element);
    if element.polymorphic
        || (element.length.is_none() && element.ty.category() == Category::Character)
    {
        contents.bytes = bytes(f);
    }
    if element.has_addendum() && (element.polymorphic || element.type_info.is_none()) {
        contents.type_info = Some(type_info(f));
    }
    contents
}

/// A field, in the pointer type.
pub(crate) fn read_field(f: &mut Emitter, descriptor: Value, field: Field) -> Value {
    let (ty, offset) = (field_type(f, field), f.codegen.layout().offset(field));
    let value = f.ins().load(ty, OWN, descriptor, offset);
    materialize(f, value.into())
}

pub(crate) fn write_field(
    f: &mut Emitter,
    descriptor: Value,
    field: Field,
    value: impl Into<Index>,
) {
    let (value, offset) =
        (integer(f, value.into(), field_type(f, field)), f.codegen.layout().offset(field));
    f.ins().store(OWN, value, descriptor, offset);
}

fn field_type(f: &Emitter, field: Field) -> Type {
    match field {
        Field::Version => types::I32,
        Field::Rank | Field::TypeCode | Field::Attribute | Field::Extra => types::I8,
        _ => f.pointer,
    }
}

pub(crate) fn check_header(f: &mut Emitter, descriptor: &Descriptor, rank: usize) -> Result<()> {
    let absent = compare(f, IntCC::Equal, descriptor.address, 0);
    report(f, absent, "a descriptor's address is null; is it an absent OPTIONAL argument?", &[])?;
    let actual = read_field(f, descriptor.address, Field::Rank);
    let wrong = compare(f, IntCC::NotEqual, actual, rank as i64);
    report(
        f,
        wrong,
        "a descriptor has rank {} where rank {} is expected",
        &[actual.into(), (rank as i64).into()],
    )?;
    let code = read_field(f, descriptor.address, Field::TypeCode);
    check_type_code(f, code.into(), descriptor.element.ty)
}

pub(crate) fn check_type_code(f: &mut Emitter, code: Index, expected: ElementType) -> Result<()> {
    if expected.category() == Category::Unlimited {
        return Ok(());
    }
    let layout = f.codegen.layout();
    let wrong =
        all_are(f, IntCC::NotEqual, layout.codes(expected).map(|right| (code, i32::from(right))));
    report(
        f,
        wrong,
        &format!("a descriptor has the type code {{}} where {expected} is expected"),
        &[code],
    )
}
