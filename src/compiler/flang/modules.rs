//! The module files that Flang can see in one run.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::compiler::scratch::{Scratch, private_directory};
use crate::error::{Result, error};

/// gfortran's module files are compressed with gzip.
const GFORTRAN_START: &[u8] = b"\x1f\x8b";

/// The contents of module files, by their names.
pub type Contents = BTreeMap<String, Arc<[u8]>>;

fn read_all(folder: &Path) -> io::Result<Contents> {
    let mut all = Contents::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str().filter(|name| name.ends_with(".mod"))
            && entry.path().is_file()
        {
            // One that cannot be read is Flang's to report, if it is used.
            all.insert(name.into(), fs::read(entry.path()).unwrap_or_default().into());
        }
    }
    Ok(all)
}

/// Those that earlier builds left, in the order of Flang's search: the current directory first.
pub struct Leftovers(pub Vec<(PathBuf, Contents)>);

impl Leftovers {
    pub fn new(include: &[PathBuf]) -> Self {
        let current = (PathBuf::new(), read_all(".".as_ref()).unwrap_or_default());
        let included = include.iter().map(|it| (it.clone(), read_all(it).unwrap_or_default()));
        Self([current].into_iter().chain(included).collect())
    }

    pub fn first(&self, name: &str) -> Option<(PathBuf, &[u8])> {
        self.0.iter().find_map(|(folder, all)| Some((folder.join(name), &**all.get(name)?)))
    }

    /// The file that Flang finds under this name, if gfortran wrote it.
    pub fn of_gfortran(&self, name: &str) -> Option<PathBuf> {
        self.first(name).filter(|(_, text)| text.starts_with(GFORTRAN_START)).map(|(path, _)| path)
    }

    /// Whether a file in the current directory, where Flang looks first, would hide one of these.
    pub fn hides_any(&self, fresh: &Contents) -> bool {
        let current = &self.0[0].1;
        fresh.iter().any(|(name, text)| current.get(name).is_some_and(|old| old != text))
    }
}

/// A directory of one run's own, with only the modules that the run is known to need. So a run that
/// succeeds has used no others, and runs cannot disturb each other.
pub struct Folder<'a> {
    scratch: Scratch,
    given: &'a Contents,
}

impl<'a> Folder<'a> {
    pub fn new(given: &'a Contents) -> Result<Self> {
        let scratch = private_directory("modules")?;
        write_all(scratch.path(), given)?;
        Ok(Self { scratch, given })
    }

    pub fn path(&self) -> &Path {
        self.scratch.path()
    }

    /// Those that the run has written.
    pub fn made(&self) -> Result<Contents> {
        let mut all = read_all(self.path()).map_err(|cause| {
            error!(Io, "cannot read the modules in {}: {cause}", self.path().display())
        })?;
        all.retain(|name, text| self.given.get(name) != Some(text));
        Ok(all)
    }
}

/// Leaves a file that is right as it is, so that `make` sees no change.
pub fn write_all(folder: &Path, modules: &Contents) -> Result<()> {
    modules.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        match fs::read(&path) {
            Ok(old) if old == **text => Ok(()),
            _ => fs::write(&path, text)
                .map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display())),
        }
    })
}
