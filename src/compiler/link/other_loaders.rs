//! Stands for `loader.rs` where the system's loader is not known to work as glibc's does. A library
//! cannot name the program's symbols there, and is never unloaded.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::error::{Result, error};
use crate::host::FlangRuntime;

pub fn files_of(_: &Path) -> Result<Vec<PathBuf>> {
    Ok(Vec::new())
}

pub unsafe fn load(
    library: &Path,
    runtime: Option<&FlangRuntime>,
    _: &HashMap<String, usize>,
    _: &[(PathBuf, bool)],
) -> Result<libloading::Library> {
    // SAFETY: the caller vouches for the library's initialisers.
    runtime.map(|runtime| unsafe { runtime.load_library(library) }).transpose()?;
    // SAFETY: likewise.
    unsafe { libloading::Library::new(library) }
        .map_err(|cause| error!(Load, "cannot load {}: {cause}", library.display()))
}
