//! Names that the user's module and generated code could both want.

use cranelift_module::FuncOrDataId;

use super::Emitter;
use crate::error::{Result, ensure};
use crate::table::Entry;

/// What the name of everything that the library defines in a module starts with.
const OWN_PREFIX: &str = "fortlift.";

/// The functions that an operation may import when it is already half emitted.
const IMPORTS: &[&str] = &[
    "_FortranAAssignTemporary",
    "_FortranADestroy",
    "_FortranADestroyWithoutFinalization",
    "_FortranAReportFatalUserError",
    "_write",
    "abort",
    "free",
    "malloc",
    "memcpy",
    "memmove",
    "memset",
    "mmap",
    "mprotect",
    "munmap",
    "sched_yield",
    "strlen",
    "write",
];

/// Checks a name that the user gives to a function.
pub(crate) fn require_symbol(name: &str) -> Result<()> {
    ensure!(!name.is_empty() && !name.contains('\0'), ArgumentValue, "{name:?} is not a symbol");
    ensure!(
        !name.starts_with(OWN_PREFIX),
        ArgumentValue,
        "`{name}` starts with `{OWN_PREFIX}`, which is kept for the library's own symbols"
    );
    Ok(())
}

/// Whether the module can take a function of that name. Emits and declares nothing.
pub(crate) fn require_callable(f: &Emitter, name: &str) -> Result<()> {
    require_symbol(name)?;
    ensure!(
        !matches!(f.module.get_name(name), Some(FuncOrDataId::Data(_))),
        Module,
        "generated code calls `{name}`, but the module declares data of that name"
    );
    Ok(())
}

/// An entry that an operation will call with arguments of its own making.
pub(crate) fn require_entry(f: &Emitter, symbol: &str) -> Result<Entry> {
    let entry = f.codegen.entry(symbol)?;
    f.codegen.table.require_like_built_in(entry.symbol())?;
    require_callable(f, entry.symbol()).map(|()| entry)
}

/// Nearly any operation can report a fault or copy an array, so all are refused alike.
pub(crate) fn require_imports(f: &Emitter) -> Result<()> {
    let mut data = f.module.declarations().get_data_objects();
    let (count, _) = data.size_hint();
    if count == f.checked_data_count.get() {
        return Ok(());
    }
    // A few names are read sooner than every import is looked up.
    let is_clear = count <= 4 * IMPORTS.len()
        && data.all(|(_, it)| it.name.as_deref().is_none_or(|name| !IMPORTS.contains(&name)));
    if !is_clear {
        IMPORTS.iter().try_for_each(|name| require_callable(f, name))?;
    }
    f.checked_data_count.set(count);
    Ok(())
}
