//! The `fortlift` command.

mod doctor;
mod interrupt;
mod report;
mod run;
mod sig;

use std::{error::Error, io, process::ExitCode};

use clap::{Parser, Subcommand};

/// What a subcommand returns. It writes with `writeln!`, since `println!` panics on a closed pipe.
type Outcome<T = ExitCode> = Result<T, Box<dyn Error + Send + Sync>>;

/// Runs Fortran programs with Cranelift, and explains Fortran's calls.
#[derive(Parser)]
#[command(name = "fortlift", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a Fortran program with Cranelift, and run it
    Run(run::Run),
    /// Show how a call passes its arguments and result on a target
    Sig(sig::Sig),
    /// Say which runtime and compiler are found, and make one call
    Doctor,
}

impl Command {
    fn execute(self) -> Outcome {
        match self {
            Self::Run(run) => run.execute(),
            Self::Sig(sig) => sig.execute(),
            Self::Doctor => doctor::execute(),
        }
    }
}

fn main() -> ExitCode {
    match Arguments::parse_from(run::with_flags_marked(std::env::args_os())).command.execute() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&*error) => ExitCode::SUCCESS,
        Err(error) => {
            // If standard error is closed too, the status is all that is left to give.
            let _ = io::Write::write_all(&mut io::stderr(), report(&*error).as_bytes());
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The error, and each of its causes that it does not already quote.
fn report(error: &dyn Error) -> String {
    let mut text = format!("fortlift: {error}");
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text + "\n"
}
