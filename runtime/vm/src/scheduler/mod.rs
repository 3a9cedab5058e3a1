//! Schedulers: a run queue and timers for each core, served by one thread at a time.
//!
//! All of a scheduler's state is behind locks or atomic, so a thread that has lost its scheduler
//! to the watchdog can go on using it until it notices.

mod dozing;
mod idle;
mod queue;
mod sharing;
mod threads;
mod watchdog;
mod worker;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use beamc_sys::spin_lock::SpinLock;
use beamc_sys::thread::ThreadHandle;

use crate::process::Process;
use crate::timer::Timers;
use idle::Sleeper;
use queue::RunQueue;
pub(crate) use worker::Worker;

pub use idle::{Poller, set_poller};
pub use watchdog::set_idle_purge;

/// How many reductions a process runs before others get a turn.
pub const SLICE_REDUCTIONS: i64 = 4000;
pub const MAX_SCHEDULERS: usize = 1024;

static SCHEDULERS: OnceLock<Box<[Scheduler]>> = OnceLock::new();
static ONLINE: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    static CURRENT: Cell<Option<&'static Scheduler>> = const { Cell::new(None) };
}

/// A statistic that one thread adds to and any thread reads.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Statistics {
    pub reductions: Counter,
    pub context_switches: Counter,
    pub collections: Counter,
    pub words_reclaimed: Counter,
    /// Nanoseconds, counted only while [`crate::system_monitor::time_collections`] asks.
    pub collection_time: Counter,
}

#[derive(Default)]
struct Shared {
    queue: RunQueue,
    sleeper: Sleeper,
    /// The thread that serves the scheduler, once it has begun to.
    thread: Option<ThreadHandle>,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Scheduler {
    index: usize,
    shared: SpinLock<Shared>,
    /// The length of the queue and the state of the sleeper, for a look without the lock.
    length: AtomicUsize,
    is_asleep: AtomicBool,
    /// The watchdog has seen an overdue timer.
    is_late: AtomicBool,
    /// Raised when the scheduler is given to another thread.
    lease: AtomicU64,
    /// Raised whenever its thread is between slices.
    progress: Counter,
    /// Signals sent from here to processes that last ran elsewhere.
    crossings: Counter,
    /// Others may take from the queue until this time.
    shares_until: AtomicU64,
    /// The total time asleep. While asleep, less the time at which this sleep began.
    slept: AtomicU64,
    dozers: dozing::Dozers,
    pub(crate) timers: Timers,
    pub statistics: Statistics,
}

impl Scheduler {
    /// Counts from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many processes wait to run here.
    #[inline]
    pub fn length(&self) -> usize {
        self.length.load(Relaxed)
    }

    pub fn is_asleep(&self) -> bool {
        self.is_asleep.load(Relaxed)
    }

    fn serve_on_this_thread(&'static self) {
        CURRENT.set(Some(self));
        let thread = ThreadHandle::current();
        self.shared.lock().thread = Some(thread);
    }

    fn is_online(&self) -> bool {
        self.index < online()
    }

    #[inline]
    fn push(&'static self, process: Box<Process>) {
        let mut shared = self.shared.lock();
        shared.queue.push(process);
        self.length.store(shared.queue.len(), Relaxed);
        if !matches!(shared.sleeper, Sleeper::Awake) {
            drop(shared);
            self.wake();
        }
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<Box<Process>> {
        if self.length() == 0 {
            return None;
        }
        let mut shared = self.shared.lock();
        let process = shared.queue.pop();
        self.length.store(shared.queue.len(), Relaxed);
        process
    }

    /// Moves up to `count` processes to another scheduler, those that have waited longest first.
    fn give(&self, count: usize, to: &'static Scheduler) {
        let mut shared = self.shared.lock();
        let taken: Vec<_> = std::iter::from_fn(|| shared.queue.pop()).take(count).collect();
        self.length.store(shared.queue.len(), Relaxed);
        drop(shared);
        taken.into_iter().for_each(|process| to.push(process));
    }
}

pub(crate) fn create(count: usize, online: usize) {
    let scheduler = |index| Scheduler::unstarted(index, crate::time::now());
    SCHEDULERS.get_or_init(|| (0..count).map(scheduler).collect());
    ONLINE.store(online, Relaxed);
}

/// Makes the calling thread the first scheduler. The others start when there is work for them.
pub fn run() -> ! {
    watchdog::start();
    threads::adopt_this_thread()
}

#[inline]
pub fn all() -> &'static [Scheduler] {
    SCHEDULERS.get().expect("the virtual machine has been set up")
}

/// The scheduler of this thread, or the first one on a thread that has none.
#[inline]
pub fn current() -> &'static Scheduler {
    CURRENT.get().unwrap_or_else(|| &all()[0])
}

#[inline]
pub fn online() -> usize {
    ONLINE.load(Relaxed)
}

/// Returns the previous number.
pub fn set_online(count: usize) -> usize {
    assert!((1..=all().len()).contains(&count));
    ONLINE.swap(count, SeqCst)
}

/// Notes a signal from this thread to a process that last ran on the scheduler `index`.
#[inline]
pub(crate) fn count_signal_to(index: usize) {
    if let Some(scheduler) = CURRENT.get().filter(|scheduler| scheduler.index != index) {
        scheduler.crossings.add(1);
    }
}

/// Queues a process on this thread's scheduler, where what it has just been sent is in the cache.
#[inline]
pub(crate) fn make_runnable(process: Box<Process>) {
    current().push(process);
}
