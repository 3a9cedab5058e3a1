//! What a running process has used, from /proc. One that has just exited has used nothing.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

pub fn resident_bytes(pid: u32) -> u64 {
    second_number(format!("/proc/{pid}/statm").as_ref()) * rustix::param::page_size() as u64
}

/// Leaves out the time that a process spends waiting for a core, so that limits hold on a busy machine.
pub struct Stopwatch {
    pid: u32,
    started: Instant,
    waits_at_start: HashMap<OsString, u64>,
}

impl Stopwatch {
    pub fn start(pid: u32) -> Stopwatch {
        Stopwatch { pid, started: Instant::now(), waits_at_start: waits(pid).collect() }
    }

    pub fn wall_time(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn has_passed(&self, limit: Duration) -> bool {
        let longest_wait = || {
            let before = |thread| self.waits_at_start.get(&thread).copied().unwrap_or(0);
            let waits = waits(self.pid).map(|(thread, now)| now.saturating_sub(before(thread)));
            Duration::from_nanos(waits.max().unwrap_or(0))
        };
        self.wall_time() > limit && self.wall_time() > limit + longest_wait()
    }
}

/// Each thread, and the nanoseconds that it has spent on a run queue.
fn waits(pid: u32) -> impl Iterator<Item = (OsString, u64)> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.map(|thread| (thread.file_name(), second_number(&thread.path().join("schedstat"))))
}

fn second_number(path: &Path) -> u64 {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.split(' ').nth(1).and_then(|word| word.parse().ok()).unwrap_or(0)
}
