//! Calls of the C library, and of the compiler's support library.

use cranelift_codegen::ir::{Value, types::*};

use super::context::Context;
use super::numbers::bits;
use crate::abi::{CType, Convention, Float, Prototype};
use crate::call::pieces::reinterpret;
use crate::error::{Result, error};
use crate::{CValue, Emitter};

fn float_in(ty: &CType) -> Option<Float> {
    if let CType::Float(float) | CType::Complex(float) = ty { Some(*float) } else { None }
}

/// Reals of kinds 2, 3 and 16 are integers here, but travel in floating-point registers. With kind
/// 10 it is the other way round.
pub fn for_c(f: &mut Emitter, value: Value, ty: &CType) -> Value {
    match float_in(ty) {
        Some(Float::F16) => reinterpret(f, value, F16),
        Some(Float::F128) => reinterpret(f, value, F128),
        Some(Float::F80) => bits(f, value),
        _ => value,
    }
}

pub fn call_external(
    cx: &mut Context,
    name: &str,
    prototype: Prototype,
    arguments: &[CValue],
) -> Result<Option<CValue>> {
    cx.symbols.require_function(name, name)?;
    let plan = cx.symbols.plans.get(&cx.unit.codegen, Convention::C, prototype)?;
    cx.f.call(name, &plan, arguments)
}

/// Calls a C function of scalars.
pub fn call_c(
    cx: &mut Context,
    name: &str,
    arguments: &[(CType, Value)],
    result: CType,
) -> Result<Value> {
    let prototype =
        Prototype::new(arguments.iter().map(|(ty, _)| ty.clone())).returning(result.clone());
    let values: Vec<_> =
        arguments.iter().map(|(ty, value)| for_c(cx.f, *value, ty).into()).collect();
    let returned = call_external(cx, name, prototype, &values)?;
    let returned =
        returned.ok_or_else(|| error!(ArgumentCount, "{name} returns nothing"))?.scalar()?;
    Ok(match float_in(&result) {
        Some(Float::F16 | Float::F128) => bits(cx.f, returned),
        Some(Float::F80) => reinterpret(cx.f, returned, F128),
        _ => returned,
    })
}
