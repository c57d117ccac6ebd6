//! The value of an expression, for whatever takes a scalar or a view.

use super::expression::Expression;
use super::lanes::element_of;
use super::settle::{evaluate, settle};
use super::shape::{Extent, require_closed};
use super::{store::store, validate::require_expressions};
use crate::clif::{Emitter, Index};
use crate::descriptor::{Scalar, Temporary, embox::require_bounds, temporary::temporary_of};
use crate::error::{Result, ensure};
use crate::types::ElementType;

const NAME: &str = "expression";

impl Emitter<'_, '_> {
    /// The value of an expression of rank 0, such as `n - 1`. A logical one is `LOGICAL(4)`.
    pub fn compute(&mut self, value: &Expression) -> Result<Scalar> {
        compute_as(self, NAME, value, value.result_type())
    }

    /// The value of an expression of any rank, in new memory: the `a + b` of `CALL solve(a + b)`.
    ///
    /// Its lower bounds are 1, and a logical one is `LOGICAL(4)`. Arrays that turn out at run time
    /// not to conform are reported, whether checks are on or not.
    pub fn compute_elements(&mut self, value: &Expression) -> Result<Temporary> {
        compute_elements_as(self, NAME, value, value.result_type())
    }
}

pub(crate) fn compute_elements_as(
    f: &mut Emitter,
    name: &'static str,
    value: &Expression,
    ty: ElementType,
) -> Result<Temporary> {
    if value.rank() == 0 {
        let (scalar, result) = (compute_as(f, name, value, ty)?, temporary_of(f, ty, &[])?);
        return f.set(&result, scalar).map(|()| result);
    }
    let value = &value.convert(ty);
    require_expressions(f, name, &[value], None)?;
    require_closed(value.shape())?;
    // Narrow or repeated operands can have more elements than the result has room for.
    let known = value.shape().iter().map(|it| {
        if let Extent::Known(extent) = it { Some(Index::from(*extent).into()) } else { None }
    });
    known
        .collect::<Option<_>>()
        .map(|shape| require_bounds(f, shape, Some(element_of(ty).size())))
        .transpose()?;

    settle(f, name, (&[value], Some(value)), |f, settled| {
        let result = temporary_of(f, ty, &settled.extents(value))?;
        store(f, settled, &result, value, false).map(|()| result)
    })
}

pub(super) fn compute_as(
    f: &mut Emitter,
    name: &'static str,
    value: &Expression,
    ty: ElementType,
) -> Result<Scalar> {
    let (value, rank) = (&Expression::or_fault(value.assigned_to(ty)), value.rank());
    require_expressions(f, name, &[value], None)?;
    ensure!(rank == 0, Rank, "{name}: an array of rank {rank} stands where a scalar is needed");
    settle(f, name, (&[value], None), |f, settled| evaluate(f, settled, value))
}
