//! What a kind of port has to do, and what it can ask for.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use beamc_sys::errno::{Errno, Result};
use beamc_sys::poll::{Interest, Readiness};
use beamc_term::{Atom, Heap, OwnedTerm, Pid, Port, Term, ToTerm};
use beamc_vm::Cx;
use beamc_vm::tracing::{self, Event};

use crate::port::{self, Core, Phase};
use crate::queue::ByteQueue;
use crate::{errno_atom, reactor, table};

/// Each method runs with the port locked, on the thread that caused the call.
pub trait Driver: Send {
    /// The port exists from here on, and goes away without a signal if this fails.
    fn start(&mut self, _: &mut Io) -> Result<()> {
        Ok(())
    }

    fn command(&mut self, io: &mut Io, data: ByteQueue);

    /// Appends the reply. False if the driver has no such operation.
    fn control(&mut self, _: &mut Io, _operation: u32, _data: &[u8], _reply: &mut Vec<u8>) -> bool {
        false
    }

    /// Whether the reply of [`Driver::control`] is a binary, and not a list.
    fn replies_in_binary(&self) -> bool {
        false
    }

    /// A descriptor given to [`Io::watch`] is ready.
    fn ready(&mut self, _: &mut Io, _: Channel, _: Readiness) {}

    /// The earliest time given to [`Io::wake_at`] has come. The later ones have been forgotten.
    fn timeout(&mut self, _: &mut Io, _now: Instant) {}

    fn child_exited(&mut self, _: &mut Io, _status: i32) {}

    fn can_tunnel(&self) -> bool {
        false
    }

    /// The port's tunnel has packets to be written.
    fn pull(&mut self, _: &mut Io) {}

    /// The bytes that wait to be written.
    fn queued(&self) -> usize {
        0
    }

    /// A port that has exited is kept for as long as this holds.
    fn wants_to_flush(&self) -> bool {
        self.queued() > 0
    }

    /// The last call.
    fn close(&mut self, _: &mut Io) {}
}

/// Tells apart the descriptors of one port.
#[derive(Clone, Copy)]
pub enum Channel {
    Main,
    Output,
}

/// A driver's view of its port.
pub struct Io<'a, 'p> {
    pub(crate) core: &'a mut Core,
    /// The process that is calling the port on this thread, if one is.
    pub(crate) cx: Option<&'a Cx<'p>>,
    pub(crate) caller: Pid,
}

impl Io<'_, '_> {
    pub fn id(&self) -> Port {
        self.core.id
    }

    pub fn owner(&self) -> Pid {
        self.core.owner
    }

    /// Who gave the command or made the request.
    pub fn caller(&self) -> Pid {
        self.caller
    }

    /// Sends what `build` makes, if possible without copying it. It is called even if the receiver
    /// is gone.
    #[inline]
    pub fn send(&self, to: Pid, build: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
        if tracing::watches_ports() {
            let heap = Heap::new();
            return self.send_traced(to, build(&heap));
        }
        if let Some(cx) = self.cx.filter(|cx| cx.pid() == to) {
            return cx.send_to_self(build(cx.heap()));
        }
        let mut build = Some(build);
        beamc_vm::send_with(to, |heap| build.take().map_or(Term::NIL, |build| build(heap)));
        if let Some(build) = build {
            build(&Heap::new());
        }
    }

    #[cold]
    fn send_traced(&self, to: Pid, message: Term<'_>) {
        let is_lost = !beamc_vm::is_alive(to);
        tracing::report_port(self.id(), || Event::Sending { to: to.term(), message, is_lost });
        beamc_vm::send(to, message);
    }

    pub fn tell(&self, to: Pid, message: impl for<'h> ToTerm<'h>) {
        self.send(to, |heap| heap.make(message));
    }

    /// Sends `{Port, {Tag, Value}}` to the owner.
    pub fn send_tagged(&self, tag: Atom, value: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
        self.send(self.owner(), |heap| heap.make((self.id(), (tag, value(heap)))));
    }

    /// Lends a heap for terms that are not kept.
    pub fn with_heap<T>(&self, action: impl FnOnce(&Heap) -> T) -> T {
        match self.cx {
            Some(cx) => action(cx.heap()),
            None => action(&Heap::new()),
        }
    }

    /// The port exits when the driver returns.
    pub fn exit(&mut self, reason: Atom) {
        self.core.exit(OwnedTerm::from(reason));
    }

    /// As [`Io::exit`], when the owner has been told already and must not get an exit signal.
    pub fn exit_unlinked(&mut self, reason: Atom) {
        if self.core.is_open() && self.core.links.remove(&self.core.owner) {
            beamc_vm::signal::unlink(self.id(), self.owner());
        }
        self.exit(reason);
    }

    pub fn fail(&mut self, error: Errno) {
        self.exit(errno_atom(error));
    }

    pub fn is_exiting(&self) -> bool {
        !matches!(self.core.phase, Phase::Open)
    }

    /// Processes that give a busy port a command wait until it is not.
    pub fn set_busy(&mut self, is_busy: bool) {
        self.core.is_busy = is_busy;
    }

    pub fn set_os_pid(&mut self, pid: i32) {
        self.core.os_pid = Some(pid);
    }

    pub fn count_input(&mut self, bytes: usize) {
        self.core.input += bytes as u64;
        table::count_input(self.id(), bytes);
    }

    pub fn watch(
        &self,
        descriptor: BorrowedFd,
        channel: Channel,
        interest: Interest,
    ) -> Result<()> {
        reactor::get().watch(descriptor, self.id(), channel, interest)
    }

    /// Needed before closing a descriptor that has a duplicate.
    pub fn forget(&self, descriptor: BorrowedFd) {
        reactor::get().forget(descriptor);
    }

    /// A deadline that is no earlier than the last one costs nothing, so a driver need not cancel.
    #[inline]
    pub fn wake_at(&mut self, deadline: Instant) {
        if self.core.timer.is_none_or(|earlier| deadline < earlier) {
            reactor::get().move_timer(self.id(), self.core.timer.replace(deadline), Some(deadline));
        }
    }

    /// Opens another port of the same name, linked to `owner`.
    pub fn open_sibling(
        &self,
        owner: Pid,
        driver: Box<dyn Driver>,
    ) -> std::result::Result<Port, Atom> {
        port::open(owner, self.core.name.clone(), self.core.parallelism, driver)
    }
}
