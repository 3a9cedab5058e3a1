//! What ordinary code asks about tracing, answered for a system in which nothing can be traced.

use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, Stop};

beamc_vm::natives! {
    // These do the same on a BEAM that was built without dynamic trace probes.
    "erlang" {
        "dt_append_vm_tag_data"/1 => unchanged,
        "dt_get_tag"/0 => |_: &_| Ok(atom!("undefined")),
        "dt_get_tag_data"/0 => |_: &_| Ok(atom!("undefined")),
        "dt_prepend_vm_tag_data"/1 => unchanged,
        "dt_put_tag"/1 => |_: &_, _: Term| Ok(atom!("undefined")),
        "dt_restore_tag"/1 => |_: &_, _: Term| Ok(true),
        "dt_spread_tag"/1 => |_: &_, _: Term| Ok(true),
    }
    "erlang" {
        "seq_trace"/2 => set_token,
        "seq_trace_info"/1 => token_info,
        "seq_trace_print"/1 => |_: &_, _: Term| Ok(false),
        "seq_trace_print"/2 => |_: &_, _: Term, _: Term| Ok(false),
        "system_profile"/0 => |_: &_| Ok(atom!("undefined")),
    }
    "erts_internal" { "trace_info"/3 => sessions }
}

/// `trace:session_info/1`. No session can be created, so there is none to ask about either.
fn sessions<'p>(cx: &Cx<'p>, session: Term<'p>, _of: Term<'p>, item: Atom) -> Bif<Term<'p>> {
    match session == atom!("any") && item == atom!("session") {
        true => Ok(cx.make((item, Term::NIL))),
        false => Err(Stop::BADARG),
    }
}

fn unchanged<'p>(_: &Cx<'p>, data: Term<'p>) -> Bif<Term<'p>> {
    Ok(data)
}

/// A token can only be cleared.
fn set_token<'p>(_: &Cx<'p>, part: Atom, value: Term<'p>) -> Bif<Term<'p>> {
    match part == atom!("sequential_trace_token") && value.is_nil() {
        true => Ok(Term::NIL),
        false => Err(Stop::error(atom!("notsup"))),
    }
}

fn token_info<'p>(cx: &Cx<'p>, part: Atom) -> Bif<Term<'p>> {
    match part.name() {
        "label" | "serial" => Ok(Term::NIL),
        "send"
        | "receive"
        | "print"
        | "timestamp"
        | "monotonic_timestamp"
        | "strict_monotonic_timestamp" => Ok(cx.make((part, false))),
        _ => Err(Stop::BADARG),
    }
}
