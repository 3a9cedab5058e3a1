//! Setting trace flags on processes and ports, and waiting for their trace messages.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use beamc_term::{Pid, Reference, Term, atom};
use beamc_trace::{FlagList, Flags, Session, Tracer, USES_PROCESSOR_TIME, tracee};
use beamc_vm::process::table;
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Peer, Stop, logger, ports};

use crate::sessions;

beamc_vm::natives! {
    "erlang" { "trace_delivered"/1 => delivered }
    "erts_internal" {
        "trace"/3 => |cx: &_, tracees, is_on, list| trace(cx, &Session::legacy(), tracees, is_on, list),
        "trace"/4 => |cx: &_, session, tracees, is_on, list| {
            trace(cx, &sessions::named(cx, session, false)?, tracees, is_on, list)
        },
    }
}

type Setting = Option<(Tracer, Flags)>;

pub fn is_alive(peer: Peer) -> bool {
    match peer {
        Peer::Process(pid) => beamc_vm::is_alive(pid),
        Peer::Port(port) => ports::is_alive(port),
    }
}

/// Adds `flags` if there is a `tracer`, and otherwise removes them.
fn changed(old: Setting, tracer: Option<Tracer>, flags: Flags) -> Setting {
    let old = old.filter(|(tracer, _)| tracer.is_alive());
    let new = match tracer {
        Some(tracer) => Some((tracer, old.map_or(flags, |(_, old)| old | flags))),
        None => old.map(|(tracer, old)| (tracer, old - flags)),
    };
    new.filter(|&(_, flags)| flags != Flags::NONE)
}

/// False if the tracee has another tracer in this session.
fn change(peer: Peer, session: &Arc<Session>, tracer: Option<Tracer>, flags: Flags) -> bool {
    let mut is_taken = false;
    tracee::change(peer, session, |old| {
        is_taken = old.zip(tracer).is_some_and(|((old, _), new)| old != new);
        if is_taken { old } else { changed(old, tracer, flags) }
    });
    !is_taken
}

fn trace<'p>(
    cx: &Cx<'p>,
    session: &Arc<Session>,
    tracees: Term<'p>,
    is_on: Term<'p>,
    list: Term<'p>,
) -> Bif<usize> {
    let FlagList { flags, tracer, has_processor_time } =
        FlagList::parse(list, session).ok_or_else(|| cx.badarg_because(atom!("badopt")))?;
    let is_on = is_on.as_bool().or_badarg()?;
    let tracer = is_on.then(|| tracer.or(session.tracer).unwrap_or(Tracer(cx.pid().into())));
    if has_processor_time {
        (tracees == atom!("all")).then(|| USES_PROCESSOR_TIME.store(is_on, Relaxed)).or_badarg()?;
    }
    // Signals that have reached the caller belong to the time before.
    cx.process().handle_light_signals();
    if let Some(peer) = Peer::from_term(tracees).filter(|&peer| is_alive(peer)) {
        if !change(peer, session, tracer, flags) {
            logger::report(cx.process(), "** can only have one tracer per process~n", &[]);
            return Err(Stop::BADARG);
        }
        return Ok(1);
    }
    let (age, kind) = match tracees.as_atom().or_badarg()?.name() {
        "all" => ("", ""),
        age @ ("existing" | "new") => (age, ""),
        kind @ ("processes" | "ports") => ("", kind),
        both => both.split_once('_').or_badarg()?,
    };
    if !matches!((age, kind), ("" | "existing" | "new", "" | "processes" | "ports")) {
        return Err(Stop::BADARG);
    }
    let for_processes = if kind == "ports" { Flags::NONE } else { flags.for_processes() };
    let for_ports = if kind == "processes" { Flags::NONE } else { flags.for_ports() };
    if age != "existing" {
        session.change_settings(|settings| {
            settings.new_processes = changed(settings.new_processes, tracer, for_processes);
            settings.new_ports = changed(settings.new_ports, tracer, for_ports);
        });
    }
    let mut existing: Vec<Peer> = Vec::new();
    if age != "new" && for_processes != Flags::NONE {
        existing.extend(table::pids().map(Peer::from));
    }
    if age != "new" && for_ports != Flags::NONE {
        existing.extend(beamc_ports::all().into_iter().map(Peer::from));
    }
    cx.charge(existing.len() * 10);
    Ok(existing.into_iter().filter(|&peer| change(peer, session, tracer, flags)).count())
}

/// Sends its answer when the last tracee has handled the signals before it, and let go.
struct Receipt {
    asker: Pid,
    about: Term<'static>,
    reference: Reference,
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let Receipt { asker, about, reference } = *self;
        beamc_trace::after_delivery(move || {
            beamc_vm::send_with(asker, |heap| {
                heap.make((atom!("trace_delivered"), about, reference))
            });
        });
    }
}

fn delivered<'p>(cx: &Cx<'p>, about: Term<'p>) -> Bif<Reference> {
    let tracees = match about.as_pid() {
        Some(pid) => vec![pid.into()],
        None => (about == atom!("all")).then(tracee::all).or_badarg()?,
    };
    let (about, reference) = (about.as_immediate().or_badarg()?, Reference::unique());
    let receipt = Arc::new(Receipt { asker: cx.pid(), about, reference });
    cx.process().handle_light_signals();
    for pid in
        tracees.into_iter().filter_map(|peer| peer.term().as_pid()).filter(|&pid| pid != cx.pid())
    {
        let receipt = receipt.clone();
        beamc_vm::visit(pid, move |_| drop(receipt));
    }
    Ok(reference)
}
