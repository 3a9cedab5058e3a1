//! The files that the build put into the executable.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use beamc_abi::image::{Array, FileRecord, Storage};
use beamc_beam_file::bundle::{self, Wanted};
use parking_lot::Mutex;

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
    FileType::of_mode(files()[index].mode) == FileType::Directory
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
    read(index, Wanted::Whole)
}

/// The same for a module, of which only [`Wanted::Tables`] will be read.
pub fn module_tables(index: usize) -> Result<Cow<'static, [u8]>> {
    read(index, Wanted::Tables)
}

fn read(index: usize, wanted: Wanted) -> Result<Cow<'static, [u8]>> {
    let record = files().get(index).ok_or(Errno::NOENT)?;
    let stored = bytes(&record.stored);
    match record.storage {
        _ if is_directory(index) => Err(Errno::ISDIR),
        Storage::Plain => Ok(Cow::Borrowed(stored)),
        Storage::Compressed => Ok(Cow::Owned(expand(stored)?)),
        Storage::Bundle => {
            let module = bundle::extract(&expand_bundle(stored)?, record.position.into(), wanted);
            module.map(Cow::Owned).ok_or(Errno::IO)
        }
    }
}

fn expand(stored: &[u8]) -> Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(stored).ok().flatten().ok_or(Errno::IO)?;
    let mut plain = Vec::with_capacity(size as usize);
    zstd_safe::decompress(&mut plain, stored).map_err(|_| Errno::IO)?;
    Ok(plain)
}

/// Programs that read every module go by application or by name, so a few bundles serve at a time.
fn expand_bundle(stored: &'static [u8]) -> Result<Arc<Vec<u8>>> {
    const KEPT: usize = 3;
    /// By the address of their stored bytes, the last used first.
    static RECENT: Mutex<Vec<(usize, Arc<Vec<u8>>)>> = Mutex::new(Vec::new());
    let address = stored.as_ptr().addr();
    let found = RECENT.lock().extract_if(.., |(kept, _)| *kept == address).next();
    let bundle = match found {
        Some((_, bundle)) => bundle,
        None => Arc::new(expand(stored)?),
    };
    let mut recent = RECENT.lock();
    recent.insert(0, (address, bundle.clone()));
    recent.truncate(KEPT);
    Ok(bundle)
}

pub fn info(index: usize) -> Info {
    let record = &files()[index];
    let info = Info::synthetic(record.mode, record.size, *MODIFIED);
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
