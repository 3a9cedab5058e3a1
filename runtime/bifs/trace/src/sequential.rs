//! `seq_trace`, and the tags of dynamic tracing, which this runtime does not have.

use beamc_term::{Atom, Term, atom};
use beamc_trace::sequential;
use beamc_vm::{Bif, Cx, OrBadarg};

beamc_vm::natives! {
    "erlang" {
        "seq_trace"/2 => set,
        "seq_trace_info"/1 => get,
        "seq_trace_print"/1 => |cx: &Cx, text| Ok(sequential::print(cx.process(), None, text)),
        "seq_trace_print"/2 => |cx: &Cx, label, text| Ok(sequential::print(cx.process(), Some(label), text)),
    }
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
}

fn set<'p>(cx: &Cx<'p>, part: Atom, value: Term<'p>) -> Bif<Term<'p>> {
    sequential::set(cx.process(), part, value, cx.heap()).or_badarg()
}

fn get<'p>(cx: &Cx<'p>, part: Atom) -> Bif<Term<'p>> {
    sequential::get(cx.process(), part, cx.heap()).or_badarg()
}

fn unchanged<'p>(_: &Cx<'p>, data: Term<'p>) -> Bif<Term<'p>> {
    Ok(data)
}
