//! Calls to the runtime's entries with arguments by name, so that their order is the table's concern.

use cranelift_module::FuncId;

use super::by_name::{emit_entry, prepare_entry};
use super::corrections;
use super::elementwise::{Copies, packed, widened};
use super::operand::{DataObject, address_of, bytes_of, flag_of, index_of, view_of};
use crate::abi::CType;
use crate::call::CValue;
use crate::clif::index::{divide, integer, truth};
use crate::clif::{Emitter, integer_type, names::require_entry, symbols::function_address};
use crate::descriptor::{Actual, View};
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::table::{Entry, PREFIX, Parameter, Role};
use crate::types::ElementType;

/// What a parameter gets.
#[derive(Clone, Copy, Debug)]
pub(super) enum Argument<'v> {
    /// By descriptor, by address or by value, as the parameter asks.
    Object(DataObject<'v>),
    /// The length in characters.
    Length(DataObject<'v>),
    Function(FuncId),
    /// A descriptor of the elements converted to this type, which is theirs or an integer type.
    Widened(&'v View, ElementType),
    /// The same, and contiguous.
    Packed(&'v View, ElementType),
    /// Zero, or a null pointer.
    Zero,
}

/// An argument that may be absent.
pub(super) fn object<'v>(operand: impl Into<Option<DataObject<'v>>>) -> Option<Argument<'v>> {
    operand.into().map(Argument::Object)
}

/// A call whose entry exists and has these parameters. Nothing of it has been emitted.
pub(super) struct Invocation<'v> {
    pub entry: Entry,
    arguments: Vec<(&'static str, Argument<'v>)>,
}

/// Parameters that get their argument only as the call is emitted.
const LATE: [&str; 2] = ["result", "cookie"];

impl Invocation<'_> {
    pub fn result_role(&self) -> Option<&Role> {
        let mut parameters = self.entry.parameters().iter();
        parameters.find(|parameter| parameter.name() == "result").map(Parameter::role)
    }
}

/// Looks up an entry, named without its prefix. Emits nothing.
pub(super) fn invocation<'v>(
    f: &Emitter,
    name: &str,
    arguments: &[(&'static str, Option<Argument<'v>>)],
) -> Result<Invocation<'v>> {
    let entry = require_entry(f, &[PREFIX, name].concat())?;
    corrections::require(f, &entry)?;
    let arguments: Vec<_> =
        arguments.iter().filter_map(|(name, argument)| Some((*name, (*argument)?))).collect();
    // A table of the user's may have replaced the entry.
    let is_given = |name: &str| arguments.iter().any(|(given, _)| *given == name);
    let is_filled = |parameter: &&Parameter| is_given(parameter.name());
    let can_be_left = |parameter: &Parameter| {
        parameter.default().is_some()
            || LATE.contains(&parameter.name())
            || matches!(
                parameter.role(),
                Role::SourceFile | Role::SourceLine | Role::OptionalDescriptor
            )
    };
    let all = entry.parameters();
    ensure!(
        all.iter().filter(is_filled).count() == arguments.len()
            && all.iter().all(|it| is_filled(&it) || can_be_left(it)),
        RuntimeVersion,
        "the table's entry does not have the parameters of a built-in one: {entry}"
    );
    Ok(Invocation { entry, arguments })
}

/// Emits the call. `late` is for the parameter called `result` or `cookie`.
pub(super) fn invoke(f: &mut Emitter, call: Invocation, late: Actual) -> Result<Option<CValue>> {
    let mut copies = Copies::default();
    let mut actuals = Vec::with_capacity(call.arguments.len());
    for parameter in call.entry.parameters() {
        let found = call.arguments.iter().find(|(name, _)| *name == parameter.name());
        if let Some((name, argument)) = found {
            actuals.push((*name, actual_for(f, parameter.role(), *argument, &mut copies)?));
        }
    }
    let prepared = prepare_entry(f, call.entry, |parameter| {
        match actuals.iter().find(|(name, _)| *name == parameter.name()) {
            Some((_, actual)) => *actual,
            None if LATE.contains(&parameter.name()) => late,
            None => Actual::Absent,
        }
    })?;
    let result = emit_entry(f, prepared)?;
    copies.free(f).map(|()| result)
}

pub(super) fn invoke_for_value(f: &mut Emitter, call: Invocation, late: Actual) -> Result<CValue> {
    invoke(f, call, late)?.ok_or_else(|| error!(RuntimeVersion, "the entry returns nothing"))
}

fn descriptor_of(f: &mut Emitter, view: &View) -> Result<Actual<'static>> {
    f.store(view, Attribute::Other).map(Into::into)
}

fn actual_for(
    f: &mut Emitter,
    role: &Role,
    argument: Argument,
    copies: &mut Copies,
) -> Result<Actual<'static>> {
    let index = match (argument, role) {
        (Argument::Function(id), _) => return Ok(function_address(f, id)?.into()),
        (Argument::Zero, _) => return Ok(0.into()),
        (Argument::Widened(view, ty), _) => {
            let view = widened(f, view, ty, copies)?;
            return descriptor_of(f, &view);
        }
        (Argument::Packed(view, ty), _) => {
            let view = packed(f, view, ty, copies)?;
            return descriptor_of(f, &view);
        }
        (Argument::Length(string), _) => {
            divide(f, bytes_of(f, string), i64::from(string.ty().kind()))
        }
        (Argument::Object(operand), Role::Value(CType::Pointer)) => {
            return address_of(f, operand).map(Into::into);
        }
        (Argument::Object(operand), Role::Value(CType::Bool)) => {
            let flag = flag_of(f, operand)?;
            return Ok(truth(f, flag).into());
        }
        (Argument::Object(operand), Role::Value(_)) => index_of(f, operand)?,
        (Argument::Object(operand), _) => {
            let view = view_of(f, operand)?;
            return descriptor_of(f, &view);
        }
    };
    let ty = integer_type(f.target().layout(&role.c_type())?.size);
    Ok(integer(f, index, ty).into())
}
