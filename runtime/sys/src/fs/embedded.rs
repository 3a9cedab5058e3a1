//! The files that the build put into the executable.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use beamc_abi::image::{Array, FileRecord};

use super::info::{FileType, Info, now};
use crate::errno::{Errno, Result};

static FILES: OnceLock<&'static [FileRecord]> = OnceLock::new();

/// The records carry no times. Web servers make cache tags from them, so they have to change from
/// one build to the next: the executable's own time does.
static MODIFIED: LazyLock<i64> = LazyLock::new(|| {
    let executable = std::env::current_exe().and_then(std::fs::metadata);
    executable.map_or_else(|_| now(), |metadata| metadata.mtime())
});

/// Makes the files appear under [`super::EMBEDDED_ROOT`]. Only the first call has an effect.
///
/// # Safety
/// The arrays in the records must point at bytes that never change or go away.
pub unsafe fn mount(files: &'static [FileRecord]) {
    FILES.get_or_init(|| files);
}

fn files() -> &'static [FileRecord] {
    FILES.get().copied().unwrap_or_default()
}

fn bytes(array: &Array<u8>) -> &'static [u8] {
    if array.length == 0 {
        return &[];
    }
    // SAFETY: the array is part of a mounted record, which the caller of `mount` vouched for.
    unsafe { std::slice::from_raw_parts(array.address as *const u8, array.length as usize) }
}

fn position(path: &[u8]) -> std::result::Result<usize, usize> {
    files().binary_search_by(|record| bytes(&record.path).cmp(path))
}

fn is_directory(index: usize) -> bool {
    FileType::of_mode(files()[index].mode as u32) == FileType::Directory
}

/// The index of a file's record.
pub fn find(path: &Path) -> Result<usize> {
    let index_of = |path: &Path| position(path.as_os_str().as_bytes()).ok();
    index_of(path).ok_or_else(|| match path.ancestors().skip(1).find_map(index_of) {
        Some(ancestor) if !is_directory(ancestor) => Errno::NOTDIR,
        _ => Errno::NOENT,
    })
}

/// The contents of the file with this index among the image's files.
pub fn contents(index: usize) -> Result<Cow<'static, [u8]>> {
    let record = files().get(index).ok_or(Errno::NOENT)?;
    let stored = bytes(&record.stored);
    if is_directory(index) {
        Err(Errno::ISDIR)
    } else if stored.len() as u64 == record.size {
        Ok(Cow::Borrowed(stored))
    } else {
        let mut plain = Vec::with_capacity(record.size as usize);
        zstd_safe::decompress(&mut plain, stored).map_err(|_| Errno::IO)?;
        Ok(Cow::Owned(plain))
    }
}

pub fn info(index: usize) -> Info {
    let record = &files()[index];
    let info = Info::synthetic(record.mode as u32, record.size, *MODIFIED);
    Info { inode: index as u64 + 1, writable: false, ..info }
}

pub fn list(path: &Path) -> Result<Vec<OsString>> {
    if !is_directory(find(path)?) {
        return Err(Errno::NOTDIR);
    }
    let prefix = [path.as_os_str().as_bytes(), b"/"].concat();
    let (Ok(first) | Err(first)) = position(&prefix);
    Ok(files()[first..]
        .iter()
        .map_while(|record| bytes(&record.path).strip_prefix(&prefix[..]))
        .filter(|name| !name.contains(&b'/'))
        .map(|name| OsStr::from_bytes(name).to_owned())
        .collect())
}
