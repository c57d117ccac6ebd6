//! A table of the user's, read and checked in full.

use std::{collections::HashMap, fmt, str::FromStr, sync::Arc};

use super::family::Family;
use super::{Entry, PREFIX, Runtime, builtin, source};
use crate::error::{Error, Result, ensure, error};

const MAX_ENTRIES: usize = 100_000;
/// The most text, were each family written out a member to a line.
const MAX_BYTES: usize = 16 << 20;

/// Entries of your own, in the grammar that `runtime-sigs/README.md` gives.
///
/// They add to the runtime's entries, and replace those that have the same symbol. Cloning is
/// cheap.
///
/// ```
/// use fortlift::table::Table;
///
/// let table = Table::parse("cbrt{f: f32, : f64}(x: $1) -> $1")?;
/// assert_eq!(table.get("cbrtf").unwrap().to_string(), "cbrtf(x: f32) -> f32");
///
/// let error = Table::parse("\nf(x: real)").unwrap_err();
/// assert_eq!(error.position(), Some((2, 6)));
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Table(Arc<Contents>);

#[derive(Default)]
struct Contents {
    runtime: Option<u32>,
    entries: Vec<Entry>,
    /// The place in `entries` of each symbol, and the line that it stands on.
    symbols: HashMap<String, (usize, u32)>,
    /// The place of each name that was written under a prefix.
    names: HashMap<String, usize>,
}

pub(super) fn check_size(text: &str) -> Result<()> {
    if text.len() > MAX_BYTES { Err(too_large().at(1, 1)) } else { Ok(()) }
}

fn too_large() -> Error {
    let mebibytes = MAX_BYTES >> 20;
    error!(
        Limit,
        "a table holds at most {MAX_ENTRIES} entries and {mebibytes} MiB, with each family's line \
         counted once for each member"
    )
}

impl Table {
    /// Reads a table. An error has the [line and column](Error::position) of the fault.
    pub fn parse(text: &str) -> Result<Self> {
        check_size(text)?;
        // Every name is measured before any is expanded, so that a limit is met quickly.
        let (mut families, mut count, mut bytes) = (Vec::new(), 0_usize, 0_usize);
        let runtime = source::read(text, |line| {
            let family = Family::parse(line.scanner, line.prefix)?;
            let width = line.prefix.len() + line.scanner.remaining();
            count = count.saturating_add(family.count());
            bytes = bytes.saturating_add(family.count().saturating_mul(width));
            if count > MAX_ENTRIES || bytes > MAX_BYTES {
                return Err(line.scanner.locate(too_large()));
            }
            families.push((line, family));
            Ok(())
        });
        let mut contents = Contents::default();
        // A fault on an earlier line than the one that stopped the reading is reported first.
        if !runtime.as_ref().is_err_and(|error| error.kind() == crate::ErrorKind::Limit) {
            families.iter().try_for_each(|(line, family)| contents.add(line, family))?;
        }
        Ok(Self(Arc::new(Contents { runtime: runtime?, ..contents })))
    }

    /// The entry with this symbol, or else with this name after its prefix or `_FortranA`.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        let by_symbol = |symbol: &str| self.0.symbols.get(symbol).map(|&(place, _)| place);
        if self.0.entries.is_empty() {
            return None;
        }
        let place = (by_symbol(name).or_else(|| self.0.names.get(name).copied()))
            .or_else(|| by_symbol(&format!("{PREFIX}{name}")))?;
        self.0.entries.get(place)
    }

    /// Every entry, in the order of the text.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.entries.iter()
    }

    /// The release of the runtime that the table's `runtime` line names.
    pub fn runtime_version(&self) -> Option<u32> {
        self.0.runtime
    }

    /// The entry that a call by this name reaches: this table's, or else the runtime's own.
    ///
    /// An entry of the runtime needs `runtime`, whichever table it is in. Other entries do not.
    pub(crate) fn resolve(&self, runtime: Option<&Runtime>, name: &str) -> Result<Entry> {
        let Some(entry) = self.get(name) else {
            let own = self.entries().map(Entry::symbol);
            return match runtime {
                Some(runtime) => runtime.entry_or_suggest(name, own),
                None if builtin::is_known(name) => Err(no_runtime(name)),
                None => Err(builtin::unknown(name, own)),
            };
        };
        if entry.symbol.starts_with(PREFIX) {
            let runtime = runtime.ok_or_else(|| no_runtime(name))?;
            let (written, used) = (self.0.runtime.unwrap_or(runtime.version()), runtime.version());
            ensure!(
                written == used,
                RuntimeVersion,
                "{name} comes from a table for Flang {written}, but the runtime is Flang {used}'s"
            );
            runtime.check_export(&entry.symbol)?;
        }
        Ok(entry.clone())
    }
}

fn no_runtime(name: &str) -> Error {
    error!(
        NoRuntime,
        "{name} is in Flang's runtime, and the code generator has none; give it the loaded \
         runtime (on Debian, install libflang-22-dev), or name a release for object output"
    )
}

impl Contents {
    fn add(&mut self, line: &source::Line, family: &Family) -> Result<()> {
        for number in 0..family.count() {
            let (entry, place) = (family.entry(number)?, self.entries.len());
            let name = entry.symbol.strip_prefix(line.prefix).unwrap_or_default();
            if name.is_empty() {
                return Err(line.scanner.locate(error!(Syntax, "a member has an empty name")));
            }
            let here = (place, line.scanner.line_number());
            if let Some((_, first)) = self.symbols.insert(entry.symbol.clone(), here) {
                let twice = error!(Syntax, "`{}` is already on line {first}", entry.symbol);
                return Err(line.scanner.locate(twice));
            }
            if !line.prefix.is_empty() {
                self.names.entry(name.into()).or_insert(place);
            }
            self.entries.push(entry);
        }
        Ok(())
    }
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Table").field("runtime", &self.0.runtime))
            .field("entries", &self.0.entries.len())
            .finish()
    }
}
