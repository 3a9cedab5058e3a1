//! Warnings about processes that take long or grow large, for `erlang:system_monitor/2`.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};

use beamc_term::{Atom, Heap, Pid, Term, atom};

use crate::process::Process;
use crate::time;

/// Times are in milliseconds and sizes in words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thresholds {
    pub long_collection: Option<u64>,
    pub long_slice: Option<u64>,
    pub large_heap: Option<usize>,
    /// The lengths at which a queue stops and starts being long.
    pub long_queue: Option<(usize, usize)>,
    pub busy_port: bool,
    pub busy_distribution_port: bool,
}

static MONITOR: RwLock<Option<(Pid, Thresholds)>> = RwLock::new(None);
static IS_SET: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct HasLongQueue(bool);

pub fn get() -> Option<(Pid, Thresholds)> {
    MONITOR.read().expect("panics abort").filter(|&(pid, _)| crate::is_alive(pid))
}

pub fn set(monitor: Option<(Pid, Thresholds)>) {
    let mut current = MONITOR.write().expect("panics abort");
    IS_SET.store(monitor.is_some(), Ordering::Relaxed);
    *current = monitor;
}

/// The time, if there is a monitor that may want to know how long something takes.
#[inline]
pub(crate) fn start_timing() -> Option<u64> {
    IS_SET.load(Ordering::Relaxed).then(time::now)
}

fn milliseconds_since(start: u64) -> u64 {
    (time::now() - start) / 1_000_000
}

/// `process` is held back by the connection that `controller` serves.
pub fn connection_is_busy(process: &Process, controller: beamc_term::Term<'static>) {
    if let Some((monitor, _)) =
        monitor_of(process).filter(|(_, wanted)| wanted.busy_distribution_port)
    {
        let message = (atom!("monitor"), process.pid(), atom!("busy_dist_port"), controller);
        crate::send_with(monitor, |heap| heap.make(message));
    }
}

/// A monitor is not told about itself.
fn monitor_of(process: &Process) -> Option<(Pid, Thresholds)> {
    get().filter(|&(pid, _)| pid != process.pid())
}

fn warn(to: Pid, about: &Process, event: Atom, info: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
    crate::send_with(to, |heap| heap.make((atom!("monitor"), about.pid(), event, info(heap))));
}

#[cold]
pub(crate) fn after_collection(process: &Process, start: u64) {
    let Some((to, thresholds)) = monitor_of(process) else { return };
    let is_size = |(name, _): &(Atom, usize)| {
        !matches!(name.name(), "recent_size") && !name.name().starts_with("bin_")
    };
    let sizes = || process.collection_info().into_iter().filter(is_size);
    let taken = milliseconds_since(start);
    if thresholds.long_collection.is_some_and(|limit| taken >= limit) {
        let timeout = [(atom!("timeout"), taken as usize)];
        warn(to, process, atom!("long_gc"), |heap| heap.list(timeout.into_iter().chain(sizes())));
    }
    if thresholds.large_heap.is_some_and(|limit| process.total_heap_words() >= limit) {
        warn(to, process, atom!("large_heap"), |heap| heap.list(sizes()));
    }
}

#[cold]
pub(crate) fn after_slice(process: &Process, start: u64) {
    let Some((to, thresholds)) = monitor_of(process) else { return };
    let taken = milliseconds_since(start);
    if thresholds.long_slice.is_some_and(|limit| taken >= limit) {
        warn(to, process, atom!("long_schedule"), |heap| {
            let unknown = atom!("undefined").term();
            heap.make([
                (atom!("timeout"), heap.make(taken)),
                (atom!("in"), unknown),
                (atom!("out"), unknown),
            ])
        });
    }
    if let Some((short, long)) = thresholds.long_queue {
        let was_long = process.read_extension(|queue: &HasLongQueue| queue.0).unwrap_or(false);
        let length = process.message_count();
        let is_long = if was_long { length > short } else { length >= long };
        if is_long != was_long {
            process.with_extension(|queue: &mut HasLongQueue| queue.0 = is_long);
            warn(to, process, atom!("long_message_queue"), |_| is_long.into());
        }
    }
}
