//! Spawning on other nodes, and for them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use beamc_term::{Atom, ExternalPid, Heap, OwnedTerm, Pid, Reference, Term, atom};
use beamc_vm::process::{Monitor, Monitored, Start, Unstarted};
use beamc_vm::{Cx, Process};

use crate::ties::{self, ForeignReference, Link, Target, Watcher};
use crate::wire::operation::{DEMONITOR, EXIT, SPAWN, SPAWN_REPLY};
use crate::{Connection, flags, nodes, outgoing};

/// In a reply: what the other node has set up.
const LINKED: i64 = 1;
const MONITORED: i64 = 2;

/// By request, why a parent exited before it had the reply. A linked child is sent that reason.
pub(crate) type Orphans = HashMap<u64, OwnedTerm>;

/// What the parent wants of a spawn.
pub struct Wishes {
    pub reply_tag: OwnedTerm,
    pub hears_of_success: bool,
    pub hears_of_failure: bool,
    /// Whether the link has priority.
    pub link: Option<bool>,
    pub monitor: Option<(Monitor, Option<beamc_vm::process::Alias>)>,
}

/// A request that has not been answered.
pub(crate) struct Request {
    reference: Reference,
    wishes: Wishes,
    pub monitors: bool,
    is_abandoned: bool,
}

/// Asks `node` for a process. `options` are those that the other node has to know.
pub fn request<'p>(
    cx: &Cx<'p>,
    node: Atom,
    start: Start<'p>,
    options: Term<'p>,
    mut wishes: Wishes,
) -> Reference {
    let (process, connection) = (cx.process(), nodes::connect(node));
    let monitors = wishes.monitor.is_some();
    let reference = match wishes.monitor.take() {
        Some((monitor, alias)) => {
            process.monitor(Monitor { target: Monitored::Remote, ..monitor }, alias)
        }
        None => Reference::unique(),
    };
    let request = Request { reference, wishes, monitors, is_abandoned: false };
    let call = (start.module, start.function, start.arguments.items().count());
    let control = (SPAWN, reference, cx.pid(), process.group_leader(), call, options);
    if connection.peering().is_some_and(|peering| peering.flags & flags::SPAWN == 0) {
        request.fail(process, atom!("notsup"));
    } else if outgoing::send(cx, &connection, control, Some(start.arguments), flags::SPAWN).is_err()
    {
        request.fail(process, atom!("system_limit"));
    } else {
        ties::across(process, &connection, |bundle| bundle.spawns.insert(reference.id, request));
    }
    reference
}

impl Request {
    pub fn fail(self, process: &Process, reason: Atom) {
        self.give_up(process);
        if self.wishes.hears_of_failure && !self.is_abandoned {
            self.tell(process, atom!("error"), reason.term());
        }
    }

    fn give_up(&self, process: &Process) {
        process.demonitor(self.reference.id);
        process.unalias(self.reference.id);
    }

    fn tell<'p>(&self, process: &'p Process, outcome: Atom, result: Term<'p>) {
        let heap = process.heap();
        process.receive(
            heap.make((heap.copy_owned(&self.wishes.reply_tag), self.reference, outcome, result)),
            false,
        );
    }

    fn succeed(self, process: &Process, connection: &Arc<Connection>, child: Child) {
        let (heap, link) = (process.heap(), self.wishes.link.filter(|_| child.made & LINKED != 0));
        if self.is_abandoned {
            return child.disown(connection, heap, process.pid(), atom!("abandoned").term());
        }
        ties::across(process, connection, |bundle| {
            bundle
                .links
                .extend(link.map(|has_priority| (child.pid, Link::Active { has_priority })));
            bundle.monitors.extend(self.monitors.then(|| (self.reference.id, child.monitor())));
        });
        if !self.monitors && child.made & MONITORED != 0 {
            child.monitor().signal(DEMONITOR, connection, heap, process.pid());
        }
        if self.wishes.hears_of_success {
            self.tell(process, atom!("ok"), heap.external_pid(child.pid));
        }
    }
}

/// What a successful reply says.
#[derive(Clone, Copy)]
struct Child {
    pid: ExternalPid,
    request: Reference,
    made: i64,
}

impl Child {
    fn monitor(self) -> ties::Monitor {
        ties::Monitor { reference: self.request, target: Target::Pid(self.pid) }
    }

    fn disown<'h>(self, connection: &Connection, heap: &'h Heap, parent: Pid, reason: Term<'h>) {
        if self.made & LINKED != 0 {
            connection.signal(heap, (EXIT, parent, heap.external_pid(self.pid), reason));
        }
        if self.made & MONITORED != 0 {
            self.monitor().signal(DEMONITOR, connection, heap, parent);
        }
    }
}

pub(crate) fn replied(
    connection: &Arc<Connection>,
    id: Term<'_>,
    to: Term<'_>,
    made: i64,
    result: Term<'_>,
) -> Option<()> {
    let (Some(request), Some(parent)) = (id.as_reference(), to.as_pid()) else {
        // It is for an earlier incarnation of this node.
        return (id.is_reference() && to.is_pid()).then_some(());
    };
    let outcome = match result.as_external_pid() {
        Some(pid) => Ok(Child { pid, request, made }),
        None => Err(result.as_atom()?),
    };
    let connection = connection.clone();
    beamc_vm::visit(parent, move |process| {
        let Some(process) = process else {
            let reason =
                connection.orphans.lock().remove(&request.id).unwrap_or(atom!("noproc").into());
            return outcome
                .into_iter()
                .for_each(|child| child.disown(&connection, &Heap::new(), parent, reason.term()));
        };
        match (
            ties::across(process, &connection, |bundle| bundle.spawns.remove(&request.id)),
            outcome,
        ) {
            (Some(request), Ok(child)) => request.succeed(process, &connection, child),
            (Some(request), Err(reason)) => request.fail(process, reason),
            (None, _) => {}
        }
    });
    Some(())
}

pub(crate) fn abandon(process: &Process, id: u64) -> bool {
    let was_awaited = ties::with(process, |ties| {
        let request = ties.bundles.iter_mut().find_map(|bundle| bundle.spawns.get_mut(&id));
        request.is_some_and(|request| !std::mem::replace(&mut request.is_abandoned, true))
    });
    if was_awaited {
        process.demonitor(id);
        process.unalias(id);
    }
    was_awaited
}

pub(crate) fn fail_all(process: &Process, connection: &Arc<Connection>, reason: Atom) {
    let requests = ties::across(process, connection, |bundle| std::mem::take(&mut bundle.spawns));
    requests.into_values().for_each(|request| request.fail(process, reason));
}

pub(crate) fn orphan(connection: &Connection, requests: HashMap<u64, Request>, reason: Term<'_>) {
    for (id, request) in requests {
        let reason = if request.is_abandoned { atom!("abandoned").term() } else { reason };
        connection.orphans.lock().insert(id, OwnedTerm::lasting(reason));
    }
}

pub struct Prepared {
    pub child: Unstarted,
    pub is_linked: bool,
    pub is_monitored: bool,
}

/// Makes a process from a call and a list of options, or gives the reason for the reply.
pub type Prepare = fn(Start<'_>, Term<'_>) -> Result<Prepared, Atom>;

pub(crate) static PREPARE: OnceLock<Prepare> = OnceLock::new();

/// A request from another node.
pub(crate) struct Order<'h> {
    pub id: Term<'h>,
    pub from: Term<'h>,
    pub leader: Term<'h>,
    /// `{Module, Function, Arity}`
    pub call: Term<'h>,
    pub options: Term<'h>,
    pub arguments: Term<'h>,
}

pub(crate) fn serve<'h>(
    connection: &Arc<Connection>,
    heap: &'h Heap,
    order: Order<'h>,
) -> Option<()> {
    let (reference, parent) = (ForeignReference::of(order.id)?, order.from.as_external_pid()?);
    let [module, function, _] = order.call.as_array()?;
    let start = Start {
        module: module.as_atom()?,
        function: function.as_atom()?,
        arguments: order.arguments,
    };
    order.arguments.list_length().filter(|_| order.leader.is_pid())?;
    let reply = |made: i64, result: Term<'h>| {
        connection.signal(heap, (SPAWN_REPLY, order.id, order.from, made, result))
    };
    let Prepared { child, is_linked: links, is_monitored: monitors } =
        match PREPARE.get()?(start, order.options) {
            Ok(prepared) => prepared,
            Err(reason) => {
                reply(0, reason.term());
                return Some(());
            }
        };
    let process = child.process();
    process.set_group_leader(order.leader);
    ties::with(process, |ties| ties.parent = Some(parent));
    ties::across(process, connection, |bundle| {
        bundle.links.extend(links.then_some((parent, Link::Active { has_priority: false })));
        bundle.watchers.extend(monitors.then_some((reference, Watcher { by: parent, name: None })));
    });
    reply(
        if links { LINKED } else { 0 } | if monitors { MONITORED } else { 0 },
        process.pid().term(),
    );
    child.announce(None, start, links);
    child.start();
    Some(())
}
