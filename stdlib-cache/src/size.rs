//! How large the cache is, and which entries go when it is too large.
//!
//! Measuring takes several system calls for each entry, which is too slow for every build. So a
//! ledger holds the size as last measured, and each new entry appends its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{ENTRIES, Info, entry, remove_if_present};

const LEDGER: &str = "size";
/// Starts a ledger that began with a measurement.
const MEASURED: &str = "measured\n";

pub struct Stored {
    /// `None` if the entry is damaged.
    last_used: Option<SystemTime>,
    bytes: u64,
    directory: PathBuf,
}

pub fn measure(cache: &Path) -> io::Result<Vec<Stored>> {
    let stored = |directory: PathBuf| Stored {
        last_used: entry::last_used(&directory),
        bytes: bytes_in(&directory),
        directory,
    };
    let mut found = fs::read_dir(cache.join(ENTRIES))?.collect::<io::Result<Vec<_>>>()?;
    // The user may have named a directory that holds other things.
    found.retain(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_hexdigit));
    Ok(found.iter().map(|entry| stored(entry.path())).collect())
}

pub fn total(entries: &[Stored]) -> Info {
    Info { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum() }
}

/// A build may be replacing a damaged entry just now, so what cannot be read counts as nothing.
fn bytes_in(entry: &Path) -> u64 {
    let files = fs::read_dir(entry).into_iter().flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|file| file.len()).sum()
}

/// Call this before the entry appears: a ledger that overstates only causes a measurement.
pub fn record(cache: &Path, entry: &Path) -> io::Result<()> {
    let mut ledger = File::options().append(true).create(true).open(cache.join(LEDGER))?;
    ledger.write_all(format!("{}\n", bytes_in(entry)).as_bytes())
}

pub fn is_known_to_fit(cache: &Path, limit: u64) -> bool {
    let recorded = || {
        let ledger = fs::read_to_string(cache.join(LEDGER)).ok()?;
        let mut sizes = ledger.strip_prefix(MEASURED)?.lines();
        sizes.try_fold(0u64, |sum, line| sum.checked_add(line.parse().ok()?))
    };
    recorded().is_some_and(|bytes| bytes <= limit)
}

/// If the cache is over `limit`, removes the least recently used entries until a tenth of that is
/// free, so that the next build need not measure again. No build may be running.
pub fn trim(cache: &Path, limit: u64) -> io::Result<Info> {
    let mut entries = measure(cache)?;
    entries.sort_by_key(|entry| entry.last_used);
    let (mut left, mut removed) = (total(&entries).bytes, 0);
    let goal = if left > limit { limit - limit / 10 } else { limit };
    while left > goal {
        remove_if_present(&entries[removed].directory)?;
        left -= entries[removed].bytes;
        removed += 1;
    }
    fs::write(cache.join(LEDGER), format!("{MEASURED}{left}\n"))?;
    Ok(total(&entries[..removed]))
}
