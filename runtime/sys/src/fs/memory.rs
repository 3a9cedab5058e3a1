//! A writable directory in memory, for programs that must run where nothing can be written.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, RwLock};

use super::file::OpenMode;
use super::info::{FileType, Info, now};
use crate::errno::{Errno, Result};

pub const MEMORY_ROOT: &str = "/$beamc/tmp";

/// The bytes of a file that is not on disk, shared by all who have it open.
pub type Contents = Arc<RwLock<Cow<'static, [u8]>>>;

struct Node {
    /// A directory has none.
    contents: Option<Contents>,
    /// When it was created, or last opened for writing.
    modified: i64,
}

type Tree = BTreeMap<PathBuf, Node>;

static TREE: LazyLock<Mutex<Tree>> = LazyLock::new(|| {
    Mutex::new(Tree::from([(MEMORY_ROOT.into(), Node { contents: None, modified: now() })]))
});

fn expect_directory(tree: &Tree, path: &Path) -> Result<()> {
    match tree.get(path).ok_or(Errno::NOENT)?.contents {
        Some(_) => Err(Errno::NOTDIR),
        None => Ok(()),
    }
}

fn create(tree: &mut Tree, path: &Path, contents: Option<Contents>) -> Result<()> {
    if tree.contains_key(path) {
        return Err(Errno::EXIST);
    }
    expect_directory(tree, path.parent().ok_or(Errno::NOENT)?)?;
    tree.insert(path.to_owned(), Node { contents, modified: now() });
    Ok(())
}

/// The path itself, then everything below it.
fn subtree<'a>(tree: &'a Tree, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    tree.range(path.to_owned()..)
        .map(|(name, _)| name)
        .take_while(move |name| name.starts_with(path))
}

pub fn open(path: &Path, mode: OpenMode) -> Result<Contents> {
    let mut tree = TREE.lock();
    if mode.write && (mode.exclusive || !tree.contains_key(path)) {
        create(&mut tree, path, Some(Contents::default()))?;
    }
    let node = tree.get_mut(path).ok_or(Errno::NOENT)?;
    let contents = node.contents.clone().ok_or(Errno::ISDIR)?;
    if mode.write {
        node.modified = now();
    }
    if mode.truncates() {
        *contents.write() = Cow::default();
    }
    Ok(contents)
}

pub fn info(path: &Path) -> Result<Info> {
    let tree = TREE.lock();
    let node = tree.get(path).ok_or(Errno::NOENT)?;
    Ok(match &node.contents {
        Some(contents) => {
            Info::synthetic(libc::S_IFREG | 0o600, contents.read().len() as u64, node.modified)
        }
        None => Info::synthetic(libc::S_IFDIR | 0o700, 0, node.modified),
    })
}

pub fn list(path: &Path) -> Result<Vec<OsString>> {
    let tree = TREE.lock();
    expect_directory(&tree, path)?;
    let children = subtree(&tree, path).filter(|name| name.parent() == Some(path));
    Ok(children.filter_map(|name| Some(name.file_name()?.to_owned())).collect())
}

pub fn make_dir(path: &Path) -> Result<()> {
    create(&mut TREE.lock(), path, None)
}

pub fn remove(path: &Path, expected: FileType) -> Result<()> {
    let mut tree = TREE.lock();
    match (expected, expect_directory(&tree, path)) {
        (FileType::Directory, Ok(())) if path == Path::new(MEMORY_ROOT) => return Err(Errno::BUSY),
        (FileType::Directory, Ok(())) if subtree(&tree, path).count() > 1 => {
            return Err(Errno::EXIST);
        }
        (FileType::Directory, found) => found?,
        (_, Ok(())) => return Err(Errno::PERM),
        (_, Err(_)) => {}
    }
    tree.remove(path).map(drop).ok_or(Errno::NOENT)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let mut tree = TREE.lock();
    let moves_directory = tree.get(from).ok_or(Errno::NOENT)?.contents.is_none();
    expect_directory(&tree, to.parent().ok_or(Errno::NOENT)?)?;
    match tree.get(to).map(|target| target.contents.is_none()) {
        _ if from == to => return Ok(()),
        _ if to.starts_with(from) => return Err(Errno::INVAL),
        Some(true) if !moves_directory => return Err(Errno::ISDIR),
        Some(false) if moves_directory => return Err(Errno::NOTDIR),
        Some(true) if subtree(&tree, to).count() > 1 => return Err(Errno::EXIST),
        _ => {}
    }
    let moved: Vec<_> = tree.extract_if(.., |name, _| name.starts_with(from)).collect();
    let depth = from.components().count();
    for (name, node) in moved {
        tree.insert(to.components().chain(name.components().skip(depth)).collect(), node);
    }
    Ok(())
}
