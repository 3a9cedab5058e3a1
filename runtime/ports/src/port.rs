//! The life of a port, whatever its driver: opening, commands, and exiting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use beamc_sys::poll::Readiness;
use beamc_term::{Atom, Heap, OwnedTerm, Pid, Port, Term, atom};
use beamc_vm::signal::{self, ExitKind};
use beamc_vm::tracing::{self, Event};
use beamc_vm::{Cx, Process, names, system_monitor};

use crate::driver::{Channel, Driver, Io};
use crate::queue::ByteQueue;
use crate::tunnel::Tunnel;
use crate::{errno_atom, reactor, table};

pub struct State {
    pub core: Core,
    pub driver: Box<dyn Driver>,
}

pub struct Core {
    pub id: Port,
    pub name: Arc<[u8]>,
    pub owner: Pid,
    pub phase: Phase,
    pub links: BTreeSet<Pid>,
    /// By the id of the monitor.
    pub monitors: BTreeMap<u64, Pid>,
    /// Of `port_set_data/2`.
    pub data: OwnedTerm,
    pub input: u64,
    pub output: u64,
    pub os_pid: Option<i32>,
    pub parallelism: bool,
    pub timer: Option<Instant>,
    pub is_busy: bool,
    /// Processes that are suspended until the port is not busy.
    pub waiting: Vec<Pid>,
    /// The owner has sent `close`, and gets `closed` at the very end.
    pub confirms_close: bool,
    pub tunnel: Option<Arc<dyn Tunnel>>,
}

pub enum Phase {
    Open,
    /// For this reason. Links and monitors have yet to be told.
    Exiting(OwnedTerm),
    /// To processes it is gone, but it still has output to write.
    Flushing,
    Closed,
}

impl Core {
    fn new(id: Port, owner: Pid, name: Arc<[u8]>, parallelism: bool) -> Core {
        Core {
            id,
            name,
            owner,
            phase: Phase::Open,
            links: BTreeSet::new(),
            monitors: BTreeMap::new(),
            data: atom!("undefined").into(),
            input: 0,
            output: 0,
            os_pid: None,
            parallelism,
            timer: None,
            is_busy: false,
            waiting: Vec::new(),
            confirms_close: false,
            tunnel: None,
        }
    }

    pub fn exit(&mut self, reason: OwnedTerm) {
        if self.is_open() {
            self.phase = Phase::Exiting(reason);
        }
    }

    pub fn link(&mut self, pid: Pid) {
        if self.links.insert(pid) {
            tracing::report_port(self.id, || Event::GettingLinked(pid.term()));
        }
    }

    /// False if there was no such link.
    pub fn unlink(&mut self, pid: Pid) -> bool {
        let was_linked = self.links.remove(&pid);
        if was_linked {
            tracing::report_port(self.id, || Event::GettingUnlinked(pid.term()));
        }
        was_linked
    }

    /// Tells tracing that the process `from` has asked for what `request` makes.
    #[inline]
    pub fn report_request(&self, from: Pid, request: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
        if tracing::watches_ports() {
            let heap = Heap::new();
            let (message, sender) = (heap.make((from, request(&heap))), Some(from.term()));
            tracing::report_port(self.id, || Event::Received {
                message,
                position: 0,
                sender,
                token: None,
            });
        }
    }

    /// If it is, `waiter` is suspended until that changes.
    pub fn is_busy_for(&mut self, waiter: Option<&Process>) -> bool {
        if let Some(waiter) = waiter.filter(|_| self.is_busy) {
            waiter.suspend();
            self.waiting.push(waiter.pid());
            system_monitor::port_is_busy(waiter, self.id);
        }
        self.is_busy
    }

    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }
}

/// Fails with the reason that `open_port/2` raises.
pub fn open(
    owner: Pid,
    name: Arc<[u8]>,
    parallelism: bool,
    driver: Box<dyn Driver>,
) -> Result<Port, Atom> {
    let create = |id| State { driver, core: Core::new(id, owner, name, parallelism) };
    let shared = table::insert(create).ok_or(atom!("system_limit"))?;
    let mut state = shared.lock();
    let started = state.call(None, |driver, io| driver.start(io));
    if started.is_ok() && signal::link(state.core.id.into(), owner) {
        tracing::report_port(state.core.id, || Event::Opened { by: owner, name: &state.core.name });
        state.core.link(owner);
    } else {
        state.core.exit(atom!("noproc").into());
    }
    state.settle(None);
    started.map(|()| state.core.id).map_err(errno_atom)
}

/// On BEAM the first port is always there, and leads to the helper that starts programs. We need no
/// helper, but code that wants some port takes the head of `erlang:ports()`.
pub fn open_first() {
    struct Idle;
    impl Driver for Idle {
        fn command(&mut self, _: &mut Io, _: ByteQueue) {}
    }
    let core = |id| Core::new(id, Pid::new(0), b"forker"[..].into(), false);
    table::insert(|id| State { driver: Box::new(Idle), core: core(id) });
}

/// Runs `action` on a port that processes can see, and then what has to follow from it.
#[inline]
pub fn with<T>(port: Port, cx: Option<&Cx>, action: impl FnOnce(&mut State) -> T) -> Option<T> {
    table::with(port, |state| {
        let result = state.core.is_open().then(|| action(state))?;
        state.settle(cx);
        Some(result)
    })?
}

/// Gives the driver an event, unless the port has closed.
#[inline]
pub fn notify(port: Port, event: impl FnOnce(&mut dyn Driver, &mut Io)) {
    table::with(port, |state| {
        if !matches!(state.core.phase, Phase::Closed) {
            state.call(None, event);
            state.settle(None);
        }
    });
}

/// Writes out what all ports hold, for as long as that takes. The poller may have stopped.
pub fn flush_all() {
    let writable = Readiness { readable: false, writable: true, hung_up: false };
    let has_output = |&port: &Port| {
        let mut has_output = false;
        notify(port, |driver, io| {
            if driver.wants_to_flush() {
                driver.ready(io, Channel::Output, writable);
                has_output = driver.wants_to_flush();
            }
        });
        has_output
    };
    let mut ports = table::all();
    loop {
        ports.retain(has_output);
        if ports.is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

impl State {
    #[inline]
    pub fn call<T>(
        &mut self,
        cx: Option<&Cx>,
        action: impl FnOnce(&mut dyn Driver, &mut Io) -> T,
    ) -> T {
        let caller = cx.map_or(self.core.owner, Cx::pid);
        action(&mut *self.driver, &mut Io { core: &mut self.core, cx, caller })
    }

    #[inline]
    pub fn command(&mut self, cx: Option<&Cx>, from: Pid, data: ByteQueue) {
        self.core.report_request(from, |heap| {
            heap.make((atom!("command"), heap.binary(&data.to_vec())))
        });
        self.core.output += data.len() as u64;
        table::count_output(self.core.id, data.len());
        self.driver.command(&mut Io { core: &mut self.core, cx, caller: from }, data);
    }

    #[inline]
    fn settle(&mut self, cx: Option<&Cx>) {
        if !self.core.is_open() || !self.core.waiting.is_empty() {
            self.catch_up(cx);
        }
    }

    fn catch_up(&mut self, cx: Option<&Cx>) {
        if !self.core.is_open() {
            if let Phase::Exiting(reason) = &self.core.phase {
                let id = self.core.id;
                let name = || names::name_of(id.into());
                tracing::report_port(id, || Event::Exited { reason: reason.term(), name: name() });
            }
            names::release_port(self.core.id);
        } else if self.core.is_busy {
            return;
        }
        for pid in self.core.waiting.drain(..) {
            beamc_vm::visit(pid, |process| {
                process.into_iter().for_each(|process| process.resume())
            });
        }
        if self.core.is_open() {
            return;
        }
        let reason = match std::mem::replace(&mut self.core.phase, Phase::Flushing) {
            Phase::Exiting(reason) => Some(reason),
            _ => None,
        };
        let is_killed = reason.as_ref().is_some_and(|reason| reason.term() == atom!("killed"));
        // Whoever hears of the exit can count on the descriptors being closed, if they can be.
        if is_killed || !self.driver.wants_to_flush() {
            self.close(cx);
        }
        if let Some(reason) = reason {
            if let Some(tunnel) = self.core.tunnel.take() {
                tunnel.closed(reason.term());
            }
            for (id, pid) in std::mem::take(&mut self.core.monitors) {
                signal::down(pid, id, reason.term());
            }
            for pid in std::mem::take(&mut self.core.links) {
                signal::exit(self.core.id.into(), pid, reason.term(), ExitKind::Link);
            }
        }
    }

    fn close(&mut self, cx: Option<&Cx>) {
        self.call(cx, |driver, io| driver.close(io));
        self.core.phase = Phase::Closed;
        table::remove(self.core.id);
        if self.core.timer.is_some() {
            reactor::get().move_timer(self.core.id, self.core.timer.take(), None);
        }
        if self.core.confirms_close {
            self.call(cx, |_, io| io.tell(io.owner(), (io.id(), atom!("closed"))));
        }
    }
}
