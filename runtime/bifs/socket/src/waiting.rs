//! Processes that wait for a socket.
//!
//! Each role has a queue. The process at its front has the socket to itself from its first `select`
//! until its call completes, it cancels, or it exits. Only that process is told when the socket is ready.
//!
//! A socket is registered with the poller once, edge-triggered, and the front is monitored only
//! while others are behind it. So a lone reader's wait costs no system call and no signal.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use beamc_ports::{Watch, Watcher};
use beamc_sys::descriptor;
use beamc_sys::poll::{Interest, Readiness};
use beamc_term::{Atom, Heap, OwnedTerm, Pid, Reference, Term, atom};
use beamc_vm::{Bif, Cx, FromTerm, natives};

use crate::reply::{BADARG, Failure, OK, Result, SELECT, reply};
use crate::socket::{Open, Socket};

natives! {
    "prim_socket" {
        "nif_cancel"/3 => cancel,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Reader,
    Acceptor,
    Writer,
    Connector,
}

/// A call's process, and the reference that will be in the message to it.
#[derive(Clone, Copy)]
pub struct Caller<'p> {
    pub pid: Pid,
    pub handle: Handle<'p>,
}

#[derive(Clone, Copy)]
pub struct Handle<'p>(Term<'p>);

pub struct Waiter {
    pid: Pid,
    handle: KeptHandle,
    /// Whether it has yet to get a message.
    is_armed: bool,
    exit_watch: Option<ExitWatch>,
    /// What an unfinished `sendfile` is reading.
    pub file: Option<OwnedFd>,
    /// The message must come even if the program has dropped the socket meanwhile.
    _socket: Arc<Socket>,
}

enum KeptHandle {
    Local(Reference),
    Remote(OwnedTerm),
}

/// What is known of the socket when a process starts to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    /// So the poller will report when that changes.
    NotReady,
    /// So the poller has to look again.
    Nothing,
}

/// A monitor that ends when it is dropped.
pub struct ExitWatch(Option<beamc_vm::Watch>);

impl Role {
    pub const ALL: [Role; 4] = [Role::Reader, Role::Acceptor, Role::Writer, Role::Connector];

    fn reads(self) -> bool {
        matches!(self, Role::Reader | Role::Acceptor)
    }
}

impl<'p> Caller<'p> {
    #[inline]
    pub fn new(cx: &Cx<'p>, handle: Handle<'p>) -> Self {
        Caller { pid: cx.pid(), handle }
    }
}

impl<'p> FromTerm<'p> for Handle<'p> {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.is_reference().then_some(Handle(term))
    }
}

impl KeptHandle {
    fn new(Handle(term): Handle<'_>) -> Self {
        term.as_reference().map_or_else(|| Self::Remote(OwnedTerm::lasting(term)), Self::Local)
    }

    fn is(&self, Handle(term): Handle<'_>) -> bool {
        match self {
            Self::Local(reference) => term.as_reference().is_some_and(|it| it.id == reference.id),
            Self::Remote(own) => own.term() == term,
        }
    }

    fn term<'h>(&self, heap: &'h Heap) -> Term<'h> {
        match self {
            Self::Local(reference) => heap.reference(*reference),
            Self::Remote(own) => heap.copy_owned(own),
        }
    }
}

impl Waiter {
    fn new(socket: &Socket, caller: Caller<'_>) -> Waiter {
        let (pid, handle) = (caller.pid, KeptHandle::new(caller.handle));
        Waiter {
            pid,
            handle,
            is_armed: true,
            exit_watch: None,
            file: None,
            _socket: socket.shared(),
        }
    }

    pub fn is_armed(&self) -> bool {
        self.is_armed
    }

    pub fn abort(&self, socket: &Socket, reason: Atom) {
        socket.tell(self.pid, atom!("abort"), |heap| heap.make((self.handle.term(heap), reason)));
    }
}

impl ExitWatch {
    /// `None` if the process is gone.
    pub fn new(pid: Pid, on_exit: impl FnOnce() + Send + 'static) -> Option<ExitWatch> {
        beamc_vm::watch(pid, on_exit).map(|watch| ExitWatch(Some(watch)))
    }
}

impl Drop for ExitWatch {
    fn drop(&mut self) {
        if let Some(watch) = self.0.take() {
            watch.cancel();
        }
    }
}

impl Open<'_> {
    /// The process that has the socket in this role, if one is alive.
    #[inline]
    pub fn holder(&mut self, role: Role, asking: Pid) -> Option<Pid> {
        loop {
            let pid = self.queues[role as usize].front()?.pid;
            if pid == asking || beamc_vm::is_alive(pid) {
                return Some(pid);
            }
            self.finish(role);
        }
    }

    pub fn front(&mut self, role: Role) -> Option<&mut Waiter> {
        self.queues[role as usize].front_mut()
    }

    /// Succeeds if the process may use the socket now. Otherwise it is queued, if it has a handle.
    #[inline]
    pub fn take_turn(&mut self, role: Role, pid: Pid, handle: Option<Handle<'_>>) -> Result<()> {
        if self.holder(role, pid).is_none_or(|holder| holder == pid) {
            return Ok(());
        }
        if self.queues[role as usize].iter().any(|waiter| waiter.pid == pid) {
            return Err(Failure::OutOfTurn);
        }
        let handle = handle.ok_or(Failure::NotYet(atom!("timeout")))?;
        let waiter = Waiter::new(self.socket, Caller { pid, handle });
        self.queues[role as usize].push_back(waiter);
        if !self.watch_front(role) {
            self.finish(role);
        }
        Err(Failure::NotYet(SELECT))
    }

    /// Keeps the socket for the caller, whose turn it is, and asks for no message.
    #[inline]
    pub fn hold(&mut self, role: Role, caller: Caller<'_>) -> &mut Waiter {
        let socket = self.socket;
        let queue = &mut self.queues[role as usize];
        match queue.front_mut() {
            Some(waiter) => waiter.handle = KeptHandle::new(caller.handle),
            None => queue.push_back(Waiter::new(socket, caller)),
        }
        queue[0].is_armed = false;
        &mut queue[0]
    }

    /// As [`Open::hold`], with a message when the socket is ready.
    #[inline]
    pub fn wait(&mut self, role: Role, caller: Caller<'_>, known: Known) -> Result<()> {
        self.hold(role, caller).is_armed = true;
        self.history.selected_read |= role.reads();
        self.history.selected_write |= !role.reads();
        self.arm(known).map_err(|error| self.fail(role, beamc_ports::errno_atom(error)))
    }

    /// Ends the turn of the process at the front, if there is one.
    #[inline]
    pub fn finish(&mut self, role: Role) {
        if self.queues[role as usize].pop_front().is_some()
            && !self.queues[role as usize].is_empty()
        {
            self.start_next_turn(role);
        }
    }

    /// Ends the turn with an error, which those behind get too.
    pub fn fail(&mut self, role: Role, reason: Atom) -> Failure {
        self.queues[role as usize].pop_front();
        self.abort_all(role, reason);
        Failure::Error(reason)
    }

    pub fn abort_all(&mut self, role: Role, reason: Atom) {
        for waiter in std::mem::take(&mut self.queues[role as usize]) {
            waiter.abort(self.socket, reason);
        }
    }

    fn start_next_turn(&mut self, role: Role) {
        while !self.watch_front(role) {
            self.queues[role as usize].pop_front();
        }
        if let Err(error) = self.arm(Known::Nothing) {
            self.abort_all(role, beamc_ports::errno_atom(error));
        }
    }

    /// False if others wait behind a process that is gone.
    fn watch_front(&mut self, role: Role) -> bool {
        let socket = self.socket.this.clone();
        let queue = &mut self.queues[role as usize];
        if queue.len() < 2 || queue[0].exit_watch.is_some() {
            return true;
        }
        let pid = queue[0].pid;
        queue[0].exit_watch = ExitWatch::new(pid, move || {
            if let Some(socket) = socket.upgrade()
                && let Ok(mut open) = socket.open()
                && open.front(role).is_some_and(|waiter| waiter.pid == pid)
            {
                open.finish(role);
            }
        });
        queue[0].exit_watch.is_some()
    }

    #[inline]
    fn arm(&mut self, known: Known) -> beamc_sys::errno::Result<()> {
        match &self.watch {
            Some(_) if known == Known::NotReady => Ok(()),
            Some(watch) => watch.arm(self.os().as_fd(), Interest::ChangesAnew),
            None => {
                let watch = Watch::new(self.socket.this.clone());
                watch.arm(self.os().as_fd(), Interest::Changes)?;
                self.watch = Some(watch);
                Ok(())
            }
        }
    }

    /// Any other call can be repeated after a stale report, but `connect` would take it for success.
    fn has_finished_connecting(&self) -> bool {
        self.os().raw_address(true).is_ok()
            || descriptor::has_hung_up(self.os().as_fd()) != Ok(false)
    }
}

impl Watcher for Socket {
    fn ready(self: Arc<Self>, readiness: Readiness) {
        let Ok(mut open) = self.open() else { return };
        open.has_hung_up |= readiness.hung_up;
        for role in Role::ALL {
            if open.front(role).is_some_and(|waiter| waiter.is_armed)
                && if role.reads() { readiness.readable } else { readiness.writable }
                && (role != Role::Connector || open.has_finished_connecting())
                && let Some(waiter) = open.front(role)
            {
                waiter.is_armed = false;
                self.tell(waiter.pid, SELECT, |heap| waiter.handle.term(heap));
            }
        }
    }
}

fn cancel<'p>(cx: &Cx<'p>, socket: &Socket, call: Atom, handle: Handle<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut open = socket.open()?;
        let role = match call.name() {
            "recv" | "recvfrom" | "recvmsg" | "recvmmsg" => Role::Reader,
            "accept" => Role::Acceptor,
            "send" | "sendto" | "sendmsg" | "sendmmsg" | "sendv" | "sendfile" => Role::Writer,
            "connect" => Role::Connector,
            _ => return Err(BADARG),
        };
        let queue = &mut open.queues[role as usize];
        match queue.iter().position(|waiter| waiter.pid == cx.pid() && waiter.handle.is(handle)) {
            None if role == Role::Connector => return Err(Failure::Error(atom!("not_found"))),
            None => return Ok(atom!("not_found")),
            Some(0) => open.finish(role),
            Some(place) => drop(queue.remove(place)),
        }
        // `socket` then removes any message that has been sent.
        Ok(OK)
    })
}
