//! An open file.

use std::io::IoSlice;
use std::num::NonZeroU64;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use rustix::fs::{self as os, FallocateFlags, MemfdFlags, Mode, OFlags};
pub use rustix::fs::{Advice, SeekFrom};
use rustix::io::retry_on_intr;

use super::embedded;
use super::info::{FileType, Info};
use super::location::{Location, locate};
use super::memory::{self, Contents};
use crate::descriptor;
use crate::errno::{Errno, Result};

/// The modes of `file:open/2`.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenMode {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub exclusive: bool,
    pub sync: bool,
    pub directory: bool,
    pub skip_type_check: bool,
}

impl OpenMode {
    pub const READ: OpenMode = OpenMode {
        read: true,
        write: false,
        append: false,
        exclusive: false,
        sync: false,
        directory: false,
        skip_type_check: false,
    };

    pub(super) fn truncates(self) -> bool {
        self.write && !self.read && !self.append
    }

    fn flags(self) -> OFlags {
        let mut flags = match (self.read, self.write) {
            (true, true) => OFlags::RDWR | OFlags::CREATE,
            (false, true) => OFlags::WRONLY | OFlags::CREATE,
            (_, false) => OFlags::RDONLY,
        };
        flags.set(OFlags::TRUNC, self.truncates());
        flags.set(OFlags::APPEND, self.append);
        flags.set(OFlags::EXCL, self.exclusive);
        flags.set(OFlags::SYNC, self.sync);
        flags.set(OFlags::DIRECTORY, self.directory);
        flags | OFlags::CLOEXEC
    }
}

pub struct File(Backing);

enum Backing {
    Real(OwnedFd),
    Virtual(Box<Virtual>),
}

/// An embedded file, or one in the memory directory.
struct Virtual {
    contents: Contents,
    position: u64,
    mode: OpenMode,
    info: Info,
    /// A copy for the kernel to send or run.
    copy: Option<OwnedFd>,
}

/// A read asks for this much at first, so that a huge count costs only what the file holds.
const FIRST_READ: usize = 1 << 20;

impl From<OwnedFd> for File {
    fn from(descriptor: OwnedFd) -> File {
        File(Backing::Real(descriptor))
    }
}

impl File {
    pub fn open(path: &Path, mode: OpenMode) -> Result<File> {
        let contents = match locate(path) {
            Location::Real(path) => return File::open_real(&path, mode),
            Location::Embedded(_) if mode.write => return Err(Errno::ROFS),
            _ if mode.directory => super::list(path).map(|_| Contents::default())?,
            Location::Embedded(path) => {
                Arc::new(RwLock::new(embedded::contents(embedded::find(&path)?)?))
            }
            Location::Memory(path) => memory::open(&path, mode)?,
        };
        let info = super::info(path, true)?;
        Ok(File(Backing::Virtual(Box::new(Virtual {
            contents,
            position: 0,
            mode,
            info,
            copy: None,
        }))))
    }

    fn open_real(path: &Path, mode: OpenMode) -> Result<File> {
        let file = retry_on_intr(|| os::open(path, mode.flags(), Mode::from_raw_mode(0o666)))?;
        // The kernel has made the check when the mode is `write` or `directory`.
        if !(mode.skip_type_check || mode.directory || mode.write)
            && FileType::of_mode(os::fstat(&file)?.st_mode) == FileType::Directory
        {
            return Err(Errno::ISDIR);
        }
        Ok(file.into())
    }

    pub fn close(self) -> Result<()> {
        match self.0 {
            Backing::Real(file) => descriptor::close(file),
            Backing::Virtual(_) => Ok(()),
        }
    }

    /// Reads `count` bytes, or fewer at the end of the file. With an offset, the position stays.
    pub fn read(&mut self, count: usize, offset: Option<u64>) -> Result<Vec<u8>> {
        let file = match &mut self.0 {
            Backing::Real(file) => &*file,
            Backing::Virtual(file) => return file.read(count, offset),
        };
        let mut bytes = Vec::new();
        while bytes.len() < count {
            let done = bytes.len();
            let limit = (count - done).min(FIRST_READ.max(done));
            let read = retry_on_intr(|| match offset {
                Some(offset) => descriptor::append(&mut bytes, limit, |room| {
                    rustix::io::pread(file, room, offset + done as u64).map(|(filled, _)| filled)
                }),
                None => descriptor::read_more(file.as_fd(), &mut bytes, limit),
            })?;
            if read == 0 {
                break;
            }
        }
        Ok(bytes)
    }

    /// With an offset, the position stays.
    pub fn write_all(&mut self, parts: &mut [IoSlice], offset: Option<u64>) -> Result<()> {
        match &mut self.0 {
            Backing::Real(file) => descriptor::write_all(file.as_fd(), parts, offset),
            Backing::Virtual(file) => file.write(parts, offset),
        }
    }

    pub fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        match &mut self.0 {
            Backing::Real(file) => os::seek(file, to),
            Backing::Virtual(file) => {
                let position = match to {
                    SeekFrom::Start(position) => Some(position),
                    SeekFrom::Current(distance) => file.position.checked_add_signed(distance),
                    SeekFrom::End(distance) => file.size().checked_add_signed(distance),
                    _ => None,
                };
                file.position = position.filter(|&at| at <= i64::MAX as u64).ok_or(Errno::INVAL)?;
                Ok(file.position)
            }
        }
    }

    /// Makes the file end at the position.
    pub fn truncate(&mut self) -> Result<()> {
        let size = self.seek(SeekFrom::Current(0))?;
        match &mut self.0 {
            Backing::Real(file) => os::ftruncate(file, size),
            Backing::Virtual(file) if !file.mode.write => Err(Errno::INVAL),
            Backing::Virtual(file) => file.change(size, |bytes| bytes.truncate(size as usize)),
        }
    }

    pub fn allocate(&mut self, offset: u64, length: u64) -> Result<()> {
        match &mut self.0 {
            Backing::Real(file) => os::fallocate(file, FallocateFlags::empty(), offset, length),
            Backing::Virtual(file) => file.change(offset + length, |_| ()),
        }
    }

    pub fn sync(&self, data_only: bool) -> Result<()> {
        match &self.0 {
            Backing::Real(file) if data_only => os::fdatasync(file),
            Backing::Real(file) => os::fsync(file),
            Backing::Virtual(_) => Ok(()),
        }
    }

    /// Advice that cannot be taken, as on a pipe, is no error.
    pub fn advise(&self, offset: u64, length: u64, advice: Advice) {
        if let Backing::Real(file) = &self.0 {
            let _ = os::fadvise(file, offset, NonZeroU64::new(length), advice);
        }
    }

    pub fn info(&self) -> Result<Info> {
        match &self.0 {
            Backing::Real(file) => Info::of_descriptor(file.as_fd()),
            Backing::Virtual(file) => Ok(Info { size: file.size(), ..file.info }),
        }
    }

    /// A descriptor from which the kernel can read the file.
    pub fn descriptor(&mut self) -> Result<BorrowedFd<'_>> {
        match &mut self.0 {
            Backing::Real(file) => Ok((*file).as_fd()),
            Backing::Virtual(file) => {
                let copy = match file.copy.take() {
                    Some(copy) => copy,
                    None => {
                        let copy = os::memfd_create("beamc", MemfdFlags::CLOEXEC)?;
                        let bytes = file.contents.read();
                        descriptor::write_all(copy.as_fd(), &mut [IoSlice::new(&bytes)], Some(0))?;
                        copy
                    }
                };
                Ok((*file.copy.insert(copy)).as_fd())
            }
        }
    }
}

impl Virtual {
    fn size(&self) -> u64 {
        self.contents.read().len() as u64
    }

    fn read(&mut self, count: usize, offset: Option<u64>) -> Result<Vec<u8>> {
        if self.mode.directory {
            return Err(Errno::ISDIR);
        } else if !self.mode.read {
            return Err(Errno::BADF);
        }
        let contents = self.contents.read();
        let rest = &contents[offset.unwrap_or(self.position).min(contents.len() as u64) as usize..];
        let bytes = rest[..count.min(rest.len())].to_vec();
        if offset.is_none() {
            self.position += bytes.len() as u64;
        }
        Ok(bytes)
    }

    fn write(&mut self, parts: &[IoSlice], offset: Option<u64>) -> Result<()> {
        let mut at = if self.mode.append { self.size() } else { offset.unwrap_or(self.position) };
        for part in parts {
            let end = at + part.len() as u64;
            self.change(end, |bytes| bytes[at as usize..end as usize].copy_from_slice(part))?;
            at = end;
        }
        if offset.is_none() {
            self.position = at;
        }
        Ok(())
    }

    /// Pads the file to at least `size` bytes, then edits it.
    fn change(&mut self, size: u64, edit: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if !self.mode.write {
            return Err(Errno::BADF);
        }
        self.copy = None;
        let mut contents = self.contents.write();
        let bytes = contents.to_mut();
        let size = usize::try_from(size).map_err(|_| Errno::FBIG)?.max(bytes.len());
        bytes.try_reserve(size - bytes.len()).map_err(|_| Errno::NOSPC)?;
        bytes.resize(size, 0);
        edit(bytes);
        Ok(())
    }
}
