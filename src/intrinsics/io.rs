//! `READ` and `WRITE`, list-directed or formatted, on a unit or an internal file.

use std::{fmt, marker::PhantomData};

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types};

use super::invoke::{Argument, Invocation, invocation, invoke, invoke_for_value, object};
use super::{operand, operand::DataObject};
use crate::call::CValue;
use crate::clif::control::{branch, continue_in, jump, when};
use crate::clif::heap::free_object;
use crate::clif::index::{compare, materialize, subtract};
use crate::clif::memory::{read, write};
use crate::clif::symbols::{require_machine, source_file};
use crate::clif::{Address, Emitter, Flag, validate::require_open_block};
use crate::descriptor::{Actual, Scalar, View, view::check_extents};
use crate::error::{Result, ensure, error};
use crate::types::{Category, ElementType};

/// Of `IoErrorHandler::ioMsg_`, in the state of a statement on a 64-bit machine.
const MESSAGE_OFFSET: u32 = 24;
/// The last release that is known to keep it there.
const LAST_KNOWN_STATE: u32 = 23;
/// More bytes than a statement's state has.
const MAX_STATE: u32 = 1 << 16;

/// A `READ` or `WRITE` statement. Nothing is checked or emitted before `emit`.
///
/// It is list-directed unless it has a [`format`](Self::format). Without [`iostat`](Self::iostat),
/// an error or the end of the file is a run-time report.
///
/// ```
/// use fortlift::{Emitter, Result, Scalar, View};
///
/// fn echo(f: &mut Emitter, x: &View) -> Result<Scalar> {
///     let status = f.read_from("1.5 2.5").item(x).iostat().emit()?;
///     f.write_to(6).format("(A, *(F6.2))").item("x =").item(x).emit()?;
///     Ok(status)
/// }
/// ```
#[must_use = "a statement does nothing until `emit` is called"]
pub struct IoStatement<'e, 'a, 'f, R> {
    emitter: &'e mut Emitter<'a, 'f>,
    statement: Statement<'e>,
    result: PhantomData<R>,
}

#[derive(Debug)]
struct Statement<'v> {
    reads: bool,
    unit: Actual<'v>,
    format: Actual<'v>,
    advances: bool,
    has_status: bool,
    message: Option<&'v View>,
    items: Vec<Actual<'v>>,
}

/// The calls of a statement that has been checked.
struct Calls<'v> {
    /// Those whose extents must be checked before the unit is locked.
    views: Vec<&'v View>,
    /// The test of a unit number that is wider than the runtime's.
    range: Option<Invocation<'v>>,
    begin: Invocation<'v>,
    handlers: Option<Invocation<'v>>,
    /// Each gives false after an error.
    transfers: Vec<Invocation<'v>>,
    message: Option<Invocation<'v>>,
    /// Whether the runtime may make a copy of the message that it never frees.
    leaks_message: bool,
    end: Invocation<'v>,
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// `READ(unit, *)`. The unit is an integer, a character scalar or array, or [`Actual::Absent`]
    /// for `*`.
    pub fn read_from<'e>(&'e mut self, unit: impl Into<Actual<'e>>) -> IoStatement<'e, 'a, 'f, ()> {
        let mut reading = self.write_to(unit);
        reading.statement.reads = true;
        reading
    }

    /// `WRITE(unit, *)`. The unit is an integer, a view of a character scalar or array, or
    /// [`Actual::Absent`] for `*`.
    pub fn write_to<'e>(&'e mut self, unit: impl Into<Actual<'e>>) -> IoStatement<'e, 'a, 'f, ()> {
        let statement = Statement {
            reads: false,
            unit: unit.into(),
            format: Actual::Absent,
            advances: true,
            has_status: false,
            message: None,
            items: Vec::new(),
        };
        IoStatement { emitter: self, statement, result: PhantomData }
    }
}

impl<'e, 'a, 'f, R> IoStatement<'e, 'a, 'f, R> {
    /// `FMT`: text, or a default character scalar or array.
    pub fn format(mut self, format: impl Into<Actual<'e>>) -> Self {
        self.statement.format = format.into();
        self
    }

    /// `ADVANCE`. Only a formatted statement on a unit can leave its record open.
    pub fn advance(mut self, advance: bool) -> Self {
        self.statement.advances = advance;
        self
    }

    /// Adds an item to the list. A `READ` takes only views. A bare integer value is an integer: give
    /// a logical one as a [`Scalar`].
    pub fn item(mut self, item: impl Into<Actual<'e>>) -> Self {
        self.statement.items.push(item.into());
        self
    }

    /// `IOMSG`: a default character scalar, which is set only after an error or the end of the file.
    pub fn iomsg(mut self, message: &'e View) -> Self {
        self.statement.message = Some(message);
        self
    }

    /// `IOSTAT`: `emit` then gives an `INTEGER(4)` that is 0, negative at the end of the file or
    /// record, or positive after an error. Items after the one that failed are left alone.
    pub fn iostat(self) -> IoStatement<'e, 'a, 'f, Scalar> {
        let statement = Statement { has_status: true, ..self.statement };
        IoStatement { emitter: self.emitter, statement, result: PhantomData }
    }

    fn run(self) -> Result<Value> {
        let name = if self.statement.reads { "READ" } else { "WRITE" };
        let calls = plan_io(self.emitter, &self.statement).map_err(|error| error.within(name))?;
        calls.views.iter().try_for_each(|view| check_extents(self.emitter, name, view))?;
        emit_io(self.emitter, calls)
    }
}

impl IoStatement<'_, '_, '_, ()> {
    /// Checks the statement and emits it.
    pub fn emit(self) -> Result<()> {
        self.run().map(drop)
    }
}

impl IoStatement<'_, '_, '_, Scalar> {
    /// Checks the statement, emits it and gives its `IOSTAT`.
    pub fn emit(self) -> Result<Scalar> {
        self.run().map(|status| Scalar::new(ElementType::INTEGER4, status))
    }
}

impl<R> fmt::Debug for IoStatement<'_, '_, '_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.statement.fmt(f)
    }
}

fn truth<'v>(truth: bool) -> Option<Argument<'v>> {
    object(DataObject::Index(ElementType::LOGICAL1, i64::from(truth).into()))
}

/// The arguments for a string that is passed by its address and length.
fn text<'v>(
    [address, length]: [&'static str; 2],
    string: Option<DataObject<'v>>,
) -> [(&'static str, Option<Argument<'v>>); 2] {
    [(address, object(string)), (length, string.map(Argument::Length))]
}

fn require_item(item: DataObject, reads: bool) -> Result<()> {
    let DataObject::View(view) = item else {
        ensure!(!reads, ArgumentType, "it must be a view, to be read into");
        return Ok(());
    };
    ensure!(
        view.category() != Category::Derived || view.type_info() != 0.into(),
        ArgumentType,
        "a derived type needs its type information; see `Element::derived`"
    );
    Ok(())
}

/// Emits nothing.
fn plan_io<'v>(f: &Emitter, statement: &Statement<'v>) -> Result<Calls<'v>> {
    require_open_block(f)?;
    require_machine(f, f.target())?;
    let Statement { reads, advances, has_status, .. } = *statement;
    let mut views = Vec::new();
    let mut operand = |what: &str, actual| -> Result<_> {
        let operand =
            operand::operand(f, actual, ElementType::INTEGER4).map_err(|e| e.within(what))?;
        if let Some(DataObject::View(view)) = operand {
            view.require_shape(what)?;
            views.push(view);
        }
        Ok(operand)
    };
    let (unit, format) = (operand("UNIT", statement.unit)?, operand("FMT", statement.format)?);
    let message = operand("IOMSG", statement.message.map_or(Actual::Absent, Actual::View))?;
    ensure!(
        message.is_none_or(|text| text.ty() == ElementType::CHARACTER1 && text.rank() == 0),
        ArgumentType,
        "IOMSG must be a default character scalar"
    );
    let begin = beginning(f, reads, unit, format)?;

    let mut transfers = Vec::with_capacity(statement.items.len());
    let number = unit.filter(|unit| unit.category() == Category::Integer);
    if !advances {
        ensure!(
            format.is_some() && number.is_some() == unit.is_some(),
            ArgumentValue,
            "ADVANCE needs a format, and a unit that is not an internal file"
        );
        let no = text(["text", "length"], Some(DataObject::Text("NO")));
        transfers.push(invocation(f, "ioSetAdvance", &no)?);
    }
    let entry = if reads { "ioInputDescriptor" } else { "ioOutputDescriptor" };
    for (position, item) in (1..).zip(&statement.items) {
        let what = format!("item {position}");
        let item =
            operand(&what, *item)?.ok_or_else(|| error!(ArgumentCount, "{what} is absent"))?;
        require_item(item, reads).map_err(|error| error.within(what))?;
        transfers.push(invocation(f, entry, &[("item", object(item))])?);
    }

    let range = number.filter(|unit| unit.ty().kind() > 4).map(|unit| {
        let [address, length] = text(["io_msg", "io_msg_length"], message);
        invocation(
            f,
            &format!("ioCheckUnitNumberInRange{}", 8 * u32::from(unit.ty().kind())),
            &[("unit", object(unit)), ("handle_error", truth(has_status)), address, length],
        )
    });
    let handlers = [("has_io_stat", truth(true)), ("has_io_msg", truth(message.is_some()))];
    let handlers = has_status.then(|| invocation(f, "ioEnableHandlers", &handlers));
    let message = message.map(|_| invocation(f, "ioGetIoMsg", &text(["text", "length"], message)));
    Ok(Calls {
        views,
        range: range.transpose()?,
        begin,
        handlers: handlers.transpose()?,
        transfers,
        leaks_message: has_status && message.is_some() && unit.is_some() && number.is_none(),
        message: message.transpose()?,
        end: invocation(f, "ioEndIoStatement", &[])?,
    })
}

fn beginning<'v>(
    f: &Emitter,
    reads: bool,
    unit: Option<DataObject<'v>>,
    format: Option<DataObject<'v>>,
) -> Result<Invocation<'v>> {
    let (place, parameter) = match unit.map(|unit| (unit.category(), unit.rank())) {
        None | Some((Category::Integer, 0)) => ("External", "unit"),
        Some((Category::Character, _)) => ("InternalArray", "internal"),
        _ => return Err(error!(ArgumentType, "UNIT must be an integer scalar or a character")),
    };
    ensure!(
        reads || !matches!(unit, Some(DataObject::Text(_))),
        ArgumentType,
        "constant text cannot be written to"
    );
    ensure!(
        format.is_none_or(|format| format.ty() == ElementType::CHARACTER1),
        ArgumentType,
        "FMT must be a default character"
    );
    let mut arguments = vec![(parameter, object(unit))];
    match format {
        Some(array) if array.rank() > 0 => arguments.extend([
            ("format", Some(Argument::Zero)),
            ("format_length", Some(Argument::Zero)),
            ("format_descriptor", object(array)),
        ]),
        _ => arguments.extend(text(["format", "format_length"], format)),
    }
    let style = if format.is_some() { "Formatted" } else { "List" };
    let direction = if reads { "Input" } else { "Output" };
    invocation(f, &format!("ioBegin{place}{style}{direction}"), &arguments)
}

/// Gives the status.
fn emit_io(f: &mut Emitter, calls: Calls) -> Result<Value> {
    let Calls { range, begin, handlers, transfers, message, leaks_message, end, .. } = calls;
    let range = range.map(|call| io_call(f, call, Actual::Absent)).transpose()?;
    let in_range = range.map_or(Flag::Known(true), |bad| compare(f, IntCC::Equal, bad, 0));
    let statement = |f: &mut Emitter| {
        let statement = io_call(f, begin, Actual::Absent)?;
        let cookie = statement.into();
        let exit = handlers.is_some().then(|| f.builder.create_block());
        handlers.map(|call| invoke(f, call, cookie)).transpose()?;
        for transfer in transfers {
            let succeeded = io_call(f, transfer, cookie)?;
            if let Some(exit) = exit {
                let next = f.builder.create_block();
                f.ins().brif(succeeded, next, &[], exit, &[]);
                continue_in(f, next);
            }
        }
        if let Some(exit) = exit {
            jump(f, exit, &[]);
            continue_in(f, exit);
        }
        message.map(|call| invoke(f, call, cookie)).transpose()?;
        if leaks_message {
            free_message(f, statement)?;
        }
        Ok(vec![io_call(f, end, cookie)?])
    };
    Ok(branch(f, in_range, &[types::I32], statement, |_| Ok(Vec::from_iter(range)))?[0])
}

/// Ending a statement on an internal file frees its state without running the destructor, and
/// no entry releases the message. The cookie lies in that state and begins with its address. The
/// state begins with the source file's name, which shows that it is laid out as expected.
fn free_message(f: &mut Emitter, cookie: Value) -> Result<()> {
    let is_known = f.codegen.runtime().is_some_and(|it| it.version() <= LAST_KNOWN_STATE);
    if !is_known {
        return Ok(());
    }
    let (state, file) = (read(f, f.pointer, cookie), source_file(f)?);
    let distance = subtract(f, cookie, state);
    let is_within = compare(f, IntCC::UnsignedLessThan, distance, MAX_STATE);
    when(f, is_within, |f| {
        let first = read(f, f.pointer, state);
        let is_expected = compare(f, IntCC::Equal, first, file);
        when(f, is_expected, |f| {
            let field = Address::from(state).plus(MESSAGE_OFFSET);
            let (message, null) = (read(f, f.pointer, field), materialize(f, 0.into()));
            write(f, null, field);
            free_object(f, message)
        })
    })
}

fn io_call(f: &mut Emitter, call: Invocation, cookie: Actual) -> Result<Value> {
    invoke_for_value(f, call, cookie).and_then(CValue::scalar)
}
