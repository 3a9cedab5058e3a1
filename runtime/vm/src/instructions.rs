//! The instruction natives for receiving, dynamic calls and caught exceptions.

use beamc_term::{Atom, Term, atom};

use crate::tracing::Event;
use crate::{Bif, Class, Cx, Stop, code, trace};

crate::instructions! {
    "build_stacktrace" => build_stacktrace,
    "caught_value" => caught_value,
    "resolve" => resolve,
    "apply_raises" => apply_raises,
    "receive_peek" => receive_peek,
    "receive_next" => receive_next,
    "receive_remove" => receive_remove,
    "receive_timer" => receive_timer,
    "receive_timeout" => receive_timeout,
    "marker_reserve" => marker_reserve,
    "marker_bind" => marker_bind,
    "marker_clear" => marker_clear,
    "marker_use" => marker_use,
}

fn build_stacktrace<'p>(cx: &Cx<'p>, raw_trace: Term<'p>) -> Bif<Term<'p>> {
    Ok(trace::expand(cx.process(), raw_trace))
}

fn caught_value<'p>(cx: &Cx<'p>, class: Class, reason: Term<'p>, raw: Term<'p>) -> Bif<Term<'p>> {
    Ok(match class {
        Class::Throw => reason,
        Class::Exit => cx.make((atom!("EXIT"), reason)),
        Class::Error => cx.make((atom!("EXIT"), (reason, trace::expand(cx.process(), raw)))),
    })
}

/// It fails for a BIF that only raises, too. The caller then keeps its frame, and calls `apply/3`.
fn resolve(_: &Cx<'_>, module: Atom, function: Atom, arity: u8) -> Bif<Term<'static>> {
    if module == atom!("erlang") && only_raises(function, arity.into()) {
        return Err(Stop::BADARG);
    }
    Ok(code::fun_of(code::export_or_stub(module, function, arity)))
}

/// The functions of `erlang` whose caller BEAM shows in the trace, even after a tail call.
fn only_raises(function: Atom, arity: usize) -> bool {
    match arity {
        1 => [atom!("error"), atom!("exit"), atom!("throw")].contains(&function),
        2 | 3 => function == atom!("error"),
        _ => false,
    }
}

/// Whether `apply/3` would call such a function, perhaps through more calls of itself.
#[inline]
pub fn is_raising_apply<'p>(
    mut module: Term<'p>,
    mut function: Term<'p>,
    mut arguments: Term<'p>,
) -> bool {
    while module == atom!("erlang") {
        let (Some(name), Some(arity)) = (function.as_atom(), arguments.list_length()) else {
            return false;
        };
        if (name, arity) != (atom!("apply"), 3) {
            return only_raises(name, arity);
        }
        let mut items = arguments.items();
        [module, function, arguments] = [(); 3].map(|()| items.next().expect("there are three"));
    }
    false
}

fn apply_raises<'p>(_: &Cx<'p>, module: Term<'p>, function: Term<'p>, list: Term<'p>) -> Bif<bool> {
    is_raising_apply(module, function, list).then_some(true).ok_or(Stop::RECORDED)
}

fn receive_peek<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    // Nobody asks why, so there is no reason to record.
    cx.process().peek().ok_or(Stop::RECORDED)
}

fn receive_next(cx: &Cx<'_>) -> Bif<bool> {
    cx.charge(1);
    cx.process().mailbox.borrow_mut().advance();
    Ok(true)
}

fn receive_remove(cx: &Cx<'_>) -> Bif<bool> {
    cx.process().take_message();
    Ok(true)
}

fn receive_timer<'p>(cx: &Cx<'p>, timeout: Term<'p>) -> Bif<bool> {
    if timeout == atom!("infinity") {
        return Ok(false);
    }
    match timeout.as_small().and_then(|milliseconds| u32::try_from(milliseconds).ok()) {
        Some(milliseconds) => Ok(cx.process().has_timed_out(milliseconds)),
        None => {
            give_up_receive(cx);
            Err(Stop::error(atom!("timeout_value")))
        }
    }
}

fn receive_timeout(cx: &Cx<'_>) -> Bif<bool> {
    give_up_receive(cx);
    cx.process().report(Event::TimedOut);
    Ok(true)
}

fn give_up_receive(cx: &Cx<'_>) {
    cx.process().mailbox.borrow_mut().rewind();
    cx.process().end_receive();
}

fn marker_reserve(cx: &Cx<'_>) -> Bif<u64> {
    Ok(cx.process().mailbox.borrow().marker())
}

fn marker_bind<'p>(cx: &Cx<'p>, marker: Term<'p>, reference: Term<'p>) -> Bif<bool> {
    if let (Some(marker), Some(reference)) = (marker.as_small(), reference.as_reference()) {
        cx.process().mailbox.borrow_mut().bind_marker(marker as u64, reference.id);
    }
    Ok(true)
}

fn marker_clear<'p>(cx: &Cx<'p>, reference: Term<'p>) -> Bif<bool> {
    if let Some(reference) = reference.as_reference() {
        cx.process().mailbox.borrow_mut().clear_marker(reference.id);
    }
    Ok(true)
}

fn marker_use<'p>(cx: &Cx<'p>, reference: Term<'p>) -> Bif<bool> {
    if let Some(reference) = reference.as_reference() {
        cx.process().mailbox.borrow_mut().use_marker(reference.id);
    }
    Ok(true)
}
