//! The addresses of elements and components.

use crate::{ErrorKind, Index};
use cranelift_codegen::ir::InstBuilder;

use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::{Item, Place};
use super::layout::Form;
use crate::compiler::fir::{Operation, Type, TypeId, ValueId};

/// What `fir.shape`, `fir.shift` or `fir.shape_shift` gives. Either list may be empty.
#[derive(Default)]
pub struct Shape {
    pub lower_bounds: Vec<Index>,
    pub extents: Vec<Index>,
}

/// In `field_indices`, this stands for the next operand.
const DYNAMIC: i64 = i32::MIN as i64;

impl<'u> Lowering<'_, '_, 'u> {
    pub fn shape(&mut self, operand: &[ValueId]) -> Result<Shape> {
        let Some(shape) = operand.first() else { return Ok(Shape::default()) };
        let shape = self.deferred(*shape)?;
        let numbers = self.indices(&shape.operands)?;
        let every_other = |from| numbers.iter().copied().skip(from).step_by(2).collect();
        match shape.name {
            "fir.shape" => Ok(Shape { extents: numbers, ..Shape::default() }),
            "fir.shift" => Ok(Shape { lower_bounds: numbers, ..Shape::default() }),
            "fir.shape_shift" => {
                Ok(Shape { lower_bounds: every_other(0), extents: every_other(1) })
            }
            _ => Err(Fault::Malformed),
        }
    }

    /// `fir.shape_extents`.
    pub fn shape_extents(&mut self, operation: &Operation<'_>) -> Result<Vec<Item<'u>>> {
        let extents = self.shape(&operation.exactly::<1>()?)?.extents.into_iter();
        extents
            .zip(&operation.results)
            .map(|(extent, result)| self.integer_item(extent, *result))
            .collect()
    }

    pub fn sum(&mut self, x: Index, y: Index) -> Result<Index> {
        Ok(match (x, y) {
            (Index::Constant(x), Index::Constant(y)) => x.wrapping_add(y).into(),
            (other, Index::Constant(0)) | (Index::Constant(0), other) => other,
            _ => {
                let (x, y) = (self.f.value(x)?, self.f.value(y)?);
                self.f.ins().iadd(x, y).into()
            }
        })
    }

    /// The library refuses a fault that it sees in constants, but the code may be dead, or rely on
    /// a compiler that does not check. So it gets the numbers again, as values it cannot read.
    pub fn leniently<T>(
        &mut self,
        numbers: &[Index],
        emit: impl Fn(&mut Self, &[Index]) -> crate::Result<T>,
    ) -> Result<T> {
        match emit(self, numbers) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::OutOfBounds | ErrorKind::ZeroStep | ErrorKind::Shape
                ) =>
            {
                let mut hide = |number: &Index| {
                    self.f.value(*number).map(|value| self.f.ins().bor(value, value).into())
                };
                let hidden = numbers.iter().map(&mut hide).collect::<crate::Result<Vec<_>>>()?;
                Ok(emit(self, &hidden)?)
            }
            result => Ok(result?),
        }
    }

    /// `fir.array_coor`.
    pub fn array_element(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (array, [_, shape, slice, subscripts, lengths]) =
            (operation.first()?, operation.groups()?);
        let shape = self.shape(shape)?;
        let view = match self.form_of(array) {
            Form::Box => self.shifted_view(array, &shape.lower_bounds)?,
            _ => {
                let element = self.types.element(self.types.pointee(self.type_of(array)));
                let (base, element) =
                    (self.scalar(array)?, self.sized_element(element, lengths, None)?);
                self.f.embox(base, element, shape.bounds(&shape.extents))?
            }
        };
        let (subscripts, path) = match slice.first() {
            Some(slice) => self.through_slice(*slice, subscripts, &shape)?,
            None => (self.indices(subscripts)?, Vec::new()),
        };
        let address = self.leniently(&subscripts, |this, subscripts| {
            this.f.element_address(&view, subscripts.iter().copied())
        })?;
        let element = self.types.element(self.types.object(self.type_of(array)));
        Ok(Item::Address(self.follow_path(address.into(), element, &path)?.0))
    }

    pub fn coordinate_of(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let object = operation.first()?;
        let mut path = self.path(&operation.operands[1..])?;
        if let Ok(fields) = operation.list("field_indices") {
            let mut dynamic = path.into_iter();
            let step =
                |number: i64| if number == DYNAMIC { dynamic.next() } else { Some(number.into()) };
            let numbers = fields
                .iter()
                .map(|field| field.integer())
                .collect::<Option<Vec<_>>>()
                .required()?;
            path = numbers.into_iter().map(step).collect::<Option<_>>().required()?;
        }
        if let (Item::Variable(parts), &[Index::Constant(part)]) =
            (self.item(object)?, path.as_slice())
        {
            return Ok(Item::Variable(vec![*parts.get(part as usize).required()?]));
        }
        let ty = self.types.object(self.type_of(object));
        let (place, ty, path) = if self.form_of(object) == Form::Box {
            let view = self.view(object)?;
            let view = self.f.rebound(&view, vec![0; view.rank()])?;
            let (subscripts, rest) = path.split_at_checked(view.rank()).required()?;
            let element = self.leniently(subscripts, |this, subscripts| {
                this.f.element_address(&view, subscripts.iter().copied())
            })?;
            (element.into(), self.types.element(ty), rest)
        } else {
            (self.place(object)?, self.types.pointee(self.type_of(object)), path.as_slice())
        };
        Ok(Item::Address(self.follow_path(place, ty, path)?.0))
    }

    /// Components by their positions, and subscripts counted from 0.
    pub fn path(&mut self, steps: &[ValueId]) -> Result<Vec<Index>> {
        let step = |step: &ValueId| match self.deferred(*step) {
            Ok(field) => {
                let position =
                    self.types.field_position(field.ty("on_type")?, field.text("field_id")?);
                Ok((position.required()? as i64).into())
            }
            Err(_) => self.index(*step),
        };
        steps.iter().map(step).collect()
    }

    /// The place and type of a part of an object.
    pub fn follow_path(
        &mut self,
        mut place: Place,
        mut ty: TypeId,
        mut path: &[Index],
    ) -> Result<(Place, TypeId)> {
        while let Some(step) = path.first() {
            let steps = match &self.types[ty] {
                Type::Array { extents, element } => {
                    let mut stride = Some(self.source.size(*element)?);
                    require(path.len() >= extents.len())?;
                    for (subscript, extent) in path.iter().zip(extents) {
                        place = self.advance(place, *subscript, stride.required()?);
                        stride = stride
                            .zip(*extent)
                            .and_then(|(stride, extent)| stride.checked_mul(extent));
                    }
                    ty = *element;
                    extents.len()
                }
                Type::Character { kind, .. } => {
                    place = self.advance(place, *step, (*kind).into());
                    1
                }
                whole => {
                    let position = step
                        .constant()
                        .and_then(|number| usize::try_from(number).ok())
                        .required()?;
                    place = place.plus(*self.source.layout(ty)?.offsets.get(position).required()?);
                    ty = if let Type::Complex(part) = whole {
                        *part
                    } else {
                        *self.types.fields(ty).get(position).required()?
                    };
                    1
                }
            };
            path = &path[steps..];
        }
        Ok((place, ty))
    }

    /// `count` elements of `size` bytes further on.
    pub fn advance(&mut self, place: Place, count: Index, size: u64) -> Place {
        match count {
            Index::Constant(count) => place.plus(size.wrapping_mul(count as u64)),
            Index::Value(count) => {
                let (base, bytes) =
                    (self.address(place.base.into()), self.f.ins().imul_imm_s(count, size as i64));
                Place::from(self.f.ins().iadd(base, bytes)).plus(place.offset as u64)
            }
        }
    }
}
