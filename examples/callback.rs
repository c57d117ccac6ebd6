//! A Fortran module that takes assumed-shape arrays and calls back into generated code.
//!
//! `callback.f90` is compiled with `$FC`, which may be a Flang or, by default, gfortran.

use std::{env, error::Error, path::Path, process::Command};

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::host::{FlangRuntime, Jit, Library};
use fortlift::procedure::{Compiler, Dummy, Interface};
use fortlift::{ElementType as E, Intent, Scalar, Subscript};

/// Has Fortran integrate an oscillator whose equations are generated here.
pub fn main() -> Result<(), Box<dyn Error>> {
    let (compiler, library) = compile(&env::var("FC").unwrap_or("gfortran".into()))?;
    let vector = |name, intent| Dummy::new(name, E::REAL8).assumed_shape(1).intent(intent);
    let oscillator = Interface::external(compiler, "oscillator")
        .dummy(vector("y", Intent::In))
        .dummy(vector("slope", Intent::Out));
    let advance = Interface::module(compiler, "steps", "advance")
        .dummy(Dummy::procedure("f", &oscillator))
        .dummy(vector("y", Intent::InOut))
        .dummy(Dummy::new("step", E::REAL8).intent(Intent::In))
        .dummy(Dummy::new("count", E::INTEGER4).intent(Intent::In));

    let mut jit = Jit::new()?.with_library(&library);
    // slope = [y(2), -y(1)]
    jit.define_procedure(&oscillator, |f, dummies| {
        for (to, from, sign) in [(1, 2, 1.0), (2, 1, -1.0)] {
            let to = f.section(dummies.view("slope")?, [to])?;
            let from = f.section(dummies.view("y")?, [from])?;
            let (value, sign) = (f.get(&from)?.value(), f.ins().f64const(sign));
            let value = f.ins().fmul(value, sign);
            f.set(&to, Scalar::new(E::REAL8, value))?;
        }
        Ok(None)
    })?;
    // call advance(oscillator, state(::2), 0.5d0, 3)
    let id = jit.define("run", &Prototype::new([CType::Pointer]), |f, arguments| {
        let state = f.embox(arguments[0].scalar()?, E::REAL8, [3])?;
        let y = f.section(&state, [Subscript::triplet(1, 3, 2)])?;
        let (code, step) = (f.entry_point(&oscillator)?, f.ins().f64const(0.5));
        f.call_procedure(&advance, &[code.into(), (&y).into(), step.into(), 3.into()])?;
        Ok(None)
    })?;

    let mut state = [1.0, 99.0, 0.0];
    // SAFETY: the function takes three numbers.
    unsafe { jit.function::<fn(*mut f64) -> ()>(id)?.call(state.as_mut_ptr()) };
    println!("{compiler:?}: {state:?}");
    Ok(())
}

fn compile(program: &str) -> Result<(Compiler, Library), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let run = |program: &str, arguments: &[&str]| -> Result<(), Box<dyn Error>> {
        let status = Command::new(program).args(arguments).current_dir(&directory).status()?;
        status.success().then_some(()).ok_or(format!("{program}: {status}").into())
    };
    std::fs::write(directory.path().join("steps.f90"), include_str!("callback.f90"))?;
    run(program, &["-c", "-fPIC", "steps.f90"])?;
    // `flang -shared` would put a second runtime in the library.
    let is_flang =
        Path::new(program).file_name().is_some_and(|name| name.to_string_lossy().contains("flang"));
    run(if is_flang { "cc" } else { program }, &["-shared", "steps.o", "-o", "steps.so"])?;
    let path = directory.path().join("steps.so");
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe {
        match is_flang {
            true => (Compiler::Flang, FlangRuntime::discover()?.load_library(path)?),
            false => (Compiler::Gfortran, Library::open(path)?),
        }
    })
}
