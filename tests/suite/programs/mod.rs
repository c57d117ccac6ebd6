//! `fortlift run`, as a user runs it.

mod command;
mod fir_input;
mod generated;
mod libraries;
mod oracle;
mod refusals;

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::support::{FLANG, Outcome, Suite, fortlift_command, output};

pub fn register(suite: &mut Suite) {
    oracle::register(suite);
    generated::register(suite);
    command::register(suite);
    libraries::register(suite);
    fir_input::register(suite);
    refusals::register(suite);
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

    /// `fortlift run` with these arguments.
    fn run(&self, arguments: &[&str]) -> Command {
        let mut command = fortlift_command();
        command.arg("run").args(arguments).current_dir(self.path());
        command
    }

    /// What a run prints as it is refused. The program must not have started.
    fn refusal(&self, arguments: &[&str]) -> Outcome<String> {
        let Output { status, stdout, stderr } = self.run(arguments).output()?;
        let message = String::from_utf8(stderr)?;
        assert_eq!((status.code(), stdout.as_slice()), (Some(1), &b""[..]), "{message}");
        Ok(message)
    }

    /// Flang's FIR for a source file here.
    fn fir(&self, source: &str, options: &[&str]) -> Outcome<String> {
        let mut flang = FLANG.command();
        flang.args(["-fc1", "-emit-fir", "-mmlir", "--mlir-print-op-generic", "-o", "-"]);
        output(flang.args(options).arg(source).current_dir(self.path()))
    }
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in:\n{message}");
}
