//! How signals reach ports, which are implemented elsewhere.
//!
//! A port answers through [`crate::signal`], and monitors a process with [`crate::watch`].

use std::sync::OnceLock;

use beamc_term::{Pid, Port, Term};

use crate::{Peer, Process};

/// From a process to a port.
#[derive(Clone, Copy)]
pub enum Signal<'a> {
    Message {
        from: Pid,
        message: Term<'a>,
    },
    Link(Pid),
    Unlink(Pid),
    /// From a linked process that has exited, or else from `exit/2`.
    Exit {
        from: Pid,
        reason: Term<'a>,
        is_linked: bool,
    },
    /// To be answered with [`crate::signal::down`].
    Monitor {
        id: u64,
        by: Pid,
    },
    Demonitor {
        id: u64,
    },
}

pub trait Ports: Sync {
    /// Handles the signal on the calling thread. False if there is no such port.
    fn signal(&self, port: Port, signal: Signal<'_>) -> bool;
    fn is_alive(&self, port: Port) -> bool;
    /// As [`Ports::is_alive`] but without its lock, and so true until it has closed.
    fn exists(&self, port: Port) -> bool;
    /// As `port_command/3` with `force`, in the name of the owner.
    fn command(&self, port: Port, data: &[u8]);
    /// Whether the port takes no commands now. If so, `waiter` is suspended until that changes.
    fn is_busy(&self, port: Port, waiter: Option<&Process>) -> bool;
}

static PORTS: OnceLock<&'static dyn Ports> = OnceLock::new();

/// Only the first call has an effect.
pub fn install(ports: &'static dyn Ports) {
    PORTS.get_or_init(|| ports);
}

/// False if there is no such port.
pub fn signal(port: Port, signal: Signal<'_>) -> bool {
    PORTS.get().is_some_and(|ports| ports.signal(port, signal))
}

pub fn is_alive(port: Port) -> bool {
    PORTS.get().is_some_and(|ports| ports.is_alive(port))
}

pub fn exists(port: Port) -> bool {
    PORTS.get().is_some_and(|ports| ports.exists(port))
}

pub fn command(port: Port, data: &[u8]) {
    PORTS.get().into_iter().for_each(|ports| ports.command(port, data));
}

pub fn is_busy(port: Port, waiter: Option<&Process>) -> bool {
    PORTS.get().is_some_and(|ports| ports.is_busy(port, waiter))
}

pub(crate) fn unlink(peer: Peer, by: Pid) {
    if let Peer::Port(port) = peer {
        signal(port, Signal::Unlink(by));
    }
}
