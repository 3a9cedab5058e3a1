//! Which of the three file systems a path is in.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use parking_lot::RwLock;

use super::{EMBEDDED_ROOT, MEMORY_ROOT};

/// The paths that are not real are absolute, and hold no `.` or `..`.
pub enum Location<'a> {
    Real(Cow<'a, Path>),
    Embedded(PathBuf),
    Memory(PathBuf),
}

static REDIRECTS: RwLock<Vec<(PathBuf, PathBuf)>> = RwLock::new(Vec::new());
/// The working directory, while it is one that the kernel does not know.
static CURRENT_DIR: RwLock<Option<PathBuf>> = RwLock::new(None);

/// From now on the embedded directory stands for the real one.
pub fn redirect(embedded: impl AsRef<Path>, real: impl Into<PathBuf>) {
    REDIRECTS.write().push((normalize(embedded.as_ref()), real.into()));
}

/// The name by which the kernel knows a file, if it can know it.
pub fn real_path(path: &Path) -> Option<Cow<'_, Path>> {
    match locate(path) {
        Location::Real(path) => Some(path),
        _ => None,
    }
}

pub fn virtual_current_dir() -> Option<PathBuf> {
    CURRENT_DIR.read().clone()
}

pub fn set_virtual_current_dir(path: Option<PathBuf>) {
    *CURRENT_DIR.write() = path;
}

pub fn locate(path: &Path) -> Location<'_> {
    let path = if path.starts_with(EMBEDDED_ROOT) {
        normalize(path)
    } else if path.is_relative()
        && !path.as_os_str().is_empty()
        && let Some(base) = &*CURRENT_DIR.read()
    {
        normalize(&base.join(path))
    } else {
        return Location::Real(Cow::Borrowed(path));
    };
    let redirected = REDIRECTS
        .read()
        .iter()
        .find_map(|(embedded, real)| Some(real.join(path.strip_prefix(embedded).ok()?)));
    match redirected {
        Some(real) => Location::Real(Cow::Owned(real)),
        None if path.starts_with(MEMORY_ROOT) => Location::Memory(path),
        None if path.starts_with(EMBEDDED_ROOT) => Location::Embedded(path),
        None => Location::Real(Cow::Owned(path)),
    }
}

/// There are no symbolic links outside the real file system, so `..` is a matter of text.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}
