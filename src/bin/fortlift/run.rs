//! `fortlift run`: compiles a Fortran program in memory, and runs it.

use std::{
    error::Error as _,
    ffi::OsString,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::{self, ExitCode},
    sync::OnceLock,
    thread,
    time::Instant,
};

use fortlift::compiler::{Build, Built, Diagnostic, Executable};

use crate::{Outcome, interrupt::tidily, report};

#[derive(clap::Args)]
#[command(after_help = FLAGS)]
pub struct Run {
    /// With -O, reorder real and complex sums and products, which changes their rounding
    #[arg(long)]
    reassociate: bool,
    /// With -O, run large array statements and loop nests on so many threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: u16,
    /// Let the program call a shared library: a path, or a name such as liblapack.so.3
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// Compile every source afresh, and keep nothing
    #[arg(long)]
    no_cache: bool,
    /// Print the program at this stage instead of running it; clif is Cranelift's IR
    #[arg(long, value_name = "STAGE", value_parser = Vec::from_iter(Build::stages()))]
    emit: Option<String>,
    /// Check the generated code with Cranelift's verifier
    #[arg(long)]
    verify: bool,
    /// A compiler's own options, which [`with_flags_marked`] puts here.
    #[arg(long, hide = true)]
    flag: Vec<OsString>,
    /// Fortran sources, directories of them, - for standard input, FIR, objects and archives
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Arguments for the program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

const FLAGS: &str = "Options as gfortran and flang spell them:
  -O0, -O, -O1 to -O3   Optimise or not; results stay the same
  -ffast-math, -Ofast   Also reorder sums, fuse products, and use vector maths functions
  -I DIR, -J DIR        Look in DIR for included files and modules; also leave modules there
  -D NAME[=VALUE], -U NAME, -cpp
  -l NAME, -L DIR
  -w, -Wall, -Werror, -std=..., -g
  -ffree-form, -ffixed-form, -ffixed-line-length-N, -ffree-line-length-N
  -fdefault-real-8, -fdefault-double-8, -fdefault-integer-8
  -fimplicit-none, -fbackslash, -fno-automatic, -fconvert=...
  -fcheck=bounds,pointer,calls or all, -fallow-argument-mismatch
  -ffpe-trap=invalid,zero,overflow, -finit-real=snan, -finit-integer=N";

/// To clap, a word such as `-cpp` is three options. This makes each one `--flag=-cpp`, with its value.
pub fn with_flags_marked(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut all: Vec<_> = words.by_ref().take(2).collect();
    while let Some(mut word) = all.get(1).filter(|it| *it == "run").and_then(|_| words.next()) {
        let bytes = word.as_encoded_bytes();
        if word == "--" {
            all.push(word);
            break;
        } else if matches!(bytes, [b'-', next, ..] if *next != b'-') && word != "-h" {
            if matches!(bytes, [_, b'I' | b'J' | b'D' | b'U' | b'l' | b'L']) {
                word.push(words.next().unwrap_or_default());
            } else if let Some((option @ ("-I" | "-D"), value)) =
                word.to_str().and_then(|it| it.split_once('='))
            {
                word = [option, value].concat().into();
            }
            word = ["--flag=".into(), word].into_iter().collect();
        }
        all.push(word);
    }
    all.extend(words);
    all
}

/// On a terminal, counts the sources of a build that takes a while.
fn show_progress(done: usize, count: usize) {
    static START: OnceLock<Instant> = OnceLock::new();
    if START.get_or_init(Instant::now).elapsed().as_millis() > 500 {
        let text = if done < count {
            format!("compiling: {done} of {count} files")
        } else {
            String::new()
        };
        let _ = write!(io::stderr(), "\r\x1b[K{text}");
    }
}

impl Run {
    fn build(&self) -> Outcome<Build> {
        let mut build =
            Build::new().reassociate(self.reassociate).verify(self.verify).cache(!self.no_cache);
        build = build.threads(self.threads > 1);
        if io::stderr().is_terminal() {
            build = build.progress(show_progress);
        }
        for file in &self.files {
            let extension = file.extension().unwrap_or_default();
            // SAFETY: the user asked for this code to be run.
            build = unsafe {
                match extension.to_str() {
                    _ if file == "-" => build.source("stdin.f90", io::read_to_string(io::stdin())?),
                    Some("o" | "a") => build.linker_input(file),
                    Some("so") => build.library(file),
                    _ => build.file(file),
                }
            };
        }
        for flag in &self.flag {
            build = match flag.as_encoded_bytes() {
                // SAFETY: as above.
                [b'-', b'l' | b'L', _, ..] => unsafe { build.linker_input(flag) },
                [b'-', b'I' | b'J' | b'D' | b'U' | b'l' | b'L'] => {
                    return Err(format!("{} needs a value", flag.display()).into());
                }
                _ => build.flag(
                    flag.to_str().ok_or_else(|| format!("{} is not UTF-8", flag.display()))?,
                )?,
            };
        }
        // SAFETY: as above.
        Ok(self.link.iter().fold(build, |build, path| unsafe { build.library(path) }))
    }

    pub fn execute(self) -> Outcome {
        let build = self.build()?;
        if let Some(stage) = &self.emit {
            io::stdout()
                .write_all(show_diagnostics(tidily(|| build.listing(stage)))?.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let executable = show_diagnostics(tidily(|| build.compile()))?;
        if self.threads > 1 {
            rayon::ThreadPoolBuilder::new().num_threads(self.threads.into()).build_global()?;
        }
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
    for diagnostic in diagnostics.iter().filter(|diagnostic| !diagnostic.is_repeated) {
        // A closed standard error is no reason to stop.
        let _ = writeln!(io::stderr(), "{diagnostic}");
    }
}

/// Runs a program and ends the process, with the code still in place for its exit handlers.
fn start(executable: &Executable, arguments: impl Iterator<Item = OsString>) -> Outcome {
    // SAFETY: the user asked for this program to be run. Rust ignores SIGPIPE, but a Fortran program
    // expects to end at a closed pipe.
    let outcome = unsafe {
        #[cfg(unix)]
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        executable.run(arguments)
    };
    if let Some(failure) = outcome.as_ref().err().and_then(|error| error.source()?.downcast_ref()) {
        report::end_with(failure);
    }
    process::exit(outcome?)
}
