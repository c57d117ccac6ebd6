//! `fortlift run`, as a user runs it.

mod build;
mod checks;
mod command;
mod failures;
mod fir_input;
mod flags;
mod generated;
mod libraries;
mod loops;
mod modules;
mod optimiser;
mod oracle;
mod passes;
mod refusals;
mod releases;
mod reports;
mod reruns;

use std::{
    env, fs,
    path::Path,
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::support::{FLANG, Outcome, Suite, fortlift_command, output};

pub fn register(suite: &mut Suite) {
    oracle::register(suite);
    passes::register(suite);
    reports::register(suite);
    generated::register(suite);
    loops::register(suite);
    optimiser::register(suite);
    build::register(suite);
    checks::register(suite);
    failures::register(suite);
    command::register(suite);
    libraries::register(suite);
    fir_input::register(suite);
    flags::register(suite);
    reruns::register(suite);
    modules::register(suite);
    refusals::register(suite);
    releases::register(suite);
}

/// The Flang that `fortlift run` uses, and so the one to compare it with.
fn flang() -> Command {
    env::var_os("FORTLIFT_FLANG")
        .filter(|name| !name.is_empty())
        .map_or_else(|| FLANG.command(), Command::new)
}

/// A directory to run in.
struct Scratch(TempDir);

impl Scratch {
    fn with(files: &[(&str, &str)]) -> Outcome<Self> {
        let scratch = Self(tempfile::tempdir()?);
        for (name, text) in files {
            let path = scratch.path().join(name);
            fs::create_dir_all(path.parent().ok_or("no parent")?)?;
            fs::write(path, text)?;
        }
        Ok(scratch)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// `fortlift run` with these arguments, and Cranelift's verifier.
    fn run(&self, arguments: &[&str]) -> Command {
        let mut command = fortlift_command();
        command.args(["run", "--verify"]).args(arguments).current_dir(self.path());
        command
    }

    /// `fortlift run`, after a command such as `ulimit` that sets up its process.
    fn run_after(&self, setting: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{setting}; exec \"$0\" run \"$@\"")]);
        command.arg(fortlift_command().get_program()).args(arguments).current_dir(self.path());
        command
    }

    /// What a run prints as it is refused. The program must not have started.
    fn refusal(&self, arguments: &[&str]) -> Outcome<String> {
        refusal(&mut self.run(arguments))
    }

    /// Flang 22's FIR for a source file here.
    fn fir(&self, source: &str, options: &[&str]) -> Outcome<String> {
        let mut flang = FLANG.command();
        flang.args(["-fc1", "-emit-fir", "-mmlir", "--mlir-print-op-generic", "-o", "-"]);
        output(flang.args(options).arg(source).current_dir(self.path()))
    }
}

fn refusal(command: &mut Command) -> Outcome<String> {
    let Output { status, stdout, stderr } = command.output()?;
    let message = String::from_utf8(stderr)?;
    assert_eq!((status.code(), stdout.as_slice()), (Some(1), &b""[..]), "{message}");
    Ok(message)
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in:\n{message}");
}
