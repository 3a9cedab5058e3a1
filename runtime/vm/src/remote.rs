//! Where operations on other nodes go.

use std::sync::OnceLock;

use beamc_term::{Atom, Node, OwnedTerm, Reference, Term, atom};

use crate::process::{Alias, Monitor};
use crate::{Bif, Cx, Process};

static REMOTE: OnceLock<&'static dyn Remote> = OnceLock::new();

#[inline]
pub fn node_name() -> Atom {
    Node::local().name
}

pub fn is_distributed() -> bool {
    node_name() != atom!("nonode@nohost")
}

/// As `erlang:is_alive/0`: a node that waits to get its name from another counts too.
pub fn is_alive() -> bool {
    is_distributed() || crate::names::whereis(atom!("net_kernel")).is_some()
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SendOptions {
    pub no_connect: bool,
    pub no_suspend: bool,
    pub has_priority: bool,
}

/// The operations whose target is a pid, an alias or a `{Name, Node}` of another node. The default
/// methods do what a node does that cannot connect.
pub trait Remote: Sync {
    /// Gives `ok`, `noconnect` or `nosuspend`.
    fn send<'p>(
        &self,
        _: &Cx<'p>,
        _to: Term<'p>,
        _message: Term<'p>,
        options: SendOptions,
    ) -> Bif<Atom> {
        Ok(if options.no_connect { atom!("noconnect") } else { atom!("ok") })
    }

    fn exit<'p>(
        &self,
        _: &Cx<'p>,
        _to: Term<'p>,
        _reason: Term<'p>,
        _has_priority: bool,
    ) -> Bif<()> {
        Ok(())
    }

    fn link<'p>(&self, cx: &Cx<'p>, pid: Term<'p>, _has_priority: bool) -> Bif<()> {
        if !cx.process().traps_exits.get() {
            return Err(cx.terminate(atom!("noconnection")));
        }
        cx.send_to_self((atom!("EXIT"), pid, atom!("noconnection")));
        Ok(())
    }

    fn unlink<'p>(&self, _: &Cx<'p>, _pid: Term<'p>) -> Bif<()> {
        Ok(())
    }

    /// The target in `monitor` means nothing.
    fn monitor<'p>(
        &self,
        cx: &Cx<'p>,
        target: Term<'p>,
        monitor: Monitor,
        alias: Option<Alias>,
    ) -> Bif<Reference> {
        Ok(cx.fail_monitor(monitor, alias, atom!("process"), target, atom!("noconnection")))
    }

    /// The process has given up a monitor of [`crate::process::Monitored::Remote`].
    fn demonitor(&self, _: &Process, _id: u64) {}

    fn set_group_leader<'p>(&self, _: &Cx<'p>, _leader: Term<'p>, _of: Term<'p>) -> Bif<()> {
        Ok(())
    }

    /// False if the process waits for no such reply from another node.
    fn abandon_spawn(&self, _: &Process, _id: u64) -> bool {
        false
    }

    /// `process_flag({monitor_nodes, Options}, Subscribed)`. `None` if the options are bad.
    fn monitor_nodes(&self, _: &Process, _options: Term<'_>, _subscribed: bool) -> Option<usize> {
        None
    }

    /// The pids of other nodes, and the `{Name, Node}`s, that `process_info` lists.
    fn relations(&self, _: &Process, _: Relation) -> Vec<OwnedTerm> {
        Vec::new()
    }

    /// Called for a process with an extension, before local links and monitors are told.
    fn exited(&self, _: &Process, _reason: Term<'_>) {}
}

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    Parent,
    Links,
    Monitors,
    MonitoredBy,
}

struct Unconnected;

impl Remote for Unconnected {}

/// Only the first call has an effect.
pub fn install(remote: &'static dyn Remote) {
    REMOTE.get_or_init(|| remote);
}

pub fn get() -> &'static dyn Remote {
    REMOTE.get().copied().unwrap_or(&Unconnected)
}
