//! The addresses of globals and procedures.

use super::context::{Context, Lowered, Storage};
use super::operands::scalar;
use crate::Callee;
use crate::compiler::analysis::Rules;
use crate::compiler::fir::{Opcode, Operation, Type};
use crate::error::{Result, error};

pub fn address_of(cx: &mut Context, name: &str) -> Result<Lowered> {
    let Some(function) = cx.unit.named(name).filter(|it| it.opcode == Opcode::Function) else {
        return Ok(Lowered::Fixed(
            Storage::Global(cx.symbols.global(cx.f.module, cx.unit, name)?),
            0,
        ));
    };
    let symbol = cx.unit.symbol(name);
    cx.symbols.require_function(name, &symbol)?;
    let signature =
        cx.unit.signature_of(&mut cx.symbols.plans, function, Rules::new(function.binds_c()))?;
    Ok(Lowered::Scalar(cx.f.embox_procedure(Callee::Symbol(&symbol), &signature.plan)?.code()))
}

/// As in Flang, a procedure box is a plain address: that of a trampoline, if it has a host.
pub fn embox_procedure(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let ([procedure, link], fir) = match operation.operands[..] {
        [procedure, link] => ([procedure, link], cx.fir()),
        _ => return cx.get(operation.first()?).cloned(),
    };
    let Type::Function { parameters, results } = fir.kind_of(procedure) else {
        return Err(cx.needs("a function", procedure));
    };
    let origin = fir.definition(fir.trace(procedure, |it| it.opcode == Opcode::Convert));
    let function = origin.and_then(|address| cx.unit.named(address.optional_text("symbol")?));
    let rules = Rules::new(function.is_some_and(Operation::binds_c));
    let signature = cx.unit.signature(&mut cx.symbols.plans, parameters, results, rules)?;
    let host =
        cx.frame.host.ok_or_else(|| error!(InvalidFir, "an internal procedure needs a host"))?;
    let (code, link) = (scalar(cx, procedure)?, scalar(cx, link)?);
    let boxed = cx.f.embox_procedure(code, &signature.plan)?.with_host(link, host);
    Ok(Lowered::Scalar(cx.f.procedure_argument(&boxed)?.scalar()?))
}
