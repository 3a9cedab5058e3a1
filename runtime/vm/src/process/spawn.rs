//! The birth of a process.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering;

use beamc_abi::context::Context;
use beamc_abi::term::NONE;
use beamc_term::{Atom, Heap, HeapSettings, Pid, Reference, Term, atom};
use smallvec::SmallVec;

use super::relations::Link;
use super::{Alias, Dozing, MaxHeapSize, Monitor, Monitored, Priority, Process, table};
use crate::machine::stack::Stack;
use crate::scheduler::{self, SLICE_REDUCTIONS};
use crate::signal::Watcher;
use crate::{code, literals, tracing};

#[derive(Clone, Copy, Debug)]
pub struct SpawnOptions {
    pub priority: Priority,
    pub heap: HeapSettings,
    pub max_heap_size: MaxHeapSize,
    pub has_off_heap_queue: bool,
    pub has_async_distribution: bool,
    /// The virtual machine ends if the process does.
    pub is_system: bool,
}

/// The call that a process starts with.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub module: Atom,
    pub function: Atom,
    /// A proper list, on any heap.
    pub arguments: Term<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct TableFull;

/// A process that has a pid and does not run yet.
#[must_use]
pub struct Unstarted(Box<Process>);

impl Unstarted {
    /// Without a parent, the process leads its own group.
    pub fn new(
        parent: Option<&Process>,
        start: Start<'_>,
        options: &SpawnOptions,
    ) -> Result<Unstarted, TableFull> {
        let (pid, slot) = table::occupy().ok_or(TableFull)?;
        let context = Context::default();
        context.pid.set(pid.term().raw());
        let heap = Heap::with_settings(options.heap);
        heap.set_poll_at(SLICE_REDUCTIONS);
        let arity = start.arguments.items().count();
        let stack = first_call(&context, &heap, start, arity);
        let process = Box::new(Process {
            context,
            heap,
            thread_stack: Cell::new(0),
            stack,
            slot,
            mailbox: RefCell::default(),
            exit_reason: Cell::new(NONE),
            reductions: Cell::new(0),
            reductions_withheld: Cell::new(0),
            suspensions: Cell::new(0),
            dozing: Cell::new(Dozing::NeverListed),
            is_waiting: Cell::new(false),
            has_news: Cell::new(false),
            has_refilled: Cell::new(false),
            is_stalled: Cell::new(false),
            wants_major_collection: Cell::new(false),
            priority: Cell::new(options.priority),
            traps_exits: Cell::new(false),
            has_async_distribution: Cell::new(options.has_async_distribution),
            has_off_heap_queue: Cell::new(options.has_off_heap_queue),
            timer: Default::default(),
            extras: RefCell::default(),
            relations: RefCell::default(),
            dictionary: RefCell::default(),
            group_leader: Cell::new(pid),
            parent: parent.map_or(pid, Process::pid),
            initial_call: (start.module, start.function, arity.min(code::MAX_ARITY) as u8),
            is_system: options.is_system,
        });
        if let Some(parent) = parent {
            process.set_group_leader(parent.group_leader());
        }
        if options.max_heap_size != MaxHeapSize::NONE {
            process.set_max_heap_size(options.max_heap_size);
        }
        Ok(Unstarted(process))
    }

    pub fn process(&self) -> &Process {
        &self.0
    }

    pub fn link_to(&self, parent: &Process, has_priority: bool) {
        let link = Link::Active { has_priority };
        parent.relations.borrow_mut().links.insert(self.0.pid().term().raw(), link);
        let link = Link::Active { has_priority: false };
        self.0.relations.borrow_mut().links.insert(parent.pid().term().raw(), link);
    }

    /// The target of `monitor` is set here.
    pub fn monitor_from(
        &self,
        parent: &Process,
        monitor: Monitor,
        alias: Option<Alias>,
    ) -> Reference {
        let monitor = Monitor { target: Monitored::Peer(self.0.pid().into()), ..monitor };
        let reference = parent.add_handle(Some(monitor), alias);
        self.0.relations.borrow_mut().watchers.insert(reference.id, Watcher::Process(parent.pid()));
        reference
    }

    /// Lets tracing know of the process. Call this once it has its link, if it gets one.
    #[inline]
    pub fn announce(&self, parent: Option<&Process>, start: Start<'_>, is_linked: bool) {
        if tracing::WATCHES_SPAWNS.load(Ordering::Relaxed) | parent.is_some_and(Process::is_marked)
        {
            tracing::get().spawned(parent, &self.0, start, is_linked);
        }
    }

    pub fn start(self) -> Pid {
        let pid = self.0.pid();
        scheduler::make_runnable(self.0);
        pid
    }
}

/// Sets the context up to enter the first function, and gives the stack with its arguments.
#[inline]
fn first_call(context: &Context, heap: &Heap, start: Start<'_>, arity: usize) -> Stack {
    let Start { module, function, arguments } = start;
    let mut words = SmallVec::<[u64; 8]>::new();
    let callee = if let Some(fun) = thunk(start) {
        literals::copy(heap, fun)
    } else if let Ok(arity) = u8::try_from(arity) {
        words.extend(arguments.items().map(|argument| literals::copy(heap, argument).raw()));
        code::fun_of(code::export_or_stub(module, function, arity))
    } else {
        // Let the process fail as `apply/3` does.
        let call = [module.term(), function.term(), literals::copy(heap, arguments)];
        words.extend(call.map(Term::raw));
        code::fun_of(code::export_or_stub(atom!("erlang"), atom!("apply"), 3))
    };
    let entry = callee.as_fun().expect("each case gives a fun").entry;
    context.callee.set(callee.raw());
    context.target.set(entry.code.load(Ordering::Acquire));
    Stack::new(context, &words)
}

/// The fun of `erlang:apply(Fun, [])`, which is how most processes start.
#[inline]
fn thunk(start: Start<'_>) -> Option<Term<'_>> {
    let (fun, rest) = start.arguments.as_cons()?;
    let (arguments, rest) = rest.as_cons()?;
    let is_apply = start.module == atom!("erlang") && start.function == atom!("apply");
    (is_apply && arguments.is_nil() && rest.is_nil() && fun.as_fun()?.arity() == 0).then_some(fun)
}
