//! What processes of other nodes do to those of this one.

use std::sync::Arc;

use beamc_term::{ExternalPid, Heap, OwnedTerm, Pid, Term, atom};
use beamc_vm::{Process, names, signal};

use crate::ties::{self, ForeignReference, Link, Watcher};
use crate::wire::{Message, action, operation::*};
use crate::{Connection, spawn};

/// `None` if the message makes no sense. Only messages keep their sequential trace tokens.
pub fn dispatch<'h>(
    connection: &Arc<Connection>,
    heap: &'h Heap,
    message: Message<'h>,
) -> Option<()> {
    let (operation, operands) = message.control.split_first()?;
    let payload = message.payload;
    let from_node = Sender { connection, heap };
    match (operation.as_small()?, operands) {
        (SEND | SEND_FROM | SEND_TO_ALIAS, &[from, to]) | (SEND_TO_NAME, &[from, _, to]) => {
            deliver(from, to, payload?, None, false)
        }
        (SEND_TRACED | SEND_FROM_TRACED | SEND_TO_ALIAS_TRACED, &[from, to, token])
        | (SEND_TO_NAME_TRACED, &[from, _, to, token]) => {
            deliver(from, to, payload?, Some(token), false)
        }
        (ACTION, &[bits, from, to, ref token @ ..]) => {
            let has = |bit| bits.as_small().map(|bits| bits & bit != 0);
            match has(action::EXIT)? {
                true => exit(from, to, payload?, has(action::PRIORITY)?),
                false => {
                    deliver(from, to, payload?, token.first().copied(), has(action::PRIORITY)?)
                }
            }
        }
        (EXIT2, &[from, to, reason]) | (EXIT2_TRACED, &[from, to, _, reason]) => {
            exit(from, to, reason, false)
        }
        (PAYLOAD_EXIT2, &[from, to]) | (PAYLOAD_EXIT2_TRACED, &[from, to, _]) => {
            exit(from, to, payload?, false)
        }
        (EXIT, &[from, to, reason]) | (EXIT_TRACED, &[from, to, _, reason]) => {
            from_node.linked_exit(from, to, reason)
        }
        (PAYLOAD_EXIT, &[from, to]) | (PAYLOAD_EXIT_TRACED, &[from, to, _]) => {
            from_node.linked_exit(from, to, payload?)
        }
        (LINK, &[from, to]) => from_node.link(from, to),
        (UNLINK, &[id, from, to]) => from_node.unlink(id.as_int()?, from, to),
        (UNLINK_DONE, &[id, from, to]) => from_node.unlink_done(id.as_int()?, from, to),
        (MONITOR, &[by, target, reference]) => {
            from_node.monitor(by, target, ForeignReference::of(reference)?)
        }
        (DEMONITOR, &[_, target, reference]) => {
            from_node.demonitor(target, ForeignReference::of(reference)?)
        }
        (DOWN, &[_, to, reference, reason]) => from_node.down(to, reference, reason),
        (PAYLOAD_DOWN, &[_, to, reference]) => from_node.down(to, reference, payload?),
        (GROUP_LEADER, &[leader, to]) if leader.is_pid() => {
            let leader = OwnedTerm::lasting(leader);
            from_node.task(to, move |process, _| process.set_group_leader(leader.term()))
        }
        (SPAWN, &[id, from, leader, call, options])
        | (SPAWN_TRACED, &[id, from, leader, call, options, _]) => spawn::serve(
            connection,
            heap,
            spawn::Order { id, from, leader, call, options, arguments: payload? },
        ),
        (SPAWN_REPLY, &[id, to, made, result])
        | (SPAWN_REPLY_TRACED, &[id, to, made, result, _]) => {
            spawn::replied(connection, id, to, made.as_small()?, result)
        }
        _ => None,
    }
}

/// The process that a pid or a name stands for. A pid from an earlier incarnation has none.
fn resolve(to: Term<'_>) -> Option<Pid> {
    to.as_atom().map_or(Some(to), |name| Some(names::whereis(name)?.term()))?.as_pid()
}

fn deliver<'h>(
    from: Term<'h>,
    to: Term<'h>,
    message: Term<'h>,
    token: Option<Term<'h>>,
    has_priority: bool,
) -> Option<()> {
    let (sender, alias) = (Some(from), to.as_reference());
    match (alias.map_or_else(|| resolve(to), |alias| alias.owner), alias) {
        (None, _) => {}
        (Some(pid), _) if token.is_some() => {
            let alias = alias.map(|alias| alias.id);
            signal::Envelope { sender, token, alias, has_priority }.send(pid, message);
        }
        (_, Some(alias)) => signal::send_to_alias(sender, alias, message, has_priority),
        (Some(pid), None) => signal::send_from(sender, pid, message),
    }
    (to.is_pid() || to.is_atom() || to.is_reference()).then_some(())
}

fn exit(from: Term<'_>, to: Term<'_>, reason: Term<'_>, has_priority: bool) -> Option<()> {
    let (from, alias, reason) =
        (from.as_external_pid()?, to.as_reference(), OwnedTerm::lasting(reason));
    let Some(pid) = alias.map_or_else(|| resolve(to), |alias| alias.owner) else { return Some(()) };
    beamc_vm::visit(pid, move |process| {
        let Some(process) = process else { return };
        let accepts_priority = match alias {
            Some(alias) => process.use_alias(alias.id).map(|alias| alias.accepts_priority),
            None => Some(false),
        };
        if let Some(accepts_priority) = accepts_priority {
            process.exit_signalled(
                process.heap().external_pid(from),
                reason,
                true,
                has_priority && accepts_priority,
            );
        }
    });
    Some(())
}

/// The node that a signal came from.
struct Sender<'a> {
    connection: &'a Arc<Connection>,
    heap: &'a Heap,
}

impl Sender<'_> {
    /// Runs `task` on the process `to`, if there is one.
    fn task(
        &self,
        to: Term<'_>,
        task: impl FnOnce(&Process, &Arc<Connection>) + Send + 'static,
    ) -> Option<()> {
        self.task_or(to, task, |_, _, _| {})
    }

    /// As [`Sender::task`], but runs `bounce` with `to` if there is no such process.
    fn task_or(
        &self,
        to: Term<'_>,
        task: impl FnOnce(&Process, &Arc<Connection>) + Send + 'static,
        bounce: impl for<'h> FnOnce(&Connection, &'h Heap, Term<'h>) + Send + 'static,
    ) -> Option<()> {
        let Some(pid) = resolve(to) else {
            return (to.is_pid() || to.is_atom()).then(|| bounce(self.connection, self.heap, to));
        };
        let connection = self.connection.clone();
        beamc_vm::visit(pid, move |process| match process {
            Some(process) => task(process, &connection),
            None => bounce(&connection, &Heap::new(), pid.term()),
        });
        Some(())
    }

    fn link(&self, from: Term<'_>, to: Term<'_>) -> Option<()> {
        let from = from.as_external_pid()?;
        self.task_or(
            to,
            move |process, connection| {
                ties::across(process, connection, |bundle| {
                    bundle.links.entry(from).or_insert(Link::Active { has_priority: false });
                });
            },
            move |connection, heap, to| {
                connection.signal(heap, (EXIT, to, heap.external_pid(from), atom!("noproc")))
            },
        )
    }

    fn unlink(&self, id: u64, from: Term<'_>, to: Term<'_>) -> Option<()> {
        let from = from.as_external_pid()?;
        self.task_or(
            to,
            move |process, connection| {
                take_link(process, connection, from, |link| matches!(link, Link::Active { .. }));
                confirm_unlink(connection, process.heap(), id, process.pid().term(), from);
            },
            move |connection, heap, to| confirm_unlink(connection, heap, id, to, from),
        )
    }

    fn unlink_done(&self, id: u64, from: Term<'_>, to: Term<'_>) -> Option<()> {
        let from = from.as_external_pid()?;
        self.task(to, move |process, connection| {
            take_link(process, connection, from, |link| link == Link::Unlinking(id));
        })
    }

    fn linked_exit(&self, from: Term<'_>, to: Term<'_>, reason: Term<'_>) -> Option<()> {
        let (from, reason) = (from.as_external_pid()?, OwnedTerm::lasting(reason));
        self.task(to, move |process, connection| {
            if let Some(Link::Active { has_priority }) =
                take_link(process, connection, from, |_| true)
            {
                process.exit_signalled(
                    process.heap().external_pid(from),
                    reason,
                    false,
                    has_priority,
                );
            }
        })
    }

    fn monitor(&self, by: Term<'_>, target: Term<'_>, reference: ForeignReference) -> Option<()> {
        let watcher = Watcher { by: by.as_external_pid()?, name: target.as_atom() };
        self.task_or(
            target,
            move |process, connection| {
                ties::across(process, connection, |bundle| {
                    bundle.watchers.insert(reference, watcher)
                });
            },
            move |connection, heap, target| {
                watcher.notify(connection, heap, target, reference, atom!("noproc").term())
            },
        )
    }

    /// If the name has gone to another process meanwhile, the monitor stays until its own exits.
    /// The other node ignores the answer.
    fn demonitor(&self, target: Term<'_>, reference: ForeignReference) -> Option<()> {
        self.task(target, move |process, connection| {
            ties::across(process, connection, |bundle| bundle.watchers.remove(&reference));
        })
    }

    fn down(&self, to: Term<'_>, reference: Term<'_>, reason: Term<'_>) -> Option<()> {
        let Some(reference) = reference.as_reference() else {
            return reference.is_reference().then_some(());
        };
        let reason = OwnedTerm::lasting(reason);
        self.task(to, move |process, connection| {
            if let Some(monitor) =
                ties::across(process, connection, |bundle| bundle.monitors.remove(&reference.id))
            {
                process.remote_down(
                    reference.id,
                    monitor.target.object(process.heap(), connection.node),
                    reason,
                );
            }
        })
    }
}

fn take_link(
    process: &Process,
    connection: &Arc<Connection>,
    peer: ExternalPid,
    goes: impl FnOnce(Link) -> bool,
) -> Option<Link> {
    ties::across(process, connection, |bundle| {
        goes(*bundle.links.get(&peer)?).then(|| bundle.links.remove(&peer))?
    })
}

fn confirm_unlink<'h>(
    connection: &Connection,
    heap: &'h Heap,
    id: u64,
    by: Term<'h>,
    to: ExternalPid,
) {
    connection.signal(heap, (UNLINK_DONE, id, by, heap.external_pid(to)));
}
