//! Runtimes, JITs and compiled Fortran for tests.

use std::{fs, path::Path};

use fortlift::host::{FlangRuntime, Jit, Library};

use super::{FLANG, GCC, Outcome, output};

/// The runtime of Flang 22 (list `RUNTIME` among the test's tools) or 19 (`RUNTIME_19`).
pub fn runtime(version: u32) -> Outcome<FlangRuntime> {
    Ok(FlangRuntime::discover_version(version)?)
}

/// A JIT on the runtime of that release, or on none.
pub fn jit_on(version: impl Into<Option<u32>>) -> Outcome<Jit> {
    let runtime = version.into().map(runtime).transpose()?;
    Ok(runtime.iter().fold(Jit::new()?, Jit::with_runtime))
}

/// Compiles Fortran as `case.f90` with `flang -O0`, and loads it on runtime 22.
/// Needs `FLANG`, `GCC` and `RUNTIME`.
pub fn flang_library(source: &str) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    let library = build_flang_library(source, directory.path())?;
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe { runtime(22)?.load_library(library) }?)
}

/// Leaves `case.f90`, `case.o` and `case.so`, which holds no runtime, in the directory.
pub fn build_flang_library(source: &str, directory: &Path) -> Outcome<std::path::PathBuf> {
    fs::write(directory.join("case.f90"), source)?;
    output(FLANG.command().current_dir(directory).args(["-O0", "-fPIC", "-c", "case.f90"]))?;
    output(
        GCC.command().current_dir(directory).args(["-shared", "case.o", "-lm", "-o", "case.so"]),
    )?;
    Ok(directory.join("case.so"))
}

/// Builds one file, such as `case.c` with `GCC` or `case.f90` with `GFORTRAN`, and loads it.
pub fn library(compiler: super::Tool, file: &str, source: &str) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join(file), source)?;
    let options = ["-shared", "-fPIC", file, "-o", "case.so"];
    output(compiler.command().current_dir(directory.path()).args(options))?;
    // SAFETY: the tests' sources have no initialisers.
    Ok(unsafe { Library::open(directory.path().join("case.so")) }?)
}
