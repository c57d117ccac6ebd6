//! Fortran evaluates the whole right side before it stores, so a destination that overlaps an
//! operand needs a temporary.

use cranelift_codegen::ir::condcodes::IntCC;

use super::expression::Expression;
use crate::clif::{Emitter, Flag, Index};
use crate::descriptor::{Temporary, View};
use crate::error::Result;

impl Emitter<'_, '_> {
    /// Whether the destination may share bytes with an operand. If `in_step`, each element is read
    /// just before the same one is written, so an operand that is the destination does not count.
    pub(super) fn overlaps_any(
        &mut self,
        destination: &View,
        arrays: &[&View],
        in_step: bool,
    ) -> Flag {
        if arrays.is_empty() {
            return Flag::Known(false);
        }
        let (start, end) = self.span(destination);
        let own = in_step.then(|| self.placement(destination));
        arrays.iter().fold(Flag::Known(false), |any, array| {
            let (other_start, other_end) = self.span(array);
            let below = self.compare(IntCC::UnsignedLessThan, start, other_end);
            let above = self.compare(IntCC::UnsignedLessThan, other_start, end);
            let mut overlaps = self.and(below, above);
            if let Some(own) = &own {
                let other = self.placement(array);
                let same = self.all_equal(own, &other);
                let differs = self.not(same);
                overlaps = self.and(overlaps, differs);
            }
            self.or(any, overlaps)
        })
    }

    /// All that decides where each element is.
    fn placement(&mut self, view: &View) -> Vec<Index> {
        let strides = view.dimensions.iter().map(|dimension| dimension.stride);
        strides.chain([view.element_size(), self.resolve(view.base).into()]).collect()
    }

    /// The lowest address of an array that has elements, and the one past its highest.
    fn span(&mut self, view: &View) -> (Index, Index) {
        let mut start = Index::from(self.resolve(view.base));
        let mut end = self.add(start, view.element_size());
        for dimension in &view.dimensions {
            let last = self.subtract(dimension.extent, 1);
            let reach = self.multiply(last, dimension.stride);
            let (down, up) = match dimension.stride.constant() {
                Some(0..) => (0.into(), reach),
                _ => {
                    let up = self.max(reach, 0);
                    (self.subtract(reach, up), up)
                }
            };
            (start, end) = (self.add(start, down), self.add(end, up));
        }
        (start, end)
    }

    /// Lets `write` fill the destination, by way of a temporary if it overlaps.
    pub(super) fn write_apart(
        &mut self,
        destination: &View,
        overlaps: Flag,
        write: impl FnOnce(&mut Self, &View) -> Result<()>,
    ) -> Result<()> {
        if overlaps == Flag::Known(false) {
            return write(self, destination);
        }
        let (ty, shape) = (destination.ty(), destination.shape().collect::<Vec<_>>());
        let allocate = |f: &mut Self| {
            f.builder.current_block().into_iter().for_each(|block| f.builder.set_cold_block(block));
            Ok(vec![f.temporary_of(ty, &shape)?.base.base])
        };
        let base = self.branch(overlaps, &[self.pointer], allocate, |f| {
            Ok(vec![f.resolve(destination.base)])
        })?;
        let mut to = View { base: base[0].into(), ..destination.clone() };
        let mut packed = destination.element_size();
        for dimension in to.dimensions.iter_mut() {
            dimension.stride = self.select(overlaps, packed, dimension.stride);
            packed = self.multiply(packed, dimension.extent);
        }
        write(self, &to)?;
        self.seldom(overlaps, |f| {
            f.assign_kernel(destination, &Expression::from(&to))?;
            f.free(Temporary::shallow(to))
        })
    }
}
