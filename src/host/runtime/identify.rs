//! Whether a shared library is Flang's runtime, and of which release.

use std::path::Path;

use super::search;
use crate::error::{Result, error};
use crate::host::inspect;
use crate::table::Runtime;

/// No symbol states the release, but each of these first appeared in one.
const NEWCOMERS: [(u32, &str); 5] = [
    (23, "_FortranARegisterImagesNormalEndCallback"),
    (22, "_FortranARegisterConfigureEnv"),
    (21, "_FortranAShallowCopy"),
    (20, "_FortranASumUnsigned4"),
    (19, "_FortranAMatmulReal8Real8"),
];

/// In every release. They are from different members of the archive, so a library that only
/// carries the members that it needs lacks some.
const ESSENTIALS: [&str; 10] = [
    "_FortranAStopStatement",
    "_FortranAProgramStart",
    "_FortranAioBeginOpenUnit",
    "_FortranAAllocatableAllocate",
    "_FortranACharacterCompare",
    "_FortranACpuTime",
    "_FortranARandomNumber",
    "_FortranAReshape",
    "_FortranASumReal8",
    "CFI_establish",
];

/// The release of the runtime that was installed as `path`, and exports these symbols.
pub(super) fn release(path: &Path, exports: impl Fn(&str) -> bool) -> Result<Runtime> {
    if let Some(missing) = ESSENTIALS.iter().find(|symbol| !exports(symbol)) {
        return Err(error!(Load, "it is not Flang's runtime: it does not define {missing}"));
    }
    let named = search::named_version(path);
    Runtime::new(match NEWCOMERS.iter().find(|(_, symbol)| exports(symbol)) {
        // Symbols cannot tell a release from those after the last that is known here.
        Some(&(version, _)) if version >= 22 => version.max(named.unwrap_or(0)),
        Some(&(version, _)) => version,
        None => named.unwrap_or(18).min(18),
    })
}

/// [`release`] from a library's file, since loading a library runs its initialisers.
pub(super) fn require_runtime(path: &Path, library: &Path) -> Result<()> {
    if cfg!(target_vendor = "apple") {
        // Mach-O keeps its symbols' names as text, though this cannot tell imports from exports.
        let bytes =
            std::fs::read(library).map_err(|cause| error!(Load, "cannot read it: {cause}"))?;
        let text = String::from_utf8_lossy(&bytes);
        return release(path, |symbol| text.contains(&format!("_{symbol}\0"))).map(drop);
    }
    inspect::require_whole(library)?;
    let mut defined = Vec::new();
    if let Some(mut elf) = inspect::open(library) {
        inspect::dynamic_symbols(&mut elf, |name, is_defined| {
            defined.extend(is_defined.then(|| name.to_owned()));
        });
    }
    release(path, |symbol| defined.iter().any(|name| name == symbol)).map(drop)
}
