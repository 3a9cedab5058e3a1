//! What `file:read_file_info` reports.

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use rustix::fs::{self as os, Access, Stat};
use rustix::process::{getegid, geteuid};

use crate::errno::Result;

/// The effective user and group.
static IDENTITY: LazyLock<(u32, u32)> = LazyLock::new(|| (geteuid().as_raw(), getegid().as_raw()));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    Device,
    Directory,
    Regular,
    Symlink,
    Other,
}

impl FileType {
    pub(super) fn of_mode(mode: u32) -> FileType {
        match mode & libc::S_IFMT {
            libc::S_IFCHR | libc::S_IFBLK => FileType::Device,
            libc::S_IFDIR => FileType::Directory,
            libc::S_IFREG => FileType::Regular,
            libc::S_IFLNK => FileType::Symlink,
            _ => FileType::Other,
        }
    }
}

/// Times are in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Info {
    pub size: u64,
    pub file_type: FileType,
    pub readable: bool,
    pub writable: bool,
    pub accessed: i64,
    pub modified: i64,
    pub changed: i64,
    pub mode: u32,
    pub links: u64,
    pub device: u64,
    pub special_device: u64,
    pub inode: u64,
    pub user: u32,
    pub group: u32,
}

impl Info {
    pub(super) fn of_path(path: &Path, follow_links: bool) -> Result<Info> {
        let stat = if follow_links { os::stat(path) } else { os::lstat(path) }?;
        let may = |access| os::access(path, access).is_ok();
        let both = may(Access::READ_OK | Access::WRITE_OK);
        Ok(Info::of_stat(&stat, both || may(Access::READ_OK), both || may(Access::WRITE_OK)))
    }

    pub(super) fn of_descriptor(descriptor: BorrowedFd) -> Result<Info> {
        let stat = os::fstat(descriptor)?;
        let permissions = if stat.st_uid == IDENTITY.0 {
            stat.st_mode >> 6
        } else if stat.st_gid == IDENTITY.1 {
            stat.st_mode >> 3
        } else {
            stat.st_mode
        };
        Ok(Info::of_stat(&stat, permissions & 4 != 0, permissions & 2 != 0))
    }

    #[allow(clippy::unnecessary_cast, reason = "the widths of the fields differ between targets")]
    fn of_stat(stat: &Stat, readable: bool, writable: bool) -> Info {
        Info {
            size: stat.st_size as u64,
            file_type: FileType::of_mode(stat.st_mode),
            readable,
            writable,
            accessed: stat.st_atime as i64,
            modified: stat.st_mtime as i64,
            changed: stat.st_ctime as i64,
            mode: stat.st_mode,
            links: stat.st_nlink as u64,
            device: stat.st_dev as u64,
            special_device: stat.st_rdev as u64,
            inode: stat.st_ino as u64,
            user: stat.st_uid,
            group: stat.st_gid,
        }
    }

    /// For a file that is not on disk. It belongs to whoever runs the program.
    pub(super) fn synthetic(mode: u32, size: u64, time: i64) -> Info {
        Info {
            size,
            file_type: FileType::of_mode(mode),
            readable: true,
            writable: true,
            accessed: time,
            modified: time,
            changed: time,
            mode,
            links: 1,
            device: 0,
            special_device: 0,
            inode: 0,
            user: IDENTITY.0,
            group: IDENTITY.1,
        }
    }
}

pub(super) fn now() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64)
}
