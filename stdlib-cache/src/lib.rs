//! A content-addressed store of compiled modules, shared by every build on the machine.
//!
//! ```text
//! entries/KEY/NAME...     an entry's files, which the linker reads in place
//! entries/KEY/.manifest   their names, sizes and checksums; its time is that of the entry's last use
//! .beamc-work/            temporary files, entries being written, and a lock for each key being built
//! size                    a ledger of the entries' total size
//! lock                    shared by running builds, exclusive for removing entries
//! ```
//!
//! An entry appears by one rename. Nothing is synced to disk, since whatever a crash leaves
//! incomplete fails its checksum and is built again.

mod entry;
mod size;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use entry::Entry;

const DIRECTORY_VARIABLE: &str = "BEAMC_CACHE_DIR";
const LIMIT_VARIABLE: &str = "BEAMC_CACHE_LIMIT";
const DEFAULT_LIMIT: u64 = 2_000_000_000;
const ENTRIES: &str = "entries";
/// It is emptied unasked, so its name is none that a user's own directory would have.
const WORK: &str = ".beamc-work";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no place for the cache: set {DIRECTORY_VARIABLE} or HOME")]
    NoDirectory,
    #[error("{LIMIT_VARIABLE} is {0:?}, which is not a size such as 500MB or 4GB")]
    Limit(OsString),
    #[error("cannot use the cache at {}: {source}; set {DIRECTORY_VARIABLE} to move it", path.display())]
    Io { path: PathBuf, source: io::Error },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Info {
    pub entries: usize,
    pub bytes: u64,
}

/// While this is open, no other process removes anything, so the paths of its entries stay good.
#[derive(Debug)]
pub struct Cache {
    directory: PathBuf,
    lock: File,
    limit: u64,
}

impl Cache {
    /// Opens `$BEAMC_CACHE_DIR`, or else `beamc` in the user's cache directory, with the limit
    /// in `$BEAMC_CACHE_LIMIT`.
    pub fn open_default() -> Result<Cache, Error> {
        let variable = |name| std::env::var_os(name).filter(|value: &OsString| !value.is_empty());
        let directory = variable(DIRECTORY_VARIABLE)
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("beamc")))
            .or_else(|| Some(Path::new(&variable("HOME")?).join(".cache/beamc")));
        let limit = match variable(LIMIT_VARIABLE) {
            Some(text) => (text.to_str().and_then(|text| parse_size::parse_size(text).ok()))
                .ok_or(Error::Limit(text))?,
            None => DEFAULT_LIMIT,
        };
        Ok(Cache::open(&directory.ok_or(Error::NoDirectory)?)?.with_limit(limit))
    }

    pub fn open(directory: &Path) -> Result<Cache, Error> {
        let open = || {
            fs::create_dir_all(directory)?;
            let lock = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(directory.join("lock"))?;
            if lock.try_lock().is_ok() {
                // No other build is running, so what is here was left by interrupted ones. If a
                // child of one is still writing, the next build tries again.
                let _ = fs::remove_dir_all(directory.join(WORK));
            }
            lock.lock_shared()?;
            fs::create_dir_all(directory.join(ENTRIES))?;
            fs::create_dir_all(directory.join(WORK))?;
            Ok(Cache { directory: std::path::absolute(directory)?, lock, limit: DEFAULT_LIMIT })
        };
        open().map_err(|source| Error::Io { path: directory.to_owned(), source })
    }

    pub fn with_limit(self, bytes: u64) -> Cache {
        Cache { limit: bytes, ..self }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// For a build's temporary files. What a killed build leaves there is removed by a later one.
    pub fn scratch_directory(&self) -> PathBuf {
        self.directory.join(WORK)
    }

    /// The entry for `key`, a hash of all that its files depend on, if it is there and undamaged.
    pub fn get(&self, key: &[u8]) -> Option<Entry> {
        Entry::verify(self.directory.join(ENTRIES).join(hex(key))).inspect(Entry::mark_used)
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
        let entries = size::measure(&self.directory).map_err(|source| self.error(source))?;
        Ok(size::total(&entries))
    }

    /// Waits for running builds, brings the cache within its limit, and tells what was removed.
    pub fn trim(self) -> Result<Info, Error> {
        let trim = self.lock.lock().and_then(|()| size::trim(&self.directory, self.limit));
        trim.map_err(|source| self.error(source))
    }

    /// As [`Cache::trim`], but while other builds are running it leaves that to the last of them.
    pub fn trim_if_idle(self) -> Result<Info, Error> {
        // Letting go first means that of two builds that end together, one finds the other gone.
        self.lock.unlock().map_err(|source| self.error(source))?;
        if size::is_known_to_fit(&self.directory, self.limit) || self.lock.try_lock().is_err() {
            return Ok(Info::default());
        }
        self.trim()
    }

    /// Waits for running builds, removes every entry, and tells what was removed.
    pub fn clean(self) -> Result<Info, Error> {
        self.with_limit(0).trim()
    }

    /// The caller holds the key's lock and has found no good entry, so nobody is using the old one.
    fn publish(&self, key: &[u8], files: &[(String, Vec<u8>)]) -> io::Result<Entry> {
        let draft = tempfile::tempdir_in(self.directory.join(WORK))?;
        let destination = self.directory.join(ENTRIES).join(hex(key));
        entry::write(draft.path(), files)?;
        size::record(&self.directory, draft.path())?;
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
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => fs::remove_file(directory),
        result => result,
    }
}
