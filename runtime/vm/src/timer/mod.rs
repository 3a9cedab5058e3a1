//! Timers. Each belongs to the scheduler that started it, and any thread can cancel it.

mod queue;

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use beamc_sys::spin_lock::SpinLock;
use beamc_term::{Atom, OwnedTerm, Pid, Reference, atom};

use crate::scheduler::{self, MAX_SCHEDULERS};
use crate::signal::{self, Peer, Signal};
use crate::{is_alive, names, time};
use queue::TimerQueue;

/// Sets timers' references apart from all others, which stay far below this.
const TIMER_BIT: u64 = 1 << 62;
const FIRST_SWEEP_LENGTH: usize = 1024;

/// Holds the index of the timer's scheduler, so that cancelling searches nowhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerId(NonZero<u64>);

impl TimerId {
    pub fn reference(self) -> Reference {
        Reference { id: self.0.get(), owner: None }
    }

    pub fn from_reference(reference: Reference) -> Option<TimerId> {
        NonZero::new(reference.id).filter(|id| id.get() & TIMER_BIT != 0).map(TimerId)
    }

    fn timers(self) -> Option<&'static Timers> {
        Some(&scheduler::all().get(self.0.get() as usize % MAX_SCHEDULERS)?.timers)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Destination {
    /// The timer ends with the process.
    Process(Pid),
    /// Looked up when the timer fires.
    Name(Atom),
}

enum Action {
    Wake(Pid),
    Send { to: Destination, message: OwnedTerm, is_wrapped: bool },
    Call(Box<dyn FnOnce() + Send>),
}

impl Action {
    /// Whether it has ended with its process. Such timers are swept out in batches.
    fn is_orphaned(&self) -> bool {
        matches!(self, Action::Send { to: Destination::Process(pid), .. } if !is_alive(*pid))
    }
}

#[derive(Default)]
struct Pending {
    queue: TimerQueue<Action>,
    started: u64,
    length_after_sweep: usize,
}

#[derive(Default)]
pub(crate) struct Timers {
    pending: SpinLock<Pending>,
    /// The first deadline, or 0, for a look without the lock.
    earliest: AtomicU64,
    /// Held from taking a timer out until its message is delivered.
    sending: SpinLock<()>,
}

impl Timers {
    pub fn earliest(&self) -> Option<u64> {
        Some(self.earliest.load(Ordering::Acquire)).filter(|&deadline| deadline != 0)
    }

    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut Pending) -> R) -> R {
        let mut pending = self.pending.lock();
        let result = change(&mut pending);
        self.earliest.store(pending.queue.earliest().unwrap_or(0), Ordering::Release);
        result
    }

    pub fn fire(&self, now: u64) {
        while self.earliest().is_some_and(|deadline| deadline <= now) {
            let sending = self.sending.lock();
            let Some((id, action)) = self.change(|pending| pending.queue.pop_due(now)) else {
                return;
            };
            let id = TimerId(NonZero::new(id).expect("it has the timer bit"));
            match action {
                Action::Wake(pid) => drop(signal::deliver(pid, Signal::Timeout(id))),
                Action::Send { to, message, is_wrapped } => send(id, to, message, is_wrapped),
                Action::Call(callback) => {
                    drop(sending);
                    callback();
                }
            }
        }
    }
}

fn send(id: TimerId, to: Destination, message: OwnedTerm, is_wrapped: bool) {
    let pid = match to {
        Destination::Process(pid) => pid,
        Destination::Name(name) => match names::whereis(name) {
            Some(Peer::Process(pid)) => pid,
            _ => return,
        },
    };
    if is_wrapped {
        signal::send_with(pid, |heap| heap.make((atom!("timeout"), id.reference(), message)));
    } else {
        signal::send_owned(pid, message);
    }
}

fn start(deadline: u64, action: Action) -> TimerId {
    let scheduler = scheduler::current();
    let deadline = deadline.max(1);
    let (id, is_earliest, _orphans) = scheduler.timers.change(|pending| {
        let mut orphans = Vec::new();
        if pending.queue.len() >= FIRST_SWEEP_LENGTH.max(2 * pending.length_after_sweep) {
            orphans = pending.queue.remove_where(Action::is_orphaned);
            pending.length_after_sweep = pending.queue.len();
        }
        pending.started += 1;
        let id = TIMER_BIT | (pending.started * MAX_SCHEDULERS as u64 + scheduler.index() as u64);
        let is_earliest = pending.queue.earliest().is_none_or(|earliest| deadline < earliest);
        pending.queue.insert(id, deadline, action);
        (id, is_earliest, orphans)
    });
    if is_earliest {
        scheduler.wake();
    }
    TimerId(NonZero::new(id).expect("it has the timer bit"))
}

/// For a receive. Deadlines are in terms of [`time::now`].
pub(crate) fn wake_at(deadline: u64, pid: Pid) -> TimerId {
    start(deadline, Action::Wake(pid))
}

/// As `erlang:send_after`, or as `erlang:start_timer` if `is_wrapped`.
pub fn send_at(deadline: u64, to: Destination, message: OwnedTerm, is_wrapped: bool) -> TimerId {
    start(deadline, Action::Send { to, message, is_wrapped })
}

/// Calls `callback` on a scheduler, which it holds up for as long as it runs.
pub fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> TimerId {
    let delay = u64::try_from(delay.as_nanos()).unwrap_or(u64::MAX);
    start(time::now().saturating_add(delay), Action::Call(Box::new(callback)))
}

/// Stops a timer of any kind, if it has not fired.
pub fn discard(id: TimerId) {
    if let Some(timers) = id.timers() {
        timers.change(|pending| pending.queue.remove(id.0.get()));
    }
}

/// The deadline of a timer from [`send_at`], which is stopped if `cancel`. If there is none, any
/// message that it sent has been delivered.
pub fn deadline(id: TimerId, cancel: bool) -> Option<u64> {
    let timers = id.timers()?;
    let found = timers.change(|pending| {
        let (deadline, action) = pending.queue.get(id.0.get())?;
        let is_live = !action.is_orphaned();
        let removed = match action {
            Action::Send { .. } => cancel.then(|| pending.queue.remove(id.0.get())),
            _ => return None,
        };
        Some((is_live.then_some(deadline), removed))
    });
    if found.is_none() {
        drop(timers.sending.lock());
    }
    found?.0
}

/// The messages that timers are to send, with their deadlines.
pub fn messages() -> Vec<(Destination, OwnedTerm, u64)> {
    let mut all = Vec::new();
    for scheduler in scheduler::all() {
        for (deadline, action) in scheduler.timers.pending.lock().queue.iter() {
            if let (Action::Send { to, message, .. }, false) = (action, action.is_orphaned()) {
                all.push((*to, message.clone(), deadline));
            }
        }
    }
    all
}
