//! The embedded file tree.

use std::borrow::Cow;
use std::collections::BTreeMap;

use beamc_abi::image::{FileRecord, Image, Storage};

use crate::Error;
use crate::writer::{Place, Section, Writer, field, put_fields};

const FILE_TYPE: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;

/// The stored contents of one file, or of those in a bundle.
pub struct Block<'a> {
    pub storage: Storage,
    pub bytes: Cow<'a, [u8]>,
    pub files: Vec<File<'a>>,
}

#[derive(Clone, Copy)]
pub struct File<'a> {
    /// Absolute, with no trailing slash.
    pub path: &'a [u8],
    pub size: u64,
    /// As `st_mode`.
    pub mode: u32,
}

/// Each file by its path, with the index of its block and its position there.
type Tree<'a> = BTreeMap<&'a [u8], (File<'a>, Option<(usize, u16)>)>;

/// Returns the paths in the order of their records.
pub fn write<'a>(
    blocks: &[Block<'a>],
    writer: &mut Writer<'_>,
    image: Place,
) -> Result<Vec<&'a [u8]>, Error> {
    let tree = with_directories(blocks)?;
    let places: Vec<Place> =
        blocks.iter().map(|block| writer.append(Section::Files, &block.bytes, 1)).collect();
    writer.array::<FileRecord, _>(
        field!(image, Image.files),
        Section::Index,
        tree.values(),
        |writer, record, &(file, contents)| {
            writer.byte_array(field!(record, FileRecord.path), Section::Index, file.path);
            put_fields!(writer, record, FileRecord { size: file.size, mode: file.mode });
            if let Some((index, position)) = contents {
                let Block { storage, bytes, .. } = &blocks[index];
                writer.describe_array(
                    field!(record, FileRecord.stored),
                    places[index],
                    bytes.len(),
                );
                writer.put(field!(record, FileRecord.storage), &[*storage as u8]);
                put_fields!(writer, record, FileRecord { position: position });
            }
            Ok(())
        },
    )?;
    Ok(tree.into_keys().collect())
}

fn with_directories<'a>(blocks: &[Block<'a>]) -> Result<Tree<'a>, Error> {
    let mut tree = Tree::new();
    let mut add = |new: File<'a>, contents| {
        let is_directory = |file: File<'_>| file.mode & FILE_TYPE == DIRECTORY;
        match tree.insert(new.path, (new, contents)) {
            Some((old, _)) if !(is_directory(old) && is_directory(new)) => {
                Err(Error::DuplicateFile(String::from_utf8_lossy(new.path).into_owned()))
            }
            _ => Ok(()),
        }
    };
    for (index, block) in blocks.iter().enumerate() {
        for (&file, position) in block.files.iter().zip(0..) {
            for end in (1..file.path.len()).filter(|&end| file.path[end] == b'/') {
                add(File { path: &file.path[..end], size: 0, mode: DIRECTORY | 0o555 }, None)?;
            }
            add(file, Some((index, position)))?;
        }
    }
    Ok(tree)
}
