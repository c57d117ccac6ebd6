//! Real sums that round exactly as those of Flang's runtime do on x86-64.

use cranelift_codegen::ir::Value;

use super::evaluate::{Site, evaluate, evaluate_scalar};
use super::expression::Expression;
use super::nest::bind;
use super::recheck::is_finite;
use super::summation;
use crate::clif::walk::walk;
use crate::clif::{Emitter, Flag};
use crate::descriptor::View;
use crate::error::Result;
use crate::types::ElementType;

/// Kahan's sum in array element order, and whether it is finite: only then is it right.
pub(crate) fn sum(f: &mut Emitter, array: &View) -> Result<(Value, Flag)> {
    let (nest, zero) = (bind(f, array, &array.into(), None)?, Expression::whole(array.ty(), 0));
    let start = summation::start(&evaluate_scalar(f, &zero));
    let state = walk(f, &nest.axes, &nest.addresses, &start, &mut |f, at| {
        let term = evaluate(f, &nest.value, &mut Site::one(&at.addresses));
        Ok(summation::add(f, &at.state, &term))
    })?;
    let is_finite = evaluate_scalar(f, &is_finite(&Expression::of_values(array.ty(), &state[..1])));
    Ok((state[0], Flag::Value(is_finite[0])))
}

/// Of vectors of one type and size, accumulated in `REAL(8)`.
pub(crate) fn dot_product(f: &mut Emitter, x: &View, y: &View) -> Result<Value> {
    let [a, b] = [x, y].map(|vector| Expression::from(vector).convert(ElementType::REAL8));
    let (nest, zero) = (bind(f, x, &(a * b), None)?, evaluate_scalar(f, &0.0.into()));
    let so_far = |state: &[Value]| Expression::of_values(ElementType::REAL8, state);
    let sum = walk(f, &nest.axes, &nest.addresses, &zero, &mut |f, at| {
        Ok(evaluate(f, &(so_far(&at.state) + &nest.value), &mut Site::one(&at.addresses)))
    })?;
    Ok(evaluate_scalar(f, &so_far(&sum).convert(x.ty()))[0])
}
