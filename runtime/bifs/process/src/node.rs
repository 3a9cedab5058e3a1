//! This node and those it knows, as a node with no connections sees them.

use beamc_term::{Atom, Node, Term, atom};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Stop, remote};

beamc_vm::natives! {
    "erlang" {
        "node"/0 => |_: &_| Ok(remote::node_name()),
        "node"/1 => |_: &_, of: Term| of.node_name().or_badarg(),
        "nodes"/0 => |_: &_| Ok(Term::NIL),
        "nodes"/1 => nodes,
        "nodes"/2 => nodes_with_details,
    }
    "erts_internal" { "get_creation"/0 => creation }
    "net_kernel" { "dflag_unicode_io"/1 => |_: &_, pid: Term| pid.is_pid().then_some(true).or_badarg() }
}

fn creation<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(if remote::is_distributed() {
        cx.make(Node::local().creation)
    } else {
        atom!("undefined").term()
    })
}

fn nodes<'p>(_: &Cx<'p>, kinds: Term<'p>) -> Bif<Vec<Atom>> {
    let kinds = kinds.as_atom().map(|kind| vec![kind]).or_else(|| Vec::from_term(kinds));
    let mut includes_this = false;
    for kind in kinds.or_badarg()? {
        match kind.name() {
            "this" | "known" => includes_this = true,
            "visible" | "hidden" | "connected" => {}
            _ => return Err(Stop::BADARG),
        }
    }
    Ok(includes_this.then(remote::node_name).into_iter().collect())
}

fn nodes_with_details<'p>(
    cx: &Cx<'p>,
    kinds: Term<'p>,
    wanted: beamc_term::Map<'p>,
) -> Bif<Term<'p>> {
    let mut details = Vec::new();
    for (key, is_wanted) in wanted.iter() {
        let value = match key.as_atom().map(Atom::name) {
            Some("connection_id") => atom!("undefined"),
            Some("node_type") => atom!("this"),
            _ => return Err(Stop::BADARG),
        };
        details.extend(is_wanted.as_bool().or_badarg()?.then_some((key, value.term())));
    }
    let details = cx.map(details);
    Ok(cx.list(nodes(cx, kinds)?.into_iter().map(|node| (node, details))))
}
