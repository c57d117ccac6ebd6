//! The host survives what Fortran does: in gfortran's runtime, in LAPACK, at signals and in I/O.

mod endurance;
mod gfortran;
pub mod memory;
mod panics;
mod signals;
mod units;
mod xerbla;

use std::{env, ffi::c_int, fs, panic, path::Path, process::Output};

use fortlift::host::{Failure, FailureKind, FlangRuntime, Library, guard};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    endurance::register(suite);
    gfortran::register(suite);
    memory::register(suite);
    panics::register(suite);
    signals::register(suite);
    units::register(suite);
    xerbla::register(suite);
}

/// Runs a test again in a process and a directory of its own. `None` in that process, which ends
/// after a minute, since a fault in this area is most often a hang.
fn alone(name: &str, variables: &[(&str, &str)]) -> Outcome<Option<Output>> {
    let Some(mut child) = in_child(name)? else {
        // SAFETY: it takes any number.
        unsafe { libc::alarm(60) };
        return Ok(None);
    };
    let directory = tempfile::tempdir()?;
    // A block that is freed is then overwritten, checked, and counted as free.
    child.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165");
    Ok(Some(child.current_dir(&directory).envs(variables.iter().copied()).output()?))
}

/// Adds a test that runs [`alone`], and must pass there with nothing on standard error.
fn add_alone(
    suite: &mut Suite,
    module: &'static str,
    name: &str,
    needs: &[Tool],
    test: impl FnOnce() -> Outcome + Send + 'static,
) {
    let full = format!("{}::{name}", module.split_once("::").map_or(module, |parts| parts.1));
    suite.add(module, name, needs, move || {
        let Some(ended) = alone(&full, &[])? else { return test() };
        let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|it| String::from_utf8_lossy(it));
        let passed = ended.status.success() && stdout.contains("1 passed") && stderr.is_empty();
        passed.then_some(()).ok_or_else(|| format!("{}\n{stdout}{stderr}", ended.status).into())
    });
}

/// Adds a test of cases.f90 for each compiler.
fn add_for_each(suite: &mut Suite, module: &'static str, name: &str, test: fn(&Cases) -> Outcome) {
    let flangs = [("22", FLANG, RUNTIME, Some(22)), ("19", FLANG_19, RUNTIME_19, Some(19))];
    let chosen = chosen_flang().map(|flang| ("chosen", flang, flang, None));
    for (label, flang, runtime, release) in flangs.into_iter().chain(chosen) {
        let name = format!("{name}_flang_{label}");
        add_alone(suite, module, &name, &[GCC, flang, runtime], move || {
            test(&Cases::of_flang(flang, release)?)
        });
    }
    add_alone(suite, module, &format!("{name}_gfortran"), &[GFORTRAN], move || {
        test(&Cases::of_gfortran()?)
    });
}

/// A callback that panics, and prints nothing.
extern "C-unwind" fn refuse() {
    panic::resume_unwind(Box::new("refused"));
}

/// `None` if a guarded call returns, and otherwise its kind of failure, or `None` for [`refuse`].
fn outcome<T>(call: impl FnOnce() -> Result<T, Failure>) -> Option<Option<FailureKind>> {
    match panic::catch_unwind(panic::AssertUnwindSafe(call)) {
        Ok(returned) => returned.err().map(|failure| Some(failure.kind())),
        Err(payload) if payload.downcast_ref() == Some(&"refused") => Some(None),
        Err(payload) => panic::resume_unwind(payload),
    }
}

/// cases.f90, built in the current directory.
struct Cases {
    library: Library,
    runtime: Option<FlangRuntime>,
}

impl Cases {
    fn of_flang(flang: Tool, release: Option<u32>) -> Outcome<Self> {
        fs::write("cases.f90", include_str!("cases.f90"))?;
        output(flang.command().args(["-c", "-fPIC", "cases.f90"]))?;
        output(GCC.command().args(["-shared", "cases.o", "-lm", "-o", "cases.so"]))?;
        let runtime =
            release.map_or_else(FlangRuntime::discover, FlangRuntime::discover_version)?;
        // SAFETY: Fortran has no initialisers.
        Ok(Self { library: unsafe { runtime.load_library("cases.so") }?, runtime: Some(runtime) })
    }

    fn of_gfortran() -> Outcome<Self> {
        Self::build_with_gfortran(Path::new("."), &[])?;
        Self::open("./cases.so")
    }

    fn build_with_gfortran(directory: &Path, options: &[&str]) -> Outcome {
        fs::write(directory.join("cases.f90"), include_str!("cases.f90"))?;
        let usual = ["-shared", "-fPIC", "-fcheck=bounds", "cases.f90", "-o", "cases.so"];
        output(GFORTRAN.command().current_dir(directory).args(usual).args(options)).map(drop)
    }

    fn open(path: &str) -> Outcome<Self> {
        // SAFETY: Fortran has no initialisers.
        Ok(Self { library: unsafe { Library::open(path) }?, runtime: None })
    }

    /// Each procedure takes at most two integers, and some return one.
    fn procedure(&self, name: &str) -> extern "C" fn(c_int, c_int) -> c_int {
        // SAFETY: as said.
        unsafe { std::mem::transmute(self.library.symbol(name).expect(name)) }
    }

    fn call(&self, name: &str, first: c_int, second: c_int) -> Result<c_int, Failure> {
        let procedure = self.procedure(name);
        // SAFETY: the closure owns nothing.
        unsafe { guard(|| procedure(first, second)) }
    }

    fn fail(&self, name: &str, way: c_int) -> Failure {
        self.call(name, way, 0).err().unwrap_or_else(|| panic!("{name}({way}) did not fail"))
    }

    fn flush(&self) -> fortlift::Result<()> {
        self.runtime.as_ref().map_or_else(|| self.library.flush(), FlangRuntime::flush)
    }
}

/// What a test that runs [`alone`] several times is to do this time.
fn way() -> Outcome<String> {
    Ok(env::var("WAY")?)
}
