//! `fortlift run`: compiles a Fortran program in memory, and runs it.

use std::{
    env,
    ffi::{CString, OsString, c_char},
    io::{self, Write},
    path::PathBuf,
    process::{self, ExitCode},
    ptr, thread,
};

use fortlift::compiler::{Build, Built, Diagnostic, Executable};

use crate::Outcome;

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
    /// Print the program at this stage instead of running it; clif is Cranelift's IR
    #[arg(long, value_name = "STAGE", value_parser = Vec::from_iter(Build::stages()))]
    emit: Option<String>,
    /// Check the generated code with Cranelift's verifier
    #[arg(long)]
    verify: bool,
    /// Look in DIR for included files and modules
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a macro for the preprocessor
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<OsString>,
    /// A compiler's `-f` options, taken only to say why they are refused.
    #[arg(short = 'f', hide = true)]
    features: Vec<String>,
    /// Fortran sources, or FIR in generic form (.fir or .mlir)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Arguments for the program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Outcome {
        if let Some(feature) = self.features.first() {
            return Err(refusal_of(feature).into());
        }
        let build = Build::new().optimise(self.optimise).reassociate(self.reassociate);
        let build = self.files.iter().fold(build.verify(self.verify), Build::file);
        let build = self.include.iter().fold(build, Build::include);
        let build = self.define.iter().fold(build, Build::define);
        // SAFETY: the user asked for these libraries to be run.
        let build = self.link.iter().fold(build, |build, path| unsafe { build.library(path) });
        if let Some(stage) = &self.emit {
            io::stdout().write_all(show_diagnostics(build.listing(stage))?.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let executable = show_diagnostics(build.compile())?;
        let arguments = self.files.into_iter().take(1).map(OsString::from).chain(self.arguments);

        // A new thread has a stack and a heap that the compiler has not used. Programs that forget to
        // zero a variable then find zeros about as often as they do in a process of their own.
        let bytes = Executable::stack_bytes();
        let thread = thread::Builder::new().name("main".into()).stack_size(bytes);
        (thread.spawn(move || start(&executable, arguments)))
            .map_err(|cause| {
                format!("cannot start a thread with a stack of {bytes} bytes: {cause}")
            })?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn show_diagnostics<T>(built: fortlift::Result<Built<T>>) -> fortlift::Result<T> {
    show(built.as_ref().map_or_else(|error| error.diagnostics(), |built| &built.warnings));
    built.map(|built| built.output)
}

pub fn show(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        // A closed standard error is no reason to stop.
        let _ = writeln!(io::stderr(), "{diagnostic}");
    }
}

/// Runs a program and ends the process, with the code still in place for its exit handlers.
fn start(executable: &Executable, arguments: impl Iterator<Item = OsString>) -> Outcome {
    let environment = env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
    let (arguments, environment) = (c_strings(arguments)?, c_strings(environment)?);
    let count = i32::try_from(arguments.len() - 1)?;
    // SAFETY: the user asked for this program to be run, and the arguments are those of C's
    // `main`. Rust ignores SIGPIPE, but a Fortran program expects to end at a closed pipe.
    process::exit(unsafe {
        let main = executable.main()?;
        #[cfg(unix)]
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        main.call(count, arguments.as_ptr(), environment.as_ptr())
    })
}

/// A list as C has them, which is never freed.
fn c_strings(strings: impl Iterator<Item = OsString>) -> Outcome<Vec<*const c_char>> {
    let leak =
        |string: OsString| Ok(CString::new(string.into_encoded_bytes())?.into_raw().cast_const());
    strings.map(leak).chain([Ok(ptr::null())]).collect()
}

fn refusal_of(feature: &str) -> String {
    let extension = match feature {
        _ if feature.starts_with("openmp") => "OpenMP",
        "openacc" => "OpenACC",
        _ => return format!("there is no option -f{feature}; see `fortlift run --help`"),
    };
    format!(
        "{extension} is not supported. Without -f{feature} its directives are comments, and the program runs serially"
    )
}
