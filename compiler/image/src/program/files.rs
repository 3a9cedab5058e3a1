//! The embedded file tree.

use std::collections::BTreeMap;

use beamc_abi::image::{FileRecord, Image};

use crate::Error;
use crate::writer::{Place, Section, Writer, field, put_fields};

const FILE_TYPE: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;

#[derive(Clone, Copy)]
pub struct File<'a> {
    /// Absolute, with no trailing slash.
    pub path: &'a [u8],
    /// Compressed with zstd, unless its length equals `size`.
    pub stored: &'a [u8],
    pub size: u64,
    /// As `st_mode`.
    pub mode: u32,
}

/// Returns the paths in the order of their records.
pub fn write<'a>(
    files: &[File<'a>],
    writer: &mut Writer<'_>,
    image: Place,
) -> Result<Vec<&'a [u8]>, Error> {
    let tree = with_directories(files)?;
    writer.array::<FileRecord, _>(
        field!(image, Image.files),
        Section::Index,
        tree.values(),
        |writer, record, file| {
            writer.byte_array(field!(record, FileRecord.path), Section::Index, file.path);
            writer.byte_array(field!(record, FileRecord.stored), Section::Files, file.stored);
            put_fields!(writer, record, FileRecord { size: file.size, mode: u64::from(file.mode) });
            Ok(())
        },
    )?;
    Ok(tree.into_keys().collect())
}

fn with_directories<'a>(files: &[File<'a>]) -> Result<BTreeMap<&'a [u8], File<'a>>, Error> {
    let mut tree: BTreeMap<&[u8], File<'_>> = BTreeMap::new();
    for file in files {
        let ends = (1..file.path.len()).filter(|&end| file.path[end] == b'/');
        let parents = ends.map(|end| File {
            path: &file.path[..end],
            stored: &[],
            size: 0,
            mode: DIRECTORY | 0o555,
        });
        for new in parents.chain([*file]) {
            let is_directory = |file: &File<'_>| file.mode & FILE_TYPE == DIRECTORY;
            if tree
                .insert(new.path, new)
                .is_some_and(|old| !(is_directory(&old) && is_directory(&new)))
            {
                return Err(Error::DuplicateFile(String::from_utf8_lossy(new.path).into_owned()));
            }
        }
    }
    Ok(tree)
}
