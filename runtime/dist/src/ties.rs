//! What one process has to do with other nodes. Only the process's owner touches it.

use std::collections::HashMap;
use std::sync::Arc;

use beamc_term::{Atom, ExternalPid, Heap, Node, Pid, Reference, Term, ToTerm, atom};
use beamc_vm::Process;

use crate::spawn::{self, Request};
use crate::wire::operation::{DEMONITOR, DOWN, EXIT};
use crate::{Connection, flags, nodes, subscriptions};

#[derive(Default)]
pub struct Ties {
    /// After a connection is lost there may be a new one to the same node, before the process has
    /// heard of the loss.
    pub bundles: Vec<Bundle>,
    /// The process on another node that spawned this one.
    pub parent: Option<ExternalPid>,
    pub controlled: Option<Arc<Connection>>,
    pub is_net_kernel: bool,
    pub has_subscribed: bool,
}

/// All that crosses one connection.
pub struct Bundle {
    pub connection: Arc<Connection>,
    pub links: HashMap<ExternalPid, Link>,
    /// By the number of the reference.
    pub monitors: HashMap<u64, Monitor>,
    pub watchers: HashMap<ForeignReference, Watcher>,
    pub spawns: HashMap<u64, Request>,
    pub node_monitors: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Active {
        has_priority: bool,
    },
    /// Until the other side confirms this unlink, what it says of the link is out of date.
    Unlinking(u64),
}

#[derive(Clone, Copy)]
pub struct Monitor {
    pub reference: Reference,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub enum Target {
    Pid(ExternalPid),
    Name(Atom),
}

/// A monitor that another node has on this process.
#[derive(Clone, Copy)]
pub struct Watcher {
    pub by: ExternalPid,
    /// The name under which it found the process.
    pub name: Option<Atom>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ForeignReference {
    node: Node,
    numbers: [u32; beamc_etf::MAX_REFERENCE_WORDS],
    length: usize,
}

impl ForeignReference {
    pub fn of(term: Term<'_>) -> Option<ForeignReference> {
        let reference = term.as_external_reference()?;
        let (length, mut numbers) = (reference.numbers.len(), [0; beamc_etf::MAX_REFERENCE_WORDS]);
        numbers.get_mut(..length)?.copy_from_slice(reference.numbers);
        Some(ForeignReference { node: reference.node, numbers, length })
    }
}

impl<'h> ToTerm<'h> for ForeignReference {
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.external_reference(beamc_term::ExternalReference {
            node: self.node,
            numbers: &self.numbers[..self.length],
        })
    }
}

impl Target {
    /// As a `'DOWN'` message names it.
    pub fn object(self, heap: &Heap, node: Atom) -> Term<'_> {
        match self {
            Target::Pid(pid) => heap.external_pid(pid),
            Target::Name(name) => heap.make((name, node)),
        }
    }
}

impl Monitor {
    /// Sends `MONITOR` or `DEMONITOR`. A node that has no monitors is watched only as a whole.
    pub fn signal(self, operation: i64, connection: &Connection, heap: &Heap, by: Pid) {
        let (target, needs) = match self.target {
            Target::Pid(pid) => (heap.external_pid(pid), flags::DIST_MONITOR),
            Target::Name(name) => (name.term(), flags::DIST_MONITOR_NAME),
        };
        connection.send(heap, (operation, by, target, self.reference), None, needs);
    }
}

/// `access` must not use the process.
pub fn with<T>(process: &Process, access: impl FnOnce(&mut Ties) -> T) -> T {
    process.with_extension(access)
}

/// As [`with`]. If the connection is lost already, the process hears so at its next chance.
pub fn across<T>(
    process: &Process,
    connection: &Arc<Connection>,
    access: impl FnOnce(&mut Bundle) -> T,
) -> T {
    let mut is_new = false;
    let result = with(process, |ties| {
        let at = ties.position(connection).unwrap_or_else(|| {
            is_new = true;
            ties.bundles.push(Bundle::new(connection.clone()));
            ties.bundles.len() - 1
        });
        access(&mut ties.bundles[at])
    });
    if is_new && !connection.tie(process.pid()) {
        visit_all(connection, [process.pid()], lose);
    }
    result
}

impl Ties {
    fn position(&self, connection: &Arc<Connection>) -> Option<usize> {
        self.bundles.iter().position(|bundle| Arc::ptr_eq(&bundle.connection, connection))
    }
}

impl Bundle {
    fn new(connection: Arc<Connection>) -> Bundle {
        let (links, monitors, watchers, spawns) = Default::default();
        Bundle { connection, links, monitors, watchers, spawns, node_monitors: 0 }
    }

    pub fn active_links(&self) -> impl Iterator<Item = (ExternalPid, bool)> {
        self.links.iter().filter_map(|(&pid, link)| match link {
            Link::Active { has_priority } => Some((pid, *has_priority)),
            Link::Unlinking(_) => None,
        })
    }
}

pub fn visit_all(
    connection: &Arc<Connection>,
    pids: impl IntoIterator<Item = Pid>,
    task: fn(&Process, &Arc<Connection>),
) {
    for pid in pids {
        let connection = connection.clone();
        beamc_vm::visit(pid, move |process| {
            process.into_iter().for_each(|process| task(process, &connection))
        });
    }
}

/// Tells a process that a connection is lost.
pub fn lose(process: &Process, connection: &Arc<Connection>) {
    let Some(bundle) =
        with(process, |ties| ties.position(connection).map(|at| ties.bundles.remove(at)))
    else {
        return;
    };
    let (heap, reason) = (process.heap(), atom!("noconnection"));
    for (pid, has_priority) in bundle.active_links() {
        process.exit_signalled(heap.external_pid(pid), reason.into(), false, has_priority);
    }
    for (id, monitor) in bundle.monitors {
        process.remote_down(id, monitor.target.object(heap, connection.node), reason.into());
    }
    bundle.spawns.into_values().for_each(|request| request.fail(process, reason));
    for _ in 0..bundle.node_monitors {
        process.receive(heap.make((atom!("nodedown"), connection.node)), false);
    }
}

/// Tells other nodes that a process has exited.
pub fn exited(process: &Process, reason: Term<'_>) {
    if process.read_extension(|_: &Ties| ()).is_none() {
        return;
    }
    let (ties, heap, pid) = (with(process, std::mem::take), process.heap(), process.pid());
    for bundle in ties.bundles {
        let connection = &bundle.connection;
        connection.untie(pid);
        for (to, _) in bundle.active_links() {
            connection.signal(heap, (EXIT, pid, heap.external_pid(to), reason));
        }
        for monitor in bundle.monitors.values() {
            monitor.signal(DEMONITOR, connection, heap, pid);
        }
        for (reference, watcher) in bundle.watchers {
            watcher.notify(connection, heap, pid.term(), reference, reason);
        }
        spawn::orphan(connection, bundle.spawns, reason);
    }
    if ties.has_subscribed {
        subscriptions::forget(pid);
    }
    if let Some(connection) = ties.controlled {
        let shutdown =
            reason.as_array().and_then(|[tag, cause]| (tag == atom!("shutdown")).then_some(cause));
        nodes::disconnect(&connection, shutdown.unwrap_or(reason));
    }
    if ties.is_net_kernel {
        nodes::stop(reason);
    }
}

impl Watcher {
    pub fn notify<'h>(
        self,
        connection: &Connection,
        heap: &'h Heap,
        pid: Term<'h>,
        reference: ForeignReference,
        reason: Term<'h>,
    ) {
        let from = self.name.map_or(pid, |name| name.term());
        connection.signal(heap, (DOWN, from, heap.external_pid(self.by), reference, reason));
    }
}
