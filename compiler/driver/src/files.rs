//! Compresses the embedded files, through the cache.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;

use beamc_abi::image::Storage;
use beamc_beam_file::bundle;
use beamc_image::program as image;
use beamc_stdlib_cache::Cache;

use crate::{Error, File, Program, parallel};

/// Smaller files are quicker to compress than to look up.
const CACHED_FROM_BYTES: usize = 2048;
const COMPRESSED: &str = "file.zst";

/// Neighbouring modules have much in common, and reading one expands its whole bundle. Bundles of
/// this size take a sixth less room than single modules, and twice the size would save 3% more.
const BUNDLE_BYTES: usize = 256 << 10;

/// The higher level makes modules 7% smaller and takes four times as long.
const LEVEL: i32 = 12;
const LEVEL_OF_SMALL_BUNDLES: i32 = 16;

pub fn compress_all<'a>(
    program: &Program<'a>,
    cache: &Cache,
) -> Result<Vec<image::Block<'a>>, Error> {
    let bundles = bundles(program.modules.iter().map(|module| module.file).collect());
    let bundles = parallel::map(&bundles, |modules| store_bundle(modules, cache));
    let others = parallel::map(&program.files, |file| store_file(file, cache));
    bundles.into_iter().chain(others).collect()
}

/// A bundle stays within one directory, so that every program with an application has the same ones.
fn bundles(mut modules: Vec<File<'_>>) -> Vec<Vec<File<'_>>> {
    modules.sort_by_key(|module| (module.path.parent(), module.path));
    let (mut bundles, mut bytes) = (Vec::<Vec<File<'_>>>::new(), 0);
    for module in modules {
        bytes += module.bytes.len();
        match bundles.last_mut() {
            Some(last)
                if bytes <= BUNDLE_BYTES && last[0].path.parent() == module.path.parent() =>
            {
                last.push(module);
            }
            _ => {
                bytes = module.bytes.len();
                bundles.push(vec![module]);
            }
        }
    }
    bundles
}

fn store_bundle<'a>(modules: &[File<'a>], cache: &Cache) -> Result<image::Block<'a>, Error> {
    let is_small = modules[0].bytes.len() < 2 * BUNDLE_BYTES;
    let level = if is_small { LEVEL_OF_SMALL_BUNDLES } else { LEVEL };
    // The fingerprint covers the format of bundles.
    let bytes = cached(modules, (env!("BEAMC_COMPILER_FINGERPRINT"), level), cache, || {
        compress(&bundle::join(modules.iter().map(|module| module.bytes)), level, &modules[0])
    })?;
    let files = modules.iter().map(describe).collect();
    Ok(image::Block { storage: Storage::Bundle, bytes: bytes.into(), files })
}

fn store_file<'a>(file: &File<'a>, cache: &Cache) -> Result<image::Block<'a>, Error> {
    let compress = || compress(file.bytes, LEVEL, file);
    let compressed = match file.bytes.len() {
        ..CACHED_FROM_BYTES => compress()?,
        _ => cached(&[*file], ("", LEVEL), cache, compress)?,
    };
    let (storage, bytes) = match compressed.len() < file.bytes.len() {
        true => (Storage::Compressed, Cow::Owned(compressed)),
        false => (Storage::Plain, Cow::Borrowed(file.bytes)),
    };
    Ok(image::Block { storage, bytes, files: vec![describe(file)] })
}

fn describe<'a>(file: &File<'a>) -> image::File<'a> {
    let path = file.path.as_os_str().as_bytes();
    image::File { path, size: file.bytes.len() as u64, mode: file.mode }
}

fn cached(
    files: &[File<'_>],
    (format, level): (&str, i32),
    cache: &Cache,
    compress: impl FnOnce() -> Result<Vec<u8>, Error>,
) -> Result<Vec<u8>, Error> {
    let mut key = blake3::Hasher::new_derive_key("beamc compressed files");
    key.update(format!("{format} {level} {}\n", zstd_safe::version_number()).as_bytes());
    for file in files {
        key.update(&(file.bytes.len() as u64).to_le_bytes()).update(file.bytes);
    }
    let key = key.finalize();
    let entry = match cache.get(key.as_bytes()) {
        Some(entry) => entry,
        None => cache.get_or_build(key.as_bytes(), || {
            Ok::<_, Error>(vec![(COMPRESSED.to_owned(), compress()?)])
        })?,
    };
    Ok(entry.read(COMPRESSED)?)
}

/// An error names `origin`.
fn compress(bytes: &[u8], level: i32, origin: &File<'_>) -> Result<Vec<u8>, Error> {
    let mut compressed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    match zstd_safe::compress(&mut compressed, bytes, level) {
        Ok(_) => Ok(compressed),
        Err(code) => Err(Error::Compression {
            path: origin.path.to_owned(),
            problem: zstd_safe::get_error_name(code),
        }),
    }
}
