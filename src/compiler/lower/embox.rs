//! `fir.embox` and `fir.rebox`.

use crate::{Bounds, Category, Element, ElementType, Index, Subscript, View};
use cranelift_codegen::ir::{condcodes::IntCC, types::I64};

use super::addressing::Shape;
use super::boxes::Boxed;
use super::fault::{Required, Result, require};
use super::function::Lowering;
use super::inquiry::DynamicType;
use super::item::{Base, Item};
use crate::compiler::fir::{Operation, Type, TypeId, ValueId};

/// `CFI_type_other`, the type code of a `CLASS(*)` that has no dynamic type.
const NO_TYPE: Index = Index::Constant(-1);

impl Shape {
    /// Its lower bounds, with these extents.
    pub fn bounds(&self, extents: &[Index]) -> Vec<Bounds> {
        let bounds = |(dimension, extent): (usize, &Index)| {
            let lower = self.lower_bounds.get(dimension).copied().unwrap_or(1.into());
            let is_assumed = dimension + 1 == extents.len() && extent.constant() == Some(-1);
            if is_assumed {
                Bounds::assumed_size(lower)
            } else {
                Bounds::with_extent(lower, *extent)
            }
        };
        extents.iter().enumerate().map(bounds).collect()
    }
}

impl<'u> Lowering<'_, '_, 'u> {
    /// Makes a box. With `optional`, the box of an absent object is absent too.
    pub fn optional_box(
        &mut self,
        operation: &Operation<'_>,
        make: impl FnOnce(&mut Self, &Operation<'_>) -> Result<Item<'u>>,
    ) -> Result<Item<'u>> {
        if !operation.has("optional") || matches!(self.item(operation.first()?)?, Item::Variable(_))
        {
            return make(self, operation);
        }
        let Item::Scalar(is_present) = self.is_present(operation)? else {
            return make(self, operation);
        };
        let is_absent = self.compare_with(IntCC::Equal, is_present, 0);
        let (null, join) = (self.constant(I64, 0), self.block(&[I64]));
        let edge = self.edge(join, &[null])?;
        self.follow_if(is_absent, &edge);
        let (boxed, result) = (make(self, operation)?, operation.result()?);
        self.define(result, boxed)?;
        let address = self.box_address(result)?;
        self.jump(join, &[address])?;
        Ok(Item::Box(Boxed::Stored(self.enter_sealed(join)[0])))
    }

    pub fn embox(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (object, [_, shape, slice, lengths, mold]) = (operation.first()?, operation.groups()?);
        if let Item::Variable(_) = self.item(object)? {
            return Ok(Item::Box(Boxed::Variable(object)));
        }
        let (ty, mut shape, base) =
            (self.type_of(operation.result()?), self.shape(shape)?, self.scalar(object)?);
        let whole = self.types.pointee(self.type_of(object));
        if shape.extents.is_empty() && self.types.rank(self.types.object(ty)) != Some(0) {
            let extents = self.types.extents(whole).iter();
            shape.extents = extents.map(|extent| (extent.unwrap_or(0) as i64).into()).collect();
        }
        let given = self.types.element(whole);
        let declared = self.types.element(self.types.object(ty));
        let bounds = shape.bounds(&shape.extents);

        let mut view = match (mold.first(), &self.types[given], &self.types[declared]) {
            (Some(mold), ..) if self.is_polymorphic(ty) => {
                let DynamicType { size, code, info } = self.dynamic_type(*mold)?;
                let element = Element::derived(size, Some(self.f.value(info)?));
                let view = self.f.embox(base, element, bounds)?;
                if self.types[declared] == Type::None {
                    self.f.with_type_code(&view, code)?
                } else {
                    view
                }
            }
            (_, Type::None, Type::None) => {
                let view = self.f.embox(base, Element::derived(0, None), bounds)?;
                self.f.with_type_code(&view, NO_TYPE)?
            }
            (_, given_type, declared_type) => {
                let is_given = match (given_type, declared_type) {
                    (Type::None, _) => false,
                    (Type::Character { length: None, .. }, Type::Character { .. }) => {
                        !lengths.is_empty()
                    }
                    (Type::Character { .. }, Type::Character { length: None, .. }) => true,
                    _ => self.is_polymorphic(ty) || !slice.is_empty(),
                };
                let element =
                    self.described_element(if is_given { given } else { declared }, lengths)?;
                self.f.embox(base, element, bounds)?
            }
        };
        if let Some(slice) = slice.first() {
            self.locate(operation);
            view = self.slice(view, given, *slice)?;
        } else if let Some(&Index::Value(extent)) = shape.extents.last() {
            // An internal procedure reads the extent of its host's assumed-size array from a box.
            let is_assumed = self.compare_with(IntCC::Equal, extent, u128::MAX);
            view = self.f.assume_size_if(&view, is_assumed)?;
        }
        self.finish(view, ty, false)
    }

    pub fn rebox(&mut self, operation: &Operation<'_>) -> Result<Item<'u>> {
        let (source, [_, shape, slice]) = (operation.first()?, operation.groups()?);
        let shape = self.shape(shape)?;
        let is_remapped = slice.is_empty() && !shape.extents.is_empty();
        let view =
            self.shifted_view(source, if is_remapped { &[] } else { &shape.lower_bounds })?;
        let given = self.types.element(self.types.object(self.type_of(source)));
        let view = match slice.first() {
            Some(slice) => {
                self.locate(operation);
                self.slice(view, given, *slice)?
            }
            None if is_remapped => self.leniently(&shape.extents, |this, extents| {
                this.f.remap(&view, shape.bounds(extents))
            })?,
            None => view,
        };
        self.finish(view, self.type_of(operation.result()?), true)
    }

    /// Applies a `fir.slice`: subscripts, a component, a substring.
    fn slice(&mut self, view: View, element: TypeId, slice: ValueId) -> Result<View> {
        let [triplets, path, substring] = self.deferred(slice)?.groups()?;
        let (triplets, []) = triplets.as_chunks::<3>() else { return None.required() };
        let (mut numbers, mut is_scalar) = (Vec::new(), Vec::new());
        for &[first, last, step] in triplets {
            let first = self.index(first)?;
            let scalar = matches!(self.item(last)?, Item::Undefined);
            numbers.extend(if scalar {
                [first; 3]
            } else {
                [first, self.index(last)?, self.index(step)?]
            });
            is_scalar.push(scalar);
        }
        let mut view = self.leniently(&numbers, |this, numbers| {
            let subscript = |(triplet, is_scalar): (&[Index], &bool)| match is_scalar {
                true => Subscript::index(triplet[0]),
                false => Subscript::triplet(triplet[0], triplet[1], triplet[2]),
            };
            this.f.section(&view, numbers.chunks(3).zip(&is_scalar).map(subscript))
        })?;

        let path = self.path(path)?;
        view = match (view.ty().category(), path.as_slice()) {
            (_, []) => view,
            (Category::Complex, [Index::Constant(0)]) => self.f.real_part(&view)?,
            (Category::Complex, _) => self.f.imaginary_part(&view)?,
            _ => {
                let null = self.constant(I64, 0);
                let (place, part) = self.follow_path(null.into(), element, &path)?;
                let offset = if place.base == Base::Value(null) {
                    place.offset.into()
                } else {
                    self.address(place).into()
                };
                let part = self.described_element(part, &[])?;
                self.leniently(&[offset], |this, offset| this.f.component(&view, offset[0], part))?
            }
        };
        if let [skipped, length] = *self.indices(substring)? {
            let ends = [self.sum(skipped, 1.into())?, self.sum(skipped, length)?];
            view = self.leniently(&ends, |this, ends| this.f.substring(&view, ends[0], ends[1]))?;
        }
        Ok(view)
    }

    /// Gives a view the element type of the box that it becomes. Unless that is polymorphic, a
    /// rebox takes the declared type's part of each element.
    fn finish(&mut self, mut view: View, ty: TypeId, is_rebox: bool) -> Result<Item<'u>> {
        let ((declared, rank), element) =
            (self.source.declaration(ty)?, self.types.element(self.types.object(ty)));
        require(rank.is_none_or(|rank| rank == view.rank()))?;
        if declared == ElementType::UNLIMITED {
            view = view.unlimited();
        } else if let Type::Character { length: Some(_), .. } = self.types[element] {
            let element = self.sized_element(element, &[], None)?;
            view = self.f.narrow(&view, element)?;
        } else if view.ty() != declared {
            view = self.f.narrow(&view, declared)?;
        }
        if is_rebox && declared == ElementType::DERIVED && !self.is_polymorphic(ty) {
            let element = self.described_element(element, &[])?;
            let part = self.leniently(&[0.into()], |this, offset| {
                this.f.component(&view, offset[0], element)
            })?;
            view = self.f.rebound(&part, view.dimensions().iter().map(|own| own.lower_bound))?;
        }
        Ok(Item::Box(Boxed::new(view, ty)))
    }
}
