//! Carrying out a plan, and taking over its result.

use cranelift_codegen::ir::{Value, condcodes::IntCC, types};

use super::invoke::{Invocation, invoke, invoke_for_value};
use super::operand::{DataObject, bytes_of};
use super::planner::{Outcome, Plan, Work};
use super::{check::emit_check, route::run_kernel};
use crate::abi::{CType, Prototype};
use crate::array::check_fit;
use crate::array::request::{kernel_array, kernel_scalar};
use crate::clif::index::{compare, integer};
use crate::clif::symbols::{hook, source_file};
use crate::clif::{Emitter, control::when, integer_type, memory::stack};
use crate::descriptor::stored::{descriptor_slot, read_field};
use crate::descriptor::temporary::{adopt_result, contiguous_view, new_temporary};
use crate::descriptor::{Actual, Contents, Scalar, Temporary, element};
use crate::error::{Result, error};
use crate::layout::Field;
use crate::table::Role;
use crate::types::Category;

fn emit_checks(f: &mut Emitter, plan: &Plan) -> Result<()> {
    plan.checks.iter().try_for_each(|check| emit_check(f, plan.name, check))
}

pub(super) fn scalar_result(f: &mut Emitter, plan: Plan) -> Result<Scalar> {
    if matches!(&plan.work, Work::Runtime(call) if call.result_role() == Some(&Role::ResultDescriptor))
    {
        let result = temporary_result(f, plan)?;
        let value = f.get(&result)?;
        return f.free(result).map(|()| value);
    }
    emit_checks(f, &plan)?;
    match plan.work {
        Work::Kernel(kernel) => run_kernel(f, kernel, kernel_scalar),
        Work::Runtime(call) if matches!(call.result_role(), Some(Role::Value(_))) => {
            let place = stack(f, plan.outcome.ty.size(f.target()).unwrap_or(0), 16);
            invoke(f, call, place.into())?;
            let view = f.embox_scalar(place, plan.outcome.ty)?;
            f.get(&view)
        }
        Work::Runtime(call) => returned(f, plan.name, call, &plan.outcome),
        Work::Loops(_) => Err(error!(Rank, "an array cannot be a `Scalar`")),
    }
}

pub(super) fn temporary_result(f: &mut Emitter, plan: Plan) -> Result<Temporary> {
    emit_checks(f, &plan)?;
    let (call, outcome) = match plan.work {
        Work::Kernel(kernel) => return run_kernel(f, kernel, kernel_array),
        Work::Loops(emit) => return emit(f),
        Work::Runtime(call) => (call, plan.outcome),
    };
    if call.result_role() == Some(&Role::ResultDescriptor) {
        let descriptor = descriptor_slot(f, outcome.shape.len());
        invoke(f, call, descriptor.into())?;
        return allocated_result(f, descriptor, &outcome);
    }
    let contents = contents_of(f, &outcome);
    let result = new_temporary(f, contents, &[])?;
    if matches!(call.result_role(), Some(Role::Value(_))) {
        invoke(f, call, result.base.base.into())?;
    } else {
        let value = returned(f, plan.name, call, &outcome)?;
        f.set(&result, value)?;
    }
    Ok(result)
}

/// The value that an entry returns, in the kind that Fortran gives it.
fn returned(f: &mut Emitter, name: &str, call: Invocation, outcome: &Outcome) -> Result<Scalar> {
    let value = invoke_for_value(f, call, Actual::Absent)?;
    let scalar = Scalar::from_c(outcome.ty, value)?;
    if !outcome.ty.category().is_integral() {
        return Ok(scalar);
    }
    let ty = integer_type(outcome.ty.kind().into());
    if f.type_of(scalar.value()) == f.pointer && outcome.ty.category() == Category::Integer {
        check_fit(f, name, scalar.value().into(), outcome.ty)?;
    }
    Ok(Scalar::new(outcome.ty, integer(f, scalar.value().into(), ty)))
}

fn contents_of(f: &mut Emitter, outcome: &Outcome) -> Contents {
    match outcome.like {
        Some(DataObject::View(view)) => view.contents,
        Some(operand) => {
            Contents { bytes: bytes_of(f, operand), ..element::contents(f, &outcome.ty.into()) }
        }
        None => element::contents(f, &outcome.ty.into()),
    }
}

/// The result that the runtime allocated. What was known before the call stays a constant, for
/// the checks and kernels that consume it.
fn allocated_result(f: &mut Emitter, descriptor: Value, outcome: &Outcome) -> Result<Temporary> {
    let mut contents = contents_of(f, outcome);
    if outcome.like.is_none() && outcome.ty.category() == Category::Character {
        contents.bytes = read_field(f, descriptor, Field::ElementLength).into();
    }
    let mut shape = Vec::with_capacity(outcome.shape.len());
    for (position, extent) in outcome.shape.iter().enumerate() {
        shape.push(match extent {
            Some(extent) => *extent,
            None => read_field(f, descriptor, Field::Extent(position)).into(),
        });
    }
    let base = adopt_result(f, descriptor)?;
    let view = contiguous_view(f, base, contents, &shape);
    Temporary::complete(f, view, outcome.components)
}

pub(super) fn statement(f: &mut Emitter, plan: Plan) -> Result<()> {
    emit_checks(f, &plan)?;
    let Work::Runtime(call) = plan.work else { return Ok(()) };
    if call.entry.never_returns() {
        tell_position(f)?;
    }
    invoke(f, call, Actual::Absent).map(drop)
}

/// The entries for `STOP` take no position, so a guard learns it through the host's hook.
fn tell_position(f: &mut Emitter) -> Result<()> {
    let plan = f.codegen.plan(&Prototype::new([CType::Pointer, CType::I32]))?;
    let Some(hook) = hook(f, "fortlift_locate", &plan.signature())? else { return Ok(()) };
    let installed = compare(f, IntCC::NotEqual, hook, 0);
    when(f, installed, |f| {
        let position = [source_file(f)?, integer(f, f.line.into(), types::I32)];
        f.call(hook, &plan, &position.map(Into::into)).map(drop)
    })
}
