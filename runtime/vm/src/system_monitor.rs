//! Warnings about processes that take long or grow large, for `erlang:system_monitor/2`.

use std::sync::RwLock;
use std::sync::atomic::{AtomicU8, Ordering};

use beamc_term::{Atom, Heap, Pid, Term, atom};

use crate::process::Process;
use crate::{scheduler, time};

/// Times are in milliseconds and sizes in words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thresholds {
    pub long_collection: Option<u64>,
    pub long_slice: Option<u64>,
    pub large_heap: Option<usize>,
    /// The lengths at which a queue stops and starts being long.
    pub long_queue: Option<(usize, usize)>,
    pub busy_port: bool,
    pub busy_distribution_port: bool,
}

#[derive(Clone, Copy)]
struct Monitor {
    session: u64,
    pid: Pid,
    thresholds: Thresholds,
}

static MONITORS: RwLock<Vec<Monitor>> = RwLock::new(Vec::new());

/// Who wants slices and collections timed.
static TIMING: AtomicU8 = AtomicU8::new(0);
const FOR_MONITORS: u8 = 1;
const FOR_STATISTICS: u8 = 2;

/// The sessions whose monitors have been told that the queue is long.
#[derive(Default)]
struct LongQueue(Vec<u64>);

/// The monitor of a trace session.
pub fn get(session: u64) -> Option<(Pid, Thresholds)> {
    let monitor = all().into_iter().find(|monitor| monitor.session == session)?;
    Some((monitor.pid, monitor.thresholds))
}

pub fn set(session: u64, monitor: Option<(Pid, Thresholds)>) {
    let mut monitors = MONITORS.write().expect("panics abort");
    monitors.retain(|monitor| monitor.session != session);
    monitors.extend(monitor.map(|(pid, thresholds)| Monitor { session, pid, thresholds }));
    set_timing(FOR_MONITORS, !monitors.is_empty());
}

/// Whether schedulers count [`scheduler::Statistics::collection_time`].
pub fn time_collections(is_wanted: bool) {
    set_timing(FOR_STATISTICS, is_wanted);
}

fn set_timing(reason: u8, is_wanted: bool) {
    match is_wanted {
        true => TIMING.fetch_or(reason, Ordering::Relaxed),
        false => TIMING.fetch_and(!reason, Ordering::Relaxed),
    };
}

fn all() -> Vec<Monitor> {
    let monitors = MONITORS.read().expect("panics abort");
    monitors.iter().copied().filter(|monitor| crate::is_alive(monitor.pid)).collect()
}

/// A monitor is not told about itself.
fn monitors_of(process: &Process) -> impl Iterator<Item = Monitor> {
    all().into_iter().filter(|monitor| monitor.pid != process.pid())
}

/// The time, if something may want to know how long a slice or a collection takes.
#[inline]
pub(crate) fn start_timing() -> Option<u64> {
    (TIMING.load(Ordering::Relaxed) != 0).then(time::now)
}

/// `process` is held back by the connection that `controller` serves.
pub fn connection_is_busy(process: &Process, controller: Term<'static>) {
    for monitor in monitors_of(process).filter(|it| it.thresholds.busy_distribution_port) {
        warn(monitor.pid, process, atom!("busy_dist_port"), |_| controller);
    }
}

pub fn port_is_busy(process: &Process, port: beamc_term::Port) {
    for monitor in monitors_of(process).filter(|it| it.thresholds.busy_port) {
        warn(monitor.pid, process, atom!("busy_port"), |_| port.term());
    }
}

fn warn(to: Pid, about: &Process, event: Atom, info: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
    crate::send_with(to, |heap| heap.make((atom!("monitor"), about.pid(), event, info(heap))));
}

#[cold]
pub(crate) fn after_collection(process: &Process, start: u64) {
    let nanoseconds = time::now() - start;
    scheduler::current().statistics.collection_time.add(nanoseconds);
    let is_size = |(name, _): &(Atom, usize)| {
        !matches!(name.name(), "recent_size") && !name.name().starts_with("bin_")
    };
    let sizes = || process.collection_info().into_iter().filter(is_size);
    let taken = nanoseconds / 1_000_000;
    for Monitor { pid: to, thresholds, .. } in monitors_of(process) {
        if thresholds.long_collection.is_some_and(|limit| taken >= limit) {
            let info = || [(atom!("timeout"), taken as usize)].into_iter().chain(sizes());
            warn(to, process, atom!("long_gc"), |heap| heap.list(info()));
        }
        if thresholds.large_heap.is_some_and(|limit| process.total_heap_words() >= limit) {
            warn(to, process, atom!("large_heap"), |heap| heap.list(sizes()));
        }
    }
}

#[cold]
pub(crate) fn after_slice(process: &Process, start: u64) {
    let taken = (time::now() - start) / 1_000_000;
    for monitor in monitors_of(process) {
        if monitor.thresholds.long_slice.is_some_and(|limit| taken >= limit) {
            warn(monitor.pid, process, atom!("long_schedule"), |heap| {
                let unknown = atom!("undefined").term();
                heap.make([
                    (atom!("timeout"), heap.make(taken)),
                    (atom!("in"), unknown),
                    (atom!("out"), unknown),
                ])
            });
        }
        check_queue(process, monitor);
    }
}

fn check_queue(process: &Process, Monitor { session, pid, thresholds }: Monitor) {
    let Some((short, long)) = thresholds.long_queue else { return };
    let was_long =
        process.read_extension(|queue: &LongQueue| queue.0.contains(&session)).unwrap_or(false);
    let length = process.message_count();
    let is_long = if was_long { length > short } else { length >= long };
    if is_long != was_long {
        process.with_extension(|queue: &mut LongQueue| {
            queue.0.retain(|&told| told != session);
            queue.0.extend(is_long.then_some(session));
        });
        warn(pid, process, atom!("long_message_queue"), |_| is_long.into());
    }
}
