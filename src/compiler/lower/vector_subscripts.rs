//! `fir.array_coor` with a slice, which is how Flang reads into an array with a vector subscript.
//!
//! It takes the vector's elements for positions in the section `1:n`, and the subscripts of
//! components for offsets, so its own code misses the element unless the bounds happen to agree.
//! Here both are the subscripts that the program wrote.

use crate::Index;
use cranelift_codegen::ir::InstBuilder;

use super::addressing::Shape;
use super::fault::{Fault, Required, Result, require};
use super::function::Lowering;
use super::item::Item;
use crate::compiler::fir::ValueId;

impl Lowering<'_, '_, '_> {
    /// The subscripts in the whole array of an element of a section, and the path to its component.
    pub fn through_slice(
        &mut self,
        slice: ValueId,
        subscripts: &[ValueId],
        shape: &Shape,
    ) -> Result<(Vec<Index>, Vec<Index>)> {
        let [triplets, components, []] = self.deferred(slice)?.groups()? else {
            return Err(Fault::Malformed);
        };
        require(triplets.len() == 3 * subscripts.len())?;
        let (mut subscripts, mut has_vector) = (self.indices(subscripts)?, false);
        for (dimension, &[first, last, step]) in triplets.as_chunks().0.iter().enumerate() {
            if let Item::Undefined = self.item(last)? {
                continue;
            }
            // A triplet's subscript is the index of a loop, which counts from the lower bound.
            let subscript = self.f.value(subscripts[dimension])?;
            let is_computed = self.f.builder().func.dfg.value_def(subscript).inst().is_some();
            if is_computed && first == step && matches!(self.item(step)?, Item::Constant(1)) {
                has_vector = true;
                continue;
            }
            let lower = shape.lower_bounds.get(dimension).copied().unwrap_or(1.into());
            let (lower, first, step) = (self.f.value(lower)?, self.word(first)?, self.word(step)?);
            let position = self.f.ins().isub(subscript, lower);
            let distance = self.f.ins().imul(position, step);
            subscripts[dimension] = self.f.ins().iadd(first, distance).into();
        }
        let mut path = self.path(components)?;
        if has_vector {
            self.count_from_zero(components, &mut path)?;
        }
        Ok((subscripts, path))
    }

    /// Takes each array component's lower bounds from the subscripts that follow it in a path.
    fn count_from_zero(&mut self, steps: &[ValueId], path: &mut [Index]) -> Result<()> {
        for (position, step) in steps.iter().enumerate() {
            let Ok(field) = self.deferred(*step) else { continue };
            let (record, name) = (field.ty("on_type")?, field.text("field_id")?);
            let component =
                self.types.fields(record)[self.types.field_position(record, name).required()?];
            for dimension in 0..self.types.extents(component).len() {
                // Bounds are recorded only if one of them is not 1.
                let lower = (self.source.declared(record).required()?.children())
                    .find(|entry| entry.text("name").ok() == Some(name))
                    .and_then(|entry| entry.list("lower_bounds").ok())
                    .map_or(Some(1), |bounds| bounds.get(dimension)?.integer());
                let subscript = path.get_mut(position + 1 + dimension).required()?;
                *subscript = self.sum(*subscript, lower.required()?.wrapping_neg().into())?;
            }
        }
        Ok(())
    }
}
