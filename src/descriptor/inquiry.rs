//! What can be asked of a view without touching its data.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;

use super::{Dimension, View, embox::lower_bound_for, view::require_view};
use crate::call::failure::report;
use crate::clif::index::{add, and, compare, divide, multiply, not, or, subtract, truth};
use crate::clif::{Emitter, Flag, Index, memory::resolve};
use crate::error::{Result, ensure, error};
use crate::types::Category;

impl Emitter<'_, '_> {
    /// The address of the first element, as `C_LOC` gives it.
    pub fn address(&mut self, view: &View) -> Result<Value> {
        require_view(self, view)?;
        Ok(resolve(self, view.base))
    }

    /// `SIZE`.
    pub fn size(&mut self, view: &View) -> Result<Index> {
        require_view(self, view)?;
        view.require_shape("SIZE")?;
        Ok(element_count(self, view))
    }

    /// `LEN`, in characters.
    pub fn len(&mut self, view: &View) -> Result<Index> {
        require_view(self, view)?;
        ensure!(
            view.category() == Category::Character,
            ArgumentType,
            "LEN: {} has no length",
            view.ty()
        );
        Ok(divide(self, view.element_size(), i64::from(view.ty().kind())))
    }

    /// `LBOUND(view, dim)`, where `dim` counts from 1.
    pub fn lower_bound(&mut self, view: &View, dim: usize) -> Result<Index> {
        require_view(self, view)?;
        let dimension = view.dimension("LBOUND", dim)?;
        Ok(lower_bound_for(self, dimension.lower_bound, dimension.extent))
    }

    /// `UBOUND(view, dim)`, where `dim` counts from 1.
    pub fn upper_bound(&mut self, view: &View, dim: usize) -> Result<Index> {
        require_view(self, view)?;
        let dimension = view.dimension("UBOUND", dim)?;
        if dim == view.rank() {
            view.require_shape("UBOUND")?;
        }
        let lower_bound = lower_bound_for(self, dimension.lower_bound, dimension.extent);
        Ok(upper_bound_of(self, &Dimension { lower_bound, ..dimension }))
    }

    /// `IS_CONTIGUOUS`, as an `i8` that is 0 or 1.
    pub fn is_contiguous(&mut self, view: &View) -> Result<Value> {
        require_view(self, view)?;
        let contiguous = contiguity(self, view);
        Ok(truth(self, contiguous))
    }
}

pub(crate) fn element_count(f: &mut Emitter, view: &View) -> Index {
    view.shape().fold(1.into(), |size, extent| multiply(f, size, extent))
}

pub(crate) fn upper_bound_of(f: &mut Emitter, dimension: &Dimension) -> Index {
    let before = subtract(f, dimension.lower_bound, 1);
    add(f, before, dimension.extent)
}

/// A dimension of one element is contiguous whatever its stride, and so is an object of no bytes.
pub(crate) fn contiguity(f: &mut Emitter, view: &View) -> Flag {
    if let Some(known) = view.constant_contiguity() {
        return Flag::Known(known);
    }
    let (known, mut expected) = (view.contiguous_dimensions(), view.element_size());
    let mut adjacent = Flag::Known(true);
    for (position, dimension) in view.dimensions.iter().enumerate() {
        if position >= known {
            let here = is_adjacent(f, dimension, expected);
            adjacent = and(f, adjacent, here);
        }
        expected = multiply(f, expected, dimension.extent);
    }
    let empty = compare(f, IntCC::Equal, expected, 0);
    or(f, adjacent, empty)
}

/// Whether a dimension leaves no gap after the `bytes` that the earlier ones span.
pub(crate) fn is_adjacent(f: &mut Emitter, dimension: &Dimension, bytes: Index) -> Flag {
    let in_step = compare(f, IntCC::Equal, dimension.stride, bytes);
    let single = compare(f, IntCC::Equal, dimension.extent, 1);
    or(f, in_step, single)
}

/// With checks on, reports a view that is not contiguous.
pub(crate) fn check_contiguous(f: &mut Emitter, view: &View, message: &str) -> Result<()> {
    if !f.codegen.checks {
        return Ok(());
    }
    let contiguous = contiguity(f, view);
    let scattered = not(f, contiguous);
    report(f, scattered, message, &[])
}

impl View {
    fn dimension(&self, operation: &str, dim: usize) -> Result<Dimension> {
        let (found, rank) = (self.dimensions.get(dim.wrapping_sub(1)).copied(), self.rank());
        found.ok_or_else(|| {
            error!(
                OutOfBounds,
                "{operation}: DIM={dim} is out of range for an array of rank {rank}"
            )
        })
    }

    /// Whether the view is contiguous, if that can be told while emitting.
    pub(crate) fn constant_contiguity(&self) -> Option<bool> {
        if self.is_known_contiguous() || self.constant_size() == Some(0) {
            return Some(true);
        }
        let (mut expected, mut adjacent) = (self.element_size().constant()?, true);
        for dimension in &self.dimensions {
            let extent = dimension.extent.constant()?;
            adjacent &= extent == 1 || dimension.stride.constant()? == expected;
            expected = expected.checked_mul(extent)?;
        }
        Some(adjacent || expected == 0)
    }
}
