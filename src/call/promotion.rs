//! C's default promotions of variadic arguments.

use std::borrow::Cow;

use cranelift_codegen::ir::{InstBuilder, types};

use super::{CValue, pieces::read_c_value};
use crate::abi::{CType, CallPlan};
use crate::clif::Emitter;
use crate::error::Result;

/// The position and declared type of each argument that is promoted.
fn promoted(plan: &CallPlan) -> impl Iterator<Item = (usize, &CType)> {
    let prototype = plan.prototype();
    let all = prototype.parameters().iter().enumerate().skip(prototype.named_count());
    all.filter(|(position, _)| prototype.promotion(*position).is_some())
}

/// The caller's arguments as they travel.
pub(super) fn promote<'a>(
    f: &mut Emitter,
    plan: &CallPlan,
    arguments: &'a [CValue],
) -> Result<Cow<'a, [CValue]>> {
    let mut arguments = Cow::from(arguments);
    for (position, ty) in promoted(plan) {
        let value = match arguments[position] {
            CValue::Memory(address) => read_c_value(f, &plan.target().part_types(ty)?, address),
            value => value,
        };
        let value = value.scalar()?;
        arguments.to_mut()[position] = CValue::Scalar(match ty.signed() {
            Some(true) => f.ins().sextend(types::I32, value),
            Some(false) => f.ins().uextend(types::I32, value),
            None => f.ins().fpromote(types::F64, value),
        });
    }
    Ok(arguments)
}

/// Gives the callee's arguments the types that the prototype names.
pub(super) fn demote(f: &mut Emitter, plan: &CallPlan, arguments: &mut [CValue]) -> Result<()> {
    for (position, ty) in promoted(plan) {
        let (value, declared) = (arguments[position].scalar()?, plan.target().part_types(ty)?[0]);
        arguments[position] = CValue::Scalar(match declared {
            types::F32 => f.ins().fdemote(declared, value),
            _ => f.ins().ireduce(declared, value),
        });
    }
    Ok(())
}
