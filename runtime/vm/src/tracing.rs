//! Where the virtual machine tells tracing, which is implemented elsewhere, what is happening.
//!
//! Only a process with a [`Mark`] is reported on. The marks are one byte in its slot, which sends,
//! receives and switches read anyway, so each of those pays one branch.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use beamc_term::{Atom, Heap, Pid, Port, Term};

use crate::process::{Start, table};
use crate::{Bif, Peer, Process, Stopped};

/// Why a process is of concern to tracing.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Mark {
    Traced = 1,
    /// It has a sequential trace token, or a message with one.
    Sequential = 2,
    Profiled = 4,
    /// It is running machine code that has been set aside for the interpreter.
    Moving = 8,
    /// It shows none of its data to tracers, `process_info` or a crash dump.
    Sensitive = 16,
}

/// What has happened to a process or a port.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// It is about to send. `to` is as the program wrote it, unless that was a name with a node.
    Sending {
        to: Term<'a>,
        message: Term<'a>,
        is_lost: bool,
    },
    /// The message is now at `position` in the mailbox. One from the runtime has no sender.
    Received {
        message: Term<'a>,
        position: usize,
        sender: Option<Term<'a>>,
        token: Option<Term<'a>>,
    },
    /// A receive takes the message at `position`.
    Taken {
        message: Term<'a>,
        position: usize,
    },
    TimedOut,
    Linked(Term<'a>),
    Unlinked(Term<'a>),
    GettingLinked(Term<'a>),
    GettingUnlinked(Term<'a>),
    Registered(Atom),
    Unregistered(Atom),
    Collecting {
        is_major: bool,
    },
    Collected {
        is_major: bool,
        reclaimed: usize,
    },
    OverHeapLimit,
    /// Hibernation has dropped its stack.
    StackDropped,
    Opened {
        by: Pid,
        name: &'a [u8],
    },
    /// The last event, at which it gives up its name.
    Exited {
        reason: Term<'a>,
        name: Option<Atom>,
    },
}

pub trait Tracing: Sync {
    fn process_event(&self, process: &Process, event: Event<'_>);
    /// For a port, or for a process that the caller does not hold.
    fn peer_event(&self, peer: Peer, event: Event<'_>);
    fn spawned(&self, parent: Option<&Process>, child: &Process, start: Start<'_>, is_linked: bool);
    fn scheduled(&self, process: &Stopped<'_>, is_in: bool);
    /// The scheduler of this index has slept since that monotonic time.
    fn woke(&self, scheduler: usize, since: i64);
    /// At each poll of a process that is [`Mark::Moving`]. True asks for a poll at its next call.
    fn polled(&self, process: &mut Stopped<'_>) -> bool;
    /// The sequential trace token of the process, or `[]`.
    fn token<'h>(&self, process: &Process, heap: &'h Heap) -> Term<'h>;
    /// As `process_info(_, trace)`.
    fn flag_bits(&self, pid: Pid) -> u32;
    /// Gives the system tracer for sequential traces, and replaces it if there is a new one.
    fn sequential_tracer(&self, new: Option<Term<'_>>) -> Bif<Term<'static>>;
    fn reset_sequential_traces(&self);
}

static TRACING: OnceLock<&'static dyn Tracing> = OnceLock::new();

/// Whether [`Tracing::spawned`] is called for every process, and not only if its parent has a mark.
pub static WATCHES_SPAWNS: AtomicBool = AtomicBool::new(false);
/// Whether ports report their events.
pub static WATCHES_PORTS: AtomicBool = AtomicBool::new(false);
pub static WATCHES_SCHEDULERS: AtomicBool = AtomicBool::new(false);
/// What match specifications read with `get_tcw`.
pub static CONTROL_WORD: AtomicU32 = AtomicU32::new(0);

/// Call this before any process runs.
pub fn install(tracing: &'static dyn Tracing) {
    TRACING.get_or_init(|| tracing);
}

pub fn get() -> &'static dyn Tracing {
    *TRACING.get().expect("installed before any process runs")
}

/// False if the process is not alive.
pub fn set_mark(pid: Pid, mark: Mark, is_set: bool) -> bool {
    table::slot(pid).is_some_and(|slot| slot.set_mark(pid, mark as u8, is_set))
}

pub fn has_mark(pid: Pid, mark: Mark) -> bool {
    table::slot(pid).is_some_and(|slot| slot.marks() & mark as u8 != 0)
}

#[inline]
pub fn watches_ports() -> bool {
    WATCHES_PORTS.load(Relaxed)
}

#[inline]
pub fn report_port<'a>(port: Port, event: impl FnOnce() -> Event<'a>) {
    if watches_ports() {
        get().peer_event(port.into(), event());
    }
}

impl Process {
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.slot.marks() != 0
    }

    #[inline]
    pub fn has_mark(&self, mark: Mark) -> bool {
        self.slot.marks() & mark as u8 != 0
    }

    pub fn is_sensitive(&self) -> bool {
        self.has_mark(Mark::Sensitive)
    }

    /// Returns the previous setting.
    pub fn set_sensitive(&self, is_sensitive: bool) -> bool {
        let was_sensitive = self.is_sensitive();
        set_mark(self.pid(), Mark::Sensitive, is_sensitive);
        was_sensitive
    }

    #[inline]
    pub fn report(&self, event: Event<'_>) {
        if self.is_marked() {
            self.report_regardless(event);
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn report_regardless(&self, event: Event<'_>) {
        get().process_event(self, event);
    }

    /// The sequential trace token for what the process sends now.
    #[inline]
    pub fn token(&self) -> Option<Term<'_>> {
        let token = self.has_mark(Mark::Sequential).then(|| get().token(self, &self.heap))?;
        (!token.is_nil()).then_some(token)
    }
}
