//! `fortlift doctor`: what is installed, what is missing, and whether it works.

use std::{
    io::{self, Write},
    process::{Command, ExitCode, Stdio},
};

use fortlift::abi::{CType, Prototype};
use fortlift::compiler::find_flang;
use fortlift::cranelift_codegen::VERSION;
use fortlift::host::{FlangRuntime, Jit};
use fortlift::{ElementType, Subscript, Target, table::Runtime};

use crate::Outcome;

/// Fails unless there is a runtime and a call into it gives the right result.
pub fn execute() -> Outcome {
    let mut out = io::stdout().lock();
    let mut say =
        |topic: &str, text: &str| writeln!(out, "{topic:9} {}", text.replace('\n', "\n          "));
    say("fortlift", &format!("{}, with Cranelift {VERSION}", env!("CARGO_PKG_VERSION")))?;
    say("target", &Target::host()?.to_string())?;

    let runtime = FlangRuntime::discover();
    match &runtime {
        Ok(runtime) => {
            say("runtime", &format!("Flang {}, {}", runtime.version(), runtime.path().display()))?;
            say("cache", &cache(runtime))?;
            say("entries", &entries(&runtime.into()))?;
            say("recovery", recovery(runtime))?;
        }
        Err(error) => {
            say("runtime", &format!("missing: {error}\nGenerated kernels work without it."))?
        }
    }
    let runtime = runtime.ok();
    say("compiler", &compiler(runtime.as_ref()))?;

    let route = if runtime.is_some() { "the runtime" } else { "a generated kernel" };
    let outcome = sum(runtime.as_ref());
    say(
        "call",
        &match &outcome {
            Ok(total) => format!("SUM(a(5:1:-2)) of a = {NUMBERS:?} is {total}, through {route}"),
            Err(error) => format!("failed, through {route}: {error}"),
        },
    )?;
    Ok(if runtime.is_some() && outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn cache(runtime: &FlangRuntime) -> String {
    let remedy = "not usable, so each process links the runtime again; set XDG_CACHE_HOME to a \
                  directory that can be written and executed from";
    runtime.cache().map_or(remedy.into(), |directory| directory.display().to_string())
}

fn recovery(runtime: &FlangRuntime) -> &'static str {
    match runtime.recovers_io_errors() {
        true => "a guard catches the runtime's errors, I/O errors and STOP",
        false if cfg!(target_vendor = "apple") => {
            "limited: on macOS an I/O error with no IOSTAT ends the process, even in a guard"
        }
        false => {
            "limited: this runtime is a shared library, so an I/O error with no IOSTAT ends the \
             process, even in a guard.\nSet FORTLIFT_RUNTIME to its static archive, \
             libflang_rt.runtime.a."
        }
    }
}

fn entries(release: &Runtime) -> String {
    let count = release.entries().count();
    match release.has_table() {
        true => format!("{count}, from the table for this release"),
        false => format!(
            "{count}, unverified: this release has no table, so these are the entries that all tables share"
        ),
    }
}

/// The Flang that `fortlift run` would use.
fn compiler(runtime: Option<&FlangRuntime>) -> String {
    let ask = |name| Command::new(name).arg("--version").stdin(Stdio::null()).output().ok();
    let Some(answer) = find_flang().ok().and_then(ask) else {
        return "missing: only `fortlift run` needs it. Install Debian's flang-22, or set \
                FORTLIFT_FLANG to its path"
            .into();
    };
    let answer = String::from_utf8_lossy(&answer.stdout);
    let mut text = answer.lines().next().unwrap_or("gives no version").to_owned();
    if let Some(directory) = answer.lines().find_map(|line| line.strip_prefix("InstalledDir: ")) {
        text += &format!(", in {directory}");
    }
    let version: Option<u32> =
        text.split_once("version ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
    if let (Some(version), Some(loaded)) = (version, runtime.map(FlangRuntime::version))
        && version != loaded
    {
        text += &format!("\nIts code cannot use runtime {loaded}: set FORTLIFT_RUNTIME={version}.");
    }
    text
}

const NUMBERS: [f64; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];

fn sum(runtime: Option<&FlangRuntime>) -> Outcome<f64> {
    let mut jit = runtime.into_iter().fold(Jit::new()?, Jit::with_runtime);
    let prototype = Prototype::new([CType::Pointer]).returning(CType::F64);
    let id = jit.define("total", &prototype, |f, arguments| {
        let whole = f.embox(arguments[0].scalar()?, ElementType::REAL8, [5])?;
        let section = f.section(&whole, [Subscript::triplet(5, 1, -2)])?;
        Ok(Some(f.sum(&section).emit()?.value().into()))
    })?;
    let total = jit.function::<fn(*const f64) -> f64>(id)?;
    // SAFETY: the function reads five numbers.
    let total = unsafe { total.try_call(NUMBERS.as_ptr()) }?;
    let expected: f64 = NUMBERS.iter().step_by(2).sum();
    if total != expected {
        return Err(format!("SUM gave {total} in place of {expected}").into());
    }
    Ok(total)
}
