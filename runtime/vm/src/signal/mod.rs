//! Signals, and how they reach a process from any thread.
//!
//! A sender that finds the process parked takes it and applies the signal itself. Otherwise the
//! signal waits in the inbox. Either way, signals from one sender stay in order. Sending never
//! calls a port or a callback, so it is safe while holding their locks.

mod apply;
mod traced;

use beamc_term::{Heap, OwnedTerm, Pid, Port, Reference, Term, ToTerm, atom};

use crate::process::mailbox::Message;
use crate::process::table::{self, Posted};
use crate::process::{Process, Status, Stopped};
use crate::timer::TimerId;
use crate::{FromTerm, literals, scheduler};

pub use traced::{Envelope, send_trace_message};

/// The other end of a link or a monitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Peer {
    Port(Port),
    Process(Pid),
}

impl Peer {
    #[inline]
    pub fn term(self) -> Term<'static> {
        match self {
            Peer::Process(pid) => pid.term(),
            Peer::Port(port) => port.term(),
        }
    }

    /// Never 0.
    #[inline]
    pub(crate) fn key(self) -> u64 {
        self.term().raw()
    }

    #[inline]
    pub(crate) fn from_key(key: u64) -> Peer {
        match key & 0xFF {
            beamc_abi::term::PID_TAG => Peer::Process(Pid::new(key >> 8)),
            _ => Peer::Port(Port::new(key >> 8)),
        }
    }
}

impl From<Pid> for Peer {
    #[inline]
    fn from(pid: Pid) -> Peer {
        Peer::Process(pid)
    }
}

impl From<Port> for Peer {
    #[inline]
    fn from(port: Port) -> Peer {
        Peer::Port(port)
    }
}

impl FromTerm<'_> for Peer {
    #[inline]
    fn from_term(term: Term<'_>) -> Option<Peer> {
        term.as_pid().map(Peer::Process).or(term.as_port().map(Peer::Port))
    }
}

impl<'h> ToTerm<'h> for Peer {
    #[inline]
    fn to_term(self, _: &'h Heap) -> Term<'h> {
        self.term()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitKind {
    /// A linked peer has exited. Ignored if the link is gone.
    Link,
    /// As `exit/2`: the reason `kill` cannot be trapped.
    Explicit,
}

type Task = Box<dyn FnOnce(Option<&mut Stopped<'_>>) + Send>;

pub(crate) enum Watcher {
    Process(Pid),
    Callback(Box<dyn Callback>),
}

pub(crate) trait Callback: Send {
    fn call(self: Box<Self>);
    /// What `process_info` shows as holding the monitor.
    fn holder<'h>(&self, heap: &'h Heap) -> Option<Term<'h>>;
}

impl<Call, Holder> Callback for (Call, Holder)
where
    Call: FnOnce() + Send,
    Holder: for<'h> Fn(&'h Heap) -> Option<Term<'h>> + Send,
{
    fn call(self: Box<Self>) {
        self.0();
    }

    fn holder<'h>(&self, heap: &'h Heap) -> Option<Term<'h>> {
        self.1(heap)
    }
}

impl Watcher {
    pub fn notify(self, id: u64, reason: Term<'_>) {
        match self {
            Watcher::Process(pid) => down(pid, id, reason),
            Watcher::Callback(callback) => callback.call(),
        }
    }
}

pub(crate) enum Signal {
    Message(OwnedTerm),
    AliasMessage { alias: u64, message: OwnedTerm, has_priority: bool },
    Traced(Box<traced::Letter>),
    Exit { from: Peer, reason: OwnedTerm, kind: ExitKind },
    Link { from: Peer },
    Unlink { from: Peer, id: u32 },
    UnlinkDone { from: Pid, id: u32 },
    Monitor { id: u64, by: Watcher },
    Demonitor { id: u64 },
    Down { id: u64, reason: OwnedTerm },
    Timeout(TimerId),
    Task(Task),
}

impl Signal {
    /// Answers a signal whose process, `dead`, exited before handling it.
    pub fn bounce(self, dead: Pid) {
        let noproc = atom!("noproc").term();
        match self {
            Signal::Link { from: Peer::Process(from) } => {
                exit(dead.into(), from, noproc, ExitKind::Link)
            }
            Signal::Link { from: Peer::Port(port) } => {
                let exit =
                    crate::ports::Signal::Exit { from: dead, reason: noproc, is_linked: true };
                crate::ports::signal(port, exit);
            }
            Signal::Unlink { from, id } => confirm_unlink(dead, from, id),
            Signal::Monitor { id, by } => by.notify(id, noproc),
            Signal::Task(task) => task(None),
            _ => {}
        }
    }
}

fn confirm_unlink(by: Pid, to: Peer, id: u32) {
    if let Peer::Process(to) = to {
        deliver(to, Signal::UnlinkDone { from: by, id });
    }
}

/// Gives the signal back if there is no such process.
#[inline]
fn try_deliver(to: Pid, signal: Signal) -> Result<(), Signal> {
    let Some(slot) = table::slot(to) else { return Err(signal) };
    match slot.post(to, signal) {
        Posted::Queued => {}
        Posted::NoProcess(signal) => return Err(signal),
        Posted::Claimed(mut process, signal) => {
            process.apply(signal, Status::Runnable);
            release(process);
        }
    }
    Ok(())
}

/// False if there is no such process.
#[inline]
pub(crate) fn deliver(to: Pid, signal: Signal) -> bool {
    try_deliver(to, signal).is_ok()
}

/// Lets go of a process that was claimed from its slot.
#[inline]
fn release(process: Box<Process>) {
    if let Some(process) = process.park_unless_busy() {
        scheduler::make_runnable(process);
    }
}

/// Sends a copy of `message`, as the runtime and not in the name of a process.
#[inline]
pub fn send(to: Pid, message: Term<'_>) {
    send_from(None, to, message);
}

#[inline]
pub fn send_from(sender: Option<Term<'_>>, to: Pid, message: Term<'_>) {
    let Some(slot) = table::slot(to) else { return };
    if slot.marks() != 0 {
        return Envelope { sender, ..Envelope::default() }.send(to, message);
    }
    match slot.claim(to) {
        Some(process) => give_copy(process, message, false),
        None => send_owned(to, literals::own(message)),
    }
}

/// For a process that was claimed from its slot, and had no mark.
#[inline(always)]
fn give_copy(process: Box<Process>, message: Term<'_>, has_priority: bool) {
    let copy = literals::copy(&process.heap, message);
    process.queue_unreported(Message::OnHeap(copy.raw()), has_priority);
    release(process);
}

pub fn send_owned(to: Pid, message: OwnedTerm) {
    deliver(to, Signal::Message(message));
}

/// Sends what `build` makes, on the receiver's own heap if it can. All of the message must be made
/// on the heap that is given. `build` is not called if there is no such process.
pub fn send_with(to: Pid, build: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
    let Some(slot) = table::slot(to) else { return };
    match slot.claim(to) {
        Some(process) => {
            process.receive(build(&process.heap), false);
            release(process);
        }
        None => send_owned(to, OwnedTerm::build(build)),
    }
}

/// Sends a copy of `message` if `alias` is an active alias when it arrives.
#[inline]
pub fn send_to_alias(
    sender: Option<Term<'_>>,
    alias: Reference,
    message: Term<'_>,
    has_priority: bool,
) {
    let Some((to, slot)) = alias.owner.and_then(|to| Some((to, table::slot(to)?))) else { return };
    if slot.marks() != 0 {
        let alias = Some(alias.id);
        return Envelope { sender, token: None, alias, has_priority }.send(to, message);
    }
    let Some(process) = slot.claim(to) else {
        let message = literals::own(message);
        deliver(to, Signal::AliasMessage { alias: alias.id, message, has_priority });
        return;
    };
    match process.use_alias(alias.id) {
        Some(alias) => give_copy(process, message, has_priority && alias.accepts_priority),
        None => release(process),
    }
}

pub fn exit(from: Peer, to: Pid, reason: Term<'_>, kind: ExitKind) {
    if table::slot(to).is_some() {
        deliver(to, Signal::Exit { from, reason: literals::own(reason), kind });
    }
}

/// As `exit/3` with an alias for the destination.
pub fn exit_to_alias(from: Peer, alias: Reference, reason: Term<'_>, has_priority: bool) {
    let reason = OwnedTerm::lasting(reason);
    let Some(to) = alias.owner else { return };
    visit(to, move |process| {
        if let Some(process) = process
            && let Some(alias) = process.use_alias(alias.id)
        {
            process.exit_signalled(from, reason, true, has_priority && alias.accepts_priority);
        }
    });
}

/// Adds the process's side of a link. False if the process is not alive.
pub fn link(from: Peer, to: Pid) -> bool {
    table::is_alive(to) && deliver(to, Signal::Link { from })
}

/// Takes away the process's side of a link with a port.
pub fn unlink(from: Port, to: Pid) {
    deliver(to, Signal::Unlink { from: from.into(), id: 0 });
}

/// Triggers the monitor `id` that the process `to` holds.
pub fn down(to: Pid, id: u64, reason: Term<'_>) {
    deliver(to, Signal::Down { id, reason: literals::own(reason) });
}

/// A monitor held by Rust code. Dropping it leaves it in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pid: Pid,
    id: u64,
}

impl Watch {
    /// The callback may still run, if the process is exiting at this moment.
    pub fn cancel(self) {
        deliver(self.pid, Signal::Demonitor { id: self.id });
    }
}

/// Calls `callback` on a scheduler when the process has exited. `None`, and no call, if it is gone.
pub fn watch(pid: Pid, callback: impl FnOnce() + Send + 'static) -> Option<Watch> {
    watch_as(pid, |_| None, callback)
}

/// As [`watch`], where `holder` makes the term that the process's `monitored_by` lists.
pub fn watch_as(
    pid: Pid,
    holder: impl for<'h> Fn(&'h Heap) -> Option<Term<'h>> + Send + 'static,
    callback: impl FnOnce() + Send + 'static,
) -> Option<Watch> {
    let id = Reference::unique().id;
    let by = Watcher::Callback(Box::new((callback, holder)));
    deliver(pid, Signal::Monitor { id, by }).then_some(Watch { pid, id })
}

/// Runs `task` on the process once it has handled the signals sent before, or with `None` if it
/// exits first. That may be during this call, or later on another thread.
pub fn visit(pid: Pid, task: impl FnOnce(Option<&mut Stopped<'_>>) + Send + 'static) {
    if let Err(signal) = try_deliver(pid, Signal::Task(Box::new(task))) {
        signal.bounce(pid);
    }
}

/// As [`visit`], if that can be done at once because the process is parked.
pub fn visit_parked<R>(pid: Pid, task: impl FnOnce(&mut Stopped<'_>) -> R) -> Option<R> {
    let mut process = table::slot(pid)?.claim(pid)?;
    let result = task(&mut Stopped::new(&mut process, Status::Runnable));
    release(process);
    Some(result)
}
