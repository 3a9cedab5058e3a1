//! The files that will be embedded, and the reading of real ones.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::limits::Allowance;

pub const DIRECTORY: u32 = 0o040_555;
pub const REGULAR: u32 = 0o100_444;
pub const EXECUTABLE: u32 = 0o100_555;

pub struct Entry {
    pub bytes: Vec<u8>,
    /// One of three, so that the builder's umask does not reach the executable.
    pub mode: u32,
    pub origin: PathBuf,
}

/// Paths are relative to the embedded root.
#[derive(Default)]
pub struct Tree(pub BTreeMap<PathBuf, Entry>);

impl Tree {
    pub fn insert(&mut self, path: impl Into<PathBuf>, bytes: Vec<u8>, mode: u32) {
        let path = path.into();
        self.0.insert(path.clone(), Entry { bytes, mode, origin: path });
    }

    /// Copies a file or a directory, following symbolic links. `wanted` is asked about each path
    /// below `source`, relative to it.
    pub fn copy(
        &mut self,
        source: &Path,
        destination: &Path,
        allowance: &mut Allowance,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let relative = |path: &Path| path.strip_prefix(source).unwrap_or(path).to_owned();
        let walk = walkdir::WalkDir::new(source).follow_links(true).into_iter();
        let mut found = Vec::new();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || wanted(&relative(entry.path())))
        {
            let entry = match entry {
                // Build tools leave links to directories that a project does not have.
                Err(error)
                    if error.path().is_some_and(|path| path.is_symlink() && !path.exists()) =>
                {
                    continue;
                }
                entry => entry?,
            };
            let (metadata, origin) = (entry.metadata()?, entry.into_path());
            let (size, mode) = if metadata.is_dir() {
                (0, DIRECTORY)
            } else if metadata.is_file() {
                (metadata.len(), file_mode(metadata.permissions().mode()))
            } else {
                bail!(
                    "{} is neither a file nor a directory, so it cannot be embedded",
                    origin.display()
                );
            };
            allowance.take(size).with_context(|| format!("cannot embed {}", origin.display()))?;
            found.push((origin, mode));
        }
        for (origin, mode) in found {
            let bytes = if mode == DIRECTORY { Vec::new() } else { read(&origin)? };
            let path = destination.iter().chain(&relative(&origin)).collect();
            self.0.insert(path, Entry { bytes, mode, origin });
        }
        Ok(())
    }

    pub fn below<'a>(
        &'a self,
        directory: &'a Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        self.0
            .range(directory.to_owned()..)
            .take_while(move |(path, _)| path.starts_with(directory))
    }

    /// The files directly in `directory` that have this extension.
    pub fn files_in<'a>(
        &'a self,
        directory: &'a Path,
        extension: &'a str,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        self.below(directory).filter(move |(path, entry)| {
            path.parent() == Some(directory)
                && has_extension(path, extension)
                && entry.mode != DIRECTORY
        })
    }
}

pub fn file_mode(permissions: u32) -> u32 {
    if permissions & 0o100 == 0 { REGULAR } else { EXECUTABLE }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        // A pipe or a device may never end.
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a file");
        Allowance::of_program().take(metadata.len())?;
        Ok(std::fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Sorted.
pub fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> =
        entries.with_context(|| format!("cannot list {}", directory.display()))?;
    paths.sort();
    Ok(paths)
}

/// Whether it names something directly in a directory.
pub fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
