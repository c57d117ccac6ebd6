//! Calls, and their arguments and results.

use cranelift_codegen::ir::Value;

use super::context::{Context, Lowered};
use super::frame::temporary;
use super::operands::scalar;
use super::transfer::{argument, received};
use crate::abi::CallPlan;
use crate::compiler::analysis::{Delivery, Representation, Rules};
use crate::compiler::fir::{Opcode, Operation, ValueId};
use crate::{CValue, Result};

/// Calls with these operands. `make` gets the plan and the arguments, and emits the call itself.
pub fn call_with(
    cx: &mut Context,
    operation: &Operation,
    operands: &[ValueId],
    rules: Rules,
    make: impl FnOnce(&mut Context, &CallPlan, &[CValue]) -> Result<Option<CValue>>,
) -> Result<Vec<Lowered>> {
    let fir = cx.fir();
    let [parameters, results] = [operands, &operation.results]
        .map(|values| values.iter().map(|value| fir.type_of(*value)).collect::<Vec<_>>());
    let signature = cx.unit.signature(&mut cx.symbols.plans, &parameters, &results, rules)?;

    let mut arguments = Vec::new();
    if signature.delivery == Delivery::Hidden {
        arguments.push(result_address(cx, operation.result()?)?.into());
    }
    for (operand, ty) in
        operands.iter().zip(&signature.plan.prototype().parameters()[arguments.len()..])
    {
        arguments.push(argument(cx, *operand, ty)?);
    }
    let returned = make(cx, &signature.plan, &arguments)?;

    let Some(&ty) = results.first() else { return Ok(Vec::new()) };
    Ok(vec![match (returned, signature.delivery, &arguments[..]) {
        (Some(value), ..) => received(cx, value, ty)?,
        (_, Delivery::Hidden, &[CValue::Scalar(address), ..]) => match fir.types.representation(ty)
        {
            Representation::Box => Lowered::descriptor(address),
            _ => Lowered::Stored(address.into()),
        },
        (_, Delivery::Buffer, &[CValue::Scalar(buffer), CValue::Scalar(length), ..]) => {
            Lowered::Pair(buffer, length)
        }
        _ => Lowered::Undefined,
    }])
}

/// A call whose first operand is not an argument, but says what to call.
pub fn call_indirectly(
    cx: &mut Context,
    operation: &Operation,
    code: Value,
) -> Result<Vec<Lowered>> {
    let rules = Rules::new(operation.binds_c());
    call_with(cx, operation, &operation.operands[1..], rules, |cx, plan, arguments| {
        cx.f.call(code, plan, arguments)
    })
}

/// Where a callee is to put a result: where `fir.save_result` wants it, if that is known already.
fn result_address(cx: &mut Context, result: ValueId) -> Result<Value> {
    let saved = cx.fir().uses(result).find_map(|user| match (user.opcode, &user.operands[..]) {
        (Opcode::SaveResult, &[value, address, ..])
            if value == result && cx.is_defined(address) =>
        {
            Some(address)
        }
        _ => None,
    });
    let Some(address) = saved else { return temporary(cx, cx.fir().type_of(result)) };
    cx.frame.saved_in_place.insert(result);
    scalar(cx, address)
}
