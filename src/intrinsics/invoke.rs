//! Calls to the runtime's entries with arguments by name, so that their order is the table's concern.

use cranelift_module::FuncId;

use super::corrections;
use super::operand::Operand;
use crate::abi::CType;
use crate::call::CValue;
use crate::clif::{Emitter, integer_type};
use crate::descriptor::{Actual, Temporary, View};
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::table::{Entry, PREFIX, Parameter, Role};
use crate::types::ElementType;

/// What a parameter gets.
#[derive(Clone, Copy, Debug)]
pub(super) enum Argument<'v> {
    /// By descriptor, by address or by value, as the parameter asks.
    Object(Operand<'v>),
    /// The length in characters.
    Length(Operand<'v>),
    Function(FuncId),
    /// A descriptor of the elements converted to this type, which is theirs or an integer type.
    Widened(&'v View, ElementType),
    /// Zero, or a null pointer.
    Zero,
}

/// An argument that may be absent.
pub(super) fn object<'v>(operand: impl Into<Option<Operand<'v>>>) -> Option<Argument<'v>> {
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

impl Emitter<'_, '_> {
    /// Looks up an entry, named without its prefix. Emits nothing.
    pub(super) fn invocation<'v>(
        &self,
        name: &str,
        arguments: &[(&'static str, Option<Argument<'v>>)],
    ) -> Result<Invocation<'v>> {
        let entry = self.require_entry(&format!("{PREFIX}{name}"))?;
        corrections::require(self, &entry)?;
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
        let (filled, left): (Vec<_>, Vec<_>) = entry.parameters().iter().partition(is_filled);
        ensure!(
            filled.len() == arguments.len() && left.into_iter().all(can_be_left),
            RuntimeVersion,
            "the table's entry does not have the parameters of a built-in one: {entry}"
        );
        Ok(Invocation { entry, arguments })
    }

    /// Emits the call. `late` is for the parameter called `result` or `cookie`.
    pub(super) fn invoke(&mut self, call: Invocation, late: Actual) -> Result<Option<CValue>> {
        let mut copies = Vec::new();
        let mut actuals = Vec::with_capacity(call.arguments.len());
        for parameter in call.entry.parameters() {
            let found = call.arguments.iter().find(|(name, _)| *name == parameter.name());
            if let Some((name, argument)) = found {
                actuals.push((*name, self.actual_for(parameter.role(), *argument, &mut copies)?));
            }
        }
        let prepared = self.prepare_entry(call.entry, |parameter| {
            match actuals.iter().find(|(name, _)| *name == parameter.name()) {
                Some((_, actual)) => *actual,
                None if LATE.contains(&parameter.name()) => late,
                None => Actual::Absent,
            }
        })?;
        let result = self.emit_entry(prepared)?;
        copies.into_iter().try_for_each(|copy| self.free(copy)).map(|()| result)
    }

    pub(super) fn invoke_for_value(&mut self, call: Invocation, late: Actual) -> Result<CValue> {
        self.invoke(call, late)?.ok_or_else(|| error!(RuntimeVersion, "the entry returns nothing"))
    }

    fn descriptor_of(&mut self, view: &View) -> Result<Actual<'static>> {
        self.store(view, Attribute::Other).map(Into::into)
    }

    fn actual_for(
        &mut self,
        role: &Role,
        argument: Argument,
        copies: &mut Vec<Temporary>,
    ) -> Result<Actual<'static>> {
        let index = match (argument, role) {
            (Argument::Function(id), _) => return Ok(self.function_address(id).into()),
            (Argument::Zero, _) => return Ok(0.into()),
            (Argument::Widened(view, ty), _) => {
                let view = self.widened(view, ty, copies)?;
                return self.descriptor_of(&view);
            }
            (Argument::Length(string), _) => {
                self.divide(self.bytes_of(string), i64::from(string.ty().kind()))
            }
            (Argument::Object(operand), Role::Value(CType::Pointer)) => {
                return self.address_of(operand).map(Into::into);
            }
            (Argument::Object(operand), Role::Value(CType::Bool)) => {
                let flag = self.flag_of(operand)?;
                return Ok(self.truth(flag).into());
            }
            (Argument::Object(operand), Role::Value(_)) => self.index_of(operand)?,
            (Argument::Object(operand), _) => {
                let view = self.view_of(operand)?;
                return self.descriptor_of(&view);
            }
        };
        let ty = integer_type(self.target().layout(&role.c_type())?.size);
        Ok(self.integer(index, ty).into())
    }
}
