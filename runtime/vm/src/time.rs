//! Erlang's monotonic time, and its offset from the system's time. All in nanoseconds.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use beamc_sys::clock::Clock;
use beamc_term::Pid;

/// Monotonic time starts far below 0, as on BEAM, so that it stays a small integer for decades.
pub const START_TIME: i64 = -576_460_752_000_000_000;

/// The offset follows the system's clock when the two have come this far apart.
const WARP_THRESHOLD: u64 = 10_000_000;
const WARP_CHECK_INTERVAL: i64 = 1_000_000_000;

static STARTED_AT: AtomicU64 = AtomicU64::new(0);
static OFFSET: AtomicI64 = AtomicI64::new(0);
static MAY_WARP: AtomicBool = AtomicBool::new(true);
static NEXT_WARP_CHECK: AtomicI64 = AtomicI64::new(START_TIME + WARP_CHECK_INTERVAL);
static OFFSET_WATCHERS: Mutex<BTreeMap<u64, Pid>> = Mutex::new(BTreeMap::new());

pub(crate) fn start(may_warp: bool) {
    STARTED_AT.store(now(), Relaxed);
    OFFSET.store(Clock::System.nanoseconds() - START_TIME, Relaxed);
    MAY_WARP.store(may_warp, Relaxed);
}

/// The clock that deadlines are set by.
#[inline]
pub fn now() -> u64 {
    Clock::Monotonic.nanoseconds() as u64
}

#[inline]
pub fn uptime() -> u64 {
    now() - STARTED_AT.load(Relaxed)
}

#[inline]
pub fn monotonic() -> i64 {
    START_TIME + uptime() as i64
}

/// The deadline at which monotonic time is `time`, or the start if that is earlier.
pub fn deadline_of(time: i64) -> u64 {
    STARTED_AT.load(Relaxed) + time.saturating_sub(START_TIME).max(0) as u64
}

#[inline]
pub fn system() -> i64 {
    let time = monotonic();
    time + offset_at(time)
}

pub fn offset() -> i64 {
    offset_at(monotonic())
}

#[inline]
fn offset_at(time: i64) -> i64 {
    if time > NEXT_WARP_CHECK.load(Relaxed) {
        NEXT_WARP_CHECK.store(time + WARP_CHECK_INTERVAL, Relaxed);
        if MAY_WARP.load(Relaxed) {
            follow_system_clock(WARP_THRESHOLD);
        }
    }
    OFFSET.load(Relaxed)
}

/// Sets the offset from the system's clock if it is off by at least `threshold`.
#[cold]
pub fn follow_system_clock(threshold: u64) {
    let (before, system, after) = (monotonic(), Clock::System.nanoseconds(), monotonic());
    let offset = system - after;
    // A thread that was held up between the readings has learnt that much less.
    let uncertainty = if threshold == 0 { 0 } else { after.abs_diff(before) };
    if offset.abs_diff(OFFSET.load(Relaxed)) < threshold + uncertainty {
        return;
    }
    OFFSET.store(offset, Relaxed);
    let watchers = OFFSET_WATCHERS.lock().expect("panics abort").clone();
    for (id, pid) in watchers {
        crate::visit(pid, move |process| {
            if let Some(process) = process {
                process.time_offset_changed(id, offset);
            }
        });
    }
}

pub(crate) fn watch_offset(id: u64, by: Pid) {
    OFFSET_WATCHERS.lock().expect("panics abort").insert(id, by);
}

pub(crate) fn unwatch_offset(id: u64) {
    OFFSET_WATCHERS.lock().expect("panics abort").remove(&id);
}

/// As `erlang:now/0`, in microseconds: each call gives a later time than any before.
pub fn unique_system_time() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(system() / 1000 - 1, SeqCst);
    LAST.fetch_add(1, SeqCst) + 1
}

/// Where BEAM's unique integers start, unless they are to be positive.
pub const LOWEST_UNIQUE_INTEGER: i64 = -(1 << 59);

/// As `erlang:unique_integer([monotonic, positive])`.
pub fn next_in_order() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_add(1, SeqCst) + 1
}

/// The megaseconds, seconds and microseconds of a time.
pub fn timestamp(microseconds: i64) -> (i64, i64, i64) {
    let seconds = microseconds / 1_000_000;
    (seconds / 1_000_000, seconds % 1_000_000, microseconds % 1_000_000)
}
