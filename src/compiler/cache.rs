//! Keeps what builds have made, each in a file that is named by a hash of all that went into it.
//!
//! A file appears by a rename, and ends with a hash of itself and its name. So a run that is killed,
//! another run beside this one, or deleting any of it can only cause a miss.

use std::hash::Hash;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};
use std::{fs, path::Path, path::PathBuf, sync::LazyLock};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// Beyond this, those that have gone unused for longest are removed.
const MAX_BYTES: u64 = 1 << 30;
/// Sizes count in these. A small file takes a block all the same, and time to list.
const BLOCK: u64 = 32 << 10;
/// This file has a byte for each block that has been written since the last trimming.
const LEDGER: &str = "ledger";
/// So many may be written between two.
const SLACK: u64 = 2048;
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(u128);

impl Key {
    pub fn of(inputs: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        inputs.hash(&mut hasher);
        Self(hasher.digest128())
    }
}

/// The size and time of a file, which a new release or a new build of a program changes.
pub fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    path.metadata().ok().and_then(|file| Some((file.len(), file.modified().ok()?)))
}

/// Stands for this very code. Two builds of one version may differ, so its files count too.
static OWN: LazyLock<Option<Key>> = LazyLock::new(|| {
    let program =
        stamp("/proc/self/exe".as_ref()).or_else(|| stamp(&std::env::current_exe().ok()?))?;
    // For the program itself the loader gives the name that it was started by.
    let library = crate::host::library_at(stamp as *const u8).and_then(|file| stamp(&file));
    Some(Key::of((env!("CARGO_PKG_VERSION"), program, library.filter(|it| *it != program))))
});

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    own: Key,
}

impl Cache {
    /// `None` if there is no place for it that only this user can write to.
    pub fn open() -> Option<Self> {
        Some(Self { folder: crate::host::private_cache("builds")?, own: (*OWN)? })
    }

    /// The number in a file's name, and its path.
    fn place_of(&self, key: Key) -> (u128, PathBuf) {
        let number = key.0 ^ self.own.0;
        (number, self.folder.join(format!("{number:032x}")))
    }

    pub fn fetch_bytes(&self, key: Key) -> Option<Vec<u8>> {
        let (number, path) = self.place_of(key);
        let mut bytes = fs::read(&path).ok()?;
        let (body, hash) = bytes.split_last_chunk()?;
        (xxh3_128(body) ^ number == u128::from_le_bytes(*hash)).then_some(())?;
        bytes.truncate(body.len());
        _ = fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(bytes)
    }

    pub fn fetch<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        postcard::from_bytes(&self.fetch_bytes(key)?).ok()
    }

    /// A cache that cannot be written is no reason to stop.
    pub fn keep_bytes(&self, key: Key, bytes: &[u8]) {
        let (number, path) = self.place_of(key);
        let write = || -> io::Result<()> {
            self.make_room(bytes.len() as u64)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            file.write_all(&(xxh3_128(bytes) ^ number).to_le_bytes())?;
            Ok(file.persist(path).map(drop)?)
        };
        if bytes.len() as u64 <= MAX_BYTES / 4 {
            _ = write();
        }
    }

    pub fn keep(&self, key: Key, value: &impl Serialize) {
        postcard::to_allocvec(value).iter().for_each(|bytes| self.keep_bytes(key, bytes));
    }

    /// Listing all the files takes a while, so it is done only when they may have grown too many.
    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let (path, blocks) = (self.folder.join(LEDGER), bytes / BLOCK + 1);
        if stamp(&path).is_none_or(|(written, _)| written + blocks > SLACK) {
            fs::write(&path, [])?;
            self.trim(MAX_BYTES / BLOCK - SLACK.max(blocks));
        }
        fs::File::options().append(true).open(path)?.write_all(&vec![0; blocks as usize])
    }

    /// Removes what is beyond so many blocks, and what runs that were killed have left.
    fn trim(&self, most: u64) {
        let facts = |entry: fs::DirEntry| {
            let (bytes, time) = stamp(&entry.path())?;
            Some((time.elapsed().unwrap_or_default(), bytes, entry))
        };
        let mut all: Vec<_> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(facts).collect();
        all.sort_by_key(|(age, ..)| *age);
        let mut total = 0;
        for (age, bytes, entry) in all {
            total += bytes / BLOCK + 1;
            let is_unfinished = entry.file_name().as_encoded_bytes().starts_with(b".");
            if total > most || (age > HOUR && is_unfinished) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
