//! What processes of this node do to those of others.

use std::sync::atomic::Ordering;

use beamc_term::{Atom, ExternalPid, Node, OwnedTerm, Reference, Term, ToTerm, atom};
use beamc_vm::process::{Alias, Monitor, Monitored};
use beamc_vm::remote::{self, Relation, Remote, SendOptions};
use beamc_vm::{Bif, Cx, OrBadarg, Process, Stop};

use crate::ties::{self, Link, Target, Ties};
use crate::wire::{action, operation::*};
use crate::{Connection, flags, nodes, spawn, subscriptions};

/// Call this once, before any process runs.
pub fn install(busy_limit: Option<usize>, prepare: spawn::Prepare) {
    spawn::PREPARE.get_or_init(|| prepare);
    if let Some(bytes) = busy_limit {
        crate::connection::BUSY_LIMIT.store(bytes, Ordering::Relaxed);
    }
    remote::install(&Distribution);
}

struct Distribution;

/// An identifier from an earlier incarnation of this node is external, but leads nowhere.
fn is_this_node(node: Atom) -> bool {
    node == Node::local().name
}

/// Queues a signal with a payload, and holds the sender back if the connection cannot keep up.
pub(crate) fn send<'p>(
    cx: &Cx<'p>,
    connection: &Connection,
    control: impl ToTerm<'p>,
    payload: Option<Term<'p>>,
    needs: u64,
) -> Bif<()> {
    if !connection.send(cx.heap(), control, payload, needs) {
        return Err(Stop::SYSTEM_LIMIT);
    }
    pace(cx, connection);
    Ok(())
}

/// Charges for a signal that has been queued, and suspends its sender if the connection is busy.
fn pace(cx: &Cx<'_>, connection: &Connection) {
    cx.charge(20);
    if !cx.process().has_async_distribution.get() && connection.throttle(cx.process()) {
        cx.spend_slice();
        let controller =
            connection.peering().map_or(Term::NIL, |peering| peering.controller.term());
        beamc_vm::system_monitor::connection_is_busy(cx.process(), controller);
    }
}

/// The receiver as a control message names it, and its node.
fn address(to: Term<'_>) -> Option<(Term<'_>, Atom)> {
    match to.as_array() {
        Some([name, node]) => Some((name.as_atom()?.term(), node.as_atom()?)),
        None => Some((to, to.node_name()?)),
    }
}

fn action_bits(to: Term<'_>, has_priority: bool) -> i64 {
    let bit = |set, bit| if set { bit } else { 0 };
    bit(has_priority, action::PRIORITY)
        | bit(to.is_reference(), action::TO_ALIAS)
        | bit(to.is_atom(), action::TO_NAME)
}

impl Remote for Distribution {
    fn send<'p>(
        &self,
        cx: &Cx<'p>,
        to: Term<'p>,
        message: Term<'p>,
        options: SendOptions,
    ) -> Bif<Atom> {
        let (to, node) = address(to).or_badarg()?;
        if is_this_node(node) {
            return Ok(atom!("ok"));
        }
        if options.no_connect && nodes::find(node).is_none() {
            return Ok(atom!("noconnect"));
        }
        let connection = nodes::connect(node);
        if options.no_suspend && !cx.process().has_async_distribution.get() && connection.is_busy()
        {
            return Ok(atom!("nosuspend"));
        }
        let (heap, from, unused) = (cx.heap(), cx.pid().term(), atom!("").term());
        let token = cx.process().token();
        // An operation that carries a token has it as its last operand.
        let control = |plain: i64, traced: i64, operands: &[Term<'p>]| {
            let operation = Term::small(if token.is_some() { traced } else { plain });
            heap.tuple_of_parts([&[operation], operands, token.as_slice()])
        };
        let (control, needs) = if options.has_priority && connection.has(flags::ALTACT_SIG) {
            let bits = action_bits(to, true) | token.map_or(0, |_| action::TOKEN);
            (control(ACTION, ACTION, &[Term::small(bits), from, to]), 0)
        } else if to.is_atom() {
            (control(SEND_TO_NAME, SEND_TO_NAME_TRACED, &[from, unused, to]), 0)
        } else if to.is_reference() {
            (control(SEND_TO_ALIAS, SEND_TO_ALIAS_TRACED, &[from, to]), flags::ALIAS)
        } else if connection.has(flags::SEND_SENDER) {
            (control(SEND_FROM, SEND_FROM_TRACED, &[from, to]), 0)
        } else {
            (control(SEND, SEND_TRACED, &[unused, to]), 0)
        };
        send(cx, &connection, control, Some(message), needs).map(|()| atom!("ok"))
    }

    fn exit<'p>(&self, cx: &Cx<'p>, to: Term<'p>, reason: Term<'p>, has_priority: bool) -> Bif<()> {
        let Some(node) = to.node_name().filter(|&node| !is_this_node(node)) else { return Ok(()) };
        let connection = nodes::connect(node);
        if to.is_pid() {
            return send(cx, &connection, (EXIT2, cx.pid(), to, reason), None, 0);
        }
        send(
            cx,
            &connection,
            (ACTION, action::EXIT | action_bits(to, has_priority), cx.pid(), to),
            Some(reason),
            flags::ALTACT_SIG,
        )
    }

    fn link<'p>(&self, cx: &Cx<'p>, pid: Term<'p>, has_priority: bool) -> Bif<()> {
        let peer = pid.as_external_pid().or_badarg()?;
        let connection = nodes::connect(peer.node.name);
        if connection.is_closed() && !cx.process().traps_exits.get() {
            return Err(cx.terminate(atom!("noconnection")));
        }
        match ties::across(cx.process(), &connection, |bundle| {
            bundle.links.insert(peer, Link::Active { has_priority })
        }) {
            Some(Link::Active { .. }) => Ok(()),
            _ => send(cx, &connection, (LINK, cx.pid(), pid), None, 0),
        }
    }

    fn unlink<'p>(&self, cx: &Cx<'p>, pid: Term<'p>) -> Bif<()> {
        let Some(peer) = pid.as_external_pid() else { return Ok(()) };
        let id = Reference::unique().id;
        let unlink = |bundle: &mut ties::Bundle| {
            *bundle.links.get_mut(&peer).filter(|link| matches!(link, Link::Active { .. }))? =
                Link::Unlinking(id);
            Some(bundle.connection.clone())
        };
        let linked: Vec<_> =
            ties::with(cx.process(), |ties| ties.bundles.iter_mut().filter_map(unlink).collect());
        linked
            .iter()
            .try_for_each(|connection| send(cx, connection, (UNLINK, id, cx.pid(), pid), None, 0))
    }

    fn monitor<'p>(
        &self,
        cx: &Cx<'p>,
        object: Term<'p>,
        monitor: Monitor,
        alias: Option<Alias>,
    ) -> Bif<Reference> {
        let (target, node) = address(object).or_badarg()?;
        let target = target
            .as_atom()
            .map(Target::Name)
            .or(target.as_external_pid().map(Target::Pid))
            .or_badarg()?;
        let reference = cx
            .process()
            .monitor(Monitor { target: Monitored::Remote, name: None, ..monitor }, alias);
        let (connection, monitor) = (nodes::connect(node), ties::Monitor { reference, target });
        ties::across(cx.process(), &connection, |bundle| {
            bundle.monitors.insert(reference.id, monitor)
        });
        monitor.signal(MONITOR, &connection, cx.heap(), cx.pid());
        pace(cx, &connection);
        Ok(reference)
    }

    fn demonitor(&self, process: &Process, id: u64) {
        let take = |bundle: &mut ties::Bundle| {
            if let Some(request) = bundle.spawns.get_mut(&id) {
                request.monitors = false;
            }
            Some((bundle.monitors.remove(&id)?, bundle.connection.clone()))
        };
        if let Some((monitor, connection)) =
            ties::with(process, |ties| ties.bundles.iter_mut().find_map(take))
        {
            monitor.signal(DEMONITOR, &connection, process.heap(), process.pid());
        }
    }

    fn set_group_leader<'p>(&self, cx: &Cx<'p>, leader: Term<'p>, of: Term<'p>) -> Bif<()> {
        let node = of.node_name().filter(|&node| !is_this_node(node)).or_badarg()?;
        send(cx, &nodes::connect(node), (GROUP_LEADER, leader, of), None, 0)
    }

    fn abandon_spawn(&self, process: &Process, id: u64) -> bool {
        spawn::abandon(process, id)
    }

    fn monitor_nodes(
        &self,
        process: &Process,
        options: Term<'_>,
        subscribed: bool,
    ) -> Option<usize> {
        let options = subscriptions::Options::parse(options)?;
        ties::with(process, |ties| ties.has_subscribed = true);
        Some(subscriptions::set(process.pid(), options, subscribed))
    }

    fn relations(&self, process: &Process, relation: Relation) -> Vec<OwnedTerm> {
        let pid = |pid: ExternalPid| OwnedTerm::build(|heap| heap.external_pid(pid));
        let list = |ties: &Ties| {
            let bundles = ties.bundles.iter();
            match relation {
                Relation::Parent => ties.parent.into_iter().map(pid).collect(),
                Relation::Links => bundles
                    .flat_map(|bundle| bundle.active_links())
                    .map(|link| pid(link.0))
                    .collect(),
                Relation::MonitoredBy => bundles
                    .flat_map(|bundle| bundle.watchers.values())
                    .map(|watcher| pid(watcher.by))
                    .collect(),
                Relation::Monitors => bundles
                    .flat_map(|bundle| {
                        bundle.monitors.values().map(|monitor| {
                            OwnedTerm::build(|heap| {
                                monitor.target.object(heap, bundle.connection.node)
                            })
                        })
                    })
                    .collect(),
            }
        };
        process.read_extension(list).unwrap_or_default()
    }

    fn exited(&self, process: &Process, reason: Term<'_>) {
        ties::exited(process, reason);
    }
}

/// Adds or removes one `monitor_node` of a node other than this one.
pub fn monitor_node(process: &Process, node: Atom, wanted: bool) {
    if wanted {
        let connection = nodes::connect(node);
        return ties::across(process, &connection, |bundle| bundle.node_monitors += 1);
    }
    ties::with(process, |ties| {
        let newest = ties
            .bundles
            .iter_mut()
            .rfind(|bundle| bundle.connection.node == node && bundle.node_monitors > 0);
        newest.into_iter().for_each(|bundle| bundle.node_monitors -= 1);
    });
}
