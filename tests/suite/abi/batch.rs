//! Builds and runs a batch of prototypes: our code, each compiler's, and `driver.c` between them.

use std::{ffi::CString, ffi::c_char, fmt::Write, fs, path::Path, process::Command};

use fortlift::abi::{CType, CallPlan, Convention, Float, Prototype};
use fortlift::host::{Jit, Library, Object};
use fortlift::{Abi, Target};

use super::platforms::{Compiler, Platform};
use super::signatures::{inputs, output};
use super::{c, fortran, ours, pieces};
use crate::support::{self, Outcome};

pub struct Batch<'b> {
    pub platform: &'b Platform,
    pub compilers: &'b [Compiler],
    pub prototypes: &'b [Prototype],
    /// Whether the compilers and Cranelift optimise.
    pub optimised: bool,
}

impl Batch<'_> {
    /// Fails unless every byte arrives.
    pub fn run(&self) -> Outcome {
        let folder = tempfile::tempdir()?;
        let (directory, target) = (folder.path(), self.platform.target()?);
        let convention =
            if self.compilers == [Compiler::Flang] { Convention::Flang } else { Convention::C };
        let plans =
            self.prototypes.iter().map(|prototype| CallPlan::new(&target, convention, prototype));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;

        let (mut objects, mut callees, mut callers) = (Vec::new(), 0, 0);
        for &compiler in self.compilers {
            let cases = plans.iter().enumerate();
            let cases: Vec<_> =
                cases.filter(|(_, case)| self.platform.is_judged_by(compiler, case)).collect();
            objects.push(self.compile(directory, &target, compiler, &cases)?);
            for (_, case) in cases {
                let excused = self.platform.excused(compiler, case);
                callees += usize::from(!excused.callee);
                callers += usize::from(!excused.caller);
            }
        }
        fs::write(directory.join("driver.h"), include_str!("driver.h"))?;
        fs::write(
            directory.join("driver.c"),
            [include_str!("driver.c"), &self.table(&plans)?].concat(),
        )?;
        let widens = format!("-DWIDENS={}", u8::from(convention == Convention::C));
        // Where there is no back end, the ABI does not align a struct that lies on the stack.
        let has_back_end = !matches!(target.abi(), Abi::I386 | Abi::Ppc64le);
        let aligns = format!("-DALIGNS={}", u8::from(has_back_end));
        let gcc = || {
            let mut gcc = self.platform.command(Compiler::Gcc);
            gcc.current_dir(directory);
            gcc
        };
        support::output(gcc().args(["-c", "driver.c", &widens, &aligns]))?;
        objects.push("driver.o".into());

        if has_back_end {
            self.run_cranelift(directory, &plans, gcc().args(&objects))?;
            self.judge(directory, &plans, callees + callers)?;
        }
        fs::write(directory.join("pieces.c"), pieces::source(&plans)?)?;
        self.link_and_run(directory, gcc().args(&objects).arg("pieces.c"))?;
        Ok(self.judge(directory, &plans, callees).map_err(|error| format!("by pieces: {error}"))?)
    }

    fn compile(
        &self,
        directory: &Path,
        target: &Target,
        compiler: Compiler,
        cases: &[(usize, &CallPlan)],
    ) -> Outcome<String> {
        let name = compiler.name();
        let (file, source) = match compiler {
            Compiler::Flang => (format!("{name}.f90"), fortran::source(cases)?),
            _ => (format!("{name}.c"), c::source(target, name, cases)?),
        };
        fs::write(directory.join(&file), source)?;
        let level = if self.optimised { "-O1" } else { "-O0" };
        support::output(
            self.platform.command(compiler).current_dir(directory).args([level, "-c", &file]),
        )?;
        Ok(format!("{name}.o"))
    }

    fn run_cranelift(&self, directory: &Path, plans: &[CallPlan], gcc: &mut Command) -> Outcome {
        // Two compilers share our callers, which must then go through a pointer.
        let symbol = |number: usize| match *self.compilers {
            [only] if self.platform.is_judged_by(only, &plans[number]) => {
                Some(symbol(only, "callee", number))
            }
            _ => None,
        };
        let flags = match self.optimised {
            true => [("opt_level", "speed"), ("enable_verifier", "true")],
            false => [("opt_level", "none"), ("enable_verifier", "false")],
        };
        if let Some(machine) = self.platform.machine {
            let mut object = Object::with_flags(&machine.triple.parse()?, &flags)?;
            ours::define(object.module(), plans, &symbol)?;
            fs::write(directory.join("ours.o"), object.finish()?)?;
            return self.link_and_run(directory, gcc.arg("ours.o"));
        }
        support::output(gcc.args(["-shared", "-Wl,-Bsymbolic", "-o", "theirs.so"]))?;
        // SAFETY: the generated sources have no initialisers.
        let library = unsafe { Library::open(directory.join("theirs.so")) }?;
        let mut jit = Jit::with_flags(&flags)?.with_library(&library);
        let table = ours::define(jit.module(), plans, &symbol)?;
        let (table, run) = (jit.data_address(table)?, library.symbol("run").ok_or("no driver")?);
        let report = CString::new(directory.join("report").into_os_string().into_encoded_bytes())?;
        // SAFETY: this is the type of `run` in `driver.c`, and it makes the calls in a child.
        let run: extern "C" fn(*const u8, *const c_char) -> i32 =
            unsafe { std::mem::transmute(run) };
        run(table, report.as_ptr());
        Ok(())
    }

    fn link_and_run(&self, directory: &Path, gcc: &mut Command) -> Outcome {
        support::output(gcc.args(["-o", "program"]))?;
        let program = directory.join("program");
        let mut command = (self.platform.machine)
            .map_or_else(|| Command::new(&program), |machine| machine.command(&program));
        command.current_dir(directory).arg("report").status()?;
        Ok(())
    }

    /// The report must hold the number of calls and nothing else.
    fn judge(&self, directory: &Path, plans: &[CallPlan], calls: usize) -> Outcome {
        let report = fs::read_to_string(directory.join("report"))?;
        fs::remove_file(directory.join("report"))?;
        if report == format!("{calls} calls\n") {
            return Ok(());
        }
        let mut faults = Vec::new();
        for line in report.lines() {
            if let [number, compiler, fault] = line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                let compiler = self.compilers[compiler.parse::<usize>()?].name();
                faults.push((&plans[number.parse::<usize>()?], compiler, fault));
            }
        }
        let last = report.lines().last().unwrap_or_default();
        let mut text =
            format!("{} faults in {calls} calls; the report ends `{last}`", faults.len());
        faults.dedup_by_key(|(plan, compiler, _)| (plan.prototype(), *compiler));
        faults.sort_by_cached_key(|(plan, ..)| plan.prototype().to_string().len());
        for (plan, compiler, fault) in faults.iter().take(12) {
            write!(text, "\n{compiler}, {fault}: {}", plan.prototype())?;
        }
        faults.iter().take(1).try_for_each(|(plan, ..)| write!(text, "\n{plan}"))?;
        Err(text.into())
    }

    /// The `tests` of `driver.h`.
    fn table(&self, plans: &[CallPlan]) -> Outcome<String> {
        let (mut declarations, mut rows) = (String::new(), String::new());
        for (number, plan) in plans.iter().enumerate() {
            let (prototype, target) = (plan.prototype(), plan.target());
            write!(rows, "{{{}, (const char *const[]){{", inputs(prototype).count() + 1)?;
            for ty in inputs(prototype).map(Some).chain([output(prototype)]) {
                let mask = ty.map(|ty| mask(target, ty, true)).transpose()?.unwrap_or_default();
                write!(rows, "\"{}\",", String::from_utf8(mask)?)?;
            }
            rows += "}, {";
            for &compiler in self.compilers {
                let excused = self.platform.excused(compiler, plan);
                let sides = [("caller", !excused.caller), ("callee", !excused.callee)];
                let [caller, callee] = sides.map(|(side, exists)| {
                    let name = exists.then(|| symbol(compiler, side, number));
                    declarations.extend(name.iter().map(|name| format!("function {name};")));
                    name.unwrap_or("0".into())
                });
                write!(rows, "{{{caller}, {callee}}},")?;
            }
            rows += "}},\n";
        }
        Ok(format!("{declarations}\nconst struct test tests[] = {{\n{rows}{{0}}}};\n"))
    }
}

fn symbol(compiler: Compiler, side: &str, number: usize) -> String {
    format!(
        "{}_{side}_{number}{}",
        compiler.name(),
        if compiler == Compiler::Flang { "_" } else { "" }
    )
}

/// A letter for each byte, as `driver.h` explains.
pub fn mask(target: &Target, ty: &CType, whole: bool) -> Outcome<Vec<u8>> {
    let size = target.layout(ty)?.size as usize;
    let x86 = matches!(target.abi(), Abi::X64SystemV | Abi::X64Windows | Abi::I386);
    let plain = if *ty == CType::Bool { b'b' } else { b'x' };
    let letter = c::narrow_letter(ty).filter(|_| whole).unwrap_or(plain);
    let mut letters = vec![letter; size];
    match ty {
        CType::Struct(fields) => {
            letters.fill(b'.');
            for ((field, count), offset) in
                fields.fields().iter().zip(target.field_offsets(fields)?)
            {
                let inner = mask(target, field, false)?.repeat(*count as usize);
                // Where a union's fields overlap, `x` wins over `b`, and that over padding.
                let places = letters[offset as usize..].iter_mut();
                places.zip(inner).for_each(|(letter, own)| *letter = own.max(*letter));
            }
        }
        CType::Complex(float) => letters = mask(target, &CType::Float(*float), false)?.repeat(2),
        CType::Float(Float::LongDouble) if x86 && size > 8 => letters[10..].fill(b'.'),
        // Fortran makes the pair from a substring's bounds, so neither number may be negative or huge.
        CType::Character => {
            [0, size / 2 - 1, size / 2, size - 1].iter().for_each(|&end| letters[end] = b'b')
        }
        _ => {}
    }
    Ok(letters)
}
