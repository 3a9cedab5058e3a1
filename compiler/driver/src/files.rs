//! Compresses the embedded files, through the cache.

use std::borrow::Cow;

use beamc_stdlib_cache::Cache;

use crate::{Error, File, parallel};

/// Smaller files are quicker to compress than to look up.
const CACHED_FROM_BYTES: usize = 2048;
const COMPRESSED: &str = "file.zst";

/// What the image stores for each file: its compressed bytes if they are fewer, or else its own.
pub fn compress_all<'a>(files: &[File<'a>], cache: &Cache) -> Result<Vec<Cow<'a, [u8]>>, Error> {
    let store = |file: &File<'a>| {
        let compressed = if file.bytes.len() < CACHED_FROM_BYTES {
            compress(file)?
        } else {
            cached(file, cache)?
        };
        Ok(if compressed.len() < file.bytes.len() {
            Cow::Owned(compressed)
        } else {
            Cow::Borrowed(file.bytes)
        })
    };
    parallel::map(files, store).into_iter().collect()
}

/// The higher level makes modules 7% smaller and takes four times as long.
fn level(file: &File<'_>) -> i32 {
    if file.bytes.len() < 512 << 10 && file.path.extension() == Some("beam".as_ref()) {
        16
    } else {
        12
    }
}

fn cached(file: &File<'_>, cache: &Cache) -> Result<Vec<u8>, Error> {
    let mut key = blake3::Hasher::new_derive_key("beamc compressed file");
    key.update(&level(file).to_le_bytes()).update(&zstd_safe::version_number().to_le_bytes());
    let key = key.update(file.bytes).finalize();
    let entry = match cache.get(key.as_bytes()) {
        Some(entry) => entry,
        None => cache.get_or_build(key.as_bytes(), || {
            Ok::<_, Error>(vec![(COMPRESSED.to_owned(), compress(file)?)])
        })?,
    };
    Ok(entry.read(COMPRESSED)?)
}

fn compress(file: &File<'_>) -> Result<Vec<u8>, Error> {
    let mut compressed = Vec::with_capacity(zstd_safe::compress_bound(file.bytes.len()));
    match zstd_safe::compress(&mut compressed, file.bytes, level(file)) {
        Ok(_) => Ok(compressed),
        Err(code) => Err(Error::Compression {
            path: file.path.to_owned(),
            problem: zstd_safe::get_error_name(code),
        }),
    }
}
