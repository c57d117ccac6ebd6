//! Keeps what was linked from a runtime, one directory for each, in the user's cache.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::link::{self, Sources};
use crate::error::{Result, error};
use crate::host::library::{Library, Scope};

const SCRATCH: &str = "fortlift-linking-";
#[cfg(unix)]
const PRIVATE: u32 = 0o700;

/// A runtime in memory.
pub(super) struct Linked {
    pub runtime: Library,
    pub interposer: Library,
    /// `None` if the cache could not be used.
    pub directory: Option<PathBuf>,
}

/// Loads a runtime from the cache, linking it first if it is not there or is damaged. If the cache
/// cannot be written or loaded from, links it in a temporary directory instead.
pub(super) fn load(sources: &Sources) -> Result<Linked> {
    let root = dirs::cache_dir().map(|cache| cache.join("fortlift"));
    if let Some(linked) = root.and_then(|root| load_cached(sources, &root)) {
        return Ok(linked);
    }
    let scratch = scratch_in(&std::env::temp_dir())?;
    sources.build(scratch.path())?;
    Ok(Linked { directory: None, ..open(sources, scratch.path())? })
}

/// A directory in the user's cache, where no other user can write.
#[cfg(feature = "compiler")]
pub(crate) fn private_cache(name: &str) -> Option<PathBuf> {
    let root = dirs::cache_dir()?.join("fortlift");
    let directory = root.join(name);
    make_private(&root).and_then(|()| make_private(&directory)).ok().map(|()| directory)
}

/// A fault that is not the cache's recurs in the temporary directory, and is reported from there.
fn load_cached(sources: &Sources, root: &Path) -> Option<Linked> {
    make_private(root).ok()?;
    let key =
        hash((link::C_SOURCES, env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, &sources.main));
    let directory = root.join(format!("runtime-{key}"));
    // Loading a truncated library raises SIGBUS, and reading all of it to check takes too long.
    // The seal holds the size and time of each source and product, which any later write changes.
    let origin = stamp([&sources.main].into_iter().chain(&sources.archives))?;
    let seal = |directory: &Path| Some(stamp(&sources.products(directory))? + &origin);
    let open_sealed = || {
        let intact = fs::read_to_string(directory.join("seal")).ok()? == seal(&directory)?;
        (intact && is_private(&directory)).then(|| open(sources, &directory).ok())?
    };
    if let Some(linked) = open_sealed() {
        return Some(linked);
    }

    // The lock only saves linking twice: the rename is what keeps readers safe.
    let lock = File::create(root.join("lock")).ok()?;
    if lock.lock().is_ok() {
        remove_leftovers(root);
    }
    open_sealed().or_else(|| {
        let scratch = scratch_in(root).ok()?;
        sources.build(scratch.path()).ok()?;
        for product in sources.products(scratch.path()) {
            File::open(product).and_then(|file| file.sync_all()).ok()?;
        }
        fs::write(scratch.path().join("seal"), seal(scratch.path())?).ok()?;
        _ = fs::remove_dir_all(&directory).or_else(|_| fs::remove_file(&directory));
        _ = fs::rename(scratch.path(), &directory);
        open_sealed()
    })
}

/// Those of a process that was killed while it linked.
fn remove_leftovers(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(SCRATCH.as_bytes()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn open(sources: &Sources, directory: &Path) -> Result<Linked> {
    // SAFETY: these are `interposer.c`, and a runtime that was found to be Flang's when they were built.
    let load = |path: PathBuf| unsafe { Library::open_in(&path, Scope::Local) };
    let [runtime, interposer] = sources.products(directory).map(load);
    Ok(Linked { runtime: runtime?, interposer: interposer?, directory: Some(directory.into()) })
}

fn scratch_in(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(PermissionsExt::from_mode(PRIVATE));
    std::path::absolute(parent)
        .and_then(|parent| builder.prefix(SCRATCH).tempdir_in(parent))
        .and_then(|scratch| make_private(scratch.path()).map(|()| scratch))
        .map_err(|cause| error!(Load, "neither the cache nor TMPDIR can be written: {cause}"))
}

/// Makes a directory, or changes one, so that no other user can put code there.
fn make_private(directory: &Path) -> io::Result<()> {
    if is_private(directory) {
        return Ok(());
    }
    cfg_select! {
        unix => {
            // With this mode it is never open to others, but the umask may take more away.
            fs::DirBuilder::new().recursive(true).mode(PRIVATE).create(directory)?;
            fs::set_permissions(directory, PermissionsExt::from_mode(PRIVATE))
        }
        _ => { fs::create_dir_all(directory) }
    }
}

fn is_private(directory: &Path) -> bool {
    cfg_select! {
        unix => { directory.metadata().is_ok_and(|it| it.permissions().mode() & 0o777 == PRIVATE) }
        _ => { directory.is_dir() }
    }
}

/// Changes when one of the files does.
fn stamp<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Option<String> {
    let facts = files.into_iter().map(|file| {
        let metadata = file.metadata().ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    });
    facts.collect::<Option<Vec<_>>>().map(hash)
}

fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
