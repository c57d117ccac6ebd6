//! Real sums that round exactly as those of Flang's runtime do on x86-64.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::FloatCC};

use super::lanes::lane_of;
use super::lower::{Lowered, lower_checked};
use super::{expression::Expression, stages::reduction};
use crate::clif::{Emitter, Flag};
use crate::descriptor::View;
use crate::error::Result;
use crate::kernel::ir::{Combine, Operation, Order, Outcome, Stage};

/// Kahan's sum in array element order, and whether it is finite: only then is it right.
pub(crate) fn sum(f: &mut Emitter, array: &View) -> Result<(Value, Flag)> {
    let sum = total(f, array, &array.into(), Order::Compensated)?;
    let zero = f.ins().fsub(sum, sum);
    Ok((sum, Flag::Value(f.ins().fcmp(FloatCC::Ordered, zero, zero))))
}

/// Of vectors of one type and size, accumulated in `REAL(8)`.
pub(crate) fn dot_product(f: &mut Emitter, x: &View, y: &View) -> Result<Value> {
    let [a, b] = [x, y].map(|vector| Expression::from(vector).convert(crate::ElementType::REAL8));
    total(f, x, &(a * b), Order::Sequential)
}

/// It has the type of `like`.
fn total(f: &mut Emitter, like: &View, value: &Expression, order: Order) -> Result<Value> {
    let Lowered { mut job, values, .. } = lower_checked(f, like, value, None)?;
    let sum = reduction(&mut job.graph, Combine::Each(Operation::Add), order, &values[0], None);
    let values = [job.graph.convert(sum.totals[0], lane_of(like.ty()))][..].into();
    let stage = Stage {
        reductions: vec![sum],
        outcome: Some(Outcome { values, trusted: None }),
        ..Stage::default()
    };
    Ok(job.run(f, "SumInOrder", vec![stage], None)?[0])
}
