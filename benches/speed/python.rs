//! The process that runs Numba and numexpr.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{collections::BTreeMap, env, os::fd::AsRawFd};

use fortlift::Category;
use serde_json::{Value, json};

use crate::Outcome;
use crate::arrays::{Arena, Array};
use crate::case::Case;

pub const NUMBA: &str = "numba";
pub const NUMEXPR: &str = "numexpr";

/// The process ends when this is dropped, which closes its input.
pub struct Python {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// Of the rivals that are installed.
    pub versions: BTreeMap<String, String>,
}

impl Python {
    /// Nothing if there is no Python, or it has neither rival.
    pub fn start(arena: &Arena) -> Outcome<Option<Self>> {
        let named = env::var_os("FORTLIFT_PYTHON");
        let mut command = Command::new(named.as_deref().unwrap_or("python3".as_ref()));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/rivals.py"));
        command.arg(arena.file.as_raw_fd().to_string());
        let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
            Err(cause) if cause.kind() == ErrorKind::NotFound && named.is_none() => {
                return Ok(None);
            }
            child => child.map_err(|cause| format!("{command:?}: {cause}"))?,
        };
        let replies = BufReader::new(child.stdout.take().ok_or("Python has no output")?);
        let mut python = Self { child, replies, versions: BTreeMap::new() };
        python.versions = serde_json::from_value(python.reply()?)?;
        Ok((!python.versions.is_empty()).then_some(python))
    }

    /// Makes this the case that later requests are about, and names the rivals that can run it.
    pub fn prepare(&mut self, case: &Case, arrays: &[Array]) -> Outcome<Vec<String>> {
        let describe = |array: &Array| {
            let dtype = match (array.ty.category(), array.ty.kind()) {
                (Category::Real, kind) => format!("f{kind}"),
                (Category::Complex, kind) => format!("c{}", 2 * kind),
                (_, kind) => format!("i{kind}"),
            };
            json!([array.name, dtype, array.offset, array.dimensions])
        };
        let arrays: Vec<_> = arrays.iter().map(describe).collect();
        Ok(serde_json::from_value(self.ask(json!({"form": case.python, "arrays": arrays}))?)?)
    }

    /// The nanoseconds that so many calls take.
    pub fn time(&mut self, rival: &str, calls: usize) -> Outcome<f64> {
        Ok(serde_json::from_value(self.ask(json!({"rival": rival, "calls": calls}))?)?)
    }

    /// The nanoseconds that Numba takes to compile the case again.
    pub fn compile(&mut self) -> Outcome<f64> {
        Ok(serde_json::from_value(self.ask(json!("compile"))?)?)
    }

    fn ask(&mut self, request: Value) -> Outcome<Value> {
        let input = self.child.stdin.as_mut().ok_or("Python has no input")?;
        input.write_all(format!("{request}\n").as_bytes())?;
        self.reply()
    }

    fn reply(&mut self) -> Outcome<Value> {
        let line = (&mut self.replies).lines().next().ok_or("rivals.py has failed")?;
        Ok(serde_json::from_str(&line?)?)
    }
}
