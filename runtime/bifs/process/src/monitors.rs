//! Monitors and aliases.

use beamc_term::{Atom, OwnedTerm, Reference, Term, View, atom};
use beamc_vm::process::{Alias, AliasEnd, Monitor, Monitored};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Peer, Stop, names, remote};

use crate::options::{self, set};

beamc_vm::natives! {
    "erlang" {
        "alias"/1 => alias,
        "demonitor"/1 => demonitor,
        "demonitor"/2 => demonitor_with_options,
        "monitor"/2 => monitor,
        "monitor"/3 => monitor_with_options,
        "unalias"/1 => unalias,
    }
}

fn alias<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Reference> {
    let mut alias = Alias { end: AliasEnd::Nothing, accepts_priority: false };
    let parsed = options::each(list, |option| match option {
        ("explicit_unalias", None) => set(&mut alias.end, AliasEnd::Nothing),
        ("reply", None) => set(&mut alias.end, AliasEnd::Reply),
        ("priority", None) => set(&mut alias.accepts_priority, true),
        _ => None,
    });
    parsed.or_badarg().map(|()| cx.process().alias(alias))
}

fn unalias<'p>(cx: &Cx<'p>, alias: Term<'p>) -> Bif<bool> {
    if !alias.is_reference() {
        return Err(Stop::BADARG);
    }
    Ok(alias.as_reference().is_some_and(|alias| cx.process().unalias(alias.id)))
}

/// The options of `monitor/3`. The monitor's target is left to be set.
#[inline]
pub fn parse_options(list: Term<'_>) -> Option<(Monitor, Option<Alias>)> {
    let mut monitor = Monitor::of(Monitored::NoProcess);
    let mut alias = None;
    for option in list.try_items() {
        let option = option.ok()?;
        match option.as_array() {
            Some([key, end]) if key == atom!("alias") => {
                alias = Some(Alias { end: alias_end(end)?, accepts_priority: false });
            }
            Some([key, tag]) if key == atom!("tag") => monitor.tag = Some(OwnedTerm::lasting(tag)),
            None if option == atom!("priority") => monitor.has_priority = true,
            _ => return None,
        }
    }
    Some((monitor, alias))
}

#[inline]
fn alias_end(name: Term<'_>) -> Option<AliasEnd> {
    let ends = [
        (atom!("demonitor"), AliasEnd::Demonitor),
        (atom!("reply_demonitor"), AliasEnd::ReplyOrDemonitor),
        (atom!("explicit_unalias"), AliasEnd::Nothing),
    ];
    ends.into_iter().find(|(atom, _)| name == *atom).map(|(_, end)| end)
}

fn monitor<'p>(cx: &Cx<'p>, kind: Term<'p>, item: Term<'p>) -> Bif<Reference> {
    monitor_with_options(cx, kind, item, Term::NIL)
}

fn monitor_with_options<'p>(
    cx: &Cx<'p>,
    kind: Term<'p>,
    item: Term<'p>,
    list: Term<'p>,
) -> Bif<Reference> {
    let (mut monitor, alias) =
        parse_options(list).ok_or_else(|| cx.badarg_because(atom!("badopt")))?;
    let is_process = kind == atom!("process");
    if kind == atom!("time_offset") {
        monitor.target =
            (item == atom!("clock_service")).then_some(Monitored::TimeOffset).or_badarg()?;
    } else if !is_process && kind != atom!("port") {
        return Err(cx.badarg_because(atom!("badtype")));
    } else if let Some(peer) = Peer::from_term(item) {
        if matches!(peer, Peer::Process(_)) != is_process {
            return Err(Stop::BADARG);
        }
        monitor.target = Monitored::Peer(peer);
    } else if let Some(name) = local_name(item) {
        monitor.name = Some(name);
        monitor.target = match names::whereis(name) {
            Some(peer) if matches!(peer, Peer::Process(_)) == is_process => Monitored::Peer(peer),
            _ if is_process => Monitored::NoProcess,
            _ => Monitored::NoPort,
        };
    } else {
        return monitor_elsewhere(cx, kind, item, monitor, alias);
    }
    Ok(cx.process().monitor(monitor, alias))
}

fn local_name(item: Term<'_>) -> Option<Atom> {
    match <(Atom, Atom)>::from_term(item) {
        Some((name, node)) => (node == remote::node_name()).then_some(name),
        None => item.as_atom(),
    }
}

/// A target on another node, or on an earlier incarnation of this one.
#[cold]
fn monitor_elsewhere<'p>(
    cx: &Cx<'p>,
    kind: Term<'p>,
    item: Term<'p>,
    monitor: Monitor,
    alias: Option<Alias>,
) -> Bif<Reference> {
    let is_process = kind == atom!("process");
    let node = match item.view() {
        View::ExternalPid(pid) if is_process => pid.node.name,
        View::ExternalPort(port) if !is_process => port.node.name,
        _ if is_process && remote::is_alive() => <(Atom, Atom)>::from_term(item).or_badarg()?.1,
        _ => return Err(Stop::BADARG),
    };
    if node == remote::node_name() {
        Ok(cx.fail_monitor(monitor, alias, kind.as_atom().or_badarg()?, item, atom!("noproc")))
    } else if is_process {
        remote::get().monitor(cx, item, monitor, alias)
    } else {
        Err(Stop::BADARG)
    }
}

fn demonitor<'p>(cx: &Cx<'p>, reference: Term<'p>) -> Bif<bool> {
    demonitor_with_options(cx, reference, Term::NIL)
}

fn demonitor_with_options<'p>(cx: &Cx<'p>, reference: Term<'p>, list: Term<'p>) -> Bif<bool> {
    let (mut flush, mut info) = (false, false);
    for option in list.try_items() {
        match option? {
            option if option == atom!("flush") => flush = true,
            option if option == atom!("info") => info = true,
            _ => return Err(Stop::BADARG),
        }
    }
    let target = match reference.view() {
        View::Reference(reference) => cx.process().demonitor(reference.id),
        View::ExternalReference(old) if old.node.name == remote::node_name() => None,
        _ => return Err(Stop::BADARG),
    };
    let result = target.is_some() || !info;
    let may_have_several = target == Some(Monitored::TimeOffset);
    if flush && (target.is_none() || may_have_several) {
        let arguments = [reference, may_have_several.into(), result.into()];
        return Err(cx.call(atom!("erts_internal"), atom!("flush_monitor_messages"), &arguments));
    }
    Ok(result)
}
