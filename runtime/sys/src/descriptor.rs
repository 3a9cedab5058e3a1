//! File descriptors, among them those that Erlang code names by number.
#![allow(unsafe_code)]

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{ReadWriteFlags, retry_on_intr};

use crate::errno::{Errno, Result, check};

/// The most parts that one system call takes.
pub const MAX_PARTS: usize = 1024;

/// A descriptor that belongs to someone else, such as standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Foreign(RawFd);

impl Foreign {
    pub const STDIN: Foreign = Foreign(0);
    pub const STDOUT: Foreign = Foreign(1);
    pub const STDERR: Foreign = Foreign(2);

    pub fn new(number: RawFd) -> Option<Foreign> {
        (number >= 0).then_some(Foreign(number))
    }

    pub fn duplicate(self) -> Result<OwnedFd> {
        rustix::io::fcntl_dupfd_cloexec(self, 3)
    }

    /// Takes over the duty to close it.
    pub fn adopt(self) -> Result<OwnedFd> {
        rustix::io::fcntl_getfd(self)?;
        // SAFETY: it is open, and the Erlang program has handed it over, as it can on BEAM.
        Ok(unsafe { OwnedFd::from_raw_fd(self.0) })
    }
}

impl AsFd for Foreign {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the number is not -1. If it is not open, calls on it fail with EBADF.
        unsafe { BorrowedFd::borrow_raw(self.0) }
    }
}

/// Unlike dropping, this reports a write that failed late.
pub fn close(descriptor: OwnedFd) -> Result<()> {
    // SAFETY: the descriptor is owned, and is not used again.
    check(unsafe { libc::close(descriptor.into_raw_fd()) }).map(drop)
}

/// Appends at most `limit` bytes to the vector, with one read.
pub fn read_more(from: BorrowedFd, buffer: &mut Vec<u8>, limit: usize) -> Result<usize> {
    append(buffer, limit, |room| rustix::io::read(from, room).map(|(filled, _)| filled))
}

/// `read` returns the start of the room that it is given, filled.
#[inline]
pub(crate) fn append(
    buffer: &mut Vec<u8>,
    limit: usize,
    read: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<&mut [u8]>,
) -> Result<usize> {
    // A binary takes over a vector without copying if it has a word to spare.
    buffer.try_reserve(limit.saturating_add(8)).map_err(|_| Errno::NOMEM)?;
    let count = read(&mut buffer.spare_capacity_mut()[..limit])?.len();
    // SAFETY: each `read` in this crate returns the start of the room, so that many bytes after
    // the old end are initialized.
    unsafe { buffer.set_len(buffer.len() + count) };
    Ok(count)
}

pub fn set_nonblocking(descriptor: BorrowedFd) -> Result<()> {
    rustix::io::ioctl_fionbio(descriptor, true)
}

pub fn write(to: BorrowedFd, parts: &[IoSlice]) -> Result<usize> {
    retry_on_intr(|| rustix::io::writev(to, parts))
}

/// Writes what it can without waiting, to a descriptor that other programs share and that must
/// therefore stay in blocking mode.
pub fn write_without_waiting(to: BorrowedFd, parts: &[IoSlice]) -> Result<usize> {
    const AT_POSITION: u64 = u64::MAX;
    match rustix::io::pwritev2(to, parts, AT_POSITION, ReadWriteFlags::NOWAIT) {
        Err(Errno::NOTSUP | Errno::NOSYS | Errno::INVAL | Errno::AGAIN) => {}
        result => return result,
    }
    // Terminals and regular files lack the flag. What is writable takes this much at once.
    match (wait(to, PollFlags::OUT, Some(&Timespec::default()))?.is_empty(), parts) {
        (false, [first, ..]) => {
            write(to, &[IoSlice::new(&first[..first.len().min(libc::PIPE_BUF)])])
        }
        _ => Err(Errno::AGAIN),
    }
}

/// Writes everything, waiting if need be, even if another program made the descriptor non-blocking.
pub fn write_all(to: BorrowedFd, mut parts: &mut [IoSlice], mut offset: Option<u64>) -> Result<()> {
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        let some = &parts[..parts.len().min(MAX_PARTS)];
        let result = match offset {
            Some(offset) => rustix::io::pwritev(to, some, offset),
            None => rustix::io::writev(to, some),
        };
        match result {
            Ok(written) => {
                IoSlice::advance_slices(&mut parts, written);
                offset = offset.map(|offset| offset + written as u64);
            }
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => wait(to, PollFlags::OUT, None).map(drop)?,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn wait(descriptor: BorrowedFd, events: PollFlags, limit: Option<&Timespec>) -> Result<PollFlags> {
    let mut watched = [PollFd::from_borrowed_fd(descriptor, events)];
    retry_on_intr(|| rustix::event::poll(&mut watched, limit))?;
    Ok(watched[0].revents())
}

/// Whether a read would return at once.
pub fn is_readable(descriptor: BorrowedFd) -> bool {
    wait(descriptor, PollFlags::IN, Some(&Timespec::default())).is_ok_and(|seen| !seen.is_empty())
}

pub fn has_hung_up(descriptor: BorrowedFd) -> Result<bool> {
    Ok(!wait(descriptor, PollFlags::empty(), Some(&Timespec::default()))?.is_empty())
}

/// Fills descriptors 0 to 2 if they are closed, so that no file or socket is taken for one of them.
pub fn reserve_standard_descriptors() {
    for standard in [Foreign::STDIN, Foreign::STDOUT, Foreign::STDERR] {
        if rustix::io::fcntl_getfd(standard).is_err() {
            use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create, open};
            let filler = open("/dev/null", OFlags::RDWR, Mode::empty())
                .or_else(|_| memfd_create("closed", MemfdFlags::empty()));
            std::mem::forget(filler);
        }
    }
}
