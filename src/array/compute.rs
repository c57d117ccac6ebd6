//! The value of an element expression, for whatever takes a scalar or a view.

use super::elemental::{as_stored, element_of};
use super::elements::{check_conformance, require_conformance, require_expressions};
use super::{assign::assign, expression::Expression, lower::lower, reduce::scalar_from};
use crate::clif::Emitter;
use crate::descriptor::{Scalar, Temporary, embox::require_bounds, temporary::temporary_of};
use crate::error::{Result, ensure};
use crate::kernel::ir::{Outcome, Stage};
use crate::kernel::launch::Job;
use crate::types::ElementType;

const NAME: &str = "expression";

impl Emitter<'_, '_> {
    /// The value of an expression of rank 0, such as `n - 1`. A logical one is `LOGICAL(4)`.
    pub fn compute(&mut self, value: &Expression) -> Result<Scalar> {
        compute_as(self, value, value.result_type())
    }

    /// The value of an expression of any rank, in new memory: the `a + b` of `MATMUL(a + b, c)`.
    ///
    /// Its lower bounds are 1, and a logical one is `LOGICAL(4)`. Arrays that turn out at run time
    /// not to conform are reported, whether checks are on or not.
    pub fn compute_elements(&mut self, value: &Expression) -> Result<Temporary> {
        let (arrays, ty) = (require_expressions(self, &[value])?, value.result_type());
        let Some(first) = arrays.first() else {
            let (scalar, result) = (self.compute(value)?, temporary_of(self, ty, &[])?);
            return self.set(&result, scalar).map(|()| result);
        };
        require_conformance(NAME, &arrays)?;
        let converted = value.convert(ty);
        converted.require_sound()?;
        // Narrow or repeated operands can have more elements than the result has room for.
        require_bounds(self, first.shape().map(Into::into).collect(), Some(element_of(ty).size()))?;

        check_conformance(self, NAME, &arrays)?;
        let result = temporary_of(self, ty, &first.shape().collect::<Vec<_>>())?;
        assign(self, &result, &converted, false).map(|()| result)
    }
}

pub(super) fn compute_as(f: &mut Emitter, value: &Expression, ty: ElementType) -> Result<Scalar> {
    require_expressions(f, &[value])?;
    let (converted, rank) = (value.convert(ty), value.rank());
    converted.require_sound()?;
    ensure!(rank == 0, Rank, "an array of rank {rank} stands where a scalar is needed");

    let mut job = Job::default();
    let (parts, _) = lower(f, &mut job, &converted, None)?;
    let outcome = Outcome { values: as_stored(&mut job.graph, ty, &parts), trusted: None };
    let values =
        job.run(f, "Scalar", vec![Stage { outcome: Some(outcome), ..Stage::default() }], None)?;
    Ok(scalar_from(ty, &values))
}
