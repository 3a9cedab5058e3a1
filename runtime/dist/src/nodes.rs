//! This node's name, and its connections.

use std::collections::BTreeMap;
use std::sync::Arc;

use beamc_ports::tunnel;
use beamc_term::{Atom, Node, Pid, Term, atom};
use beamc_vm::{Peer, names, remote};
use parking_lot::{Mutex, RwLock};

use crate::connection::{self, PortSide};
use crate::subscriptions::{self, Event};
use crate::{Connection, Peering, flags, spawn, ties};

/// 0 is no creation, and 1 to 3 are those of old nodes.
const FIRST_CREATION: u32 = 4;

/// Those that are pending or open, by the number of the node's name.
static CONNECTIONS: RwLock<BTreeMap<u32, Arc<Connection>>> = RwLock::new(BTreeMap::new());
/// Held while a node comes or goes, so that everyone hears of it in the same order.
static CHANGING: Mutex<()> = Mutex::new(());

pub fn is_node_name(name: Atom) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    };
    name.name()
        .split_once('@')
        .is_some_and(|(name, host)| is_plain(name) && !host.is_empty() && !host.contains('@'))
}

fn net_kernel() -> Option<Pid> {
    names::whereis(atom!("net_kernel"))?.term().as_pid()
}

/// Gives this node its name, for as long as `net_kernel` lives. False if it cannot have one.
pub fn start(name: Atom, creation: u32) -> bool {
    let changing = CHANGING.lock();
    let may_start = !remote::is_distributed() && is_node_name(name) && name != Node::UNNAMED.name;
    let Some(net_kernel) = net_kernel().filter(|_| may_start) else { return false };
    Node::set_local(Node { name, creation: creation.max(FIRST_CREATION) });
    subscriptions::announce(&Event {
        node: name,
        connection_id: None,
        is_visible: true,
        down_because: None,
    });
    drop(changing);
    beamc_vm::visit(net_kernel, |process| match process {
        Some(process) => ties::with(process, |ties| ties.is_net_kernel = true),
        None => stop(Term::NIL),
    });
    true
}

/// Takes the name away, when `net_kernel` has exited for `reason`.
pub(crate) fn stop(reason: Term<'_>) {
    let reason =
        if reason == atom!("no_network") { reason } else { atom!("net_kernel_terminated").term() };
    for connection in all() {
        if let Some(peering) = disconnect(&connection, reason) {
            connection::kill(peering.controller);
        }
    }
    let _changing = CHANGING.lock();
    let node = Node::local().name;
    Node::set_local(Node::UNNAMED);
    subscriptions::announce(&Event {
        node,
        connection_id: None,
        is_visible: true,
        down_because: Some(reason),
    });
}

pub fn all() -> Vec<Arc<Connection>> {
    CONNECTIONS.read().values().cloned().collect()
}

pub fn find(node: Atom) -> Option<Arc<Connection>> {
    CONNECTIONS.read().get(&node.number()).cloned()
}

/// The node's connection, and whether it had to be made.
pub fn find_or_add(node: Atom) -> (Arc<Connection>, bool) {
    let mut is_new = false;
    let mut connections = CONNECTIONS.write();
    let connection = connections.entry(node.number()).or_insert_with(|| {
        is_new = true;
        Connection::pending(node)
    });
    (connection.clone(), is_new)
}

/// The connection to use for `node`. If there is none, `net_kernel` is asked to make it.
pub(crate) fn connect(node: Atom) -> Arc<Connection> {
    if let Some(connection) = find(node).filter(|_| remote::is_distributed()) {
        return connection;
    }
    let Some(net_kernel) = net_kernel().filter(|_| remote::is_distributed()) else {
        return Connection::closed(node);
    };
    let (connection, is_new) = find_or_add(node);
    if is_new {
        beamc_vm::send_with(net_kernel, |heap| {
            heap.make((atom!("auto_connect"), node, connection.handle(heap)))
        });
    }
    connection
}

/// Opens a pending connection, whose handshake is over. False if it or its controller is unfit.
pub fn establish(connection: &Arc<Connection>, peering: Peering, handshaker: Pid) -> bool {
    let Some(net_kernel) = net_kernel() else { return false };
    let is_fit = connection.peering().is_none()
        && match peering.controller {
            Peer::Port(port) => tunnel::attach(port, Arc::new(PortSide(connection.clone()))),
            Peer::Process(pid) => beamc_vm::is_alive(pid),
        };
    let changing = CHANGING.lock();
    let Some(tied) = is_fit.then(|| connection.open(peering)).flatten() else { return false };
    beamc_vm::send_with(net_kernel, |heap| {
        heap.make((atom!("dist_ctrlr"), peering.controller, connection.node, handshaker))
    });
    subscriptions::announce(&event(connection, peering, None));
    drop(changing);
    if peering.flags & flags::SPAWN == 0 {
        ties::visit_all(connection, tied, |process, connection| {
            spawn::fail_all(process, connection, atom!("notsup"))
        });
    }
    let connection = connection.clone();
    match peering.controller {
        Peer::Port(_) => connection::wake(peering.controller),
        Peer::Process(pid) => beamc_vm::visit(pid, move |process| match process {
            Some(process) => ties::with(process, |ties| ties.controlled = Some(connection)),
            None => drop(disconnect(&connection, atom!("normal").term())),
        }),
    }
    true
}

/// Gives up a connection, unless it has been opened. Says whether it is gone.
pub fn abort(connection: &Arc<Connection>) -> bool {
    let _changing = CHANGING.lock();
    connection.peering().is_none() && remove(connection, Term::NIL).is_none()
}

/// Ends a connection, and all that crosses it. Returns what it was, if it was open.
pub(crate) fn disconnect(connection: &Arc<Connection>, reason: Term<'_>) -> Option<Peering> {
    let _changing = CHANGING.lock();
    remove(connection, reason)
}

fn remove(connection: &Arc<Connection>, reason: Term<'_>) -> Option<Peering> {
    let mut connections = CONNECTIONS.write();
    if connections
        .get(&connection.node.number())
        .is_some_and(|current| Arc::ptr_eq(current, connection))
    {
        connections.remove(&connection.node.number());
    }
    drop(connections);
    let (tied, peering) = connection.close();
    ties::visit_all(connection, tied, ties::lose);
    let reason = if reason == atom!("normal") { atom!("connection_closed").term() } else { reason };
    peering.inspect(|&peering| subscriptions::announce(&event(connection, peering, Some(reason))))
}

fn event<'a>(
    connection: &Connection,
    peering: Peering,
    down_because: Option<Term<'a>>,
) -> Event<'a> {
    let is_visible = peering.flags & flags::PUBLISHED != 0;
    Event { node: connection.node, connection_id: Some(connection.id), is_visible, down_because }
}
