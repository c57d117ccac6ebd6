//! The one path by which generated code reports a fault at run time.
//!
//! A failed check calls a helper, defined once a module, that writes the values into the message.
//! With Flang's runtime the report goes to its `Terminator`, like the runtime's own. Without one
//! it goes to the host's hook, if there is one, and then to standard error in the same words.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, TrapCode, Value, types};
use cranelift_module::FuncId;

use crate::abi::{CType, Prototype};
use crate::clif::{Address, Emitter, Flag, Index};
use crate::error::{Result, ensure};

const MAX_VALUES: usize = 4;
const MAX_MESSAGE: usize = 400;
/// Room for a message whose every `%` is doubled, and 20 characters for each value.
const BUFFER: u32 = (2 * MAX_MESSAGE + 20 * MAX_VALUES + 1) as u32;
/// Stands for a value in the stored message.
const MARK: char = '\x01';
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
        self.require_open_block()?;
        let failed = match condition.into() {
            Index::Value(value) => {
                self.require_index("the condition", value.into()).map(|_| Flag::Value(value))?
            }
            Index::Constant(number) => Flag::Known(number != 0),
        };
        values
            .iter()
            .try_for_each(|value| self.require_index("a reported value", *value).map(drop))?;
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
        self.report(failed, message, values)
    }

    /// [`fail_if`](Self::fail_if) for our own messages.
    pub(crate) fn report(&mut self, failed: Flag, message: &str, values: &[Index]) -> Result<()> {
        if failed == Flag::Known(false) {
            return Ok(());
        }
        // With no back end there is no call to make.
        let reporter =
            self.require_machine(self.target()).is_ok().then(|| self.reporter()).transpose()?;
        let (cold, after) = (self.builder.create_block(), self.builder.create_block());
        let failed = self.truth(failed);
        self.ins().brif(failed, cold, &[], after, &[]);
        self.builder.set_cold_block(cold);
        self.continue_in(cold);
        if let Some(reporter) = reporter {
            let end = message.floor_char_boundary(MAX_MESSAGE);
            let mut message = message[..end].replacen(
                "{}",
                MARK.encode_utf8(&mut [0]),
                values.len().min(MAX_VALUES),
            );
            if self.codegen.runtime().is_some() {
                // The runtime takes the message as a `printf` format.
                message = message.replace('%', "%%");
            }
            let mut arguments =
                vec![self.text(message)?, self.source_file()?, self.materialize(self.line.into())];
            let padded = values.iter().copied().chain(std::iter::repeat(0.into())).take(MAX_VALUES);
            arguments.extend(padded.map(|value| self.materialize(value)));
            self.call_function(reporter, &arguments);
        }
        self.ins().trap(UNREACHED);
        self.continue_in(after);
        Ok(())
    }

    /// `(message, file, line, values...)`.
    fn reporter(&mut self) -> Result<FuncId> {
        let with_runtime = self.codegen.runtime().is_some();
        let name = if with_runtime { "fortlift.report.runtime" } else { "fortlift.report" };
        self.helper(name, &self.signature(&[self.pointer; 3 + MAX_VALUES], &[]), |f, parameters| {
            let (message, file, line) = (parameters[0], parameters[1], parameters[2]);
            let message = f.expand(message, &parameters[3..])?;
            let prototype = Prototype::new([CType::Pointer, CType::Pointer, CType::I32]);
            let plan = f.codegen.plan(&prototype)?;
            let arguments = [message, file, f.integer(line.into(), types::I32)].map(Into::into);
            if with_runtime {
                f.call("_FortranAReportFatalUserError", &plan, &arguments)?;
                return Ok(Vec::new());
            }
            if let Some(hook) = f.hook("fortlift_report", &plan.signature())? {
                let installed = f.compare(IntCC::NotEqual, hook, 0);
                f.when(installed, |f| f.call(hook, &plan, &arguments).map(drop))?;
            }
            let position = f.text(format!(":{MARK}): "))?;
            let position = f.expand(position, &[line])?;
            let (opening, newline) = (f.text("\nfatal Fortran runtime error(")?, f.text("\n")?);
            let write = if f.target().is_windows() { "_write" } else { "write" };
            for text in [opening, file, position, message, newline] {
                let arguments =
                    [f.materialize(2.into()), text, f.call_libc("strlen", &[text], 1)?[0]];
                f.call_libc(write, &arguments, 1)?;
            }
            f.call_libc("abort", &[], 0)
        })
    }

    /// A copy of a message with the values in place of its marks. `snprintf` is variadic, so
    /// Cranelift cannot call it.
    fn expand(&mut self, message: Value, values: &[Value]) -> Result<Value> {
        let (word, size) = (self.pointer, self.pointer.bytes());
        let (buffer, list) = (self.stack(BUFFER, 1), self.stack(size * MAX_VALUES as u32, size));
        for (position, value) in (0..).zip(values) {
            self.write(*value, Address::from(list).plus(position * size));
        }
        let length = self.call_libc("strlen", &[message], 1)?[0];
        let with_terminator = self.add(length, 1);
        self.counted_loop(with_terminator, &[buffer, list], |f, position, state| {
            let (to, next) = (state[0], state[1]);
            let from = f.ins().iadd(message, position);
            let byte = f.read(types::I8, from);
            let is_mark = Flag::Value(f.ins().icmp_imm_u(IntCC::Equal, byte, MARK as i64));
            let number = |f: &mut Self| {
                let value = f.read(word, next);
                Ok(vec![f.write_decimal(value, to)?, f.ins().iadd_imm_u(next, i64::from(size))])
            };
            f.branch(is_mark, &[word; 2], number, |f| {
                f.write(byte, to);
                Ok(vec![f.ins().iadd_imm_u(to, 1), next])
            })
        })?;
        Ok(buffer)
    }

    /// Writes a signed number, and gives the address after it.
    fn write_decimal(&mut self, value: Value, to: Value) -> Result<Value> {
        let minus = self.ins().iconst(types::I8, i64::from(b'-'));
        self.write(minus, to);
        let negative = self.compare(IntCC::SignedLessThan, value, 0);
        let sign = self.select(negative, 1, 0);
        let start = self.add(to, sign);
        let (start, magnitude) = (self.materialize(start), self.ins().iabs(value));
        let highest = self.materialize(10_i64.pow(18).into());
        let state = self.counted_loop(19.into(), &[start, highest], |f, _, state| {
            let (to, power) = (state[0], state[1]);
            let leading = f.ins().udiv(magnitude, power);
            let digit = f.ins().urem_imm_u(leading, 10);
            let digit = f.ins().iadd_imm_u(digit, i64::from(b'0'));
            let digit = f.ins().ireduce(types::I8, digit);
            f.write(digit, to);
            // A leading zero is overwritten by what follows it.
            let (begun, last) =
                (f.compare(IntCC::NotEqual, leading, 0), f.compare(IntCC::Equal, power, 1));
            let kept = f.or(begun, last);
            let step = f.select(kept, 1, 0);
            let next = f.add(to, step);
            Ok(vec![f.materialize(next), f.ins().udiv_imm_u(power, 10)])
        })?;
        Ok(state[0])
    }
}
