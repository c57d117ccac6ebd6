//! The value of an element expression, for whatever takes a scalar or a view.

use cranelift_codegen::ir::Value;

use super::elements::{check_conformance, require_conformance, require_expressions};
use super::expression::{Expression, Term};
use super::lanes::{as_in_memory, bytes, is_logical};
use super::{assign::assign_kernel, division::check_divisors, evaluate::evaluate_scalar};
use crate::clif::Emitter;
use crate::descriptor::{Scalar, Temporary, View, embox::require_bounds, temporary::temporary_of};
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

/// The value of an expression of rank 0 that has been checked.
pub(super) fn scalar_value(f: &mut Emitter, value: &Expression, ty: ElementType) -> Result<Scalar> {
    let loaded = value.convert(ty).replace(&mut |leaf| match leaf.term() {
        Term::View(view) => loaded(f, view).map(Some),
        _ => Ok(None),
    })?;
    let pack = evaluate_scalar(f, &loaded);
    Ok(scalar_from(f, ty, &pack))
}

/// What a view of rank 0 holds now.
pub(super) fn loaded(f: &mut Emitter, view: &View) -> Result<Term> {
    let scalar = f.get(view)?;
    Ok(Term::Scalar(std::iter::once(scalar.value()).chain(scalar.imaginary()).collect()))
}

/// One lane as Fortran holds it.
pub(super) fn scalar_from(f: &mut Emitter, ty: ElementType, pack: &[Value]) -> Scalar {
    match as_in_memory(f, ty, pack)[..] {
        [real, imaginary] => Scalar::complex(ty, real, imaginary),
        ref only => Scalar::new(ty, only[0]),
    }
}
