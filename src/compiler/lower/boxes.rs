//! Boxes as values. One stays a view, in registers, until something needs its descriptor.

use std::rc::Rc;

use crate::{Attribute, Category, Descriptor, Element, ElementType, Index, View};
use cranelift_codegen::ir::{Value, types::I64};

use super::Source;
use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::{Item, Place};
use crate::compiler::fir::{Operation, Real, Type, TypeId, ValueId};

#[derive(Clone)]
pub enum Boxed {
    /// An absent optional argument.
    Absent,
    /// The address of a descriptor that will not change, or null if the argument is absent.
    Stored(Value),
    /// Of a variable that lives in registers. Its descriptor is that of a copy.
    Variable(ValueId),
    Viewed {
        view: Rc<View>,
        /// The type that it was made with. A conversion changes nothing in a descriptor.
        ty: TypeId,
        /// The descriptor that it was read from, if that will not change.
        address: Option<Value>,
    },
}

impl Boxed {
    pub fn new(view: View, ty: TypeId) -> Self {
        Self::Viewed { view: view.into(), ty, address: None }
    }
}

impl Source<'_> {
    /// The library's name for the type of a scalar.
    pub(super) fn element_type(&self, ty: TypeId) -> Result<ElementType> {
        let real_kind = |ty| match self.unit.types[ty] {
            Type::Real(Real::Half) => Ok(2),
            Type::Real(Real::Brain) => Ok(3),
            Type::Real(Real::Extended) => Ok(10),
            _ => self.size(ty).map(|size| size as u8),
        };
        let (category, kind) = match self.unit.types[ty] {
            Type::None => return Ok(ElementType::UNLIMITED),
            Type::Integer { bits: 1, .. } => (Category::Logical, 1),
            Type::Integer { bits, unsigned: false } => (Category::Integer, bits / 8),
            Type::Integer { bits, unsigned: true } => (Category::Unsigned, bits / 8),
            Type::Logical { kind } => (Category::Logical, kind),
            Type::Character { kind, .. } => (Category::Character, kind),
            Type::Real(_) => (Category::Real, real_kind(ty)?),
            Type::Complex(part) => (Category::Complex, real_kind(part)?),
            _ => return Ok(ElementType::DERIVED),
        };
        Ok(ElementType::new(category, kind)?)
    }

    /// The declared type and the rank of a box.
    pub(super) fn declaration(&self, boxed: TypeId) -> Result<(ElementType, Option<usize>)> {
        let types = &self.unit.types;
        let Type::Box { polymorphic, .. } = types[boxed] else { return Err(Fault::Malformed) };
        let element = match types[types.element(types.object(boxed))] {
            // Its size would be that of the very thing that is being laid out.
            Type::Record(_) => ElementType::DERIVED,
            _ if polymorphic => ElementType::UNLIMITED,
            _ => self.element_type(types.element(types.object(boxed)))?,
        };
        Ok((element, types.rank(types.object(boxed))))
    }

    pub(super) fn descriptor_size(&self, boxed: TypeId) -> Result<u64> {
        let (element, rank) = self.declaration(boxed)?;
        Ok(self.codegen.descriptor_size(element, rank)?.into())
    }

    pub(super) fn attribute(&self, boxed: TypeId) -> Attribute {
        let Type::Box { inner, .. } = self.unit.types[boxed] else { return Attribute::Other };
        match self.unit.types[inner] {
            Type::Pointer(_) => Attribute::Pointer,
            Type::Heap(_) => Attribute::Allocatable,
            _ => Attribute::Other,
        }
    }
}

impl<'u> Lowering<'_, '_, 'u> {
    /// An element whose size is known, from its type or from a length parameter.
    pub fn sized_element(
        &mut self,
        ty: TypeId,
        lengths: &[ValueId],
        type_info: Option<Value>,
    ) -> Result<Element> {
        let element = self.source.element_type(ty)?;
        Ok(match self.types[ty] {
            Type::Character { length: Some(length), .. } => {
                Element::character(element, length as i64)
            }
            Type::Character { .. } => {
                Element::character(element, self.index(*lengths.first().required()?)?)
            }
            _ if element == ElementType::DERIVED => {
                Element::derived(self.source.size(ty)? as i64, type_info)
            }
            _ => element.into(),
        })
    }

    /// The same, with the type information that the runtime will want.
    pub fn described_element(&mut self, ty: TypeId, lengths: &[ValueId]) -> Result<Element> {
        let type_info = self.type_info(ty)?.map(|place| self.address(place));
        self.sized_element(ty, lengths, type_info)
    }

    /// A variable's declaration says nothing that matters here. But a dummy argument that is sure
    /// to be present can be read once, and not in each loop.
    pub fn declare(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (variable, item) = (operation.first()?, self.item(operation.first()?)?.clone());
        let is_eager = self.options.optimise && !operation.has_flag("fortran_attrs", "optional");
        match item {
            Item::Box(Boxed::Stored(address)) if is_eager && self.has_rank(variable)? => {
                let view = self.view(variable)?.into();
                Ok(Item::Box(Boxed::Viewed {
                    view,
                    ty: self.type_of(variable),
                    address: Some(address),
                }))
            }
            item => Ok(item),
        }
    }

    pub fn box_address(&mut self, value: ValueId) -> Result<Value> {
        Ok(match self.item(value)?.clone() {
            Item::Box(Boxed::Stored(address) | Boxed::Viewed { address: Some(address), .. }) => {
                address
            }
            Item::Box(Boxed::Viewed { view, ty, .. }) => {
                self.f.store(&view, self.source.attribute(ty))?.address()
            }
            Item::Box(Boxed::Variable(variable)) => {
                let Item::Variable(parts) = self.item(variable)?.clone() else {
                    return Err(Fault::Malformed);
                };
                let ty = self.types.pointee(self.type_of(variable));
                let (copy, element) = (self.temporary_for(ty)?, self.sized_element(ty, &[], None)?);
                let parts: Vec<_> =
                    parts.iter().map(|part| self.f.builder().use_var(*part)).collect();
                self.write_parts(&parts, copy);
                let copy = self.address(copy);
                let view = self.f.embox_scalar(copy, element)?;
                self.f.store(&view, Attribute::Other)?.address()
            }
            Item::Box(Boxed::Absent) | Item::Undefined => self.constant(I64, 0),
            _ => return Err(Fault::Malformed),
        })
    }

    pub fn descriptor_at(&self, address: Value, ty: TypeId) -> Result<Descriptor> {
        Ok(match self.source.declaration(ty)? {
            (element, Some(rank)) => Descriptor::new(address, element, rank),
            (element, None) => Descriptor::assumed_rank(address, element),
        })
    }

    /// Of a box, or of the address of one.
    pub fn descriptor(&mut self, value: ValueId) -> Result<Descriptor> {
        let address = *self.parts(&[value])?.first().required()?;
        self.descriptor_at(address, self.types.pointee(self.type_of(value)))
    }

    /// The view that a box was made from, whatever it has been converted to since.
    pub fn original_view(&self, value: ValueId) -> Option<Rc<View>> {
        let Ok(Item::Box(Boxed::Viewed { view, .. })) = self.item(value) else { return None };
        Some(view.clone())
    }

    /// The same, if the box's present type agrees with it.
    fn matching_view(&self, value: ValueId) -> Result<Option<Rc<View>>> {
        let declared = self.source.declaration(self.type_of(value))?;
        Ok(self.original_view(value).filter(|view| (view.ty(), Some(view.rank())) == declared))
    }

    pub fn view(&mut self, value: ValueId) -> Result<View> {
        if let Some(view) = self.matching_view(value)? {
            return Ok(View::clone(&view));
        }
        let descriptor = self.descriptor(value)?;
        Ok(self.f.load(&descriptor)?)
    }

    /// FIR reads a box from the lower bounds that it gives, or from 1, whatever the box holds.
    pub fn shifted_view(&mut self, value: ValueId, lower_bounds: &[Index]) -> Result<View> {
        let view = self.view(value)?;
        let ones = vec![Index::Constant(1); view.rank()];
        Ok(self
            .f
            .rebound(&view, if lower_bounds.is_empty() { ones } else { lower_bounds.into() })?)
    }

    /// A snapshot of a descriptor that may change.
    pub fn load_box(&mut self, place: Place, ty: TypeId) -> Result<Boxed> {
        let address = self.address(place);
        let descriptor = self.descriptor_at(address, ty)?;
        if descriptor.rank().is_some() {
            return Ok(Boxed::new(self.f.load(&descriptor)?, ty));
        }
        let copy = self.temporary_for(ty).map(|place| self.address(place))?;
        Ok(Boxed::Stored(self.f.copy_descriptor(&descriptor, copy)?.address()))
    }

    pub fn store_box(&mut self, value: ValueId, place: Place) -> Result<()> {
        if let (Some(view), &Item::Box(Boxed::Viewed { ty, address: None, .. })) =
            (self.matching_view(value)?, self.item(value)?)
        {
            let address = self.address(place);
            self.f.store_at(&view, self.source.attribute(ty), address)?;
            return Ok(());
        }
        let (descriptor, address) = (self.descriptor(value)?, self.address(place));
        Ok(self.f.copy_descriptor(&descriptor, address).map(drop)?)
    }

    pub fn embox_character(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let [address, length] = operation.exactly()?;
        Ok(Item::Pair(self.scalar(address)?, self.word(length)?))
    }

    pub fn unbox_character(&mut self, operation: &Operation<'_>) -> Result<Vec<Item<'u>>> {
        let (address, length) = self.pair(operation.first()?)?;
        require(matches!(self.kind_of(operation.first()?), Type::CharacterBox { .. }))?;
        Ok(vec![
            Item::Scalar(address),
            self.integer_item(length.into(), *operation.results.last().required()?)?,
        ])
    }
}
