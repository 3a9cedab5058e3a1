//! `trace_pattern`: which calls, sends and receives are reported.

use std::sync::Arc;

use beamc_ets::match_spec::{Compiled, Dialect};
use beamc_term::{Atom, Term, atom};
use beamc_trace::function::{Action, Change};
use beamc_trace::{Filter, Session, Tracer};
use beamc_vm::{Bif, Cx, Stop, logger};

use crate::sessions;
use crate::watching::{self, Selection};

beamc_vm::natives! {
    "erts_internal" {
        "trace_pattern"/3 => |cx: &_, what, pattern, list| set(cx, &Session::legacy(), what, pattern, list),
        "trace_pattern"/4 => |cx: &_, session, what, pattern, list| {
            set(cx, &sessions::named(cx, session, false)?, what, pattern, list)
        },
    }
}

fn parse_flags(cx: &Cx<'_>, session: &Session, list: Term<'_>) -> Option<Change> {
    let (mut change, mut is_global) = (Change::default(), false);
    for flag in list.try_items() {
        let flag = flag.ok()?;
        match flag.as_atom().map(Atom::name) {
            Some("global") => is_global = true,
            Some("local") => change.local = true,
            Some("meta") => {
                change.meta = change.meta.or(session.tracer).or(Some(Tracer(cx.pid().into())))
            }
            Some("call_count") => change.count = true,
            Some("call_time") => change.time = true,
            Some("call_memory") => change.memory = true,
            None if session.tracer.is_none() => {
                change.meta = Some(Tracer::from_option(atom!("meta"), flag)?)
            }
            _ => return None,
        }
    }
    (!is_global || change.is_global()).then_some(change)
}

fn set<'p>(
    cx: &Cx<'p>,
    session: &Arc<Session>,
    what: Term<'p>,
    pattern: Term<'p>,
    list: Term<'p>,
) -> Bif<usize> {
    let mut change =
        parse_flags(cx, session, list).ok_or_else(|| cx.badarg_because(atom!("badopt")))?;
    let dialect = match what.as_atom().map(Atom::name) {
        Some("send") => Dialect::Send,
        Some("receive") => Dialect::Receive,
        _ => Dialect::Call,
    };
    match pattern.as_atom().map(Atom::name) {
        Some("false") => change.action = Action::Clear,
        Some("pause") => change.action = Action::Pause,
        Some("restart") => change.action = Action::Restart,
        _ if pattern.is_nil() || pattern == Term::TRUE => {}
        _ => match Compiled::in_dialect(pattern, dialect) {
            Ok(compiled) => change.specification = Some(Arc::new(compiled)),
            Err(rejection) if rejection.too_deep => return Err(Stop::SYSTEM_LIMIT),
            Err(_) => return Err(cx.badarg_because(atom!("match_spec"))),
        },
    }
    if change.specification.is_some()
        && change.is_counting()
        && !change.local
        && change.meta.is_none()
    {
        return Err(cx.badarg_because(atom!("call_count")));
    }
    let invalid = || cx.badarg_because(atom!("none"));
    if dialect != Dialect::Call {
        let filter = match change.action {
            Action::Set if list.is_nil() => {
                change.specification.map_or(Filter::All, Filter::Matching)
            }
            Action::Clear if list.is_nil() => Filter::None,
            _ => return Err(invalid()),
        };
        session.change_settings(|settings| match dialect {
            Dialect::Send => settings.send = filter,
            _ => settings.receive = filter,
        });
        return Ok(1);
    }
    if what == atom!("on_load") {
        watching::follow_loading();
        session.change_settings(|settings| settings.on_load.apply(&change, true));
        return Ok(0);
    }
    let selection = Selection::parse(what).ok_or_else(invalid)?;
    let count = watching::change(session, selection, &change)
        .map_err(|module| refuse_sealed(cx, module))?;
    // The caller may have been asked to leave the machine code that it is in.
    if cx.process().handle_light_signals() { Ok(count) } else { Err(cx.give_way(count)) }
}

fn refuse_sealed(cx: &Cx<'_>, module: Atom) -> Stop {
    let name = module.name();
    let text = format!(
        "Module {name} is sealed in this executable, so its calls cannot be traced. \
         Build with `--unseal {name}` to allow that.\n"
    );
    logger::report(cx.process(), "~ts", &[cx.string(&text)]);
    cx.error((atom!("sealed"), module, cx.string(&format!("build with --unseal {name}"))))
}
