//! A port that carries packets for the runtime itself, as the controller of a connection to a node.

use std::sync::Arc;

use beamc_term::{Atom, Port, Term};

use crate::port;

/// The runtime's end. Each method is called with the port locked.
pub trait Tunnel: Send + Sync {
    /// Takes the place of a message to the port's owner.
    fn received(&self, packet: &[u8]);
    /// After `None`, it is asked again only once [`pull`] has been called.
    fn next_packet(&self) -> Option<Vec<u8>>;
    fn closed(&self, reason: Term<'_>);
}

/// False if the port is gone, cannot carry packets, or does so already.
pub fn attach(port: Port, tunnel: Arc<dyn Tunnel>) -> bool {
    let attached = port::with(port, None, |state| {
        let is_fit = state.driver.can_tunnel() && state.core.tunnel.is_none();
        is_fit.then(|| state.core.tunnel = Some(tunnel))
    });
    attached.flatten().is_some()
}

/// Has the port take packets, now and whenever it has room, until there are no more.
pub fn pull(port: Port) {
    port::notify(port, |driver, io| driver.pull(io));
}

pub fn close(port: Port, reason: Atom) {
    port::with(port, None, |state| state.core.exit(reason.into()));
}
