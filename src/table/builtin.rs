//! The tables in `runtime-sigs/`. A look-up reads only the lines whose names start alike.

use std::sync::OnceLock;

use super::family::Family;
use super::{Entry, PREFIX, scanner};
use crate::error::{Error, error};

pub(super) struct Builtin {
    pub version: u32,
    /// The table that supplies what this one's text neither has nor lists after `without`.
    base: Option<&'static Builtin>,
    text: &'static str,
    parts: OnceLock<Parts>,
}

struct Parts {
    entries: Lines,
    without: Lines,
}

/// Each line of entries, after its prefix.
struct Lines(Vec<(&'static str, &'static str)>);

static WHOLE: Builtin = Builtin::new(22, None, include_str!("../../runtime-sigs/22.sigs"));
static CHANGES: [Builtin; 3] = [
    Builtin::new(23, Some(&WHOLE), include_str!("../../runtime-sigs/23.changes")),
    Builtin::new(21, Some(&WHOLE), include_str!("../../runtime-sigs/21.changes")),
    Builtin::new(19, Some(&WHOLE), include_str!("../../runtime-sigs/19.changes")),
];

/// Newest first.
pub(super) static TABLES: [&Builtin; 4] = [&CHANGES[0], &WHOLE, &CHANGES[1], &CHANGES[2]];

/// The releases in [`TABLES`], for messages.
pub(super) const RELEASES: &str = "19, 21, 22 and 23";

impl Builtin {
    const fn new(version: u32, base: Option<&'static Self>, text: &'static str) -> Self {
        Self { version, base, text, parts: OnceLock::new() }
    }

    fn parts(&self) -> &Parts {
        self.parts.get_or_init(|| {
            let divided = self.base.and_then(|_| self.text.split_once("\nwithout"));
            let (entries, without) = divided.unwrap_or((self.text, ""));
            Parts { entries: Lines::of(entries), without: Lines::of(without) }
        })
    }

    fn locate(&self, name: &str) -> Option<(Family<'static>, usize)> {
        let Parts { entries, without } = self.parts();
        (entries.locate(name))
            .or_else(|| self.base.filter(|_| without.locate(name).is_none())?.locate(name))
    }

    pub fn get(&self, name: &str) -> Option<Entry> {
        self.locate(name).and_then(|(family, number)| family.entry(number).ok())
    }

    pub fn symbols(&self) -> impl Iterator<Item = String> {
        let Parts { entries, without } = self.parts();
        let inherited = self.base.into_iter().flat_map(|base| base.parts().entries.symbols());
        entries.symbols().chain(inherited.filter(|symbol| without.locate(symbol).is_none()))
    }
}

impl Lines {
    /// The generator writes one `prefix` line, and starts each entry's line with its name, so a
    /// line need not be read until it is wanted. The tests read each text in full.
    fn of(text: &'static str) -> Self {
        let (bare, prefixed) = text.split_once("\nprefix _FortranA").unwrap_or((text, ""));
        let bare = bare.lines().filter(|line| line.starts_with("CFI_")).map(|line| ("", line));
        let prefixed = prefixed.lines().filter(|line| !line.is_empty()).map(|line| (PREFIX, line));
        Self(bare.chain(prefixed).collect())
    }

    fn families(&self, keep: impl Fn(&str, &str) -> bool) -> impl Iterator<Item = Family<'static>> {
        (self.0.iter().filter(move |(prefix, line)| keep(prefix, line)))
            .filter_map(|(prefix, line)| Family::parse(scanner::lines(line).next()?, prefix).ok())
    }

    fn locate(&self, name: &str) -> Option<(Family<'static>, usize)> {
        let short = name.strip_prefix(PREFIX);
        let name = short.unwrap_or(name);
        let initial = name.as_bytes().first();
        let may_hold = |prefix: &str, line: &str| {
            line.as_bytes().first() == initial
                && (short.is_none() || prefix == PREFIX)
                && name.starts_with(line.split(['(', '{']).next().unwrap_or(line))
        };
        self.families(may_hold).find_map(|family| family.find(name).map(|number| (family, number)))
    }

    fn symbols(&self) -> impl Iterator<Item = String> {
        (self.families(|_, _| true))
            .flat_map(|family| (0..family.count()).map(move |number| family.symbol(number)))
    }
}

/// The newest release that has an entry.
pub(super) fn release_with(name: &str) -> Option<u32> {
    TABLES.iter().find(|table| table.locate(name).is_some()).map(|table| table.version)
}

pub(super) fn is_known(name: &str) -> bool {
    release_with(name).is_some()
}

/// The error for a name in no table, with the nearest names in these and among `others`.
pub(super) fn unknown<'o>(name: &str, others: impl Iterator<Item = &'o str>) -> Error {
    const LONGEST: usize = 80;
    let short = |symbol: &str| symbol.strip_prefix(PREFIX).unwrap_or(symbol).to_owned();
    let wanted: String = short(name).chars().take(LONGEST).collect::<String>().to_lowercase();
    let reach = wanted.len().div_ceil(3);
    let mut near: Vec<_> = (TABLES.iter().flat_map(|table| table.parts().entries.symbols()))
        .map(|symbol| short(&symbol))
        .chain(others.map(short))
        .filter_map(|known| {
            let lower = known.to_lowercase();
            // A name that only lacks its kind, or the `io` before it, is nearer than a misspelling.
            let completes = lower.strip_prefix("io").unwrap_or(&lower).starts_with(&wanted);
            let gap = lower.len().abs_diff(wanted.len());
            let distance = match completes {
                true => gap.min(1),
                false if gap > reach => return None,
                false => 2 * strsim::osa_distance(&lower, &wanted),
            };
            (reach > 0 && distance <= 2 * reach).then_some((distance, gap, known))
        })
        .collect();
    near.sort_unstable();
    near.dedup();
    let names: Vec<_> = near.iter().take(3).map(|(.., known)| format!("`{known}`")).collect();
    let hint = match names.as_slice() {
        [] => "`fortlift sig --list` prints the runtime's entries".into(),
        names => format!("did you mean {}?", names.join(" or ")),
    };
    error!(UnknownEntry, "no table has an entry `{name:.LONGEST$}`; {hint}")
}
