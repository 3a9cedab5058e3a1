//! `system_monitor` and `system_profile`.

use std::sync::Arc;

use beamc_term::{Atom, Heap, Term, atom};
use beamc_trace::profile::{self, Profile};
use beamc_trace::{Flags, Session, Tracer};
use beamc_vm::system_monitor::{self, Thresholds};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Peer, Stop};

use crate::sessions;

beamc_vm::natives! {
    "erlang" {
        "system_profile"/0 => current_profile,
        "system_profile"/2 => replace_profile,
    }
    // Later releases define these in Erlang.
    "erlang" {
        "system_monitor"/0 => |cx: &_| current(cx, LEGACY),
        "system_monitor"/1 => restore,
        "system_monitor"/2 => |cx: &_, pid, list| replace(cx, LEGACY, pid, list),
    }
    "erts_internal" {
        "system_monitor"/1 => current,
        "system_monitor"/3 => replace,
    }
}

const SMALLEST_LARGE_HEAP: usize = 16 << 10;
const LEGACY: Term<'static> = atom!("legacy").term();
const UNDEFINED: Term<'static> = atom!("undefined").term();

fn session<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<Arc<Session>> {
    if term == LEGACY { Ok(Session::legacy()) } else { sessions::named(cx, term, false) }
}

pub fn options<'h>(heap: &'h Heap, session: &Session) -> Term<'h> {
    let thresholds = system_monitor::get(session.id).map(|(_, it)| it).unwrap_or_default();
    let options = [
        thresholds.busy_distribution_port.then_some(atom!("busy_dist_port").term()),
        thresholds.busy_port.then_some(atom!("busy_port").term()),
        thresholds.large_heap.map(|words| heap.make((atom!("large_heap"), words))),
        thresholds.long_slice.map(|time| heap.make((atom!("long_schedule"), time))),
        thresholds.long_collection.map(|time| heap.make((atom!("long_gc"), time))),
        thresholds.long_queue.map(|lengths| heap.make((atom!("long_message_queue"), lengths))),
    ];
    heap.list(options.into_iter().flatten())
}

fn current<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    let session = session(cx, name)?;
    Ok(system_monitor::get(session.id)
        .map_or(UNDEFINED, |(pid, _)| cx.make((pid, options(cx, &session)))))
}

/// A session with a tracer of its own changes one threshold at a time, and tells that tracer.
fn replace<'p>(cx: &Cx<'p>, name: Term<'p>, pid: Term<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let session = session(cx, name)?;
    let (pid, before, result) = match session.tracer {
        Some(Tracer(Peer::Process(tracer))) if pid == atom!("session") => {
            (Some(tracer), system_monitor::get(session.id).map(|(_, it)| it), atom!("ok").term())
        }
        None if list.is_list() && (pid == UNDEFINED || list.is_nil()) => {
            (None, None, current(cx, name)?)
        }
        None => (
            Some(pid.as_pid().filter(|&pid| beamc_vm::is_alive(pid)).or_badarg()?),
            None,
            current(cx, name)?,
        ),
        Some(_) => return Err(Stop::BADARG),
    };
    let thresholds =
        pid.map(|_| changed(before.unwrap_or_default(), list).or_badarg()).transpose()?;
    system_monitor::set(session.id, pid.zip(thresholds.filter(|it| *it != Thresholds::default())));
    Ok(result)
}

fn restore<'p>(cx: &Cx<'p>, settings: Term<'p>) -> Bif<Term<'p>> {
    let off = (settings == UNDEFINED).then_some([settings, Term::NIL]);
    let [pid, list] = off.or(settings.as_array()).or_badarg()?;
    replace(cx, LEGACY, pid, list)
}

fn changed(mut all: Thresholds, list: Term<'_>) -> Option<Thresholds> {
    for option in list.try_items() {
        let option = option.ok()?;
        let (name, value) =
            <(Atom, Term)>::from_term(option).or(option.as_atom().map(|it| (it, Term::TRUE)))?;
        let is_off = value == Term::FALSE;
        let at_least = |least: usize| {
            if is_off { Some(None) } else { Some(Some(usize::from_term(value)?.max(least))) }
        };
        match name.name() {
            "long_gc" => all.long_collection = at_least(1)?.map(|time| time as u64),
            "long_schedule" => all.long_slice = at_least(1)?.map(|time| time as u64),
            "large_heap" => all.large_heap = at_least(SMALLEST_LARGE_HEAP)?,
            "long_message_queue" if is_off => all.long_queue = None,
            "long_message_queue" => {
                all.long_queue =
                    Some(<(usize, usize)>::from_term(value).filter(|(short, long)| short < long)?);
            }
            "busy_port" => all.busy_port = value.as_bool()?,
            "busy_dist_port" => all.busy_distribution_port = value.as_bool()?,
            _ => return None,
        }
    }
    Some(all)
}

/// In the order in which they are listed.
const PROFILE_OPTIONS: [Atom; 4] =
    [atom!("scheduler"), atom!("runnable_procs"), atom!("runnable_ports"), atom!("exclusive")];

fn current_profile<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(profile::get().map_or(UNDEFINED, |it| cx.make((it.profiler.term(), it.options))))
}

fn replace_profile<'p>(cx: &Cx<'p>, profiler: Term<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let previous = current_profile(cx)?;
    if profiler == UNDEFINED || list.is_nil() {
        profile::set(None);
        return Ok(previous);
    }
    let profiler = Peer::from_term(profiler).map(Tracer).filter(|it| it.is_alive()).or_badarg()?;
    let (given, mut time) = (Vec::<Atom>::from_term(list).or_badarg()?, Flags::TIMESTAMP);
    for &option in given.iter().filter(|option| !PROFILE_OPTIONS.contains(option)) {
        time = Flags::named(option)
            .filter(|&flag| flag - Flags::ANY_TIME == Flags::NONE)
            .or_badarg()?;
    }
    let options = PROFILE_OPTIONS.into_iter().filter(|option| given.contains(option)).collect();
    profile::set(Some(Profile { profiler, options, time }));
    Ok(previous)
}
