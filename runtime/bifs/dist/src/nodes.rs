//! Listing and monitoring nodes.

use beamc_dist::{flags, nodes};
use beamc_term::{Atom, Map, Node, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};

beamc_vm::natives! {
    "erlang" {
        "nodes"/0 => visible,
        "nodes"/1 => names,
        "nodes"/2 => details,
        "monitor_node"/2 => monitor_plain,
        "monitor_node"/3 => monitor,
    }
    "net_kernel" {
        "dflag_unicode_io"/1 => speaks_unicode,
    }
}

const THIS: Atom = atom!("this");
const VISIBLE: Atom = atom!("visible");
const HIDDEN: Atom = atom!("hidden");
const KNOWN: Atom = atom!("known");

struct Listed {
    name: Atom,
    kind: Atom,
    connection_id: Option<u32>,
}

fn list(cx: &Cx<'_>, kinds: Term<'_>) -> Bif<Vec<Listed>> {
    let mut wanted = Vec::new();
    for kind in if kinds.is_atom() { cx.heap().cons(kinds, Term::NIL) } else { kinds }.try_items() {
        match kind?.as_atom().or_badarg()? {
            KNOWN => wanted.extend([THIS, VISIBLE, HIDDEN, KNOWN]),
            kind @ (THIS | VISIBLE | HIDDEN) => wanted.push(kind),
            kind if kind == atom!("connected") => wanted.extend([VISIBLE, HIDDEN]),
            _ => return Err(Stop::BADARG),
        }
    }
    let mut connections = nodes::all();
    connections.sort_unstable_by_key(|connection| connection.id);
    let others = connections.iter().map(|connection| {
        let kind = connection.peering().map_or(KNOWN, |peering| {
            if peering.flags & flags::PUBLISHED != 0 { VISIBLE } else { HIDDEN }
        });
        Listed {
            name: connection.node,
            kind,
            connection_id: (kind != KNOWN).then_some(connection.id),
        }
    });
    let this = Listed { name: Node::local().name, kind: THIS, connection_id: None };
    Ok(others.chain([this]).filter(|node| wanted.contains(&node.kind)).collect())
}

fn visible<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    names(cx, VISIBLE.term())
}

fn names<'p>(cx: &Cx<'p>, kinds: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().list(list(cx, kinds)?.iter().map(|node| node.name)))
}

fn details<'p>(cx: &Cx<'p>, kinds: Term<'p>, options: Map<'p>) -> Bif<Term<'p>> {
    let (heap, id_key) = (cx.heap(), atom!("connection_id"));
    if !options.iter().all(|(key, value)| {
        (key == id_key || key == atom!("node_type")) && value.as_bool().is_some()
    }) {
        return Err(Stop::BADARG);
    }
    Ok(heap.list(list(cx, kinds)?.iter().map(|node| {
        let id = node.connection_id.map_or(atom!("undefined").term(), |id| heap.make(id));
        let asked = options.iter().filter(|&(_, value)| value == Term::TRUE);
        (
            node.name,
            heap.map(
                asked.map(|(key, _)| (key, if key == id_key { id } else { node.kind.term() })),
            ),
        )
    })))
}

fn monitor_plain<'p>(cx: &Cx<'p>, node: Term<'p>, wanted: Term<'p>) -> Bif<bool> {
    monitor(cx, node, wanted, Term::NIL)
}

fn monitor<'p>(cx: &Cx<'p>, node: Term<'p>, wanted: Term<'p>, options: Term<'p>) -> Bif<bool> {
    if !options
        .try_items()
        .all(|option| option.is_ok_and(|option| option == atom!("allow_passive_connect")))
    {
        return Err(cx.badarg_because(atom!("badopt")));
    }
    let name = node.as_atom().or_badarg()?;
    if name != Node::UNNAMED.name && !beamc_vm::remote::is_alive() {
        return Err(Stop::error(atom!("notalive")));
    }
    let is_wanted = wanted.as_bool().or_badarg()?;
    if name == Node::local().name {
        return Ok(true);
    }
    if is_wanted
        && !options.is_nil()
        && nodes::find(name).is_none_or(|connection| connection.peering().is_none())
    {
        return Err(cx.call(atom!("erlang"), atom!("dmonitor_node"), &[node, wanted, options]));
    }
    beamc_dist::monitor_node(cx.process(), name, is_wanted);
    Ok(true)
}

fn speaks_unicode<'p>(_cx: &Cx<'p>, pid: Term<'p>) -> Bif<bool> {
    let node = pid.node_name().filter(|_| pid.is_pid()).or_badarg()?;
    Ok(node == Node::local().name
        || nodes::find(node).is_some_and(|connection| connection.has(flags::UNICODE_IO)))
}
