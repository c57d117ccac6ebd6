//! Runs a reduction, to a scalar or into an array.

use cranelift_codegen::ir::Value;

use super::lanes::{as_stored, element_of, lane_of};
use super::{fold::Fold, kinds, lower::Lowered, stages::Terms};
use crate::clif::index::{integer, multiply, widen};
use crate::clif::{Emitter, Flag, Index, control::branch, control::seldom};
use crate::descriptor::{Scalar, Temporary, View, temporary::temporary_of};
use crate::error::Result;
use crate::kernel::ir::{Graph, NodeId, Parts};
use crate::kernel::launch::{Array, Job};
use crate::kernel::scalar_type;
use crate::table::Computes;
use crate::types::ElementType;

#[derive(Clone)]
pub(super) struct Reducing {
    job: Job,
    fold: Fold,
    value: Parts,
    mask: Option<NodeId>,
    intrinsic: Computes,
    back: Flag,
}

pub(super) fn scalar_from(ty: ElementType, parts: &[Value]) -> Scalar {
    match *parts {
        [real, imaginary] => Scalar::complex(ty, real, imaginary),
        _ => Scalar::new(ty, parts[0]),
    }
}

impl Reducing {
    pub fn new(fold: Fold, Lowered { job, mut values, mask }: Lowered) -> Self {
        let (value, intrinsic) = (values.swap_remove(0), fold.intrinsic());
        Self { job, fold, value, mask, intrinsic, back: Flag::Known(false) }
    }

    pub fn named(self, intrinsic: Computes, back: Flag) -> Self {
        Self { intrinsic, back, ..self }
    }

    pub fn whole(self, f: &mut Emitter, ty: ElementType) -> Result<Scalar> {
        let (name, wide) = (self.intrinsic.name(), ElementType::INTEGER8);
        if !self.fold.counts() {
            return self
                .run(f, ty, None, &|graph, values| as_stored(graph, ty, values))
                .map(|it| scalar_from(ty, &it));
        }
        let number = self.run(f, wide, None, &|_, values| values.clone())?[0].into();
        kinds::check_fit(f, name, number, ty)?;
        Ok(Scalar::new(ty, integer(f, number, scalar_type(lane_of(ty)))))
    }

    /// Reduces one dimension only, which counts from 1 and is in range. Gives the result's shape.
    pub fn along(&mut self, f: &mut Emitter, dim: Index) -> Vec<Index> {
        let dim = widen(f, dim);
        self.job.along(f, dim);
        self.job.extents[1..].to_vec()
    }

    /// Follows [`along`](Self::along).
    pub fn into_temporary(self, f: &mut Emitter, ty: ElementType) -> Result<Temporary> {
        let (counts, name, extent) =
            (self.fold.counts(), self.intrinsic.name(), self.job.extents[0]);
        let result = temporary_of(f, ty, &self.job.extents[1..])?;
        self.store(f, &result, false)?;
        if counts {
            kinds::check_stored(f, name, &result, extent)?;
        }
        Ok(result)
    }

    /// The same into an array that may overlap the operands, and that a report leaves as it was.
    pub fn into_array(self, f: &mut Emitter, destination: &View) -> Result<()> {
        if self.fold.counts() {
            let is_long = kinds::exceeds(f, self.job.extents[0], destination.ty());
            seldom(f, is_long, |f| {
                self.clone().into_temporary(f, destination.ty()).and_then(|it| f.free(it))
            })?;
        }
        self.store(f, destination, true)
    }

    /// A count that does not fit is stored as -1.
    pub fn store(mut self, f: &mut Emitter, destination: &View, may_overlap: bool) -> Result<()> {
        self.job.may_overlap = may_overlap;
        let (ty, counts) = (destination.ty(), self.fold.counts());
        let mut array = Array::of(destination, element_of(ty));
        array.strides.insert(0, 0.into());
        array.continues <<= 1;
        let operand = self.job.operand(array);
        let finish = |graph: &mut Graph, values: &Parts| match counts {
            true => [kinds::as_stored(graph, values[0], ty)][..].into(),
            false => as_stored(graph, ty, values),
        };
        self.run(f, ty, Some(operand), &finish).map(drop)
    }

    fn run(
        mut self,
        f: &mut Emitter,
        ty: ElementType,
        destination: Option<usize>,
        finish: &dyn Fn(&mut Graph, &Parts) -> Parts,
    ) -> Result<Vec<Value>> {
        let job = &mut self.job;
        let extra = match self.fold {
            Fold::Count => {
                let size = job.extents[..job.inner]
                    .iter()
                    .fold(1.into(), |size, it| multiply(f, size, *it));
                job.index(size)
            }
            fold if fold.is_location() => job.position(f),
            _ => self.value[0],
        };
        let is_in_order = job.is_straight();
        let mut terms =
            Terms { graph: &mut job.graph, value: self.value, mask: self.mask, is_in_order };
        let mut stages = terms.fold(self.fold, extra);
        for outcome in stages.iter_mut().flat_map(|stage| &mut stage.outcome) {
            outcome.values = finish(&mut job.graph, &outcome.values);
        }
        let types = vec![
            scalar_type(lane_of(ty));
            if destination.is_some() { 0 } else { element_of(ty).parts() }
        ];
        let run = |f: &mut Emitter, is_backward| {
            let mut job = self.job.clone();
            job.is_backward = is_backward;
            job.run(f, self.intrinsic.stem(), stages.clone(), destination)
        };
        branch(f, self.back, &types, |f| run(f, true), |f| run(f, false))
    }
}
