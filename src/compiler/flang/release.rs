//! Which Flang compiled a program. Its runtime must be of the same release.

use std::{env, ops::RangeInclusive};

use super::Input;
use crate::error::{Result, ensure, error};
use crate::host::FlangRuntime;

const SUPPORTED: RangeInclusive<u32> = 21..=23;
pub const NEEDED: &str = "Flang 21, 22 or 23";

/// The release in a line such as `Debian flang version 22.1.8`, if it is one that can be used.
pub fn supported(identity: &str) -> Option<u32> {
    let (name, version) = identity.split_once(" version ")?;
    let release = version.split('.').next()?.parse().ok()?;
    (name.contains("flang") && SUPPORTED.contains(&release)).then_some(release)
}

/// The compiler that FIR names, near its end. A quotation mark in a string would be escaped.
pub(super) fn author(text: &[u8]) -> Option<String> {
    let after =
        |key: &[u8]| Some(&text[text.windows(key.len()).rposition(|it| it == key)? + key.len()..]);
    match after(b"llvm.ident = \"").and_then(|rest| rest.split(|byte| *byte == b'"').next()) {
        Some(identity) => Some(String::from_utf8_lossy(identity).into()),
        // Every Flang writes this, and the older ones no name.
        None => after(b"fir.kindmap = \"").map(|_| "Flang 19 or older".into()),
    }
}

/// `None` for FIR that no Flang wrote.
fn of_input(input: &Input) -> Result<Option<u32>> {
    let author = match &input.summary.author {
        Some(author) if let Some(release) = supported(author) => return Ok(Some(release)),
        Some(author) => author,
        None => return Ok(None),
    };
    Err(error!(Unsupported, "it is from {author}, but `fortlift run` needs {NEEDED}")
        .in_file(&input.name))
}

pub fn runtime_for(inputs: &[Input]) -> Result<FlangRuntime> {
    let mut releases = Vec::new();
    for input in inputs {
        releases.extend(of_input(input)?.map(|release| (&input.name, release)));
    }
    let Some(&(name, release)) = releases.first() else { return FlangRuntime::discover() };
    if let Some((other_name, other)) = releases.iter().find(|(_, other)| *other != release) {
        return Err(error!(
            RuntimeVersion,
            "{name} is from Flang {release}, but {other_name} is from Flang {other}; \
             compile the whole program with one release"
        ));
    }
    if env::var_os("FORTLIFT_RUNTIME").is_none_or(|setting| setting.is_empty()) {
        let context = format!("{name} needs the runtime of Flang {release}");
        return FlangRuntime::discover_version(release).map_err(|error| error.within(context));
    }
    let runtime = FlangRuntime::discover()?;
    let found = runtime.version();
    ensure!(
        found == release,
        RuntimeVersion,
        "{name} is from Flang {release}, but FORTLIFT_RUNTIME names the runtime of {found}"
    );
    Ok(runtime)
}
