//! What a shared library's file tells of the Flang that built it.

use std::{
    fmt,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use super::gfortran::loader::file_of;
use super::inspect::{self, Elf};

use crate::error::{Result, error};
use crate::layout::{CFI_VERSION, CFI_VERSION_19};

/// How a library stands to Flang's runtime. A file that is not ELF tells nothing.
#[derive(Default)]
pub(super) struct Origin {
    pub clues: Vec<Clue>,
    /// The runtime's entries that it needs and does not have.
    pub imports: Vec<String>,
    /// It calls the runtime through the loader, which can then bind it to another copy.
    pub binds_late: bool,
    /// The names of the libraries that it depends on.
    needed: Vec<String>,
}

/// A sign of the release of Flang that some of a file's code is for.
#[derive(Clone)]
pub(super) struct Clue {
    file: PathBuf,
    sign: Sign,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// In the `.comment` section.
    Recorded(u32),
    /// How the symbols that describe derived types are spelt.
    Spelling(Era),
    /// `CFI_VERSION`, in its code or data.
    Descriptors(Era),
    /// Flang's literals, and a `.comment` section that does not mention Flang.
    Unrecorded,
    /// The loader has bound its calls to this runtime.
    Bound(u32),
}

#[derive(Clone, Copy, PartialEq)]
enum Era {
    UpTo19,
    After19,
}

impl Origin {
    pub fn of(path: &Path) -> Self {
        let Some(mut elf) = inspect::open(path) else { return Self::default() };
        let (mut origin, mut signs) = (Self::default(), Vec::new());
        let (mut is_flangs, mut has_literals) = (false, false);
        inspect::dynamic_symbols(&mut elf, |name, is_defined| {
            is_flangs |= name.starts_with("_Q") || is_runtime_entry(name);
            has_literals |= name.starts_with("_QQcl");
            origin.imports.extend((!is_defined && is_runtime_entry(name)).then(|| name.into()));
            signs.extend(spelling(name).map(Sign::Spelling).filter(|sign| !signs.contains(sign)));
        });
        let comment = inspect::section(&mut elf, ".comment").map(String::from_utf8_lossy);
        let has_comment = comment.is_some();
        let records = comment.iter().flat_map(|text| text.split("flang version ").skip(1));
        let recorded = records.filter_map(|rest| rest.split('.').next()?.parse().ok());
        signs.splice(..0, recorded.map(Sign::Recorded));
        // Four bytes can match by chance, and a record can be stripped, so these two come last.
        if is_flangs && signs.is_empty() {
            let unrecorded = (has_literals && has_comment).then_some(Sign::Unrecorded);
            signs.extend(descriptors(&mut elf).map(Sign::Descriptors).or(unrecorded));
        }
        origin.binds_late = is_flangs && binds_late(&mut elf).unwrap_or(false);
        origin.needed = needed(&mut elf).unwrap_or_default();
        origin.clues = signs.into_iter().map(|sign| Clue { file: path.into(), sign }).collect();
        origin
    }
}

/// The clues in a library that has been loaded by this name, and in all that it depends on. `bound`
/// is the release of the runtime that the loader would bind it to.
pub(super) fn of_loaded(name: &Path, bound: Option<u32>) -> Vec<Clue> {
    let (mut clues, mut seen, mut next) = (Vec::new(), Vec::new(), vec![name.to_owned()]);
    while let Some(name) = next.pop() {
        let Some(file) = file_of(&name).filter(|file| !seen.contains(file)) else { continue };
        let origin = Origin::of(&file);
        clues.extend(origin.clues);
        let sign = bound.filter(|_| origin.binds_late).map(Sign::Bound);
        clues.extend(sign.map(|sign| Clue { file: file.clone(), sign }));
        // Reading the C library would take longer than loading most others.
        let is_c =
            |name: &String| ["libc.so", "libm.so", "ld-"].iter().any(|c| name.starts_with(c));
        next.extend(origin.needed.iter().filter(|name| !is_c(name)).map(PathBuf::from));
        seen.push(file);
    }
    clues
}

/// Whether a library holds a copy of the runtime. Every part of that which can fail brings this
/// text, even if its symbols are hidden.
#[cfg(feature = "runtime")]
pub(super) fn carries_runtime(path: &Path) -> bool {
    let text = b"\nfatal Fortran runtime error\0";
    inspect::open(path).is_some_and(|mut elf| has(&mut elf, ".rodata", text))
}

/// Whether the loader has bound some of the code to a runtime that was loaded here.
pub(super) fn is_bound(clues: &[Clue]) -> bool {
    clues.iter().any(|clue| matches!(clue.sign, Sign::Bound(_)))
}

/// Refuses a runtime that some of the code is not for.
pub(super) fn require_release(clues: &[Clue], runtime: u32) -> Result<()> {
    let Some(Clue { file, sign }) =
        clues.iter().find(|clue| !clue.sign.releases().contains(&runtime))
    else {
        return Ok(());
    };
    let remedy = match sign.releases().into_inner() {
        (_, u32::MAX) => "set FORTLIFT_RUNTIME to its release".into(),
        (_, release) => format!("set FORTLIFT_RUNTIME={release}"),
    };
    Err(error!(
        RuntimeVersion,
        "{}: {sign}, but the runtime is that of Flang {runtime}, and entries change between \
         releases; {remedy}, or compile it again with Flang {runtime}",
        file.display()
    ))
}

impl Sign {
    fn releases(self) -> RangeInclusive<u32> {
        match self {
            Self::Recorded(release) | Self::Bound(release) => release..=release,
            Self::Spelling(Era::After19) | Self::Descriptors(Era::After19) => 20..=u32::MAX,
            Self::Spelling(Era::UpTo19) | Self::Descriptors(Era::UpTo19) | Self::Unrecorded => {
                0..=19
            }
        }
    }
}

impl fmt::Display for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (era, reason) = match *self {
            Self::Recorded(release) => return write!(f, "Flang {release} compiled it"),
            Self::Bound(release) => return write!(f, "it is bound to Flang {release}'s runtime"),
            Self::Spelling(era) => (era, "the symbols of its derived types show"),
            Self::Descriptors(era) => (era, "the version in its descriptors shows"),
            Self::Unrecorded => (Era::UpTo19, "it records no release"),
        };
        let flang = if era == Era::UpTo19 { "Flang 19 or earlier" } else { "a Flang after 19" };
        write!(f, "{flang} compiled it, as {reason}")
    }
}

/// Flang writes the names of a program in lower case, so neither spelling can be part of one.
fn spelling(symbol: &str) -> Option<Era> {
    let name = symbol.strip_prefix("_Q")?;
    let spellings = [("E.dt.", Era::UpTo19), ("EXdtX", Era::After19)];
    spellings.into_iter().find_map(|(text, era)| name.contains(text).then_some(era))
}

/// `None` if it has neither version, or both.
fn descriptors(elf: &mut Elf) -> Option<Era> {
    let [old, new] = [CFI_VERSION_19, CFI_VERSION].map(|version| {
        let sections = [".text", ".rodata", ".data", ".data.rel.ro"];
        sections.iter().any(|section| has(elf, section, &version.to_ne_bytes()))
    });
    (old != new).then_some(if old { Era::UpTo19 } else { Era::After19 })
}

fn has(elf: &mut Elf, section: &str, wanted: &[u8]) -> bool {
    let bytes = inspect::section(elf, section).unwrap_or_default();
    bytes.windows(wanted.len()).any(|window| window == wanted)
}

fn binds_late(elf: &mut Elf) -> Option<bool> {
    let mut bound = Vec::new();
    for header in elf.section_headers().clone() {
        if header.sh_type == elf::abi::SHT_RELA {
            bound.extend(
                elf.section_data_as_relas(&header).ok()?.map(|relocation| relocation.r_sym),
            );
        }
    }
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let name = |index: u32| names.get(symbols.get(index as usize).ok()?.st_name as usize).ok();
    Some(bound.into_iter().filter_map(name).any(is_runtime_entry))
}

fn needed(elf: &mut Elf) -> Option<Vec<String>> {
    let entries =
        elf.dynamic().ok()??.into_iter().filter(|entry| entry.d_tag == elf::abi::DT_NEEDED);
    let places: Vec<_> = entries.map(|entry| entry.d_val() as usize).collect();
    let (_, names) = elf.dynamic_symbol_table().ok()??;
    places.into_iter().map(|place| names.get(place).ok().map(Into::into)).collect()
}

pub(super) fn is_runtime_entry(symbol: &str) -> bool {
    symbol.starts_with(crate::table::PREFIX)
}
