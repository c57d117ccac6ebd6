//! What can be done to a job's axes before run time. Fewer axes make a smaller kernel, which more
//! jobs share.

use super::job::{Array, Job};
use crate::clif::{Emitter, Index, index::multiply};
use crate::kernel::ir::{Element, Operand, Stride};

impl Array {
    pub(super) fn operand(&self) -> Operand {
        let class = |stride: &Index| {
            let mut classes = [Stride::Zero, Stride::Unit, Stride::Reversed].into_iter();
            classes.find(|it| it.constant(self.element) == stride.constant()).unwrap_or(Stride::Any)
        };
        Operand { element: self.element, strides: self.strides.iter().map(class).collect() }
    }

    /// Whether an axis goes on where the one before it, of that extent, ends.
    fn goes_on(&self, axis: usize, extent: Index) -> bool {
        let span = match self.strides[axis - 1].constant() {
            Some(0) => Some(0.into()),
            Some(1) => Some(extent),
            stride => {
                stride.zip(extent.constant()).and_then(|(a, b)| a.checked_mul(b)).map(Index::from)
            }
        };
        self.continues >> axis & 1 == 1 || span == Some(self.strides[axis])
    }
}

impl Job {
    /// `is_free` says whether the inner axes may be taken in any order.
    pub(super) fn simplify(&mut self, f: &mut Emitter, is_free: bool) {
        for axis in (0..self.extents.len()).rev() {
            let siblings =
                if axis < self.inner { self.inner } else { self.extents.len() - self.inner };
            if self.extents[axis] == 1.into() && siblings > 1 {
                // The next axis continues the one before only by way of this one.
                self.arrays
                    .iter_mut()
                    .for_each(|it| it.continues &= !(2 << axis) | it.continues << 1);
                self.remove_axis(axis);
            }
        }
        let is_row_major = |array: &Array| match array.strides[..self.inner] {
            [first, .., last] => {
                last == array.element.size().into() && first != last && first != 0.into()
            }
            _ => false,
        };
        let mut arrays = self.arrays.iter().filter(|array| array.element != Element::Position);
        if is_free && arrays.clone().next().is_some() && arrays.all(is_row_major) {
            self.extents[..self.inner].reverse();
            for array in &mut self.arrays {
                array.strides[..self.inner].reverse();
                array.continues &= !0 << self.inner;
            }
        }
        for axis in (1..self.extents.len()).rev() {
            let before = self.extents[axis - 1];
            if axis != self.inner && self.arrays.iter().all(|array| array.goes_on(axis, before)) {
                self.extents[axis - 1] = multiply(f, before, self.extents[axis]);
                self.remove_axis(axis);
            }
        }
    }

    fn remove_axis(&mut self, axis: usize) {
        self.extents.remove(axis);
        self.inner -= usize::from(axis < self.inner);
        for array in &mut self.arrays {
            array.strides.remove(axis);
            array.continues =
                array.continues & ((1 << axis) - 1) | array.continues >> (axis + 1) << axis;
        }
    }
}
