//! Where operations on other nodes go.

use std::sync::OnceLock;

use beamc_term::{Atom, Node, Reference, Term, atom};

use crate::process::{Alias, Monitor};
use crate::{Bif, Cx};

static REMOTE: OnceLock<&'static dyn Remote> = OnceLock::new();

#[inline]
pub fn node_name() -> Atom {
    Node::local().name
}

pub fn is_distributed() -> bool {
    node_name() != atom!("nonode@nohost")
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
        let lasting = alias.filter(|alias| alias.end == crate::process::AliasEnd::Nothing);
        let reference = lasting.map_or_else(Reference::unique, |alias| cx.process().alias(alias));
        let tag = monitor.tag.map_or(atom!("DOWN").term(), |tag| cx.adopt(tag));
        cx.send_to_self((tag, reference, atom!("process"), target, atom!("noconnection")));
        Ok(reference)
    }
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
