//! Derived types, tuples, arrays and strings as values. One that is built up part by part is never
//! made as such: its parts are written straight to where it is stored.

use crate::Index;
use cranelift_codegen::ir::types::I64;

use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::{Item, Place};
use super::layout::Form;
use super::{boxes::Boxed, globals::string_bytes};
use crate::compiler::fir::{Attribute, Dense, Operation, TypeId, ValueId};

impl<'u> Lowering<'_, '_, 'u> {
    /// `fir.zero_bits` and `fir.absent`.
    pub fn zero(&mut self, operation: &'u Operation<'u>) -> Result<Item<'u>> {
        Ok(match self.form_of(operation.result()?) {
            Form::Scalar(_) => Item::Constant(0),
            Form::Pair(part) => Item::Pair(self.constant(part, 0), self.constant(part, 0)),
            Form::Box if operation.name == "fir.absent" => Item::Box(Boxed::Absent),
            Form::Box => {
                let ty = self.type_of(operation.result()?);
                let place = self.temporary_for(ty)?;
                self.clear(place, self.source.size(ty)?)?;
                Item::Box(Boxed::Stored(self.address(place)))
            }
            Form::Aggregate | Form::Abstract => Item::Deferred(operation),
        })
    }

    pub fn string(&mut self, operation: &'u Operation<'u>) -> Result<Item<'u>> {
        if self.form_of(operation.result()?) == Form::Aggregate {
            return Ok(Item::Deferred(operation));
        }
        let bytes = string_bytes(self.source, operation)?;
        Ok(Item::Constant(bytes.iter().rev().fold(0, |code, byte| code << 8 | i128::from(*byte))))
    }

    pub fn insert(&mut self, operation: &'u Operation<'u>) -> Result<Item<'u>> {
        let [whole, part] = operation.exactly()?;
        require(self.type_of(whole) == self.type_of(operation.result()?))?;
        match self.form_of(whole) {
            Form::Scalar(_) => Ok(self.item(part)?.clone()),
            Form::Pair(_) => {
                let ((first, second), part) = (self.pair(whole)?, self.scalar(part)?);
                let is_first = self.coordinates(operation)? == [0.into()];
                Ok(if is_first { Item::Pair(part, second) } else { Item::Pair(first, part) })
            }
            // Both must be defined by now, or a value could contain itself.
            _ => self.item(whole).and(self.item(part)).map(|_| Item::Deferred(operation)),
        }
    }

    pub fn extract(&mut self, operation: &'u Operation<'u>) -> Result<Item<'u>> {
        let [whole] = operation.exactly()?;
        let path = self.coordinates(operation)?;
        match self.form_of(whole) {
            Form::Scalar(_) => Ok(self.item(whole)?.clone()),
            Form::Pair(_) => {
                let (first, second) = self.pair(whole)?;
                Ok(Item::Scalar(if path == [0.into()] { first } else { second }))
            }
            _ => {
                let place = self.stored(whole)?;
                let (place, ty) = self.follow_path(place, self.type_of(whole), &path)?;
                self.load_from(place, ty)
            }
        }
    }

    /// The `coor` attribute, in which a component is its name followed by its derived type.
    fn coordinates(&self, operation: &Operation<'_>) -> Result<Vec<Index>> {
        let (mut path, mut rest) = (Vec::new(), operation.list("coor")?.iter());
        while let Some(step) = rest.next() {
            let position = match step.name() {
                Some(name) => rest
                    .next()
                    .and_then(|ty| self.types.field_position(ty.ty()?, name))
                    .map(|at| at as i64),
                None => step.integer(),
            };
            path.push(position.required()?.into());
        }
        Ok(path)
    }

    /// Where an aggregate is, once it has been put somewhere.
    pub fn stored(&mut self, value: ValueId) -> Result<Place> {
        if let Item::Stored(place) = self.item(value)? {
            return Ok(*place);
        }
        let place = self.temporary_for(self.type_of(value))?;
        self.store_aggregate(value, place).map(|()| place)
    }

    pub fn store_aggregate(&mut self, value: ValueId, place: Place) -> Result<()> {
        let (ty, mut insertions, mut innermost) = (self.type_of(value), Vec::new(), value);
        let size = self.source.size(ty)?;
        loop {
            match *self.item(innermost)? {
                Item::Deferred(operation) if operation.name.starts_with("fir.insert_") => {
                    insertions.push(operation);
                    innermost = operation.first()?;
                    continue;
                }
                Item::Deferred(operation) if operation.name == "fir.string_lit" => {
                    let text = self.f.text(string_bytes(self.source, operation)?)?;
                    self.copy(place, text.into(), size)?;
                }
                Item::Deferred(_) => self.clear(place, size)?,
                Item::Stored(from) if from != place => self.copy(place, from, size)?,
                _ => {}
            }
            break;
        }
        insertions.into_iter().rev().try_for_each(|insertion| {
            let written = match insertion.name {
                "fir.insert_value" => self.write_part(insertion, ty, place),
                _ => self.write_range(insertion, ty, place),
            };
            written.map_err(|fault| self.source.place(insertion, fault))
        })
    }

    fn write_part(&mut self, insertion: &Operation<'_>, whole: TypeId, place: Place) -> Result<()> {
        let ([_, part], path) = (insertion.exactly()?, self.coordinates(insertion)?);
        let (place, ty) = self.follow_path(place, whole, &path)?;
        require(ty != whole && self.source.size(ty)? == self.source.size(self.type_of(part))?)?;
        self.store_at(part, place)
    }

    /// `fir.insert_on_range` fills all elements, in storage order, from one to another.
    fn write_range(
        &mut self,
        insertion: &Operation<'_>,
        whole: TypeId,
        place: Place,
    ) -> Result<()> {
        let ([_, part], extents) = (insertion.exactly()?, self.types.extents(whole));
        let Some(Attribute::Dense(Dense::Numbers(bounds))) = insertion.attribute("coor") else {
            return Err(Fault::Malformed);
        };
        let position = |end: usize| {
            extents.iter().enumerate().rev().try_fold(0_u64, |position, (dimension, extent)| {
                let text = bounds.get(if bounds.len() == 1 { 0 } else { 2 * dimension + end })?;
                let subscript =
                    text.parse::<u64>().ok().filter(|subscript| Some(*subscript) < *extent)?;
                position.checked_mul((*extent)?)?.checked_add(subscript)
            })
        };
        let (first, last) = (position(0).required()?, position(1).required()?);
        require(!extents.is_empty() && self.types.element(whole) == self.type_of(part))?;
        let size = self.source.size(self.type_of(part))?;
        let count = self.constant(I64, i128::from(last) - i128::from(first) + 1);
        self.count_up(count, |this, position| {
            let element = this.advance(place.plus(first * size), position.into(), size);
            this.store_at(part, element)
        })
    }
}
