//! Descriptors in memory: storing a view, and loading one.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};

use super::element::Contents;
use super::view::{Extents, require_rank};
use super::{Dimension, Element, View};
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
        self.require_view(view)?;
        let address = self.descriptor_slot(view.rank());
        self.write_descriptor(view, attribute, address);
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
        self.require_view(view)?;
        self.require_type("a descriptor's address", address, self.pointer)?;
        self.write_descriptor(view, attribute, address);
        Ok(Descriptor::new(address, view.element(), view.rank()).with_attribute(attribute))
    }

    /// A snapshot of a descriptor, with the lower bounds that it holds.
    pub fn load(&mut self, descriptor: &Descriptor) -> Result<View> {
        let descriptor = self.require_descriptor(descriptor)?;
        let rank = (descriptor.rank).ok_or_else(|| {
            error!(Rank, "an assumed-rank descriptor has no view until its rank is selected")
        })?;
        if self.codegen.checks {
            self.check_header(&descriptor, rank)?;
        }
        let view = self.read_descriptor(&descriptor, rank);
        match descriptor.attribute {
            Attribute::Other => {
                self.check_base(&view, "the base address in a descriptor is null")?
            }
            attribute if self.codegen.checks => {
                let null = self.compare(IntCC::Equal, view.base.base, 0);
                let state =
                    if attribute == Attribute::Pointer { "associated" } else { "allocated" };
                self.report(null, &format!("{attribute} is not {state}"), &[])?;
            }
            _ => {}
        }
        Ok(view)
    }

    /// Checks one of the user's descriptors, and sees through its constants. Emits nothing.
    pub(crate) fn require_descriptor(&self, descriptor: &Descriptor) -> Result<Descriptor> {
        self.require_open_block()?;
        self.require_type("a descriptor's address", descriptor.address, self.pointer)?;
        require_rank(descriptor.rank.unwrap_or(0))?;
        Ok(Descriptor { element: self.require_element(descriptor.element)?, ..*descriptor })
    }

    /// Room for a descriptor, and always for an addendum: the runtime writes one in some results.
    pub(crate) fn descriptor_slot(&mut self, rank: usize) -> Value {
        self.stack(self.codegen.layout().size(rank, true), 8)
    }

    pub(crate) fn write_descriptor(&mut self, view: &View, attribute: Attribute, address: Value) {
        let (layout, rank, addendum) =
            (self.codegen.layout(), view.rank(), view.contents.type_info);
        let base = self.resolve(view.base);
        self.write_field(address, Field::Base, base);
        self.write_field(address, Field::ElementLength, view.element_size());
        let code = view.type_code();
        let header =
            layout.header(rank, code.constant().unwrap_or(0) as i8, attribute, addendum.is_some());
        let header = self.ins().iconst(types::I64, header);
        // On a 32-bit target this word need not be aligned.
        self.write(header, Address::from(address).plus(layout.offset(Field::Version)));
        if code.constant().is_none() {
            self.write_field(address, Field::TypeCode, code);
        }
        for (position, dimension) in view.dimensions.iter().enumerate() {
            let lower_bound = self.lower_bound_for(dimension.lower_bound, dimension.extent);
            self.write_dimension(address, position, &Dimension { lower_bound, ..*dimension });
        }
        if let Some(type_info) = addendum {
            self.write_addendum(address, rank, type_info);
        }
    }

    pub(crate) fn write_dimension(&mut self, address: Value, position: usize, from: &Dimension) {
        self.write_field(address, Field::LowerBound(position), from.lower_bound);
        self.write_field(address, Field::Extent(position), from.extent);
        self.write_field(address, Field::Stride(position), from.stride);
    }

    pub(crate) fn write_addendum(&mut self, address: Value, rank: usize, type_info: Index) {
        self.write_field(address, Field::TypeInfo(rank), type_info);
        self.write_field(address, Field::LengthParameter(rank), 0);
    }

    /// [`load`](Self::load) with no checks. Cranelift drops the loads that nothing uses.
    pub(crate) fn read_descriptor(&mut self, descriptor: &Descriptor, rank: usize) -> View {
        let Descriptor { address, element, attribute, .. } = *descriptor;
        let mut contents = self.refine(
            &element,
            |f| f.read_field(address, Field::ElementLength).into(),
            |f| f.read_type_info(address, (rank as i64).into()).into(),
        );
        if element.ty.category() == Category::Unlimited {
            contents.type_code = Some(self.read_field(address, Field::TypeCode).into());
        }
        let dimensions =
            (0..rank as i64).map(|at| self.read_dimension(address, at.into())).collect();
        let contiguous = if attribute == Attribute::Allocatable { rank } else { 0 };
        let base = self.read_field(address, Field::Base).into();
        View { base, contents, dimensions, contiguous, extents: Extents::Unchecked }
    }

    /// A descriptor made by C has no addendum to read, even for a struct.
    pub(crate) fn read_type_info(&mut self, address: Value, rank: Index) -> Value {
        let extra = self.read_field(address, Field::Extra);
        let present = self.ins().band_imm_u(extra, 1);
        let (place, rank) = self.skip_dimensions(address, rank);
        let place = self.add(place, self.codegen.layout().offset(Field::TypeInfo(rank)));
        let place = self.select(Flag::Value(present), place, address);
        let (place, pointer) = (self.materialize(place), self.pointer);
        let word = self.ins().load(pointer, OWN, place, 0);
        let type_info = self.select(Flag::Value(present), word, 0);
        self.materialize(type_info)
    }

    /// The contents for a declared element, taking from an object only what the declaration leaves open.
    pub(crate) fn refine(
        &mut self,
        element: &Element,
        bytes: impl FnOnce(&mut Self) -> Index,
        type_info: impl FnOnce(&mut Self) -> Index,
    ) -> Contents {
        let mut contents = self.contents(element);
        if element.polymorphic
            || (element.length.is_none() && element.ty.category() == Category::Character)
        {
            contents.bytes = bytes(self);
        }
        if element.has_addendum() && (element.polymorphic || element.type_info.is_none()) {
            contents.type_info = Some(type_info(self));
        }
        contents
    }

    /// A field, in the pointer type.
    pub(crate) fn read_field(&mut self, descriptor: Value, field: Field) -> Value {
        let (ty, offset) = (self.field_type(field), self.codegen.layout().offset(field));
        let value = self.ins().load(ty, OWN, descriptor, offset);
        self.materialize(value.into())
    }

    pub(crate) fn write_field(&mut self, descriptor: Value, field: Field, value: impl Into<Index>) {
        let (value, offset) = (
            self.integer(value.into(), self.field_type(field)),
            self.codegen.layout().offset(field),
        );
        self.ins().store(OWN, value, descriptor, offset);
    }

    fn field_type(&self, field: Field) -> Type {
        match field {
            Field::Version => types::I32,
            Field::Rank | Field::TypeCode | Field::Attribute | Field::Extra => types::I8,
            _ => self.pointer,
        }
    }

    pub(crate) fn check_header(&mut self, descriptor: &Descriptor, rank: usize) -> Result<()> {
        let absent = self.compare(IntCC::Equal, descriptor.address, 0);
        self.report(
            absent,
            "a descriptor's address is null; is it an absent OPTIONAL argument?",
            &[],
        )?;
        let actual = self.read_field(descriptor.address, Field::Rank);
        let wrong = self.compare(IntCC::NotEqual, actual, rank as i64);
        self.report(
            wrong,
            "a descriptor has rank {} where rank {} is expected",
            &[actual.into(), (rank as i64).into()],
        )?;
        let code = self.read_field(descriptor.address, Field::TypeCode);
        self.check_type_code(code.into(), descriptor.element.ty)
    }

    pub(crate) fn check_type_code(&mut self, code: Index, expected: ElementType) -> Result<()> {
        if expected.category() == Category::Unlimited {
            return Ok(());
        }
        let wrong =
            self.codegen.layout().codes(expected).fold(Flag::Known(true), |wrong, right| {
                let differs = self.compare(IntCC::NotEqual, code, i32::from(right));
                self.and(wrong, differs)
            });
        self.report(
            wrong,
            &format!("a descriptor has the type code {{}} where {expected} is expected"),
            &[code],
        )
    }
}
