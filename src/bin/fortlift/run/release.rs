//! Which Flang compiled a program. Its runtime must be of the same release.

use std::{env, ops::RangeInclusive};

use fortlift::host::FlangRuntime;

use super::front_end::Input;
use crate::{Outcome, fir::Unit};

const SUPPORTED: RangeInclusive<u32> = 21..=23;
pub const NEEDED: &str = "Flang 21, 22 or 23";

/// The release in a line such as `Debian flang version 22.1.8`, if it is one that can be used.
pub fn supported(identity: &str) -> Option<u32> {
    let (name, version) = identity.split_once(" version ")?;
    let release = version.split('.').next()?.parse().ok()?;
    (name.contains("flang") && SUPPORTED.contains(&release)).then_some(release)
}

/// `None` for FIR that no Flang wrote.
fn of_unit(input: &Input, unit: &Unit<'_>) -> Outcome<Option<u32>> {
    let author = match unit.module.attribute("llvm.ident").and_then(|text| text.name()) {
        Some(identity) if let Some(release) = supported(identity) => return Ok(Some(release)),
        Some(identity) => identity,
        // Every Flang writes this, and the older ones no name.
        None if unit.module.has("fir.kindmap") => "Flang 19 or older",
        None => return Ok(None),
    };
    Err(format!("{}: it is from {author}, but `fortlift run` needs {NEEDED}", input.name).into())
}

pub fn runtime_for(inputs: &[Input], units: &[Unit<'_>]) -> Outcome<FlangRuntime> {
    let mut releases = Vec::new();
    for (input, unit) in inputs.iter().zip(units) {
        releases.extend(of_unit(input, unit)?.map(|release| (&input.name, release)));
    }
    let Some(&(name, release)) = releases.first() else { return Ok(FlangRuntime::discover()?) };
    if let Some((other_name, other)) = releases.iter().find(|(_, other)| *other != release) {
        return Err(format!(
            "{name} is from Flang {release}, but {other_name} is from Flang {other}; \
             compile the whole program with one release"
        )
        .into());
    }
    if env::var_os("FORTLIFT_RUNTIME").is_none_or(|setting| setting.is_empty()) {
        return FlangRuntime::discover_version(release).map_err(|cause| {
            format!("{name} needs the runtime of Flang {release}: {cause}").into()
        });
    }
    let runtime = FlangRuntime::discover()?;
    match runtime.version() {
        found if found == release => Ok(runtime),
        found => Err(format!(
            "{name} is from Flang {release}, but FORTLIFT_RUNTIME names the runtime of {found}"
        )
        .into()),
    }
}
