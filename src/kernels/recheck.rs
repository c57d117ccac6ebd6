//! The corner cases of floating folds. The quick loop ignores them; its result shows when one may
//! have occurred, and then a plain loop goes over the elements again, in order.

use cranelift_codegen::ir::{Block, InstBuilder};

use super::evaluate::{Site, evaluate, evaluate_scalar};
use super::lanes::{Pack, is_floating, parts};
use super::{expression::Expression, fold::Fold, nest::Nest, summation};
use crate::clif::control::{continue_in, jump, leave_if, leave_unless};
use crate::clif::{Emitter, Flag, walk::walk};
use crate::error::Result;
use crate::types::ElementType;

/// What an extremum of zero needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zeros {
    /// The sign of the first zero, as the runtime gives it.
    First,
    /// Nothing: the sign does not matter, or the quick loop went in order.
    Any,
}

/// A second pass.
struct Recheck {
    /// When the quick result stands, and what it then gives.
    trusted: Expression,
    quick: Expression,
    start: Expression,
    step: Step,
    /// An element that ends the pass, after its step.
    last: Option<Expression>,
    finish: Box<dyn Fn(&Expression) -> Expression>,
}

/// What an element does to the result so far.
enum Step {
    Replace(Expression),
    Multiply(Expression),
    /// With compensation.
    Add(Expression),
}

impl Fold {
    pub(super) fn has_recheck(self, ty: ElementType) -> bool {
        use Fold::*;
        is_floating(ty) && matches!(self, Sum | Product | Maxval | Minval | Norm2)
    }
}

/// Whether no part of a real or complex number is infinite or NaN.
#[allow(clippy::eq_op)]
pub(super) fn is_finite(number: &Expression) -> Expression {
    (number - number.clone()).equal(Expression::whole(number.ty(), 0))
}

impl Recheck {
    fn new(fold: Fold, nest: &Nest, quick: &Expression) -> Self {
        let (ty, x) = (quick.ty(), nest.value.clone());
        let part = ty.real_part().unwrap_or(ty);
        let real = |number| Expression::real(part, number);
        let (tiny, huge) = match ty.kind() {
            4 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
            _ => (f64::MIN_POSITIVE, f64::MAX),
        };
        let between =
            |x: &Expression, least| x.greater_or_equal(real(least)) & x.less_or_equal(real(huge));
        // The quick loop starts from an infinity and skips NaN, so that infinity may stand for no
        // element, or for NaN alone. The first element that equals it, or else the last, is right.
        let extremum = Self {
            trusted: quick.abs().less_or_equal(real(huge)),
            quick: quick.clone(),
            start: real(if fold == Fold::Maxval { -huge } else { huge }),
            step: Step::Replace(x.clone()),
            last: Some(x.equal(quick)),
            finish: Box::new(Expression::clone),
        };
        match fold {
            // Terms that cancel in order may each overflow an accumulator of their own.
            Fold::Sum => Self {
                trusted: is_finite(quick),
                start: Expression::whole(ty, 0),
                step: Step::Add(x),
                last: None,
                ..extremum
            },
            // One accumulator may overflow while another underflows, where in order neither would.
            Fold::Product => Self {
                trusted: between(&magnitude(quick), tiny),
                start: Expression::whole(ty, 1),
                step: Step::Multiply(x),
                last: None,
                ..extremum
            },
            // Squares that underflowed count for nothing in a sum this far above them. A power of
            // two scales exactly, and brings the square of any element that matters into range.
            Fold::Norm2 => {
                let wide = |exponent| Expression::from(2_f64.powi(exponent));
                let scale = match ty.kind() {
                    4 => wide(0),
                    _ => wide(600).merge(wide(-600), quick.less(real(1.0))),
                };
                let scaled = x * &scale;
                Self {
                    trusted: between(
                        quick,
                        tiny * 2_f64.powi(if ty.kind() == 4 { 40 } else { 64 }),
                    ),
                    quick: quick.sqrt(),
                    start: 0.0.into(),
                    step: Step::Add(&scaled * &scaled),
                    last: None,
                    finish: Box::new(move |sum| (sum.sqrt() / &scale).convert(ty)),
                }
            }
            _ => extremum,
        }
    }
}

/// The sum of the absolute values of a scalar's parts.
fn magnitude(number: &Expression) -> Expression {
    match (number.term(), number.ty().real_part()) {
        (super::expression::Term::Scalar(parts), Some(ty)) => {
            Expression::of_values(ty, &parts[..1]).abs()
                + Expression::of_values(ty, &parts[1..]).abs()
        }
        _ => number.abs(),
    }
}

/// The result of a quick loop that went in order; or, in a corner case, a jump to `unsure`.
pub(super) fn accept_quick_result(
    f: &mut Emitter,
    fold: Fold,
    nest: &Nest,
    quick: &Expression,
    unsure: Block,
) -> Pack {
    if fold == Fold::Sum || !fold.has_recheck(quick.ty()) {
        return evaluate_scalar(f, quick);
    }
    let plan = Recheck::new(fold, nest, quick);
    let trusted = Flag::Value(evaluate_scalar(f, &plan.trusted)[0]);
    leave_unless(f, trusted, unsure);
    evaluate_scalar(f, &plan.quick)
}

/// The fold's result, given what its quick loop made of the nest.
pub(super) fn recheck(
    f: &mut Emitter,
    fold: Fold,
    nest: &Nest,
    quick: &Expression,
    zeros: Zeros,
) -> Result<Pack> {
    if !fold.has_recheck(quick.ty()) {
        return Ok(evaluate_scalar(f, quick));
    }
    let plan = Recheck::new(fold, nest, quick);
    let (again, done) = (f.builder.create_block(), f.builder.create_block());
    f.builder.set_cold_block(again);
    let result = evaluate_scalar(f, &plan.quick);
    let zero = (plan.last.is_some() && zeros == Zeros::First)
        .then(|| quick.abs().less_or_equal(Expression::whole(quick.ty(), 0)));
    if let Some(zero) = zero {
        let zero = evaluate_scalar(f, &zero)[0];
        leave_if(f, zero, again, &[]);
    }
    let trusted = evaluate_scalar(f, &plan.trusted)[0];
    let arguments: Vec<_> = result.iter().map(|part| (*part).into()).collect();
    f.ins().brif(trusted, done, &arguments, again, &[]);
    let joined =
        (result.iter()).map(|part| f.builder.append_block_param(done, f.type_of(*part))).collect();

    continue_in(f, again);
    let (ty, mut start) = (plan.start.ty(), evaluate_scalar(f, &plan.start));
    if let Step::Add(_) = plan.step {
        start = summation::start(&start);
    }
    let last = plan.last.map(|last| nest.masked(last, &false.into()));
    let end = walk(f, &nest.axes, &nest.addresses, &start, &mut |f, now| {
        let (so_far, mut site) =
            (Expression::of_values(ty, &now.state[..parts(ty)]), Site::one(&now.addresses));
        let next = match &plan.step {
            Step::Replace(x) => evaluate(f, &nest.masked(x.clone(), &so_far), &mut site),
            Step::Multiply(x) => evaluate(f, &nest.masked(&so_far * x, &so_far), &mut site),
            Step::Add(x) => {
                let term = evaluate(f, &nest.masked(x.clone(), &plan.start), &mut site);
                summation::add_any(f, &now.state, &term)
            }
        };
        if let Some(last) = &last {
            let last = evaluate(f, last, &mut site)[0];
            leave_if(f, last, done, &[next[0].into()]);
        }
        Ok(next)
    })?;
    let result = evaluate_scalar(f, &(plan.finish)(&Expression::of_values(ty, &end[..parts(ty)])));
    jump(f, done, &result);
    continue_in(f, done);
    Ok(joined)
}
