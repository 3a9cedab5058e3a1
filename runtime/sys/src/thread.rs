//! What one thread can find out about another.
#![allow(unsafe_code)]

/// A thread that lasts as long as the program.
#[derive(Clone, Copy, Debug)]
pub struct ThreadHandle {
    id: libc::pid_t,
    clock: libc::clockid_t,
}

impl ThreadHandle {
    pub fn current() -> ThreadHandle {
        let mut clock = 0;
        // SAFETY: the thread is this one, so it exists and has a clock. `clock` is writable.
        let id = unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
            libc::syscall(libc::SYS_gettid)
        };
        ThreadHandle { id: id as libc::pid_t, clock }
    }

    /// The nanoseconds for which the thread has had a processor.
    pub fn processor_time(self) -> u64 {
        crate::clock::read(self.clock) as u64
    }

    /// Whether the thread waits for something other than a processor. `None` without `/proc`.
    pub fn is_blocked(self) -> Option<bool> {
        let status = std::fs::read_to_string(format!("/proc/self/task/{}/stat", self.id)).ok()?;
        Some(!status.rsplit_once(") ")?.1.starts_with('R'))
    }
}
