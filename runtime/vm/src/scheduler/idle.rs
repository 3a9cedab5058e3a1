//! How a scheduler with nothing to do sleeps, and who waits for input meanwhile.

use std::cell::Cell;
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Scheduler, Shared, threads, watchdog};
use crate::time;

/// Waits for input and output. One idle scheduler sleeps in it, and when none is idle the busy
/// ones call it now and then. It is never entered by two threads at once.
pub trait Poller: Sync {
    /// Waits for events, a `wake` or the timeout, and handles the events. Processes that this wakes
    /// are queued on the calling scheduler.
    fn poll(&self, timeout: Option<Duration>);
    /// Makes the present or next `poll` return.
    fn wake(&self);
}

static POLLER: OnceLock<&'static dyn Poller> = OnceLock::new();
static IS_POLLING: AtomicBool = AtomicBool::new(false);
static LAST_POLL: AtomicU64 = AtomicU64::new(0);
static ASLEEP: AtomicUsize = AtomicUsize::new(0);

/// The nanoseconds between polls while every scheduler is busy.
const BUSY_POLL_INTERVAL: u64 = 250_000;

thread_local! {
    static IS_IN_POLLER: Cell<bool> = const { Cell::new(false) };
}

/// Only the first call has an effect.
pub fn set_poller(poller: &'static dyn Poller) {
    POLLER.get_or_init(|| poller);
}

/// The right to call the poller.
struct PollerTurn(&'static dyn Poller);

impl PollerTurn {
    fn take() -> Option<PollerTurn> {
        let poller = *POLLER.get()?;
        (!IS_POLLING.load(Relaxed) && !IS_POLLING.swap(true, Acquire)).then(|| PollerTurn(poller))
    }

    fn poll(&self, timeout: Option<Duration>) {
        IS_IN_POLLER.set(true);
        self.0.poll(timeout);
        IS_IN_POLLER.set(false);
        LAST_POLL.store(time::now(), Relaxed);
    }
}

impl Drop for PollerTurn {
    fn drop(&mut self) {
        IS_POLLING.store(false, Release);
    }
}

/// Whether input could be waiting with nobody to notice it.
pub(super) fn is_poller_unattended() -> bool {
    POLLER.get().is_some() && !IS_POLLING.load(Relaxed)
}

pub(super) fn poll_if_due(now: u64) {
    if now > LAST_POLL.load(Relaxed) + BUSY_POLL_INTERVAL
        && let Some(turn) = PollerTurn::take()
    {
        turn.poll(Some(Duration::ZERO));
    }
}

/// Wakes up to `count` sleeping schedulers, which will look for work to take. Returns how many.
pub(super) fn wake(count: usize) -> usize {
    if ASLEEP.load(Relaxed) == 0 {
        return 0;
    }
    let online = super::all().iter().take(super::online());
    online.filter(|scheduler| scheduler.is_asleep()).take(count).map(Scheduler::wake).count()
}

pub(super) fn awake() -> usize {
    super::all().len() - ASLEEP.load(Relaxed)
}

pub(super) fn are_all_asleep() -> bool {
    ASLEEP.load(SeqCst) == super::all().len()
}

#[derive(Default)]
pub(super) enum Sleeper {
    #[default]
    Awake,
    /// The scheduler has never had a thread.
    Unstarted,
    Parked(Thread),
    Polling(&'static dyn Poller),
}

impl Scheduler {
    pub(super) fn unstarted(index: usize, now: u64) -> Scheduler {
        let scheduler = Scheduler { index, ..Scheduler::default() };
        if index > 0 {
            scheduler.fall_asleep(&mut scheduler.shared.lock(), Sleeper::Unstarted, now);
        }
        scheduler
    }

    /// How long the scheduler has had nothing to do, in nanoseconds.
    pub fn idle_time(&self) -> u64 {
        let _shared = self.shared.lock();
        let slept = self.slept.load(Relaxed);
        if self.is_asleep() { slept.wrapping_add(time::now()) } else { slept }
    }

    fn fall_asleep(&self, shared: &mut Shared, sleeper: Sleeper, now: u64) {
        shared.sleeper = sleeper;
        self.is_asleep.store(true, Relaxed);
        self.slept.fetch_sub(now, Relaxed);
        ASLEEP.fetch_add(1, SeqCst);
    }

    /// Marks the scheduler awake, and gives what has to be done to make it so.
    fn take_sleeper(&self) -> Sleeper {
        let mut shared = self.shared.lock();
        let sleeper = mem::take(&mut shared.sleeper);
        if !matches!(sleeper, Sleeper::Awake) {
            self.is_asleep.store(false, Relaxed);
            self.slept.fetch_add(time::now(), Relaxed);
            self.progress.add(1);
            ASLEEP.fetch_sub(1, SeqCst);
            drop(shared);
            watchdog::resume();
        }
        sleeper
    }

    #[cold]
    pub(crate) fn wake(&'static self) {
        match self.take_sleeper() {
            Sleeper::Awake => {}
            Sleeper::Unstarted => threads::assign(self, self.lease.load(Relaxed)),
            Sleeper::Parked(thread) => thread.unpark(),
            Sleeper::Polling(_) if IS_IN_POLLER.get() => {}
            Sleeper::Polling(poller) => poller.wake(),
        }
    }

    /// Returns when there may be something to do, or at once if `lease` has ended.
    /// Gives the nanoseconds slept.
    pub(super) fn sleep(&self, lease: u64, now: u64) -> u64 {
        let slept_before = self.slept.load(Relaxed);
        let turn = PollerTurn::take();
        let sleeper = match &turn {
            Some(turn) => Sleeper::Polling(turn.0),
            None => Sleeper::Parked(thread::current()),
        };
        let mut shared = self.shared.lock();
        if shared.queue.len() > 0 || self.lease.load(Relaxed) != lease {
            return 0;
        }
        self.fall_asleep(&mut shared, sleeper, now);
        drop(shared);
        // Whoever adds an earlier timer from here on sees the sleeper, and wakes it.
        let deadline = self.timers.earliest();
        let timeout = deadline.map(|deadline| Duration::from_nanos(deadline.saturating_sub(now)));
        match (turn, timeout) {
            (Some(turn), _) => turn.poll(timeout),
            (None, Some(timeout)) => thread::park_timeout(timeout),
            (None, None) => thread::park(),
        }
        if self.lease.load(Relaxed) == lease {
            self.take_sleeper();
        }
        self.idle_time().saturating_sub(slept_before)
    }
}
