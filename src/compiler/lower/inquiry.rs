//! What can be asked of a box, and boxes of assumed rank.

use crate::{Descriptor, Dimension, ElementType, Index, LowerBounds};
use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC, types::I64};

use super::boxes::Boxed;
use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::Item;
use super::layout::Form;
use crate::compiler::fir::{Operation, Type, ValueId};

/// What a box says of its elements at run time.
pub struct DynamicType {
    pub size: Index,
    pub code: Index,
    pub info: Index,
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn has_rank(&self, boxed: ValueId) -> Result<bool> {
        Ok(self.source.declaration(self.type_of(boxed))?.1.is_some())
    }

    /// `fir.box_addr`.
    pub fn base_address(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let boxed = operation.first()?;
        Ok(match self.form_of(boxed) {
            Form::Pair(_) => Item::Scalar(self.pair(boxed)?.0),
            Form::Box if self.has_rank(boxed)? => {
                let view = self.view(boxed)?;
                Item::Scalar(self.f.address(&view)?)
            }
            Form::Box => {
                let descriptor = self.descriptor(boxed)?;
                Item::Scalar(self.f.header_of(&descriptor)?.base)
            }
            _ => self.item(boxed)?.clone(),
        })
    }

    pub fn dynamic_type(&mut self, boxed: ValueId) -> Result<DynamicType> {
        if let Some(view) = self.original_view(boxed) {
            let (size, code, info) = (view.element_size(), view.type_code(), view.type_info());
            return Ok(DynamicType { size, code, info });
        }
        // A `!fir.box<none>` need not have the rank that it declares.
        let mut descriptor = self.descriptor(boxed)?;
        if descriptor.element().ty() == ElementType::UNLIMITED {
            descriptor = Descriptor::assumed_rank(descriptor.address(), ElementType::UNLIMITED);
        }
        let header = self.f.header_of(&descriptor)?;
        Ok(DynamicType {
            size: header.element_size,
            code: header.type_code,
            info: header.type_info,
        })
    }

    /// `fir.box_dims`.
    pub fn box_dimension(&mut self, operation: &Operation<'_>) -> Result<Vec<Item<'u>>> {
        let [boxed, position] = operation.exactly()?;
        let position = self.index(position)?;
        let known = (self.original_view(boxed).zip(position.constant()))
            .and_then(|(view, at)| Some((*view.dimensions().get(at as usize)?, view, at as usize)));
        let Dimension { lower_bound, extent, stride } = match known {
            Some((dimension, view, at)) => {
                Dimension { lower_bound: self.f.lower_bound(&view, at + 1)?, ..dimension }
            }
            None => {
                let descriptor = self.descriptor(boxed)?;
                let dim = match position {
                    Index::Constant(position) => position.wrapping_add(1).into(),
                    Index::Value(position) => self.f.ins().iadd_imm_s(position, 1).into(),
                };
                self.leniently(&[dim], |this, at| this.f.dimension_of(&descriptor, at[0]))?
            }
        };
        let numbers = [lower_bound, extent, stride].into_iter().zip(&operation.results);
        numbers.map(|(number, result)| self.integer_item(number, *result)).collect()
    }

    pub fn inquire(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let boxed = operation.first()?;
        let answer = match operation.name {
            "fir.box_elesize" => self.dynamic_type(boxed)?.size,
            "fir.box_typecode" => self.dynamic_type(boxed)?.code,
            "fir.box_tdesc" => {
                let type_info = self.dynamic_type(boxed)?.info;
                return Ok(Item::Scalar(self.f.value(type_info)?));
            }
            name => {
                let descriptor = self.descriptor(boxed)?;
                let any_rank = Descriptor::assumed_rank(descriptor.address(), descriptor.element());
                match name {
                    "fir.box_rank" => self.f.header_of(&any_rank)?.rank,
                    "fir.is_assumed_size" => self.f.is_assumed_size(&descriptor)?.into(),
                    _ if operation.has("innermost") => {
                        self.f.contiguity_of(&descriptor.with_rank(1))?.into()
                    }
                    _ => self.f.contiguity_of(&descriptor)?.into(),
                }
            }
        };
        self.integer_item(answer, operation.result()?)
    }

    pub fn is_assumed_size_extent(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let extent = self.word(operation.first()?)?;
        Ok(Item::Scalar(self.compare_with(IntCC::Equal, extent, u128::MAX)))
    }

    pub fn is_present(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let argument = operation.first()?;
        let address = match (self.item(argument)?, self.kind_of(argument)) {
            (Item::Box(Boxed::Viewed { .. }), _) => return Ok(Item::Constant(1)),
            (_, Type::Tuple(_)) => self.stored(argument).map(|place| self.read(I64, place))?,
            _ => *self.parts(&[argument])?.first().required()?,
        };
        require(self.machine_type(address) == I64)?;
        Ok(Item::Scalar(self.compare_with(IntCC::NotEqual, address, 0)))
    }

    pub fn rebox_assumed_rank(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (source, ty) =
            (self.descriptor(operation.first()?)?, self.type_of(operation.result()?));
        let element = match self.source.declaration(ty)?.0 {
            ElementType::DERIVED if !self.is_polymorphic(ty) => {
                self.described_element(self.types.element(self.types.object(ty)), &[])?
            }
            declared => declared.into(),
        };
        let lower_bounds = match operation.integer("lbs_modifier")? {
            0 => LowerBounds::Kept,
            1 => LowerBounds::Ones,
            2 => LowerBounds::Zeros,
            _ => return Err(Fault::Malformed),
        };
        let copy = self.f.rebox(&source, element, lower_bounds, self.source.attribute(ty))?;
        Ok(Item::Box(Boxed::Stored(copy.address())))
    }
}
