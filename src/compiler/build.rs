//! Takes files through the front end, the lowering and the linker.

use std::{error::Error as _, ffi::OsString, path::PathBuf};

use super::fir::{self, Unit};
use super::flang::{FrontEnd, Input, Types, release};
use super::link::{Executable, Libraries, address_space};
use super::lower::{self, Definitions, Fault, Options, Program, Source};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result, ensure, error};
use crate::host::Jit;

/// The stages that [`Build::listing`] can show. `clif` is Cranelift's IR.
pub const STAGES: &[&str] = &["clif"];

/// The files of a program, and how to compile them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    files: Vec<PathBuf>,
    libraries: Vec<PathBuf>,
    front_end: FrontEnd,
    optimise: bool,
    reassociate: bool,
    verify: bool,
}

/// The result of a [`Build`] that succeeded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Built<T> {
    /// The executable or the listing.
    pub output: T,
    /// What Flang said. A build that fails has this in [`Error::diagnostics`].
    pub warnings: Vec<Diagnostic>,
}

/// The libraries come first, since they may call into the JIT as they are unloaded.
type Lowered = (Libraries, Jit, Program);

impl Build {
    /// No files yet, and no optimisation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a Fortran source, or FIR in generic form (`.fir` or `.mlir`). Any order will do.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds a directory to search for included files and modules.
    pub fn include(mut self, directory: impl Into<PathBuf>) -> Self {
        self.front_end.include.push(directory.into());
        self
    }

    /// Defines a macro, given as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: impl Into<OsString>) -> Self {
        self.front_end.define.push(definition.into());
        self
    }

    /// Adds a shared library, by its path or by a name such as `liblapack.so.3`. A library that
    /// names the program's procedures or variables can serve only one build at a time.
    ///
    /// # Safety
    ///
    /// Building runs the library's initialisers, and dropping the result runs its finalisers. If it
    /// names the program's symbols, no other code may use it after that.
    #[allow(unsafe_code)]
    pub unsafe fn library(mut self, path: impl Into<PathBuf>) -> Self {
        self.libraries.push(path.into());
        self
    }

    /// Optimises, without changing any result.
    pub fn optimise(self, optimise: bool) -> Self {
        Self { optimise, ..self }
    }

    /// Lets optimised code reorder real and complex sums and products, which changes their rounding.
    pub fn reassociate(self, reassociate: bool) -> Self {
        Self { reassociate, ..self }
    }

    /// Runs Cranelift's verifier on the code for sources, as it always is on that for FIR files.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Compiles and links the program. None of it runs yet.
    pub fn compile(&self) -> Result<Built<Executable>> {
        self.build(None, |(libraries, jit, program)| Executable::new(libraries, jit, &program))
    }

    /// The program as text, at one of the [`STAGES`]. Its symbols may be undefined.
    pub fn listing(&self, stage: &str) -> Result<Built<String>> {
        ensure!(
            STAGES.contains(&stage),
            ArgumentValue,
            "`{stage}` is not one of the stages: {}",
            STAGES.join(", ")
        );
        self.build(Some(stage), |(.., program)| Ok(program.listing))
    }

    fn build<T>(&self, stage: Option<&str>, finish: fn(Lowered) -> Result<T>) -> Result<Built<T>> {
        ensure!(!self.files.is_empty(), ArgumentCount, "there is no file to compile");
        // Leaving descriptions out saves little on a large file, and risks a second run. A library
        // has copies of the descriptions that it uses, so the program must have its own too.
        let is_small = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() < 1 << 16);
        let is_lean = self.libraries.is_empty() && self.files.iter().all(is_small);
        let attempt = |types| {
            let inputs = self.front_end.read(&self.files, types)?;
            let warnings = inputs.iter().flat_map(|input| input.warnings.clone()).collect();
            let lower = || self.lower(&inputs, stage).and_then(finish);
            match stacker::grow(address_space::share(8).min(fir::STACK_BYTES), lower) {
                Ok(output) => Ok(Built { output, warnings }),
                Err(error) => Err(error.with_diagnostics(warnings)),
            }
        };
        match attempt(if is_lean { Types::Own } else { Types::All }) {
            Err(error) if is_lean && is_undescribed(&error) => attempt(Types::All),
            built => built,
        }
    }

    fn lower(&self, inputs: &[Input], stage: Option<&str>) -> Result<Lowered> {
        let units = inputs.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let runtime = release::runtime_for(inputs, &units)?;

        // The verifier takes a fifth of the time, and Flang has checked what it wrote itself.
        let verify = self.verify || inputs.iter().any(|input| !input.generated);
        let flags = [
            ("opt_level", if self.optimise { "speed" } else { "none" }),
            ("enable_verifier", if verify { "true" } else { "false" }),
        ];
        let code_bytes = address_space::share(16).min(1 << 30);
        let mut jit = Jit::with_flags(&flags)?.with_near_code(code_bytes)?.with_runtime(&runtime);
        let codegen = jit.codegen().clone();
        let sources: Vec<_> = (inputs.iter().zip(&units).enumerate())
            .map(|(number, (input, unit))| {
                Source::new(&input.name, input.generated, number, unit, &codegen)
            })
            .collect();
        let definitions = Definitions::new(&sources)?;
        let libraries = Libraries::load(runtime, &self.libraries, &mut jit, &definitions)?;
        let Self { optimise, reassociate, .. } = *self;
        let options = Options { optimise, reassociate, listing: stage.is_some() };
        let program = lower::compile(jit.module(), &definitions, &libraries, options)?;
        Ok((libraries, jit, program))
    }
}

fn parse(input: &Input) -> Result<Unit<'_>> {
    Unit::parse(&input.fir).map_err(|fir::SyntaxError { line, column, message }| {
        error!(Syntax, "{message}").in_file(&input.name).at(line as u32, column as u32)
    })
}

fn is_undescribed(error: &Error) -> bool {
    matches!(error.source().and_then(|source| source.downcast_ref()), Some(Fault::Undescribed(_)))
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        error!(InvalidProgram, "{fault}").caused_by(fault)
    }
}
