//! Temporary directories.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Result, error};

/// Removed when dropped.
pub struct Scratch(PathBuf);

fn existing() -> MutexGuard<'static, Vec<PathBuf>> {
    static ALL: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary directory that no other user can enter, whatever the umask.
pub fn private_directory(purpose: &str) -> Result<Scratch> {
    let (mut builder, mut all) = (tempfile::Builder::new(), existing());
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let path = (builder.tempdir())
        .map_err(|cause| error!(Io, "cannot make a temporary directory for {purpose}: {cause}"))?
        .keep();
    all.push(path.clone());
    Ok(Scratch(path))
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
        existing().retain(|path| *path != self.0);
    }
}

/// Removes the temporary files of the builds that are under way, and then calls `end`, which is to
/// end the process. It is for a thread that has heard of Ctrl-C. Builds wait meanwhile.
pub fn remove_temporary_files(end: impl FnOnce()) {
    let all = existing();
    for path in &*all {
        // Flang may be adding a file.
        (0..4).find(|_| std::fs::remove_dir_all(path).is_ok());
    }
    end();
}
