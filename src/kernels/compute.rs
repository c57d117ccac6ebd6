//! The value of an element expression, for whatever takes a scalar or a view.

use super::elements::{check_conformance, require_conformance, require_expressions};
use super::expression::{Expression, Term};
use super::lanes::{bytes, is_logical};
use super::{assign::assign_kernel, division::check_divisors, evaluate::scalar_value};
use crate::clif::Emitter;
use crate::descriptor::{Scalar, Temporary, embox::require_bounds, temporary::temporary_of};
use crate::error::{Result, ensure};
use crate::types::ElementType;

const NAME: &str = "expression";

impl Expression {
    /// The rank of its first array, or 0 if it has none.
    pub fn rank(&self) -> usize {
        match self.term() {
            Term::View(view) => view.rank(),
            Term::Apply(_, operands) => {
                operands.iter().find(|operand| operand.varies()).map_or(0, Self::rank)
            }
            _ => 0,
        }
    }

    /// The kind of a logical value follows its operands' lanes, which a user should not see.
    pub(super) fn result_type(&self) -> ElementType {
        if is_logical(self.ty()) { ElementType::LOGICAL4 } else { self.ty() }
    }
}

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
        require_bounds(self, first.shape().map(Into::into).collect(), Some(bytes(ty)))?;

        check_conformance(self, NAME, &arrays)?;
        check_divisors(self, Some(first), value, None)?;
        let result = temporary_of(self, ty, &first.shape().collect::<Vec<_>>())?;
        assign_kernel(self, &result, &converted).map(|()| result)
    }
}

pub(super) fn compute_as(f: &mut Emitter, value: &Expression, ty: ElementType) -> Result<Scalar> {
    require_expressions(f, &[value])?;
    let (converted, rank) = (value.convert(ty), value.rank());
    converted.require_sound()?;
    ensure!(rank == 0, Rank, "an array of rank {rank} stands where a scalar is needed");

    check_divisors(f, None, value, None)?;
    scalar_value(f, value, ty)
}
