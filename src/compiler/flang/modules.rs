//! The module files that the given sources make, and those that earlier builds left.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::compiler::scratch::private_directory;
use crate::error::{Result, error};

/// gfortran's module files are compressed with gzip.
const GFORTRAN_START: &[u8] = b"\x1f\x8b";

/// The contents of module files, by their names.
pub type Contents = BTreeMap<OsString, Vec<u8>>;

pub struct Modules<'a> {
    fresh: TempDir,
    include: &'a [PathBuf],
}

impl<'a> Modules<'a> {
    pub fn new(include: &'a [PathBuf]) -> Result<Self> {
        Ok(Self { fresh: private_directory("modules")?, include })
    }

    /// Where Flang is to write them.
    pub fn directory(&self) -> &Path {
        self.fresh.path()
    }

    fn each<T, C: FromIterator<T>>(&self, read: fn(fs::DirEntry) -> io::Result<T>) -> Result<C> {
        let all =
            fs::read_dir(self.directory()).and_then(|all| all.map(|entry| read(entry?)).collect());
        all.map_err(|cause| {
            error!(Io, "cannot read the modules in {}: {cause}", self.directory().display())
        })
    }

    pub fn count(&self) -> Result<usize> {
        self.each(|_| Ok(())).map(|all: Vec<()>| all.len())
    }

    pub fn contents(&self) -> Result<Contents> {
        self.each(|entry| Ok((entry.file_name(), fs::read(entry.path())?)))
    }

    /// Whether a file in the current directory, where Flang looks first, would hide a fresh one.
    pub fn is_any_hidden(&self) -> Result<bool> {
        let hidden: Vec<_> = self.each(|entry| match fs::read(entry.file_name()) {
            Ok(old) => Ok(fs::read(entry.path())? != old),
            Err(_) => Ok(false),
        })?;
        Ok(hidden.contains(&true))
    }

    /// Whether Flang may have read a module file that is not what its source has made since.
    pub fn may_have_misled(&self, before: &Contents) -> Result<bool> {
        let has_changed = |(name, text): (&OsString, &Vec<u8>)| match before.get(name) {
            Some(old) => old != text,
            // A source that reads one of gfortran's fails, so it cannot have been misled.
            None => self
                .left_over(name.as_ref())
                .is_some_and(|(_, old)| old != *text && !old.starts_with(GFORTRAN_START)),
        };
        Ok(self.contents()?.iter().any(has_changed))
    }

    /// The file that Flang finds under this name, if gfortran wrote it.
    pub fn of_gfortran(&self, name: &str) -> Option<PathBuf> {
        let (path, text) = self.left_over(name.as_ref())?;
        (text.starts_with(GFORTRAN_START) && !self.directory().join(name).exists()).then_some(path)
    }

    fn left_over(&self, name: &Path) -> Option<(PathBuf, Vec<u8>)> {
        let included = self.include.iter().map(|folder| folder.join(name));
        let mut paths = [name.to_owned()].into_iter().chain(included);
        paths.find_map(|path| fs::read(&path).ok().map(|text| (path, text)))
    }
}
