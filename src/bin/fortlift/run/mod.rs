//! `fortlift run`: compiles a Fortran program in memory, and runs it.

mod address_space;
mod automatic_stack;
mod exports;
pub mod flang;
mod front_end;
mod libraries;
mod modules;
mod process;
mod release;
mod symbol_library;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    thread,
};

use fortlift::host::Jit;
use tempfile::TempDir;

use crate::lower::{self, Definitions, Fault, Options, Program, Source};
use crate::{Outcome, fir};
use front_end::{FrontEnd, Input, Types};
use libraries::Libraries;

#[derive(clap::Args)]
pub struct Run {
    /// Optimise, and use generated kernels; results stay the same
    #[arg(short = 'O')]
    optimise: bool,
    /// With -O, let kernels reorder real and complex sums and products, which changes their rounding
    #[arg(long, requires = "optimise")]
    reassociate: bool,
    /// Let the program call a shared library: a path, or a name such as liblapack.so.3
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// Print this instead of running the program
    #[arg(long, value_name = "WHAT")]
    emit: Option<Emit>,
    #[command(flatten)]
    front_end: FrontEnd,
    /// Fortran sources, or FIR in generic form (.fir or .mlir)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Arguments for the program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// Cranelift's IR
    Clif,
}

impl Run {
    pub fn execute(self) -> Outcome {
        on_large_stack(move || self.compile_and_run())
    }

    fn compile_and_run(self) -> Outcome {
        // A second try would cost a large file more than the first can save. And a library has
        // copies of the descriptions that it uses, so the program's must be copies too.
        let is_small = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() < 1 << 16);
        let is_lean = self.link.is_empty() && self.files.iter().all(is_small);
        let types = if is_lean { Types::Own } else { Types::All };
        let (jit, program, libraries) = match self.compile(types) {
            Err(error)
                if types == Types::Own
                    && matches!(error.downcast_ref(), Some(Fault::Undescribed(_))) =>
            {
                self.compile(Types::AllAgain)?
            }
            compiled => compiled?,
        };
        if self.emit.is_some() {
            io::stdout().write_all(program.listing.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let jit = libraries.link(process::supply(jit, &program)?)?;
        let name = self.files.first().map(|file| file.as_os_str().to_owned());
        process::start(jit, &program, name.into_iter().chain(self.arguments).collect())
    }

    fn compile(&self, types: Types) -> Outcome<(Jit, Program, Libraries)> {
        let inputs = self.front_end.read(&self.files, types)?;
        let units = inputs.iter().map(Input::parse).collect::<Outcome<Vec<_>>>()?;
        let runtime = release::runtime_for(&inputs, &units)?;

        // The verifier takes a fifth of the time, and Flang has checked what it wrote itself.
        let verify = cfg!(debug_assertions) || inputs.iter().any(|input| !input.generated);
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
        let libraries = Libraries::load(runtime, &self.link, &mut jit, &definitions)?;
        let options = Options {
            optimise: self.optimise,
            reassociate: self.reassociate,
            listing: self.emit.is_some(),
        };
        let program = lower::compile(jit.module(), &definitions, &libraries, options)?;
        Ok((jit, program, libraries))
    }
}

/// A temporary directory that no other user can enter, whatever the umask.
fn private_directory(purpose: &str) -> Outcome<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let made = builder.tempdir();
    Ok(made.map_err(|cause| format!("cannot make a temporary directory for {purpose}: {cause}"))?)
}

/// The parser and the program both need more stack than a main thread is sure to have.
fn on_large_stack(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    let bytes = address_space::share(8).min(fir::STACK_BYTES);
    let worker = thread::Builder::new().name("main".into()).stack_size(bytes).spawn(work);
    worker
        .map_err(|cause| format!("cannot start a thread with a stack of {bytes} bytes: {cause}"))?
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
