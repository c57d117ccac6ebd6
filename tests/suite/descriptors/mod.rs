//! Descriptors, against Flang, its C header and naive models.

mod addresses;
mod cases;
mod chain;
mod checks;
mod emit;
mod errors;
mod fortran;
mod header;
mod hosts;
mod machines;
mod model;
mod oracle;

use std::{fs, process::Command};

use fortlift::cranelift_codegen::ir::{AbiParam, Function, InstBuilder, MemFlagsData, Type, Value};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::{CValue, Codegen, Emitter, Target, host::Object};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    addresses::register(suite);
    cases::register(suite);
    checks::register(suite);
    errors::register(suite);
    header::register(suite);
    hosts::register(suite);
    machines::register(suite);
    oracle::register(suite);
}

const DATA: MemFlagsData = MemFlagsData::new();

fn scalars<const N: usize>(arguments: &[CValue]) -> [Value; N] {
    std::array::from_fn(|position| arguments[position].scalar().expect("a scalar"))
}

/// The IR of a function for any target, even one that has no back end. `body` gives its results.
fn function(
    codegen: &Codegen,
    parameters: &[Type],
    results: &[Type],
    body: impl FnOnce(&mut Emitter, &[Value]) -> fortlift::Result<Vec<Value>>,
) -> Outcome<Function> {
    let (mut object, mut function) = (Object::new(&Target::host()?)?, Function::new());
    function.signature.params.extend(parameters.iter().copied().map(AbiParam::new));
    function.signature.returns.extend(results.iter().copied().map(AbiParam::new));
    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let arguments = builder.block_params(entry).to_vec();
    let results = body(&mut codegen.emitter(object.module(), &mut builder), &arguments)?;
    builder.ins().return_(&results);
    Ok(function)
}

/// Where an object file runs: here, or on a machine under qemu.
#[derive(Clone, Copy)]
struct Place(Option<Machine>);

impl Place {
    /// Registers a test for each machine that has a back end.
    fn register(suite: &mut Suite, module: &str, name: &str, test: fn(Self) -> Outcome) {
        suite.add(module, &format!("{name}_here"), &[GCC, CFI_HEADER], move || test(Self(None)));
        for (isa, machine) in [("aarch64", AARCH64), ("riscv64", RISCV64), ("s390x", S390X)] {
            let needs = [machine.gcc, machine.qemu, CFI_HEADER];
            suite.add(module, &format!("{name}_on_{isa}"), &needs, move || {
                test(Self(Some(machine)))
            });
        }
    }

    fn target(self) -> fortlift::Result<Target> {
        self.0.map_or_else(Target::host, |machine| machine.triple.parse())
    }

    /// Links the object with a C program, with no executable stack, and gives what that prints.
    fn run(self, object: Object, main: &str) -> Outcome<String> {
        let directory = tempfile::tempdir()?;
        fs::write(directory.path().join("case.o"), object.finish()?)?;
        fs::write(directory.path().join("main.c"), main)?;
        let strict = "-Wl,-z,text,--warn-execstack,--fatal-warnings";
        let mut gcc = self.0.map_or(GCC, |machine| machine.gcc).command();
        gcc.current_dir(&directory).args([
            "-include",
            CFI_HEADER.path,
            "-pthread",
            "-fPIE",
            "-pie",
        ]);
        output(gcc.args([strict, "main.c", "case.o"]))?;
        let program = directory.path().join("a.out");
        output(&mut self.0.map_or_else(|| Command::new(&program), |it| it.command(&program)))
    }
}
