//! Waiting for many descriptors at once.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};

use crate::errno::{Errno, Result, check};

/// When a descriptor is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Each time it becomes readable or writable. It must be non-blocking.
    Changes,
    /// As `Changes`, for a descriptor that is being watched so: it is also reported if it is ready now.
    ChangesAnew,
    /// Once, when it is readable. Watch it again for more.
    ReadableOnce,
    WritableOnce,
    EitherOnce,
    /// Once, when it has failed or the other end has closed. The others report that too.
    FailureOnce,
}

#[derive(Clone, Copy, Debug)]
pub struct Readiness {
    pub readable: bool,
    pub writable: bool,
    /// The other end has closed, or there is an error. No further change will be reported.
    pub hung_up: bool,
}

pub struct Poll {
    epoll: OwnedFd,
    waker: OwnedFd,
    /// Kernels before 5.11 take only whole milliseconds.
    has_fine_timeout: AtomicBool,
}

const WAKER: u64 = u64::MAX;
const BATCH: usize = 256;

impl Poll {
    pub fn new() -> Result<Poll> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let waker = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        // Each write is an edge, so the counter never has to be read.
        epoll::add(&epoll, &waker, EventData::new_u64(WAKER), EventFlags::IN | EventFlags::ET)?;
        Ok(Poll { epoll, waker, has_fine_timeout: AtomicBool::new(true) })
    }

    /// Fails with `EPERM` on what is always ready, such as a regular file.
    pub fn watch(&self, descriptor: BorrowedFd, token: u64, interest: Interest) -> Result<()> {
        let data = EventData::new_u64(token);
        let changes = EventFlags::IN | EventFlags::OUT | EventFlags::RDHUP | EventFlags::ET;
        let flags = match interest {
            Interest::Changes => return epoll::add(&self.epoll, descriptor, data, changes),
            Interest::ChangesAnew => changes,
            Interest::ReadableOnce => EventFlags::IN | EventFlags::ONESHOT,
            Interest::WritableOnce => EventFlags::OUT | EventFlags::ONESHOT,
            Interest::FailureOnce => EventFlags::ONESHOT,
            Interest::EitherOnce => EventFlags::IN | EventFlags::OUT | EventFlags::ONESHOT,
        };
        match epoll::modify(&self.epoll, descriptor, data, flags) {
            Err(Errno::NOENT) => epoll::add(&self.epoll, descriptor, data, flags),
            result => result,
        }
    }

    /// Needed only if the file stays open through another descriptor.
    pub fn forget(&self, descriptor: BorrowedFd) {
        // It fails only if the descriptor was not being watched.
        let _ = epoll::delete(&self.epoll, descriptor);
    }

    /// Makes the current or next `wait` return. Safe in a signal handler.
    pub fn wake(&self) {
        // The counter cannot fill up in the life of a program.
        let _ = rustix::io::write(self.waker.as_fd(), &1u64.to_ne_bytes());
    }

    pub fn wait(&self, timeout: Option<Duration>, mut report: impl FnMut(u64, Readiness)) {
        let mut events = [const { MaybeUninit::<libc::epoll_event>::uninit() }; BATCH];
        let count = self.fill(&mut events, timeout).unwrap_or(0);
        for event in &events[..count] {
            // SAFETY: the kernel filled in this many.
            let libc::epoll_event { events: flags, u64: token } = unsafe { event.assume_init() };
            let has = |wanted: i32| flags & wanted as u32 != 0;
            let failed = has(libc::EPOLLERR | libc::EPOLLHUP);
            if token != WAKER {
                let hung_up = failed || has(libc::EPOLLRDHUP);
                let readable = hung_up || has(libc::EPOLLIN);
                report(
                    token,
                    Readiness { readable, writable: failed || has(libc::EPOLLOUT), hung_up },
                );
            }
        }
    }

    fn fill(
        &self,
        events: &mut [MaybeUninit<libc::epoll_event>; BATCH],
        timeout: Option<Duration>,
    ) -> Result<usize> {
        let (epoll, events) = (self.epoll.as_raw_fd(), events.as_mut_ptr().cast());
        if let Some(timeout) = timeout
            && !timeout.is_zero()
            && self.has_fine_timeout.load(Relaxed)
        {
            let limit = [timeout.as_secs().min(i32::MAX as u64), timeout.subsec_nanos().into()];
            // SAFETY: there is room for BATCH events, and `limit` is laid out as the kernel's
            // 64-bit timespec.
            let result = unsafe {
                libc::syscall(libc::SYS_epoll_pwait2, epoll, events, BATCH, &limit, 0usize, 0usize)
            };
            match check(result) {
                Err(Errno::NOSYS | Errno::PERM) => self.has_fine_timeout.store(false, Relaxed),
                result => return result.map(|count| count as usize),
            }
        }
        let milliseconds = timeout.map_or(-1, |timeout| {
            timeout.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128) as i32
        });
        // SAFETY: there is room for BATCH events.
        check(unsafe { libc::epoll_wait(epoll, events, BATCH as i32, milliseconds) })
            .map(|count| count as usize)
    }
}
