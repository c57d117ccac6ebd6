//! Temporary directories.

use crate::error::{Result, error};

/// A temporary directory that no other user can enter, whatever the umask.
pub fn private_directory(purpose: &str) -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    (builder.tempdir())
        .map_err(|cause| error!(Io, "cannot make a temporary directory for {purpose}: {cause}"))
}
