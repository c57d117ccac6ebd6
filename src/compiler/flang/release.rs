//! Which Flang compiled a program. Its runtime must be of the same release.

use std::{env, ops::RangeInclusive};

use super::Input;
use crate::compiler::fir::Module;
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

/// `None` for FIR that no Flang wrote.
fn of_unit(input: &Input, unit: &Module) -> Result<Option<u32>> {
    let author = match unit.root().attribute("llvm.ident").and_then(|text| text.name()) {
        Some(identity) if let Some(release) = supported(identity) => return Ok(Some(release)),
        Some(identity) => identity,
        // Every Flang writes this, and the older ones no name.
        None if unit.root().has("fir.kindmap") => "Flang 19 or older",
        None => return Ok(None),
    };
    Err(error!(Unsupported, "it is from {author}, but `fortlift run` needs {NEEDED}")
        .in_file(&input.name))
}

pub fn runtime_for(inputs: &[Input], units: &[Module]) -> Result<FlangRuntime> {
    let mut releases = Vec::new();
    for (input, unit) in inputs.iter().zip(units) {
        releases.extend(of_unit(input, unit)?.map(|release| (&input.name, release)));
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
