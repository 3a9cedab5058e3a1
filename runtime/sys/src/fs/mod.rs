//! The file system as Erlang sees it: the real one, the read-only tree that is embedded in the
//! executable, and a writable directory in memory.
//!
//! Where POSIX allows several errors, these functions give the one that `file` documents.

mod embedded;
mod file;
mod info;
mod location;
mod memory;

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self as os, AtFlags, CWD, Gid, Mode, Timespec, Timestamps, Uid};

pub use beamc_abi::image::EMBEDDED_ROOT;
pub use embedded::{contents as embedded_contents, module_tables, mount};
pub use file::{Advice, File, OpenMode, SeekFrom};
pub use info::{FileType, Info};
use location::{Location, locate};
pub use location::{real_path, redirect};
pub use memory::MEMORY_ROOT;

use crate::errno::{self, Errno, Result};

/// The whole of a file. An embedded one that is not compressed is not copied.
pub fn read(path: impl AsRef<Path>) -> Result<Cow<'static, [u8]>> {
    match locate(path.as_ref()) {
        Location::Real(path) => std::fs::read(path).map(Cow::Owned).map_err(errno::of),
        Location::Embedded(path) => embedded::contents(embedded::find(&path)?),
        Location::Memory(path) => Ok(memory::open(&path, OpenMode::READ)?.read().clone()),
    }
}

pub fn write(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut file = File::open(path.as_ref(), OpenMode { write: true, ..OpenMode::default() })?;
    file.write_all(&mut [std::io::IoSlice::new(bytes)], None)
}

pub fn info(path: impl AsRef<Path>, follow_links: bool) -> Result<Info> {
    match locate(path.as_ref()) {
        Location::Real(path) => Info::of_path(&path, follow_links),
        Location::Embedded(path) => embedded::find(&path).map(embedded::info),
        Location::Memory(path) => memory::info(&path),
    }
}

/// The names in a directory, without `.` and `..`.
pub fn list(path: impl AsRef<Path>) -> Result<Vec<OsString>> {
    match locate(path.as_ref()) {
        Location::Real(path) => std::fs::read_dir(path)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
            .map_err(errno::of),
        Location::Embedded(path) => embedded::list(&path),
        Location::Memory(path) => memory::list(&path),
    }
}

pub fn check_executable(path: &Path) -> Result<()> {
    match locate(path) {
        Location::Real(path) => os::access(&*path, os::Access::EXEC_OK),
        _ if info(path, true)?.mode & 0o111 == 0 => Err(Errno::ACCESS),
        _ => Ok(()),
    }
}

pub fn read_link(path: &Path) -> Result<OsString> {
    match locate(path) {
        Location::Real(path) => {
            Ok(OsString::from_vec(os::readlink(&*path, Vec::new())?.into_bytes()))
        }
        _ => info(path, false).and(Err(Errno::INVAL)),
    }
}

pub fn make_dir(path: impl AsRef<Path>) -> Result<()> {
    match locate(path.as_ref()) {
        Location::Real(path) => os::mkdir(&*path, Mode::from_raw_mode(0o777)),
        Location::Embedded(path) if embedded::find(&path).is_ok() => Err(Errno::EXIST),
        Location::Embedded(_) => Err(Errno::ROFS),
        Location::Memory(path) => memory::make_dir(&path),
    }
}

pub fn remove_file(path: &Path) -> Result<()> {
    match locate(path) {
        Location::Real(path) => os::unlink(&*path)
            .map_err(|error| if error == Errno::ISDIR { Errno::PERM } else { error }),
        Location::Embedded(_) => Err(Errno::ROFS),
        Location::Memory(path) => memory::remove(&path, FileType::Regular),
    }
}

pub fn remove_dir(path: &Path) -> Result<()> {
    match locate(path) {
        Location::Real(path) => match os::rmdir(&*path) {
            Err(Errno::NOTEMPTY | Errno::EXIST) if is_current_dir(&path) => Err(Errno::INVAL),
            Err(Errno::NOTEMPTY) => Err(Errno::EXIST),
            result => result,
        },
        Location::Embedded(_) => Err(Errno::ROFS),
        Location::Memory(path) => memory::remove(&path, FileType::Directory),
    }
}

fn is_current_dir(path: &Path) -> bool {
    let identity = |path| os::stat(path).map(|stat| (stat.st_dev, stat.st_ino));
    identity(path).is_ok_and(|found| identity(Path::new(".")) == Ok(found))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    match (locate(from), locate(to)) {
        (Location::Real(from), Location::Real(to)) => match os::rename(&*from, &*to) {
            Err(Errno::NOTEMPTY) => Err(Errno::EXIST),
            Err(_) if from.as_os_str() == "/" => Err(Errno::INVAL),
            result => result,
        },
        (Location::Memory(from), Location::Memory(to)) => memory::rename(&from, &to),
        (Location::Embedded(_), _) | (_, Location::Embedded(_)) => Err(Errno::ROFS),
        _ => Err(Errno::XDEV),
    }
}

/// For changes that only the real file system can record.
fn changeable(path: &Path) -> Result<Cow<'_, Path>> {
    match locate(path) {
        Location::Real(path) => Ok(path),
        Location::Embedded(_) => Err(Errno::ROFS),
        Location::Memory(_) => Err(Errno::NOTSUP),
    }
}

pub fn hard_link(existing: &Path, new: &Path) -> Result<()> {
    os::link(&*real_path(existing).ok_or(Errno::XDEV)?, &*changeable(new)?)
}

pub fn symbolic_link(target: &Path, new: &Path) -> Result<()> {
    os::symlink(target, &*changeable(new)?)
}

pub fn set_permissions(path: &Path, mode: u32) -> Result<()> {
    let path = changeable(path)?;
    let set = |mask| os::chmod(&*path, Mode::from_raw_mode(mode & mask));
    set(0o6777).or_else(|_| set(0o777))
}

pub fn set_owner(path: &Path, user: Option<u32>, group: Option<u32>) -> Result<()> {
    os::chown(&*changeable(path)?, user.map(Uid::from_raw), group.map(Gid::from_raw))
}

/// Takes seconds since 1970.
pub fn set_times(path: &Path, accessed: i64, modified: i64) -> Result<()> {
    let time = |tv_sec| Timespec { tv_sec, tv_nsec: 0 };
    let times = Timestamps { last_access: time(accessed), last_modification: time(modified) };
    os::utimensat(CWD, &*changeable(path)?, &times, AtFlags::empty())
}

pub fn current_dir() -> Result<PathBuf> {
    location::virtual_current_dir().map_or_else(|| std::env::current_dir().map_err(errno::of), Ok)
}

pub fn set_current_dir(path: &Path) -> Result<()> {
    let inside = match locate(path) {
        Location::Real(path) => rustix::process::chdir(&*path).map(|()| None)?,
        _ if info(path, true)?.file_type != FileType::Directory => return Err(Errno::NOTDIR),
        Location::Embedded(path) | Location::Memory(path) => Some(path),
    };
    location::set_virtual_current_dir(inside);
    Ok(())
}
