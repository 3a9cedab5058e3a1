//! Pids, ports, references and funs to and from text.

use beamc_term::{ExternalPid, ExternalPort, ExternalReference, Node, Term};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

use crate::text;

natives! {
    "erlang" {
        "pid_to_list"/1 => pid_to_list,
        "port_to_list"/1 => port_to_list,
        "ref_to_list"/1 => ref_to_list,
        "fun_to_list"/1 => fun_to_list,
        "list_to_pid"/1 => list_to_pid,
        "list_to_port"/1 => list_to_port,
        "list_to_ref"/1 => list_to_ref,
    }
}

fn to_list<'p>(cx: &Cx<'p>, term: Term<'p>, has_right_type: bool) -> Bif<Term<'p>> {
    has_right_type.then(|| cx.heap().string(&term.to_string())).or_badarg()
}

fn pid_to_list<'p>(cx: &Cx<'p>, pid: Term<'p>) -> Bif<Term<'p>> {
    to_list(cx, pid, pid.is_pid())
}

fn port_to_list<'p>(cx: &Cx<'p>, port: Term<'p>) -> Bif<Term<'p>> {
    to_list(cx, port, port.is_port())
}

fn ref_to_list<'p>(cx: &Cx<'p>, reference: Term<'p>) -> Bif<Term<'p>> {
    to_list(cx, reference, reference.is_reference())
}

fn fun_to_list<'p>(cx: &Cx<'p>, fun: Term<'p>) -> Bif<Term<'p>> {
    to_list(cx, fun, fun.as_fun().is_some())
}

/// Reads `prefix`, the number of a node, further numbers each after a dot, and `>`.
fn parse<T: std::str::FromStr>(list: Term<'_>, prefix: &str) -> Option<(Node, Vec<T>)> {
    let text = text::latin1(list)?;
    let inside = str::from_utf8(&text).ok()?.strip_prefix(prefix)?.strip_suffix('>')?;
    let (node, numbers) = inside.split_once('.').filter(|_| !inside.contains('+'))?;
    let numbers = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    Some((Node::from_printed_number(node.parse().ok()?)?, numbers))
}

fn list_to_pid<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let (node, numbers) = parse(list, "<").or_badarg()?;
    let [id, serial] = numbers.try_into().or_badarg()?;
    cx.heap().any_pid(ExternalPid { node, id, serial }).or_badarg()
}

fn list_to_port<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let (node, numbers) = parse(list, "#Port<").or_badarg()?;
    let [id] = numbers.try_into().or_badarg()?;
    cx.heap().any_port(ExternalPort { node, id }).or_badarg()
}

fn list_to_ref<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    const MOST_NUMBERS: usize = 5;
    let parsed = parse(list, "#Ref<").filter(|(_, numbers)| numbers.len() <= MOST_NUMBERS);
    let (node, mut numbers) = parsed.or_badarg()?;
    numbers.reverse();
    cx.heap().any_reference(ExternalReference { node, numbers: &numbers }).or_badarg()
}
