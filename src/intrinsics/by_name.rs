//! Calls to table entries: each parameter is filled in as its role says.

use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::passing::{Passing, pass};
use super::{corrections, corrections::RuntimeCall, passing};
use crate::abi::{CType, CallPlan, Float, Prototype};
use crate::call::{CValue, pieces::read_c_value};
use crate::clif::frame::require_frame_room;
use crate::clif::names::require_callable;
use crate::clif::{Emitter, symbols::require_machine, validate::require_open_block};
use crate::descriptor::{Actual, view::check_extents};
use crate::error::{Error, Result, ensure};
use crate::table::{Entry, Parameter, Role};

/// A call that has been checked, and of which nothing has been emitted.
pub(crate) struct EntryCall<'v> {
    entry: Entry,
    plan: CallPlan,
    arguments: Vec<Passing<'v>>,
}

/// Whether the caller gives the argument, rather than the emitter.
fn is_given(parameter: &Parameter) -> bool {
    !matches!(parameter.role(), Role::SourceFile | Role::SourceLine | Role::ResultPointer(_))
}

impl Emitter<'_, '_> {
    /// Calls an entry of Flang's runtime, or of [your table](crate::Codegen::with_table), by name.
    ///
    /// Give the arguments in the table's order, without the source file, the line and an `out`
    /// pointer. One that is [`Absent`](Actual::Absent) or left off the end takes its default.
    ///
    /// | Parameter | Takes, besides a value of its C type |
    /// |---|---|
    /// | integer | a constant that it holds; for an `enum`, one of its numbers, or its name as text |
    /// | `bool` | `true`, `false`, a logical [`Scalar`](crate::Scalar) of any kind |
    /// | number | a `Scalar`, an `f32` or an `f64` of that type |
    /// | `ptr` | text, ended by a zero byte; a contiguous view, for its data; 0 |
    /// | `box`, `box?` | a view, a descriptor, a `Scalar`, a logical or real constant, text |
    /// | `mut box` | a descriptor |
    /// | `result_box` | an unallocated allocatable's descriptor, with room for an addendum; or `Absent` |
    /// | `...` | any number of constants, `Scalar`s, texts, contiguous views, descriptors, and values of type `i32`, `i64`, `f32` or `f64` |
    ///
    /// The result is the entry's, or what it stored through `out`. For an absent `result_box` it is
    /// the address of a new allocatable's descriptor, whose data you must deallocate. The block
    /// stays open even after an entry that never returns.
    pub fn call_runtime<'v>(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = Actual<'v>>,
    ) -> Result<Option<CValue>> {
        let call = prepare_in_order(self, self.codegen.entry(name)?, arguments)?;
        emit_entry(self, call)
    }
}

/// Checks a call whose arguments come as for [`call_runtime`](Emitter::call_runtime).
pub(crate) fn prepare_in_order<'v>(
    f: &Emitter,
    mut entry: Entry,
    arguments: impl IntoIterator<Item = Actual<'v>>,
) -> Result<EntryCall<'v>> {
    let (mut arguments, mut first) = (arguments.into_iter().fuse(), Vec::new());
    if entry.is_variadic() {
        let listed = entry.parameters().iter().filter(|parameter| is_given(parameter)).count();
        first.extend(arguments.by_ref().take(Prototype::MAX_PARAMETERS + 1));
        for (position, actual) in (1..).zip(&first).skip(listed) {
            let within =
                |error: Error| error.within(format_args!("{}: argument {position}", entry.name()));
            entry.add_argument(passing::variadic_role(f, *actual).map_err(within)?);
        }
    }
    let mut arguments = first.into_iter().chain(arguments);
    let call = prepare_entry(f, entry, |_| arguments.next().unwrap_or(Actual::Absent))?;
    ensure!(
        arguments.next().is_none(),
        ArgumentCount,
        "too many arguments: {} takes {}, since the emitter supplies the source position and \
         any `out` pointer",
        call.entry,
        call.entry.parameters().iter().filter(|parameter| is_given(parameter)).count()
    );
    Ok(call)
}

/// Checks a call, asking for the argument of each parameter that the caller gives.
pub(crate) fn prepare_entry<'v>(
    f: &Emitter,
    entry: Entry,
    mut argument: impl FnMut(&Parameter) -> Actual<'v>,
) -> Result<EntryCall<'v>> {
    require_open_block(f)?;
    require_machine(f, f.target())?;
    require_callable(f, entry.symbol())?;
    let (name, prototype) = (entry.name(), entry.prototype());
    ensure!(
        prototype.result() != Some(&CType::Character),
        Unsupported,
        "{name} returns a character, which needs a buffer; use `Emitter::call`"
    );
    let plan = f.codegen.plan(&prototype).map_err(|error| error.within(name))?;
    let mut arguments = Vec::with_capacity(entry.parameters().len());
    let mut has_result = prototype.result().is_some()
        || entry.parameters().iter().any(|p| matches!(p.role(), Role::ResultPointer(_)));
    for (position, parameter) in (1..).zip(entry.parameters()) {
        let actual = if is_given(parameter) { argument(parameter) } else { Actual::Absent };
        let passing = passing::passing(f, parameter, actual).and_then(|passing| {
            let second = matches!(passing, Passing::NewDescriptor)
                && std::mem::replace(&mut has_result, true);
            ensure!(!second, ArgumentCount, "give a descriptor: the call has another result");
            Ok(passing)
        });
        arguments.push(passing.map_err(|error| {
            error.within(format_args!("{name}: parameter {position} ({parameter})"))
        })?);
    }
    require_operands(&entry, &arguments).map_err(|error| error.within(name))?;
    let places = arguments.iter().map(|passing| match passing {
        Passing::Place(layout) => u64::from(layout.size + layout.align),
        _ => 0,
    });
    require_frame_room(f, crate::call::struct_bytes(&plan)? + places.sum::<u64>())?;
    corrections::require(f, &entry)?;
    Ok(EntryCall { entry, plan, arguments })
}

/// Catches, where the types are known, what would abort in the runtime, loop for ever or
/// silently give a wrong result.
fn require_operands(entry: &Entry, arguments: &[Passing]) -> Result<()> {
    let operands = || entry.parameters().iter().zip(arguments);
    for (parameter, argument) in operands().filter(|_| entry.needs_shapes()) {
        if let Passing::View(view) = argument {
            view.require_shape(parameter.name())?;
        }
    }
    entry.check_operands(|name| {
        operands().find(|(parameter, _)| parameter.name() == name)?.1.declared().ty
    })
}

/// Emits a call that has been checked.
pub(crate) fn emit_entry(f: &mut Emitter, call: EntryCall) -> Result<Option<CValue>> {
    let EntryCall { entry, plan, arguments } = call;
    let (mut values, mut stored) = (Vec::with_capacity(arguments.len()), None);
    let declared: Vec<_> = arguments.iter().map(Passing::declared).collect();
    for (parameter, passing) in entry.parameters().iter().zip(arguments) {
        if let (Passing::View(view), true) = (passing, f.codegen.checks && entry.needs_shapes()) {
            check_extents(f, entry.name(), view)?;
        }
        let value = pass(f, parameter.role(), passing)?;
        if matches!(passing, Passing::NewDescriptor | Passing::Place(_)) {
            stored = Some((parameter.role(), value.scalar()?));
        }
        values.push(value);
    }
    let returned =
        RuntimeCall { entry: &entry, plan: &plan, arguments: values, declared: &declared }
            .emit(f)?;
    Ok(match stored {
        Some((Role::ResultPointer(ty), place)) => Some(read_result(f, ty, place)?),
        Some((_, descriptor)) => Some(descriptor.into()),
        None => returned,
    })
}

pub(super) fn read_result(f: &mut Emitter, ty: &CType, place: Value) -> Result<CValue> {
    let parts = f.target().part_types(ty)?;
    let is_x87 = match ty {
        CType::Float(float) | CType::Complex(float) => {
            f.target().float_format(*float)? == Float::F80
        }
        _ => false,
    };
    Ok(match read_c_value(f, &parts, place) {
        CValue::Scalar(value) if is_x87 => clear_x87_padding(f, value).into(),
        CValue::Pair(real, imaginary) if is_x87 => {
            CValue::Pair(clear_x87_padding(f, real), clear_x87_padding(f, imaginary))
        }
        value => value,
    })
}

/// So that equal numbers have equal bits, as those returned on the x87 stack do.
fn clear_x87_padding(f: &mut Emitter, number: Value) -> Value {
    let (digits, rest) = f.ins().isplit(number);
    let exponent = f.ins().ireduce(types::I16, rest);
    let exponent = f.ins().uextend(types::I64, exponent);
    f.ins().iconcat(digits, exponent)
}
