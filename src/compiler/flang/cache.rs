//! Keeps what Flang made of each source, in a file that is named by a hash of all that went into it.
//!
//! A file appears by a rename, and ends with a hash of itself. So a run that is killed, another run
//! beside this one, or deleting any of it can only cause a miss.

use std::hash::Hash;
use std::io::Write;
use std::time::{Duration, SystemTime};
use std::{fs, path::PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::modules::Contents;

/// Beyond this, those that have gone unused for longest are removed.
const MAX_BYTES: u64 = 1 << 30;
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(u128);

impl Key {
    pub fn of(inputs: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        (env!("CARGO_PKG_VERSION"), inputs).hash(&mut hasher);
        Self(hasher.digest128())
    }
}

/// What a run of Flang gave.
#[derive(Default)]
pub struct Entry {
    pub text: Vec<u8>,
    pub log: String,
    pub made: Contents,
}

pub struct Cache(PathBuf);

impl Cache {
    /// `None` if there is no place for it that only this user can write to.
    pub fn open() -> Option<Self> {
        crate::host::private_cache("sources").map(Self)
    }

    fn path_of(&self, key: Key) -> PathBuf {
        self.0.join(format!("{:032x}", key.0))
    }

    /// The parts come first, then the length of each, their count and the hash.
    pub fn fetch(&self, key: Key) -> Option<Entry> {
        let mut bytes = fs::read(self.path_of(key)).ok()?;
        let (body, hash) = bytes.split_last_chunk()?;
        (xxh3_128(body) ^ key.0 == u128::from_le_bytes(*hash)).then_some(())?;
        let (body, count) = body.split_last_chunk()?;
        let (mut rest, lengths) = body.split_at_checked(
            body.len()
                .checked_sub(usize::from_le_bytes(*count).checked_mul(size_of::<usize>())?)?,
        )?;
        let mut parts = lengths
            .as_chunks()
            .0
            .iter()
            .map_while(|it| rest.split_off(..usize::from_le_bytes(*it)));
        let (length, log) = (parts.next()?.len(), String::from_utf8_lossy(parts.next()?).into());
        let made = std::iter::from_fn(|| {
            Some((String::from_utf8_lossy(parts.next()?).into(), parts.next()?.into()))
        });
        let made = made.collect();
        bytes.truncate(length);
        _ = fs::File::open(self.path_of(key)).and_then(|file| file.set_modified(SystemTime::now()));
        Some(Entry { text: bytes, log, made })
    }

    /// A cache that cannot be written is no reason to stop.
    pub fn keep(&self, key: Key, entry: &Entry) {
        let modules = entry.made.iter().flat_map(|(name, text)| [name.as_bytes(), text]);
        let parts: Vec<_> =
            [&entry.text[..], entry.log.as_bytes()].into_iter().chain(modules).collect();
        let lengths = parts.iter().map(|part| part.len()).chain([parts.len()]);
        let lengths: Vec<_> = lengths.flat_map(usize::to_le_bytes).collect();
        let write = || {
            let (mut file, mut hasher) = (tempfile::NamedTempFile::new_in(&self.0)?, Xxh3::new());
            for part in parts.iter().chain([&&lengths[..]]) {
                hasher.update(part);
                file.write_all(part)?;
            }
            file.write_all(&(hasher.digest128() ^ key.0).to_le_bytes())?;
            file.persist(self.path_of(key)).map(drop).map_err(std::io::Error::from)
        };
        if entry.text.len() as u64 <= MAX_BYTES / 4 {
            _ = write();
        }
    }

    /// Removes what is beyond its size, and what runs that were killed have left.
    pub fn trim(&self) {
        let facts = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry))
        };
        let mut all: Vec<_> =
            fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(facts).collect();
        all.sort_by_key(|(age, ..)| *age);
        let mut total = 0;
        for (age, bytes, entry) in all {
            // A small file takes a block all the same, and time to list.
            total += bytes.max(64 << 10);
            if total > MAX_BYTES
                || (age > HOUR && entry.file_name().as_encoded_bytes().starts_with(b"."))
            {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
