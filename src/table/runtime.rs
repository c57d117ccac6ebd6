//! Which release of Flang's runtime code is generated for.

use std::sync::{Arc, RwLock};
use std::{collections::HashMap, fmt};

use super::Entry;
use super::builtin::{self, Builtin, RELEASES, TABLES};
use crate::error::{Error, Result, ensure, error};

/// A build of Flang's runtime, as code generation sees it.
///
/// For a JIT it comes from the loaded runtime, and knows what that exports. For object files,
/// name the release that they will be linked with.
///
/// ```
/// let entry = fortlift::table::Runtime::new(22)?.entry("SumReal8")?;
/// assert_eq!(entry.symbol(), "_FortranASumReal8");
/// assert_eq!(entry.prototype().to_string(), "(ptr, ptr, i32, i32, ptr) -> f64");
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone)]
pub struct Runtime {
    version: u32,
    exports: Option<Arc<Exports>>,
    /// Entries that have been read and found in this build, by the name that was asked for.
    found: Arc<RwLock<HashMap<String, Entry>>>,
}

type Exports = dyn Fn(&str) -> bool + Send + Sync;

impl Runtime {
    /// The runtime of that major release of LLVM: 19 or later.
    pub fn new(version: u32) -> Result<Self> {
        ensure!(
            version >= 19,
            RuntimeVersion,
            "the runtime of Flang {version} is too old: entries have since changed their meaning \
             under the same names; use Flang 19 or later"
        );
        Ok(Self { version, exports: None, found: Arc::default() })
    }

    /// The major release of LLVM.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Whether this release has a built-in table, as 19, 21, 22 and 23 do. Any other offers the
    /// entries that are the same in all of those, unverified.
    pub fn has_table(&self) -> bool {
        self.table().is_some()
    }

    /// The entry of that name, with or without `_FortranA`, in the form that this release has.
    pub fn entry(&self, name: &str) -> Result<Entry> {
        self.entry_or_suggest(name, std::iter::empty())
    }

    /// [`entry`](Self::entry), where a misspelt name may also have meant one of `others`.
    pub(super) fn entry_or_suggest<'o>(
        &self,
        name: &str,
        others: impl Iterator<Item = &'o str>,
    ) -> Result<Entry> {
        if let Some(entry) = self.found.read().ok().and_then(|found| found.get(name).cloned()) {
            return Ok(entry);
        }
        let entry = self.find(name).ok_or_else(|| self.absence(name, others))?;
        self.check_export(entry.symbol())?;
        if let Ok(mut found) = self.found.write() {
            found.insert(name.to_owned(), entry.clone());
        }
        Ok(entry)
    }

    /// Every entry that [`entry`](Self::entry) gives, in the order of their symbols.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let [newest, ..] = &TABLES;
        let mut symbols: Vec<_> = self.table().unwrap_or(newest).symbols().collect();
        symbols.sort_unstable();
        (symbols.into_iter())
            .filter(|symbol| self.may_export(symbol))
            .filter_map(|symbol| self.find(&symbol))
    }

    fn table(&self) -> Option<&'static Builtin> {
        TABLES.into_iter().find(|table| table.version == self.version)
    }

    fn find(&self, name: &str) -> Option<Entry> {
        if let Some(table) = self.table() {
            return table.get(name);
        }
        let [newest, older @ ..] = &TABLES;
        newest.get(name).filter(|entry| {
            older.iter().all(|table| table.get(name).is_some_and(|old| old.is_called_like(entry)))
        })
    }

    fn absence<'o>(&self, name: &str, others: impl Iterator<Item = &'o str>) -> Error {
        let version = self.version;
        match builtin::release_with(name) {
            None => builtin::unknown(name, others),
            Some(other) if self.has_table() => error!(
                MissingEntry,
                "the runtime of Flang {version} has no {name}; that of Flang {other} has"
            ),
            Some(_) => error!(
                RuntimeVersion,
                "{name} is not the same in the runtimes of Flang {RELEASES}, so its form in \
                 Flang {version} is unknown; generate a table with `tools/generate-table {version}` \
                 in fortlift's source, and give it to the code generator"
            ),
        }
    }

    pub(super) fn check_export(&self, symbol: &str) -> Result<()> {
        ensure!(
            self.may_export(symbol),
            MissingEntry,
            "the loaded runtime of Flang {} was built without {symbol}",
            self.version
        );
        Ok(())
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn exporting(self, exports: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { exports: Some(Arc::new(exports)), found: Arc::default(), ..self }
    }

    /// False only if this build is known to lack the symbol.
    pub(crate) fn may_export(&self, symbol: &str) -> bool {
        self.exports.as_ref().is_none_or(|exports| exports(symbol))
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("version", &self.version).finish_non_exhaustive()
    }
}
