//! The process table: from a pid to the slot through which its process is reached.
//!
//! Pids count up, and index a directory modulo its length. Slots are reused last in, first out, so
//! that they are in the cache. A slot is never freed, so a stale one can be looked at safely.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use beamc_sys::mapping::Mapping;
use beamc_sys::spin_lock::SpinLock;
use beamc_term::{Atom, Pid};

use super::Process;
use crate::signal::Signal;

/// Slots move between threads this many at a time.
const BATCH: usize = 64;
const VACANT: u64 = 0;

#[repr(align(128))]
struct Isolated<T>(T);

static DIRECTORY: OnceLock<&'static [AtomicPtr<Slot>]> = OnceLock::new();
static NEXT_NUMBER: Isolated<AtomicU64> = Isolated(AtomicU64::new(0));
static SLOTS: Mutex<Slots> = Mutex::new(Slots { all: Vec::new(), vacant: Vec::new() });

thread_local! {
    static VACANT_SLOTS: RefCell<Vec<&'static Slot>> = const { RefCell::new(Vec::new()) };
}

struct Slots {
    all: Vec<&'static [Slot]>,
    vacant: Vec<&'static Slot>,
}

#[derive(Default)]
struct Guarded {
    /// The process, while it neither runs nor is queued. The inbox is then empty.
    parked: Option<Box<Process>>,
    inbox: Vec<Signal>,
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct Slot {
    /// The pid as a term. It is vacated under the lock.
    occupant: AtomicU64,
    guarded: SpinLock<Guarded>,
    /// The index of the scheduler that the process last ran on.
    scheduler: AtomicU16,
    /// What is guarded, for a look without the lock.
    has_signals: AtomicBool,
    is_parked: AtomicBool,
    is_exiting: AtomicBool,
    /// Each [`crate::tracing::Mark`] of the process. They change under the lock.
    marks: AtomicU8,
    /// Exit signals that have been put in the inbox and not yet survived.
    pending_exits: AtomicU32,
    /// One more than the number of the registered name, or 0. It is used only under the lock, but
    /// inside it the padding would take the slot to a second cache line.
    name: AtomicU32,
}

const _: () = assert!(size_of::<Slot>() == 64);

/// What became of a signal.
pub(crate) enum Posted {
    Queued,
    /// The sender now owns the process, and is to apply the signal.
    Claimed(Box<Process>, Signal),
    NoProcess(Signal),
}

impl Slot {
    #[inline]
    fn holds(&self, pid: Pid) -> bool {
        self.occupant.load(Acquire) == pid.term().raw()
    }

    #[inline]
    pub(crate) fn has_signals(&self) -> bool {
        self.has_signals.load(Acquire)
    }

    #[inline]
    pub(crate) fn set_scheduler(&self, index: usize) {
        self.scheduler.store(index as u16, Relaxed);
    }

    #[inline]
    fn count_signal(&self) {
        crate::scheduler::count_signal_to(self.scheduler.load(Relaxed).into());
    }

    /// Takes the process if it is parked.
    #[inline]
    pub(crate) fn claim(&self, pid: Pid) -> Option<Box<Process>> {
        if !self.is_parked.load(Relaxed) {
            return None;
        }
        self.count_signal();
        let mut guarded = self.guarded.lock();
        if !self.holds(pid) {
            return None;
        }
        self.is_parked.store(false, Relaxed);
        guarded.parked.take()
    }

    #[inline]
    pub(crate) fn post(&self, pid: Pid, signal: Signal) -> Posted {
        self.count_signal();
        let mut guarded = self.guarded.lock();
        if !self.holds(pid) {
            return Posted::NoProcess(signal);
        }
        if let Some(process) = guarded.parked.take() {
            self.is_parked.store(false, Relaxed);
            return Posted::Claimed(process, signal);
        }
        if matches!(signal, Signal::Exit { .. }) {
            self.pending_exits.fetch_add(1, Relaxed);
        }
        if guarded.inbox.capacity() == 0 {
            guarded.inbox = Vec::with_capacity(4);
        }
        guarded.inbox.push(signal);
        self.has_signals.store(true, Release);
        Posted::Queued
    }

    #[inline]
    pub(super) fn park(&self, process: Box<Process>) -> Option<Box<Process>> {
        let mut guarded = self.guarded.lock();
        if !guarded.inbox.is_empty() {
            return Some(process);
        }
        guarded.parked = Some(process);
        self.is_parked.store(true, Relaxed);
        None
    }

    #[inline]
    pub(crate) fn take_signals(&self) -> Vec<Signal> {
        let mut guarded = self.guarded.lock();
        self.has_signals.store(false, Relaxed);
        mem::take(&mut guarded.inbox)
    }

    /// Puts signals that were taken back at the front of the inbox.
    #[cold]
    pub(crate) fn return_signals(&self, mut signals: Vec<Signal>) {
        let mut guarded = self.guarded.lock();
        signals.append(&mut guarded.inbox);
        self.has_signals.store(!signals.is_empty(), Relaxed);
        guarded.inbox = signals;
    }

    pub(crate) fn exit_signal_handled(&self) {
        self.pending_exits.fetch_sub(1, Release);
    }

    #[inline]
    pub(crate) fn marks(&self) -> u8 {
        self.marks.load(Relaxed)
    }

    pub(crate) fn set_mark(&self, pid: Pid, mark: u8, is_set: bool) -> bool {
        let marks = || if is_set { self.marks() | mark } else { self.marks() & !mark };
        self.with_name(pid, |_| self.marks.store(marks(), Relaxed)).is_some()
    }

    /// Call this once the process is exiting, when nothing can mark it again.
    pub(super) fn clear_marks(&self) {
        self.marks.store(0, Relaxed);
    }

    /// Returns the name that the process had.
    pub(super) fn start_exiting(&self, pid: Pid) -> Option<Atom> {
        let _locked = self.guarded.lock();
        let name =
            self.change_name(Option::take).inspect(|&name| crate::names::release(name, pid.into()));
        self.is_exiting.store(true, Release);
        name
    }

    /// Lets `change` read or set the name of a process that is alive.
    pub(crate) fn with_name<R>(
        &self,
        pid: Pid,
        change: impl FnOnce(&mut Option<Atom>) -> R,
    ) -> Option<R> {
        let _locked = self.guarded.lock();
        (self.holds(pid) && !self.is_exiting.load(Relaxed)).then(|| self.change_name(change))
    }

    /// Call this with the lock held.
    #[inline]
    fn change_name<R>(&self, change: impl FnOnce(&mut Option<Atom>) -> R) -> R {
        let mut name = self.name.load(Relaxed).checked_sub(1).map(Atom::from_number);
        let result = change(&mut name);
        self.name.store(name.map_or(0, |name| name.number() + 1), Relaxed);
        result
    }

    /// Takes the process out of the table. Returns the signals that came too late.
    pub(super) fn vacate(&'static self, pid: Pid) -> Vec<Signal> {
        let mut guarded = self.guarded.lock();
        self.occupant.store(VACANT, Release);
        self.has_signals.store(false, Relaxed);
        let late = mem::take(&mut guarded.inbox);
        drop(guarded);
        directory_entry(pid).store(ptr::null_mut(), Release);
        recycle(self);
        late
    }
}

/// `limit` is a power of two.
pub(crate) fn create(limit: usize) -> std::io::Result<()> {
    let mapping = Mapping::new(limit * size_of::<AtomicPtr<Slot>>())?;
    // SAFETY: zeros are null pointers, and the mapping is never dropped.
    let directory = unsafe { std::slice::from_raw_parts(mapping.start().cast(), limit) };
    mem::forget(mapping);
    DIRECTORY.get_or_init(|| directory);
    Ok(())
}

#[inline]
fn directory() -> &'static [AtomicPtr<Slot>] {
    DIRECTORY.get().expect("the virtual machine has been set up")
}

#[inline]
fn directory_entry(pid: Pid) -> &'static AtomicPtr<Slot> {
    let directory = directory();
    &directory[pid.number() as usize & (directory.len() - 1)]
}

/// The most processes that can exist at once.
pub fn limit() -> usize {
    directory().len()
}

#[inline]
pub(crate) fn slot(pid: Pid) -> Option<&'static Slot> {
    // SAFETY: an entry is null or a leaked slot.
    unsafe { directory_entry(pid).load(Acquire).as_ref() }.filter(|slot| slot.holds(pid))
}

/// A new pid, whose slot takes signals from now on.
#[inline]
pub(super) fn occupy() -> Option<(Pid, &'static Slot)> {
    let slot =
        VACANT_SLOTS.with_borrow_mut(|vacant| vacant.pop().unwrap_or_else(|| restock(vacant)));
    // Whoever sees these must also see that the last occupant has gone, or would take it for alive.
    slot.is_exiting.store(false, Release);
    slot.pending_exits.store(0, Release);
    slot.set_scheduler(crate::scheduler::current().index());
    for _ in 0..limit() {
        let pid = Pid::nth(NEXT_NUMBER.0.fetch_add(1, Relaxed));
        let new = ptr::from_ref(slot).cast_mut();
        if directory_entry(pid).compare_exchange(ptr::null_mut(), new, AcqRel, Relaxed).is_ok() {
            slot.occupant.store(pid.term().raw(), Release);
            return Some((pid, slot));
        }
    }
    recycle(slot);
    None
}

#[cold]
fn restock(vacant: &mut Vec<&'static Slot>) -> &'static Slot {
    let mut slots = SLOTS.lock().expect("panics abort");
    if slots.vacant.is_empty() {
        // Small batches would lie among the processes, and keep their huge pages from being freed.
        let count = BATCH.max(slots.all.iter().map(|batch| batch.len()).sum::<usize>() / 4);
        let batch: &[Slot] = Box::leak((0..count).map(|_| Slot::default()).collect());
        slots.all.push(batch);
        slots.vacant.extend(batch.iter().rev());
    }
    let kept = slots.vacant.len().saturating_sub(BATCH);
    vacant.extend(slots.vacant.drain(kept..));
    vacant.pop().expect("just restocked")
}

#[inline]
fn recycle(slot: &'static Slot) {
    VACANT_SLOTS.with_borrow_mut(|vacant| {
        vacant.push(slot);
        if vacant.len() >= 4 * BATCH {
            SLOTS.lock().expect("panics abort").vacant.extend(vacant.drain(..2 * BATCH));
        }
    });
}

/// Whether the process exists and has not started to exit. Signals on their way do not count.
#[inline]
pub fn is_alive(pid: Pid) -> bool {
    slot(pid).is_some_and(|slot| !slot.is_exiting.load(Acquire) && slot.holds(pid))
}

/// Whether an exit signal is on its way to the process. If not, [`is_alive`] has the last word.
pub fn has_exit_pending(pid: Pid) -> bool {
    slot(pid).is_some_and(|slot| slot.pending_exits.load(Acquire) > 0)
}

/// The processes in one part of the table, or `None` beyond the last part. A process stays in its
/// part for life.
pub fn part(index: usize) -> Option<impl Iterator<Item = Pid>> {
    let batch = *SLOTS.lock().expect("panics abort").all.get(index)?;
    let occupants = batch.iter().map(|slot| slot.occupant.load(Acquire));
    Some(occupants.filter(|&occupant| occupant != VACANT).map(|occupant| Pid::new(occupant >> 8)))
}

/// In no particular order. Those that are exiting are included.
pub fn pids() -> impl Iterator<Item = Pid> {
    (0..).map_while(part).flatten()
}
