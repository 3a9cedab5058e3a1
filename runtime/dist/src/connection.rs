//! One connection to one node, from when it is first wanted until it is lost.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use beamc_ports::tunnel::{self, Tunnel};
use beamc_term::{Atom, Heap, Pid, Reference, Term, ToTerm, atom};
use beamc_vm::signal::{self, ExitKind};
use beamc_vm::{Peer, Process, timer};
use parking_lot::Mutex;

use crate::spawn::Orphans;
use crate::wire::{Inbox, Outbox, Packet};
use crate::{incoming, nodes};

/// Senders wait while this many bytes are queued for a node.
pub(crate) static BUSY_LIMIT: AtomicUsize = AtomicUsize::new(1 << 20);

/// The port or process that moves the bytes.
pub type Controller = Peer;

/// What the handshake settled.
#[derive(Clone, Copy)]
pub struct Peering {
    pub controller: Controller,
    pub flags: u64,
}

pub struct Traffic {
    pub frames_in: u64,
    pub frames_out: u64,
    pub queued_bytes: usize,
}

pub struct Connection {
    pub node: Atom,
    pub id: u32,
    /// Makes all handles to it equal.
    reference: Reference,
    state: Mutex<State>,
    inbox: Mutex<Inbox>,
    frames_in: AtomicU64,
    pub(crate) orphans: Mutex<Orphans>,
}

#[derive(Default)]
struct State {
    peering: Option<Peering>,
    is_closed: bool,
    /// The processes to tell when it is lost.
    tied: HashSet<Pid>,
    outbox: Outbox,
    frames_out: u64,
    /// Senders that wait for the outbox to shrink, once for each time that they were suspended.
    suspended: Vec<Pid>,
    /// The controller will not look for output until it is told of some.
    awaits_output: bool,
    input_handler: Option<Pid>,
    reports_sizes: bool,
}

impl Connection {
    pub(crate) fn pending(node: Atom) -> Arc<Connection> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        Arc::new(Connection {
            node,
            id: NEXT_ID.fetch_add(1, Relaxed),
            reference: Reference::unique(),
            state: Mutex::default(),
            inbox: Mutex::default(),
            frames_in: AtomicU64::new(0),
            orphans: Mutex::default(),
        })
    }

    /// Stands in where no connection can be had: whatever is tied to it is lost at once.
    pub(crate) fn closed(node: Atom) -> Arc<Connection> {
        let connection = Connection::pending(node);
        connection.state.lock().is_closed = true;
        connection
    }

    /// What Erlang code knows it by.
    pub fn handle<'h>(self: &Arc<Self>, heap: &'h Heap) -> Term<'h> {
        heap.make((self.id, heap.resource_as(self.reference, self.clone())))
    }

    pub fn from_handle(handle: Term<'_>) -> Option<Arc<Connection>> {
        let [id, reference] = handle.as_array()?;
        reference
            .as_resource_arc::<Connection>()
            .filter(|connection| id.as_int() == Some(connection.id))
    }

    /// `None` until the handshake is over, and again once it is lost.
    pub fn peering(&self) -> Option<Peering> {
        self.state.lock().peering
    }

    /// Whether the other node is known to have one of `flags`.
    pub fn has(&self, flags: u64) -> bool {
        self.peering().is_some_and(|peering| peering.flags & flags != 0)
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub fn traffic(&self) -> Traffic {
        let state = self.state.lock();
        Traffic {
            frames_in: self.frames_in.load(Relaxed),
            frames_out: state.frames_out,
            queued_bytes: state.outbox.bytes(),
        }
    }

    /// Returns the processes that are tied to it, unless it was not pending.
    pub(crate) fn open(&self, peering: Peering) -> Option<Vec<Pid>> {
        let mut state = self.state.lock();
        (state.peering.is_none() && !state.is_closed).then(|| {
            state.peering = Some(peering);
            state.tied.iter().copied().collect()
        })
    }

    /// Returns the processes that were tied to it, and whether it had been open.
    pub(crate) fn close(&self) -> (HashSet<Pid>, Option<Peering>) {
        let state = std::mem::replace(
            &mut *self.state.lock(),
            State { is_closed: true, ..State::default() },
        );
        resume(state.suspended);
        (state.tied, state.peering)
    }

    /// False if it is lost already.
    pub(crate) fn tie(&self, pid: Pid) -> bool {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.tied.insert(pid);
        }
        !state.is_closed
    }

    pub(crate) fn untie(&self, pid: Pid) {
        self.state.lock().tied.remove(&pid);
    }

    /// Queues a signal. It never calls a port, so any lock may be held. False if the signal is too
    /// large to encode.
    pub(crate) fn send<'h>(
        &self,
        heap: &'h Heap,
        control: impl ToTerm<'h>,
        payload: Option<Term<'h>>,
        needs: u64,
    ) -> bool {
        let Some(packet) = Packet::encode(heap.make(control), payload, needs) else { return false };
        let mut state = self.state.lock();
        if !state.is_closed {
            state.outbox.push(packet);
        }
        let waiting = std::mem::take(&mut state.awaits_output).then_some(state.peering).flatten();
        drop(state);
        if let Some(peering) = waiting {
            wake(peering.controller);
        }
        true
    }

    /// Queues a signal that every node understands and that has no payload.
    pub(crate) fn signal<'h>(&self, heap: &'h Heap, control: impl ToTerm<'h>) {
        self.send(heap, control, None, 0);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.state.lock().outbox.bytes() >= busy_limit()
    }

    /// Suspends a sender, from its next poll on, for as long as too much is queued.
    pub(crate) fn throttle(&self, sender: &Process) -> bool {
        let mut state = self.state.lock();
        let is_busy = state.outbox.bytes() >= busy_limit();
        if is_busy {
            state.suspended.push(sender.pid());
            sender.suspend();
        }
        is_busy
    }

    /// The next frame for the controller to send.
    pub fn take_frame(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        let peering = state.peering?;
        let frame = state.outbox.next_frame(peering.flags);
        state.frames_out += u64::from(frame.is_some());
        // A process asks for word of more output when it wants it.
        state.awaits_output |= frame.is_none() && matches!(peering.controller, Peer::Port(_));
        if !state.suspended.is_empty() && state.outbox.bytes() < busy_limit() / 2 {
            let suspended = std::mem::take(&mut state.suspended);
            drop(state);
            resume(suspended);
        }
        frame
    }

    /// Has the controller told, now or later, that there is output.
    pub fn request_notice(&self) {
        let mut state = self.state.lock();
        state.awaits_output = state.outbox.bytes() == 0;
        let ready = state.peering.filter(|_| !state.awaits_output);
        drop(state);
        if let Some(peering) = ready {
            wake(peering.controller);
        }
    }

    /// Acts on a frame from the other node. One that breaks the protocol ends the connection.
    pub fn put_frame(self: &Arc<Self>, frame: &[u8]) {
        self.frames_in.fetch_add(1, Relaxed);
        let Some(peering) = self.peering() else { return };
        let heap = Heap::new();
        let message = self.inbox.lock().accept(&heap, frame);
        if message
            .and_then(|message| {
                message.map_or(Some(()), |message| incoming::dispatch(self, &heap, message))
            })
            .is_none()
        {
            beamc_vm::logger::warn(&format!(
                "Got a corrupted distribution message from {:?}; disconnecting",
                self.node
            ));
            nodes::disconnect(self, atom!("killed").term());
            kill(peering.controller);
        }
    }

    /// The process that may put frames, besides the controller.
    pub fn input_handler(&self) -> Option<Pid> {
        self.state.lock().input_handler
    }

    pub fn set_input_handler(&self, handler: Pid) {
        self.state.lock().input_handler = Some(handler);
    }

    /// Whether the controller wants each frame with its size.
    pub fn reports_sizes(&self) -> bool {
        self.state.lock().reports_sizes
    }

    /// Returns the previous setting.
    pub fn set_reports_sizes(&self, wanted: bool) -> bool {
        std::mem::replace(&mut self.state.lock().reports_sizes, wanted)
    }
}

/// A connection, as the port that controls it sees it.
pub(crate) struct PortSide(pub Arc<Connection>);

impl Tunnel for PortSide {
    fn received(&self, packet: &[u8]) {
        self.0.put_frame(packet);
    }

    fn next_packet(&self) -> Option<Vec<u8>> {
        self.0.take_frame()
    }

    fn closed(&self, reason: Term<'_>) {
        nodes::disconnect(&self.0, reason);
    }
}

pub fn busy_limit() -> usize {
    BUSY_LIMIT.load(Relaxed)
}

fn resume(suspended: Vec<Pid>) {
    for pid in suspended {
        beamc_vm::visit(pid, |process| process.into_iter().for_each(|process| process.resume()));
    }
}

/// A port is called from the scheduler, after this slice, so that its signals share one write.
pub(crate) fn wake(controller: Controller) {
    match controller {
        Peer::Process(pid) => beamc_vm::send(pid, atom!("dist_data").term()),
        Peer::Port(port) => soon(move || tunnel::pull(port)),
    }
}

pub(crate) fn kill(controller: Controller) {
    match controller {
        Peer::Process(pid) => {
            signal::exit(controller, pid, atom!("kill").term(), ExitKind::Explicit)
        }
        Peer::Port(port) => soon(move || tunnel::close(port, atom!("killed"))),
    }
}

fn soon(task: impl FnOnce() + Send + 'static) {
    timer::call_after(Duration::ZERO, task);
}
