//! The module files that the given sources make, and those that earlier builds left.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::Outcome;

/// gfortran's module files are compressed with gzip.
const GFORTRAN_START: &[u8] = b"\x1f\x8b";

/// The contents of module files, by their names.
pub type Contents = BTreeMap<OsString, Vec<u8>>;

pub struct Modules<'a> {
    fresh: TempDir,
    include: &'a [PathBuf],
}

impl<'a> Modules<'a> {
    pub fn new(include: &'a [PathBuf]) -> Outcome<Self> {
        Ok(Self { fresh: super::private_directory("modules")?, include })
    }

    /// Where Flang is to write them.
    pub fn directory(&self) -> &Path {
        self.fresh.path()
    }

    pub fn is_made(&self, name: &str) -> bool {
        self.directory().join(name).exists()
    }

    pub fn contents(&self) -> Outcome<Contents> {
        let read = |entry: fs::DirEntry| Ok((entry.file_name(), fs::read(entry.path())?));
        fs::read_dir(self.directory())?.map(|entry| read(entry?)).collect()
    }

    /// Whether a file in the current directory, where Flang looks first, would hide a fresh one.
    pub fn is_any_hidden(&self) -> Outcome<bool> {
        let is_hidden = |entry: fs::DirEntry| {
            fs::read(entry.file_name()).is_ok_and(|old| fs::read(entry.path()).ok() != Some(old))
        };
        Ok(fs::read_dir(self.directory())?.flatten().any(is_hidden))
    }

    /// Whether Flang may have read a module file that is not what its source has made since.
    pub fn may_have_misled(&self, before: &Contents) -> Outcome<bool> {
        let has_changed = |(name, text): (&OsString, &Vec<u8>)| match before.get(name) {
            Some(old) => old != text,
            // A source that meets one of gfortran's waits for the fresh one.
            None => self
                .left_over(name.as_ref())
                .is_some_and(|(_, old)| old != *text && !old.starts_with(GFORTRAN_START)),
        };
        Ok(self.contents()?.iter().any(has_changed))
    }

    /// The file that Flang finds under this name, if gfortran wrote it.
    pub fn of_gfortran(&self, name: &str) -> Option<PathBuf> {
        let (path, text) = self.left_over(name.as_ref()).filter(|_| !self.is_made(name))?;
        text.starts_with(GFORTRAN_START).then_some(path)
    }

    fn left_over(&self, name: &Path) -> Option<(PathBuf, Vec<u8>)> {
        let included = self.include.iter().map(|folder| folder.join(name));
        let mut paths = [name.to_owned()].into_iter().chain(included);
        paths.find_map(|path| fs::read(&path).ok().map(|text| (path, text)))
    }
}

/// The module files that Flang could not find or could not read.
pub fn lacking(diagnostics: &[u8]) -> Vec<String> {
    let name = |line: &str| {
        let subject = line.split_once(" module file for ")?.1.split_once("':")?.0;
        match subject.split('\'').collect::<Vec<_>>()[..] {
            ["module ", module] => Some(format!("{module}.mod")),
            ["submodule ", submodule, _, module] => Some(format!("{module}-{submodule}.mod")),
            _ => None,
        }
    };
    String::from_utf8_lossy(diagnostics).lines().filter_map(name).collect()
}
