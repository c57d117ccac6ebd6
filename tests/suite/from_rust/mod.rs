//! `Program`: calls from Rust into our compiler's code, and into Flang's and gfortran's libraries.

mod building;
mod closures;
mod forms;
mod objects;
mod values;

use std::sync::{Mutex, OnceLock, PoisonError};
use std::{collections::HashMap, fmt::Debug, fs};

use fortlift::host::Library;
use fortlift::procedure::Compiler;
use fortlift::program::{Arguments, Output};
use fortlift::{ErrorKind, Program};

use crate::support::{FLANG, GCC, GFORTRAN, Outcome, RUNTIME, Suite, Tool, jit, output};

pub fn register(suite: &mut Suite) {
    building::register(suite);
    closures::register(suite);
    forms::register(suite);
    objects::register(suite);
    values::register(suite);
}

const TOOLS: [Tool; 4] = [FLANG, GFORTRAN, GCC, RUNTIME];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Setting {
    Ours,
    Flang,
    Gfortran,
}

const SETTINGS: [Setting; 3] = [Setting::Ours, Setting::Flang, Setting::Gfortran];

/// With `-O2`, as a user's would be, where Flang drops what the library itself does not use.
fn library(compiler: Compiler, source: &str) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("case.so");
    fs::write(directory.path().join("case.f90"), source)?;
    let (compile, link) =
        if compiler == Compiler::Flang { (FLANG, GCC) } else { (GFORTRAN, GFORTRAN) };
    output(compile.command().current_dir(&directory).args(["-O2", "-fPIC", "-c", "case.f90"]))?;
    output(
        link.command().current_dir(&directory).args(["-shared", "case.o", "-lm", "-o", "case.so"]),
    )?;
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe {
        if compiler == Compiler::Flang {
            jit::runtime(22)?.load_library(path)
        } else {
            Library::open(path)
        }
    }?)
}

impl Setting {
    fn build(self, source: &str) -> Outcome<Program> {
        let builder = Program::builder().source("case.f90", source);
        let compiler = match self {
            Self::Ours => return Ok(builder.compile()?),
            Self::Flang => Compiler::Flang,
            Self::Gfortran => Compiler::Gfortran,
        };
        Ok(builder.bind(compiler, &library(compiler, source)?)?)
    }

    /// Runs a test on a program that is built once, and whose variables it has to itself meanwhile.
    fn with(self, source: &str, test: impl FnOnce(&Program) -> Outcome) -> Outcome {
        type Built = &'static Mutex<Option<Program>>;
        static ALL: OnceLock<Mutex<HashMap<(Setting, String), Built>>> = OnceLock::new();
        let mut all =
            ALL.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner);
        let built = *all.entry((self, source.into())).or_insert_with(|| Box::leak(Box::default()));
        drop(all);
        let mut built = built.lock().unwrap_or_else(PoisonError::into_inner);
        test(match &mut *built {
            Some(program) => program,
            none => none.insert(self.build(source)?),
        })
    }
}

type Test = fn(&Program, Setting) -> Outcome;

fn add_in_each(suite: &mut Suite, module: &str, source: &'static str, tests: &[(&str, Test)]) {
    for (&(name, test), setting) in
        tests.iter().flat_map(|it| SETTINGS.map(|setting| (it, setting)))
    {
        let name = format!("{name}::{setting:?}").to_lowercase();
        suite.add(module, &name, &TOOLS, move || {
            setting.with(source, |program| test(program, setting))
        });
    }
}

/// Registers tests of a program in each setting.
macro_rules! in_each {
    ($suite:expr, $source:expr => $($test:ident),+ $(,)?) => {
        super::add_in_each($suite, module_path!(), $source, &[$((stringify!($test), $test)),+])
    };
}
use in_each;

fn call_named<'a, R: Output>(
    program: &Program,
    name: &str,
    arguments: impl Arguments<'a>,
) -> fortlift::Result<R> {
    // SAFETY: the tests' Fortran is sound for any arguments that pass the checks.
    unsafe { program.procedure(name)?.call(arguments) }
}

macro_rules! call {
    ($program:expr, $name:literal($($argument:expr),*) $(-> $result:ty)?) => {
        super::call_named::<call!(@type $($result)?)>(&$program, $name, ($($argument,)*))
    };
    (@type) => { () };
    (@type $result:ty) => { $result };
}
use call;

#[track_caller]
fn refused<T: Debug>(outcome: fortlift::Result<T>, kind: ErrorKind, message: &str) {
    let error = outcome.expect_err(message);
    assert!(
        error.to_string().contains(message) && error.kind() == kind,
        "{error:?} is not {kind:?}: {message}"
    );
}
