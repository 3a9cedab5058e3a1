//! What a native function is given, and what it can give back.

mod arguments;
pub mod export;
mod request;

use std::marker::PhantomData;
use std::ops::Deref;

use beamc_term::{Atom, Heap, Pid, Reference, Term, ToTerm, atom};

use crate::exception::{Class, Failure, Origin};
use crate::process::{Alias, AliasEnd, Monitor, Process};
use crate::scheduler::SLICE_REDUCTIONS;

pub use arguments::{Counted, FromTerm};

/// The result of a native function.
pub type Bif<T> = Result<T, Stop>;

/// Why a native has no value: an error, or something that the process is to do in its place.
///
/// The methods of [`Cx`] that make one leave the details with the process, so return the last one
/// that was made. Guard and leaf functions may only stop with errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
// A whole word, so that a result of one word comes back in registers.
pub struct Stop(u64);

impl Stop {
    pub const BADARG: Stop = Stop::error(atom!("badarg"));
    pub const BADARITH: Stop = Stop::error(atom!("badarith"));
    pub const SYSTEM_LIMIT: Stop = Stop::error(atom!("system_limit"));
    /// The process already records what is to happen. No atom has this number.
    pub(crate) const RECORDED: Stop = Stop::error(Atom::from_number(u32::MAX));

    /// An error whose trace starts with the native and its arguments.
    #[inline]
    pub const fn error(reason: Atom) -> Stop {
        Stop(reason.number() as u64)
    }
}

impl From<beamc_term::ImproperList> for Stop {
    #[inline]
    fn from(_: beamc_term::ImproperList) -> Stop {
        Stop::BADARG
    }
}

pub trait OrBadarg<T> {
    fn or_badarg(self) -> Bif<T>;
}

impl<T> OrBadarg<T> for Option<T> {
    #[inline]
    fn or_badarg(self) -> Bif<T> {
        self.ok_or(Stop::BADARG)
    }
}

impl<T, E> OrBadarg<T> for Result<T, E> {
    #[inline]
    fn or_badarg(self) -> Bif<T> {
        self.map_err(|_| Stop::BADARG)
    }
}

/// The process that is calling a native. It dereferences to the process's heap, on which nothing
/// moves during `'p`.
pub struct Cx<'p> {
    process: &'p Process,
    heap: &'p Heap,
    /// Keeps `'p` from shrinking to fit a term that dies with the native, such as one inside a local
    /// `OwnedTerm`. What is raised, passed on or queued is used after the native has returned.
    is_invariant: PhantomData<fn(&'p ()) -> &'p ()>,
}

impl<'p> Deref for Cx<'p> {
    type Target = &'p Heap;

    #[inline(always)]
    fn deref(&self) -> &&'p Heap {
        &self.heap
    }
}

impl<'p> Cx<'p> {
    #[inline(always)]
    pub fn heap(&self) -> &'p Heap {
        &self.process.heap
    }

    #[inline(always)]
    pub fn process(&self) -> &'p Process {
        self.process
    }

    #[inline]
    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    /// Accounts for work, at about ten nanoseconds a reduction.
    #[inline]
    pub fn charge(&self, reductions: usize) {
        self.process.charge(reductions);
    }

    pub fn is_slice_spent(&self) -> bool {
        self.process.slice_used() >= SLICE_REDUCTIONS
    }

    /// Makes the process give way at its next poll.
    pub fn spend_slice(&self) {
        let left = SLICE_REDUCTIONS + 1 - self.process.slice_used();
        self.charge(left.max(0) as usize);
    }

    #[inline]
    pub fn make_ref(&self) -> Term<'p> {
        self.heap.reference(Reference::unique())
    }

    /// A message to the process itself is not copied.
    #[inline]
    pub fn send(&self, to: Pid, message: Term<'p>) {
        if to == self.pid() {
            self.send_to_self(message);
        } else {
            crate::signal::send_from(Some(self.pid().term()), to, message);
        }
    }

    /// Queues a message behind everything that has been sent to the process so far.
    pub fn send_to_self(&self, message: impl ToTerm<'p>) {
        let message = self.make(message);
        if self.process.handle_light_signals() {
            self.process.receive(message, false);
        } else {
            crate::send(self.pid(), message);
        }
    }

    /// Answers a request for a monitor at once, because `item` of type `kind` is out of reach.
    pub fn fail_monitor(
        &self,
        monitor: Monitor,
        alias: Option<Alias>,
        kind: Atom,
        item: Term<'p>,
        reason: Atom,
    ) -> Reference {
        let lasting = alias.filter(|alias| alias.end == AliasEnd::Nothing);
        let reference = lasting.map_or_else(Reference::unique, |alias| self.process.alias(alias));
        let tag = monitor.tag.map_or(atom!("DOWN").term(), |tag| self.adopt(tag));
        self.send_to_self((tag, reference, kind, item, reason));
        reference
    }

    /// Runs `hook` when the process exits, before its links and monitors are told.
    pub fn on_exit(&self, hook: impl FnOnce() + Send + 'static) {
        self.process.on_exit(Box::new(hook));
    }

    /// An error whose trace starts with the native and its arguments.
    #[inline]
    pub fn error(&self, reason: impl ToTerm<'p>) -> Stop {
        self.fail(Class::Error, self.make(reason), Origin::Native { cause: None })
    }

    /// As [`Cx::error`], with a `cause` in the `error_info` map.
    pub fn error_because(&self, reason: impl ToTerm<'p>, cause: impl ToTerm<'p>) -> Stop {
        let origin = Origin::Native { cause: Some(self.make(cause)) };
        self.fail(Class::Error, self.make(reason), origin)
    }

    pub fn badarg_because(&self, cause: impl ToTerm<'p>) -> Stop {
        self.error_because(atom!("badarg"), cause)
    }

    /// An exception whose trace starts with the native's caller.
    #[inline]
    pub fn raise(&self, class: Class, reason: impl ToTerm<'p>) -> Stop {
        self.fail(class, self.make(reason), Origin::CALLER)
    }

    /// As `erlang:error/3`. The caller's frame shows `arguments` if they are a list, and the
    /// properties in the list `extra` after its file and line.
    pub fn raise_with(&self, reason: Term<'p>, arguments: Term<'p>, extra: Term<'p>) -> Stop {
        self.fail(Class::Error, reason, Origin::Caller { arguments, extra })
    }

    /// An error whose trace starts with the native's caller, with `info` as its `error_info`.
    pub fn error_with_info(&self, reason: impl ToTerm<'p>, info: Term<'p>) -> Stop {
        self.raise_with(self.make(reason), Term::FALSE, self.list([(atom!("error_info"), info)]))
    }

    /// As `erlang:raise/3`. `trace` is a list of stack trace items.
    pub fn raise_with_trace(&self, class: Class, reason: Term<'p>, trace: Term<'p>) -> Stop {
        self.fail(class, reason, Origin::Given { trace })
    }

    #[inline]
    fn fail(&self, class: Class, reason: Term<'p>, origin: Origin<'p>) -> Stop {
        Failure { class, reason, origin }.record(self.process);
        Stop::RECORDED
    }

    /// Leaves the process with all that `stop` stands for.
    #[inline]
    pub(crate) fn record(&self, stop: Stop) {
        if stop != Stop::RECORDED {
            self.record_error(Atom::from_number(stop.0 as u32));
        }
    }

    /// Every native would otherwise hold a copy.
    #[cold]
    #[inline(never)]
    fn record_error(&self, reason: Atom) {
        let _ = self.error(reason);
    }
}
