//! The thread that takes a scheduler away from a native that blocks or runs long.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Scheduler, idle, threads};
use crate::time;

const TICK: Duration = Duration::from_millis(1);
/// A thread that has computed for this many more nanoseconds is in a long native or collection.
const LONG_COMPUTATION: u64 = 500_000;
/// With no work or timer known to wait, only input could, which justifies fewer hand-offs.
const TICKS_BEFORE_POLLING: u32 = 5;
const IDLE_TICKS_BEFORE_PARKING: u32 = 8;
/// The nanoseconds between two returns of free memory to the system.
const PURGE_INTERVAL: u64 = 5_000_000_000;

static PURGE: OnceLock<fn()> = OnceLock::new();
static THREAD: OnceLock<Thread> = OnceLock::new();
static IS_PARKED: AtomicBool = AtomicBool::new(false);

pub fn start() {
    let builder = thread::Builder::new().name("watchdog".to_owned()).stack_size(128 << 10);
    if let Err(error) = builder.spawn(watch) {
        crate::halt::crash(&format!("Cannot start the watchdog thread: {error}"));
    }
}

/// Has `purge` called now and then when there is no work. The allocator gives memory back only in
/// the course of being used, so a peak that is followed by quiet would stay resident.
pub fn set_idle_purge(purge: fn()) {
    PURGE.get_or_init(|| purge);
}

/// Called after a scheduler has woken.
pub fn resume() {
    if IS_PARKED.load(SeqCst)
        && IS_PARKED.swap(false, SeqCst)
        && let Some(thread) = THREAD.get()
    {
        thread.unpark();
    }
}

#[derive(Clone, Default)]
struct Observation {
    progress: u64,
    ticks_without_progress: u32,
    /// That of the scheduler's thread, when it was first seen not to progress.
    processor_time: Option<u64>,
}

fn watch() {
    THREAD.get_or_init(thread::current);
    let mut observations = vec![Observation::default(); super::all().len()];
    let (mut idle_ticks, mut last_purge) = (0, time::now());
    loop {
        thread::sleep(TICK);
        let now = time::now();
        idle_ticks += 1;
        for (scheduler, observation) in super::all().iter().zip(&mut observations) {
            let progress = scheduler.progress.get();
            if progress != observation.progress {
                *observation = Observation { progress, ..Observation::default() };
                idle_ticks = 0;
            } else if !scheduler.is_asleep() {
                observation.ticks_without_progress += 1;
                idle_ticks = 0;
            }
            if !scheduler.is_asleep() {
                attend(scheduler, observation, now);
            }
        }
        if idle_ticks >= IDLE_TICKS_BEFORE_PARKING {
            IS_PARKED.store(true, SeqCst);
            if idle::are_all_asleep() {
                let wait = (last_purge + PURGE_INTERVAL).saturating_sub(now);
                thread::park_timeout(Duration::from_nanos(wait));
                if time::now() >= last_purge + PURGE_INTERVAL && IS_PARKED.load(SeqCst) {
                    PURGE.get().inspect(|purge| purge());
                    last_purge = time::now();
                    thread::park();
                }
            }
            IS_PARKED.store(false, SeqCst);
            idle_ticks = 0;
        }
    }
}

/// A thread that has only lost its processor is left alone. Another would fare no better, and
/// would let later processes overtake the one that is running.
fn is_held_up(scheduler: &Scheduler, observation: &mut Observation) -> bool {
    let Some(thread) = scheduler.shared.lock().thread else { return false };
    let time = thread.processor_time();
    time - *observation.processor_time.get_or_insert(time) >= LONG_COMPUTATION
        || thread.is_blocked().unwrap_or(observation.ticks_without_progress > TICKS_BEFORE_POLLING)
}

fn attend(scheduler: &'static Scheduler, observation: &mut Observation, now: u64) {
    let is_late = scheduler.timers.earliest().is_some_and(|deadline| deadline <= now);
    if is_late {
        scheduler.is_late.store(true, Relaxed);
    }
    let is_needed = match observation.ticks_without_progress {
        0 => false,
        _ if is_late || scheduler.length() > 0 => true,
        TICKS_BEFORE_POLLING.. => idle::is_poller_unattended() && idle::wake(1) == 0,
        _ => false,
    };
    if is_needed && is_held_up(scheduler, observation) && threads::can_assign() {
        let mut shared = scheduler.shared.lock();
        if !scheduler.is_asleep() && scheduler.progress.get() == observation.progress {
            let lease = scheduler.lease.fetch_add(1, Relaxed) + 1;
            shared.thread = None;
            drop(shared);
            scheduler.progress.add(1);
            threads::assign(scheduler, lease);
        }
    }
}
