//! One entry: a directory of named files and their manifest.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MANIFEST: &str = ".manifest";

/// Ends the manifest, so that one cut short at the end of a line is not taken for whole.
const END: &str = "end\n";

#[derive(Clone, Debug)]
pub struct Entry {
    directory: PathBuf,
    names: Vec<String>,
}

impl Entry {
    /// The names of the files, in the order in which they were given.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, crate::Error> {
        let path = self.path(name);
        fs::read(&path).map_err(|source| crate::Error::Io { path, source })
    }

    pub(crate) fn new(directory: PathBuf, names: Vec<String>) -> Entry {
        Entry { directory, names }
    }

    pub(crate) fn verify(directory: PathBuf) -> Option<Entry> {
        let manifest = fs::read_to_string(directory.join(MANIFEST)).ok()?;
        let verify_line = |line: &str| {
            let name = line.splitn(3, ' ').nth(2)?;
            (describe(name, &fs::read(directory.join(name)).ok()?) == line).then(|| name.to_owned())
        };
        let names = manifest.strip_suffix(END)?.lines().map(verify_line).collect::<Option<_>>()?;
        Some(Entry { directory, names })
    }

    /// If this fails, as it does on another user's entry, the entry is only evicted sooner.
    pub(crate) fn mark_used(&self) {
        let _ = mark_used(&self.directory);
    }
}

/// Not the time of access, which file systems keep loosely and archives do not keep at all.
pub(crate) fn last_used(directory: &Path) -> Option<SystemTime> {
    fs::metadata(directory.join(MANIFEST)).and_then(|manifest| manifest.modified()).ok()
}

fn mark_used(directory: &Path) -> io::Result<()> {
    File::open(directory.join(MANIFEST))?.set_modified(SystemTime::now())
}

pub(crate) fn write(directory: &Path, files: &[(String, Vec<u8>)]) -> io::Result<()> {
    let mut manifest = String::new();
    for (name, contents) in files {
        assert!(!name.starts_with('.') && !name.contains(['/', '\n']), "bad file name {name:?}");
        fs::write(directory.join(name), contents)?;
        manifest += &describe(name, contents);
        manifest.push('\n');
    }
    fs::write(directory.join(MANIFEST), manifest + END)?;
    mark_used(directory)
}

fn describe(name: &str, contents: &[u8]) -> String {
    format!("{:08x} {} {name}", crc32fast::hash(contents), contents.len())
}
