//! The one path by which generated code reports a fault at run time.
//!
//! A failed check calls a helper, defined once a module, that writes the values into the message.
//! With Flang's runtime the report goes to its `Terminator`, like the runtime's own. Without one
//! it goes to the host's hook, if there is one, and then to standard error in the same words.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, TrapCode, Value, types};
use cranelift_module::FuncId;

use crate::abi::{CType, Prototype};
use crate::clif::control::{branch, counted_loop, exit_if, when};
use crate::clif::define::helper;
use crate::clif::index::{add, compare, integer, materialize, or, require_index, select};
use crate::clif::memory::{read, stack};
use crate::clif::symbols::{call_function, call_libc, require_machine, signature, source_file};
use crate::clif::{Address, Emitter, Flag, Index, memory, symbols, validate::require_open_block};
use crate::error::{Result, ensure};

pub(crate) const MAX_VALUES: usize = 4;
const MAX_MESSAGE: usize = 400;
/// Room for a message whose every `%` is doubled, and 20 characters for each value.
pub(crate) const BUFFER: u32 = (2 * MAX_MESSAGE + 20 * MAX_VALUES + 1) as u32;
/// Stands for a value in the stored message.
pub(crate) const MARK: char = '\x01';
/// The helper for code that has no runtime. A `Jit` has it ready, and so need not compile it.
pub(crate) const REPORTER: &str = "fortlift.report";
/// Follows a report, none of which returns.
const UNREACHED: TrapCode = TrapCode::unwrap_user(70);

impl Emitter<'_, '_> {
    /// Reports a fault at run time if `condition` is not zero, the way the library's own checks do.
    ///
    /// Each `{}` in the message, which may have 400 bytes, stands for one of up to four values.
    pub fn fail_if(
        &mut self,
        condition: impl Into<Index>,
        message: &str,
        values: &[Index],
    ) -> Result<()> {
        require_open_block(self)?;
        let failed = match condition.into() {
            Index::Value(value) => {
                require_index(self, "the condition", value.into()).map(|_| Flag::Value(value))?
            }
            Index::Constant(number) => Flag::Known(number != 0),
        };
        values
            .iter()
            .try_for_each(|value| require_index(self, "a reported value", *value).map(drop))?;
        ensure!(values.len() <= MAX_VALUES, Limit, "a report has {MAX_VALUES} values at most");
        ensure!(message.len() <= MAX_MESSAGE, Limit, "a report has {MAX_MESSAGE} bytes at most");
        ensure!(
            !message.contains(['\0', MARK]),
            ArgumentValue,
            "the message has a control character"
        );
        let places = message.matches("{}").count();
        ensure!(
            places == values.len(),
            ArgumentCount,
            "the message has {places} places for {} values",
            values.len()
        );
        report(self, failed, message, values)
    }
}

/// [`fail_if`](Emitter::fail_if) for our own messages.
pub(crate) fn report(f: &mut Emitter, failed: Flag, message: &str, values: &[Index]) -> Result<()> {
    if failed == Flag::Known(false) {
        return Ok(());
    }
    // With no back end there is no call to make.
    let reporter = require_machine(f, f.target()).is_ok().then(|| reporter(f)).transpose()?;
    exit_if(f, failed, |f| {
        if let Some(reporter) = reporter {
            let end = message.floor_char_boundary(MAX_MESSAGE);
            let mut message = message[..end].replacen(
                "{}",
                MARK.encode_utf8(&mut [0]),
                values.len().min(MAX_VALUES),
            );
            if f.codegen.runtime().is_some() {
                // The runtime takes the message as a `printf` format.
                message = message.replace('%', "%%");
            }
            let mut arguments =
                vec![f.text(message)?, source_file(f)?, materialize(f, f.line.into())];
            let padded = values.iter().copied().chain(std::iter::repeat(0.into())).take(MAX_VALUES);
            arguments.extend(padded.map(|value| materialize(f, value)));
            call_function(f, reporter, &arguments);
        }
        f.ins().trap(UNREACHED);
        Ok(())
    })
}

/// `(message, file, line, values...)`.
fn reporter(f: &mut Emitter) -> Result<FuncId> {
    let with_runtime = f.codegen.runtime().is_some();
    let name = if with_runtime { "fortlift.report.runtime" } else { REPORTER };
    helper(f, name, &signature(f, &[f.pointer; 3 + MAX_VALUES], &[]), |f, parameters| {
        let (message, file, line) = (parameters[0], parameters[1], parameters[2]);
        let message = expand(f, message, &parameters[3..])?;
        let prototype = Prototype::new([CType::Pointer, CType::Pointer, CType::I32]);
        let plan = f.codegen.plan(&prototype)?;
        let arguments = [message, file, integer(f, line.into(), types::I32)].map(Into::into);
        if with_runtime {
            f.call("_FortranAReportFatalUserError", &plan, &arguments)?;
            return Ok(Vec::new());
        }
        if let Some(hook) = symbols::hook(f, "fortlift_report", &plan.signature())? {
            let installed = compare(f, IntCC::NotEqual, hook, 0);
            when(f, installed, |f| f.call(hook, &plan, &arguments).map(drop))?;
        }
        let position = f.text(format!(":{MARK}): "))?;
        let position = expand(f, position, &[line])?;
        let (opening, newline) = (f.text("\nfatal Fortran runtime error(")?, f.text("\n")?);
        let write = if f.target().is_windows() { "_write" } else { "write" };
        for text in [opening, file, position, message, newline] {
            let arguments =
                [materialize(f, 2.into()), text, call_libc(f, "strlen", &[text], 1)?[0]];
            call_libc(f, write, &arguments, 1)?;
        }
        call_libc(f, "abort", &[], 0)
    })
}

/// A copy of a message with the values in place of its marks. Not every C library has a
/// symbol for `snprintf`.
fn expand(f: &mut Emitter, message: Value, values: &[Value]) -> Result<Value> {
    let (word, size) = (f.pointer, f.pointer.bytes());
    let (buffer, list) = (stack(f, BUFFER, 1), stack(f, size * MAX_VALUES as u32, size));
    for (position, value) in (0..).zip(values) {
        memory::write(f, *value, Address::from(list).plus(position * size));
    }
    let length = call_libc(f, "strlen", &[message], 1)?[0];
    let with_terminator = add(f, length, 1);
    counted_loop(f, with_terminator, &[buffer, list], |f, position, state| {
        let (to, next) = (state[0], state[1]);
        let from = f.ins().iadd(message, position);
        let byte = read(f, types::I8, from);
        let is_mark = Flag::Value(f.ins().icmp_imm_u(IntCC::Equal, byte, MARK as i64));
        let number = |f: &mut Emitter| {
            let value = read(f, word, next);
            Ok(vec![write_decimal(f, value, to)?, f.ins().iadd_imm_u(next, i64::from(size))])
        };
        branch(f, is_mark, &[word; 2], number, |f| {
            memory::write(f, byte, to);
            Ok(vec![f.ins().iadd_imm_u(to, 1), next])
        })
    })?;
    Ok(buffer)
}

/// Writes a signed number, and gives the address after it.
fn write_decimal(f: &mut Emitter, value: Value, to: Value) -> Result<Value> {
    let minus = f.ins().iconst(types::I8, i64::from(b'-'));
    memory::write(f, minus, to);
    let negative = compare(f, IntCC::SignedLessThan, value, 0);
    let sign = select(f, negative, 1, 0);
    let start = add(f, to, sign);
    let (start, magnitude) = (materialize(f, start), f.ins().iabs(value));
    let highest = materialize(f, 10_i64.pow(18).into());
    let state = counted_loop(f, 19.into(), &[start, highest], |f, _, state| {
        let (to, power) = (state[0], state[1]);
        let leading = f.ins().udiv(magnitude, power);
        let digit = f.ins().urem_imm_u(leading, 10);
        let digit = f.ins().iadd_imm_u(digit, i64::from(b'0'));
        let digit = f.ins().ireduce(types::I8, digit);
        memory::write(f, digit, to);
        // A leading zero is overwritten by what follows it.
        let (begun, last) =
            (compare(f, IntCC::NotEqual, leading, 0), compare(f, IntCC::Equal, power, 1));
        let kept = or(f, begun, last);
        let step = select(f, kept, 1, 0);
        let next = add(f, to, step);
        Ok(vec![materialize(f, next), f.ins().udiv_imm_u(power, 10)])
    })?;
    Ok(state[0])
}
