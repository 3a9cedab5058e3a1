//! A process, and what its owner can do with it.
//!
//! Whoever holds the box owns the process: a run queue, a thread, or its slot in the [`table`].

mod collect;
mod dictionary;
mod exit;
mod extras;
mod frame;
pub(crate) mod mailbox;
mod receive;
pub(crate) mod relations;
mod spawn;
mod stopped;
pub mod table;

use std::cell::{Cell, RefCell};

use beamc_abi::context::Context;
use beamc_abi::term::NONE;
use beamc_term::{Atom, Heap, Pid};

use crate::machine::stack::Stack;
use crate::scheduler::SLICE_REDUCTIONS;
use crate::trace::Location;
use dictionary::Dictionary;
use extras::Extras;
use mailbox::Mailbox;
use receive::ReceiveTimer;
use relations::Relations;
use table::Slot;

pub use beamc_term::Collection;
pub use extras::MaxHeapSize;
pub use frame::Frame;
pub use relations::{Alias, AliasEnd, Monitor, Monitored};
pub use spawn::{SpawnOptions, Start, TableFull, Unstarted};
pub use stopped::Stopped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Runnable,
    Waiting,
    Suspended,
}

/// Whether a scheduler will come back to compact the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dozing {
    NeverListed,
    Listed,
    Unlisted,
}

// The allocator's next size is 128 bytes larger.
const _: () = assert!(size_of::<Process>() <= 640);

#[repr(C)]
pub struct Process {
    pub(crate) context: Context,
    pub(crate) heap: Heap,
    /// Where `beamc_suspend` finds the thread's own stack, while the process runs.
    pub(crate) thread_stack: Cell<u64>,
    pub(crate) stack: Stack,
    pub(crate) slot: &'static Slot,
    pub(crate) mailbox: RefCell<Mailbox>,
    /// A term on the heap, or `NONE`. Nothing is collected once it is set.
    exit_reason: Cell<u64>,
    /// Those of the slices that have ended.
    reductions: Cell<u64>,
    initial_call: (Atom, Atom, u8),
    suspensions: Cell<u32>,
    /// Taken off `poll_at` without having been used.
    reductions_withheld: Cell<i32>,
    is_system: bool,
    pub(crate) dozing: Cell<Dozing>,
    is_waiting: Cell<bool>,
    /// A message or a timeout has come that the receive has not looked at.
    has_news: Cell<bool>,
    /// The receive has emptied the inbox once. A flood must not keep it from ever giving way.
    has_refilled: Cell<bool>,
    /// The receive has met a signal that only the scheduler can handle.
    is_stalled: Cell<bool>,
    wants_major_collection: Cell<bool>,
    pub priority: Cell<Priority>,
    pub traps_exits: Cell<bool>,
    /// Only reported: messages stay outside the heap until a receive looks at them either way.
    pub has_off_heap_queue: Cell<bool>,
    /// It does not wait for a busy connection to another node.
    pub has_async_distribution: Cell<bool>,
    timer: ReceiveTimer,
    extras: RefCell<Option<Box<Extras>>>,
    pub(crate) relations: RefCell<Relations>,
    dictionary: RefCell<Dictionary>,
    group_leader: Cell<Pid>,
    /// Itself, for the first process.
    parent: Pid,
}

impl Process {
    #[inline]
    pub fn pid(&self) -> Pid {
        Pid::new(self.context.pid.get() >> 8)
    }

    #[inline]
    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    pub fn parent(&self) -> Option<Pid> {
        (self.parent != self.pid()).then_some(self.parent)
    }

    pub fn initial_call(&self) -> Location {
        let (module, function, arity) = self.initial_call;
        Location::of_function(module, function, arity)
    }

    /// Whether the virtual machine ends if the process does.
    pub fn is_system(&self) -> bool {
        self.is_system
    }

    #[inline]
    pub(crate) fn is_exiting(&self) -> bool {
        self.exit_reason.get() != NONE
    }

    /// Whether a scheduler has something to do with it, other than handle signals.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        (self.has_work() && self.suspensions.get() == 0) || self.is_exiting()
    }

    #[inline]
    fn has_work(&self) -> bool {
        !self.is_waiting.get() || self.has_news.get()
    }

    /// Keeps the process from running until as many calls of [`Process::resume`] have been made.
    pub fn suspend(&self) {
        if self.suspensions.replace(self.suspensions.get() + 1) == 0 {
            self.pause_timeout();
        }
    }

    pub fn resume(&self) {
        if self.suspensions.replace(self.suspensions.get().saturating_sub(1)) == 1 {
            self.continue_timeout();
        }
    }

    pub fn reductions_in_slice(&self) -> u64 {
        self.slice_charged() as u64
    }

    /// Includes the present slice.
    pub fn reductions(&self) -> u64 {
        self.reductions.get() + self.reductions_in_slice()
    }

    #[inline]
    pub(crate) fn charge(&self, reductions: usize) {
        let reductions = reductions.min(u32::MAX as usize) as i64;
        self.heap.cursor.poll_at.update(|poll_at| poll_at - reductions);
    }

    /// How much of the slice is gone.
    #[inline]
    pub(crate) fn slice_used(&self) -> i64 {
        self.context.reductions.get() + SLICE_REDUCTIONS - self.heap.poll_at()
    }

    /// How much of the slice has been worked for.
    #[inline]
    fn slice_charged(&self) -> i64 {
        self.slice_used() - i64::from(self.reductions_withheld.get())
    }

    /// Takes away all but `left` of the slice, without counting it as work.
    pub fn shorten_slice(&self, left: i64) {
        let withheld = (SLICE_REDUCTIONS - self.slice_used() - left).max(0);
        self.reductions_withheld.update(|total| total + withheld as i32);
        self.charge(withheld as usize);
    }

    /// Undoes [`Process::shorten_slice`].
    pub(crate) fn restore_slice(&self) {
        let withheld = i64::from(self.reductions_withheld.take());
        self.heap.cursor.poll_at.update(|poll_at| poll_at + withheld);
    }

    pub(crate) fn give_way_at_next_poll(&self) {
        self.shorten_slice(-1);
    }

    /// Makes the next slice ready. Returns the reductions of this one.
    #[inline]
    pub(crate) fn end_slice(&self) -> i64 {
        let used = self.slice_charged();
        self.reductions.update(|total| total + used as u64);
        self.reductions_withheld.set(0);
        self.context.reductions.set(0);
        self.heap.set_poll_at(SLICE_REDUCTIONS);
        used
    }

    /// Gives the process to its slot. It comes back if it is ready or signals are waiting there.
    #[inline]
    pub(crate) fn park_unless_busy(self: Box<Self>) -> Option<Box<Process>> {
        if self.is_ready() { Some(self) } else { self.slot.park(self) }
    }

    pub fn stack_words(&self) -> usize {
        self.stack.used_bytes(&self.context) / size_of::<u64>() - usize::from(self.stack.arguments)
    }

    /// The words of both generations, the stack and the messages outside the heap.
    pub fn total_heap_words(&self) -> usize {
        let sizes = self.heap.sizes();
        let messages = match self.has_off_heap_queue.get() {
            true => 0,
            false => self.mailbox.borrow().words_apart(),
        };
        sizes.young_capacity + sizes.old_capacity + self.stack_words() + messages
    }

    /// All that the process holds, but for shared binaries.
    pub fn memory_bytes(&self) -> usize {
        let sizes = self.heap.sizes();
        size_of::<Process>()
            + size_of::<Slot>()
            + (sizes.young_capacity + sizes.old_capacity) * size_of::<u64>()
            + self.stack.allocated_bytes(&self.context)
            + self.mailbox.borrow().allocated_bytes()
            + self.relations.borrow().allocated_bytes()
            + self.dictionary.borrow().allocated_bytes()
            + self.extras.borrow().as_ref().map_or(0, |_| size_of::<Extras>())
    }
}
