//! Unpacking archives, which may be far larger inside than outside, or point outside themselves.

use std::cell::Cell;
use std::fs::{self, File, Permissions};
use std::io::{self, Cursor, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::limits::Allowance;
use crate::tree::{Entry, Tree, file_mode, has_extension};

/// The most that may lie between the contents of two files in a tarball. The `tar` crate holds
/// long names and extended headers in memory.
const MOST_HEADER_BYTES: u64 = 16 << 20;

/// The files of a zip archive, by their paths in it.
pub fn read_zip(bytes: &[u8], origin: &Path, allowance: &mut Allowance) -> Result<Tree> {
    const DAMAGED: &str = "the archive is damaged";
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).context(DAMAGED)?;
    for index in 0..archive.len() {
        allowance.take(archive.by_index_raw(index).context(DAMAGED)?.size())?;
    }
    let mut tree = Tree::default();
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).context(DAMAGED)?;
        let path = enclosed(file.name().as_ref())?;
        if file.is_dir() {
            continue;
        }
        ensure!(path.file_name().is_some(), "{DAMAGED}: it holds a file with no name");
        let (mut bytes, size) = (Vec::new(), file.size());
        // Reading past the end has the checksum compared.
        let read = file.by_ref().take(size + 1).read_to_end(&mut bytes);
        let damaged = || format!("{} is damaged", path.display());
        ensure!(read.with_context(damaged)? as u64 == size, damaged());
        let mode = file_mode(file.unix_mode().unwrap_or_default());
        tree.0.insert(path.clone(), Entry { bytes, mode, origin: origin.join(path) });
    }
    Ok(tree)
}

/// The name of an entry, without `.` and `..`.
fn enclosed(name: &Path) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) if !part.as_encoded_bytes().contains(&0) => path.push(part),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => bail!("the archive names {name:?}, which is outside it"),
        }
    }
    Ok(path)
}

pub fn unpack_tarball(path: &Path, directory: &Path) -> Result<()> {
    let open = || -> Result<Box<dyn Read>> {
        let file = io::BufReader::new(File::open(path)?);
        Ok(match has_extension(path, "tar") {
            true => Box::new(file),
            false => Box::new(flate2::bufread::GzDecoder::new(file)),
        })
    };
    survey(open()?)?;
    let unpacked = tar::Archive::new(open()?).unpack(directory);
    let directory = directory.canonicalize()?;
    let checked = check_unpacked(&directory);
    unpacked.map_err(|error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            anyhow!("there is no space to unpack it in {}", directory.display())
        }
        _ => damaged(error),
    })?;
    checked
}

fn damaged(error: io::Error) -> anyhow::Error {
    anyhow!("the tarball is damaged ({:#}); make it again", anyhow!(error))
}

/// Reads a tarball through, and writes nothing.
fn survey(stream: impl Read) -> Result<()> {
    let left = Cell::new(MOST_HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { stream, left: &left });
    let mut allowance = Allowance::of_tarball();
    for entry in archive.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        allowance.take(entry.size())?;
        left.set(entry.size() + MOST_HEADER_BYTES);
        // tar unpacks an absolute name below its directory.
        let name = entry.path().map_err(damaged)?;
        enclosed(name.strip_prefix("/").unwrap_or(&name))?;
    }
    // gzip's checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(())
}

/// Fails once it has given `left` bytes.
struct Metered<'a, R> {
    stream: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let left = self.left.get().checked_sub(count as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(count)
    }
}

/// Links are followed when files are embedded, so one could bring in a secret of this machine.
/// Read-only directories are opened up, since they could not be removed.
fn check_unpacked(directory: &Path) -> Result<()> {
    let mut escape = None;
    for entry in walkdir::WalkDir::new(directory) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            fs::set_permissions(entry.path(), Permissions::from_mode(0o700))?;
        } else if entry.path_is_symlink()
            && let Ok(target) = entry.path().canonicalize()
            && !target.starts_with(directory)
        {
            escape = Some((entry.path().strip_prefix(directory)?.to_owned(), target));
        }
    }
    let Some((name, target)) = escape else { return Ok(()) };
    bail!(
        "{} is a link to {}, outside the tarball; make the tarball with links followed (tar -h)",
        name.display(),
        target.display()
    )
}
