//! A content-addressed store of compiled modules, shared by every build on the machine.
//!
//! ```text
//! entries/KEY/NAME...     an entry's files, which the linker reads in place
//! entries/KEY/.manifest   their names, sizes and checksums
//! work/                   entries being written, and a lock for each key being built
//! lock                    shared by running builds, exclusive for cleaning
//! ```
//!
//! An entry appears by one rename. Nothing is synced to disk, since whatever a crash leaves
//! incomplete fails its checksum and is built again.

mod entry;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use entry::Entry;

const DIRECTORY_VARIABLE: &str = "BEAMC_CACHE_DIR";
const ENTRIES: &str = "entries";
const WORK: &str = "work";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no place for the cache: set {DIRECTORY_VARIABLE} or HOME")]
    NoDirectory,
    #[error("cannot use the cache at {}: {source}; set {DIRECTORY_VARIABLE} to move it", path.display())]
    Io { path: PathBuf, source: io::Error },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Info {
    pub entries: usize,
    pub bytes: u64,
}

/// While this is open, no other process cleans the cache, so the paths of its entries stay good.
#[derive(Debug)]
pub struct Cache {
    directory: PathBuf,
    lock: File,
}

impl Cache {
    /// Opens `$BEAMC_CACHE_DIR`, or else `beamc` in the user's cache directory.
    pub fn open_default() -> Result<Cache, Error> {
        let variable = |name| std::env::var_os(name).filter(|value: &OsString| !value.is_empty());
        let directory = variable(DIRECTORY_VARIABLE)
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("beamc")))
            .or_else(|| Some(Path::new(&variable("HOME")?).join(".cache/beamc")));
        Cache::open(&directory.ok_or(Error::NoDirectory)?)
    }

    pub fn open(directory: &Path) -> Result<Cache, Error> {
        let open = || {
            fs::create_dir_all(directory)?;
            let lock = File::create(directory.join("lock"))?;
            if lock.try_lock().is_ok() {
                // No other build is running, so what is here was left by interrupted ones.
                remove_if_present(&directory.join(WORK))?;
            }
            lock.lock_shared()?;
            fs::create_dir_all(directory.join(ENTRIES))?;
            fs::create_dir_all(directory.join(WORK))?;
            Ok(Cache { directory: std::path::absolute(directory)?, lock })
        };
        open().map_err(|source| Error::Io { path: directory.to_owned(), source })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The entry for `key`, a hash of all that its files depend on, if it is there and undamaged.
    pub fn get(&self, key: &[u8]) -> Option<Entry> {
        Entry::verify(self.directory.join(ENTRIES).join(hex(key)))
    }

    /// The entry for `key`, made from the named files that `build` returns if there is none.
    /// Of several threads or processes that want one key, one builds and the rest wait for it.
    pub fn get_or_build<E: From<Error>>(
        &self,
        key: &[u8],
        build: impl FnOnce() -> Result<Vec<(String, Vec<u8>)>, E>,
    ) -> Result<Entry, E> {
        let lock = File::create(self.directory.join(WORK).join(hex(key)))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|source| self.error(source))?;
        let entry = match self.get(key) {
            Some(entry) => entry,
            None => self.publish(key, &build()?).map_err(|source| self.error(source))?,
        };
        drop(lock);
        Ok(entry)
    }

    pub fn info(&self) -> Result<Info, Error> {
        let count = || {
            let mut info = Info::default();
            for entry in fs::read_dir(self.directory.join(ENTRIES))? {
                info.entries += 1;
                // A build may be replacing a damaged entry just now.
                let files = fs::read_dir(entry?.path()).into_iter().flatten().flatten();
                info.bytes += files.flat_map(|file| file.metadata()).map(|m| m.len()).sum::<u64>();
            }
            Ok(info)
        };
        count().map_err(|source| self.error(source))
    }

    /// Waits for running builds, removes every entry, and tells what was removed.
    pub fn clean(self) -> Result<Info, Error> {
        self.lock.lock().map_err(|source| self.error(source))?;
        fs::create_dir_all(self.directory.join(ENTRIES)).map_err(|source| self.error(source))?;
        let removed = self.info()?;
        for part in [ENTRIES, WORK] {
            remove_if_present(&self.directory.join(part)).map_err(|source| self.error(source))?;
        }
        Ok(removed)
    }

    /// The caller holds the key's lock and has found no good entry, so nobody is using the old one.
    fn publish(&self, key: &[u8], files: &[(String, Vec<u8>)]) -> io::Result<Entry> {
        let draft = tempfile::tempdir_in(self.directory.join(WORK))?;
        let destination = self.directory.join(ENTRIES).join(hex(key));
        entry::write(draft.path(), files)?;
        remove_if_present(&destination)?;
        fs::rename(draft.path(), &destination)?;
        Ok(Entry::new(destination, files.iter().map(|(name, _)| name.clone()).collect()))
    }

    fn error(&self, source: io::Error) -> Error {
        Error::Io { path: self.directory.clone(), source }
    }
}

fn hex(key: &[u8]) -> String {
    assert!(!key.is_empty(), "a key is a hash");
    key.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn remove_if_present(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
