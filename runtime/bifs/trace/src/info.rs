//! `trace_info`: what a session has set, and which sessions have set anything.

use std::sync::Arc;

use beamc_bifs_code::probes;
use beamc_term::{Atom, Heap, Term, atom};
use beamc_trace::function::{self, Function, Patterns, Scope};
use beamc_trace::{Filter, Flags, Session, Settings, Specification, Tracer, tracee};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Peer, Stop, remote};

use crate::{flags, monitor, sessions};

beamc_vm::natives! {
    "erlang" { "trace_info"/2 => |cx: &_, what, item| info(cx, &Session::legacy(), what, item) }
    "erts_internal" { "trace_info"/3 => info_in }
}

const UNDEFINED: Term<'static> = atom!("undefined").term();

fn info_in<'p>(cx: &Cx<'p>, session: Term<'p>, what: Term<'p>, item: Term<'p>) -> Bif<Term<'p>> {
    match session == atom!("any") {
        true => sessions_tracing(cx, what, item),
        false => info(cx, &*sessions::named(cx, session, true)?, what, item),
    }
}

/// `None` for a process or port that no longer exists.
fn tracee<'p>(cx: &Cx<'p>, what: Term<'p>) -> Bif<Option<Peer>> {
    match Peer::from_term(what) {
        Some(peer) => Ok(Some(peer).filter(|&peer| flags::is_alive(peer))),
        None if what.is_pid() && what.node_name() == Some(remote::node_name()) => Ok(None),
        None => Err(cx.badarg_because(atom!("badopt"))),
    }
}

/// `None` if the function does not exist, and `Some(None)` if it has never had a pattern.
fn function(what: Term<'_>) -> Bif<Option<Option<&'static Function>>> {
    let (module, name, arity) = <(Atom, Atom, i64)>::from_term(what).or_badarg()?;
    let find = |name| {
        let exists = probes::outline(module)?.functions.iter().any(|it| it.name == name);
        exists.then(|| function::find(module, name))
    };
    Ok(u8::try_from(arity).ok().and_then(|arity| find((name, arity))))
}

fn info<'p>(cx: &Cx<'p>, session: &Session, what: Term<'p>, item: Term<'p>) -> Bif<Term<'p>> {
    let (heap, name) = (cx.heap(), item.as_atom().map_or("", Atom::name));
    let default =
        |setting: Option<(Tracer, Flags)>| setting.filter(|(tracer, _)| tracer.is_alive());
    let value = match what.as_atom().map(Atom::name) {
        Some("system") if name == "all" => {
            return Ok(cx.make((what, monitor::options(cx, session))));
        }
        Some("send") if name == "match_spec" => Some(filter(heap, &session.settings().send)),
        Some("receive") if name == "match_spec" => Some(filter(heap, &session.settings().receive)),
        Some("send" | "receive") => None,
        Some("on_load") => pattern_item(heap, &session.settings().on_load, name, true),
        Some("new" | "new_processes") => {
            flag_item(heap, default(session.settings().new_processes), name)
        }
        Some("new_ports") => flag_item(heap, default(session.settings().new_ports), name),
        None if what.as_tuple().is_some() => {
            let found = function(what)?;
            let patterns =
                found.flatten().map(|function| function.patterns(session)).unwrap_or_default();
            pattern_item(heap, &patterns, name, false)
                .map(|value| if found.is_some() { value } else { UNDEFINED })
        }
        _ => match tracee(cx, what)? {
            Some(peer) => flag_item(heap, tracee::get(peer, session), name),
            None => return flag_item(heap, None, name).map(|_| UNDEFINED).or_badarg(),
        },
    };
    Ok(cx.make((item, value.or_badarg()?)))
}

fn filter<'h>(heap: &'h Heap, filter: &Filter) -> Term<'h> {
    match filter {
        Filter::All => Term::TRUE,
        Filter::None => Term::FALSE,
        Filter::Matching(specification) => heap.copy(specification.source()),
    }
}

fn flag_item<'h>(heap: &'h Heap, setting: Option<(Tracer, Flags)>, item: &str) -> Option<Term<'h>> {
    match item {
        "flags" => Some(heap.list(setting.into_iter().flat_map(|(_, flags)| flags.names()))),
        "tracer" => Some(setting.map_or(Term::NIL, |(tracer, _)| tracer.term())),
        _ => None,
    }
}

/// The counters of a template say only that they exist.
fn pattern_item<'h>(
    heap: &'h Heap,
    patterns: &Patterns,
    item: &str,
    is_template: bool,
) -> Option<Term<'h>> {
    let source = |specification: &Option<Specification>| {
        specification.as_ref().map_or(Term::NIL, |specification| heap.copy(specification.source()))
    };
    let counted = |value: Term<'h>| if is_template { Term::TRUE } else { value };
    let value = match item {
        "traced" => patterns.calls.as_ref().map(|(scope, _)| match scope {
            Scope::Global => atom!("global").term(),
            Scope::Local => atom!("local").term(),
        }),
        "match_spec" => patterns.calls.as_ref().map(|(_, specification)| source(specification)),
        "meta" => {
            patterns.meta.as_ref().map(|(by, _)| if by.is_alive() { by.term() } else { Term::NIL })
        }
        "meta_match_spec" => patterns.meta.as_ref().map(|(_, specification)| source(specification)),
        "call_count" => patterns.count.as_ref().map(|counter| counted(heap.make(counter.calls()))),
        "call_memory" => patterns.memory.as_ref().map(|tally| counted(heap.make(tally.rows()))),
        "call_time" => patterns.time.as_ref().map(|tally| {
            let row = |(pid, calls, time): (_, u64, u64)| {
                (pid, calls, time / 1_000_000_000, time / 1000 % 1_000_000)
            };
            counted(heap.list(tally.rows().into_iter().map(row)))
        }),
        "all" => (!patterns.is_empty()).then(|| {
            let items = [
                atom!("traced"),
                atom!("match_spec"),
                atom!("meta"),
                atom!("meta_match_spec"),
                atom!("call_memory"),
                atom!("call_time"),
                atom!("call_count"),
            ];
            let is_listed =
                |item: &Atom| !is_template || !matches!(item.name(), "call_memory" | "call_time");
            let pair =
                |item: Atom| Some((item, pattern_item(heap, patterns, item.name(), is_template)?));
            heap.list(items.into_iter().filter(is_listed).filter_map(pair))
        }),
        _ => return None,
    };
    Some(value.unwrap_or(Term::FALSE))
}

/// `trace:session_info/1`.
fn sessions_tracing<'p>(cx: &Cx<'p>, what: Term<'p>, item: Term<'p>) -> Bif<Term<'p>> {
    if item != atom!("session") {
        return Err(Stop::BADARG);
    }
    let having = |has: fn(&Settings) -> bool| {
        Session::all().into_iter().filter(|it| has(&it.settings())).collect()
    };
    let sessions: Vec<Arc<Session>> = match what.as_atom().map(Atom::name) {
        Some("any") => Session::all(),
        Some("on_load") => having(|settings| !settings.on_load.is_empty()),
        Some("send") => having(|settings| !matches!(settings.send, Filter::None)),
        Some("receive") => having(|settings| !matches!(settings.receive, Filter::None)),
        Some("new" | "new_processes") => having(|settings| settings.new_processes.is_some()),
        Some("new_ports") => having(|settings| settings.new_ports.is_some()),
        None if what.as_tuple().is_some() => {
            let Some(function) = function(what)? else { return Ok(cx.make((item, UNDEFINED))) };
            function
                .map(Function::watches)
                .unwrap_or_default()
                .iter()
                .map(|(by, _)| by.clone())
                .collect()
        }
        _ => {
            let Some(peer) = tracee(cx, what)? else { return Ok(UNDEFINED) };
            tracee::attachments(peer).iter().map(|it| it.session.clone()).collect()
        }
    };
    Ok(cx.make((item, cx.list(sessions.iter().rev().map(|session| session.weak_name(cx.heap()))))))
}
