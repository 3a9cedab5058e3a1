//! Timers that send messages.

use beamc_term::{OwnedTerm, Reference, Term, atom};
use beamc_vm::timer::{self, Destination, TimerId};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, time};

use crate::options::{self, set};
use crate::processes::local_pid;

beamc_vm::natives! {
    "erlang" {
        "cancel_timer"/1 => |cx: &_, timer| look_up(cx, timer, Term::NIL, true),
        "cancel_timer"/2 => |cx: &_, timer, options| look_up(cx, timer, options, true),
        "read_timer"/1 => |cx: &_, timer| look_up(cx, timer, Term::NIL, false),
        "read_timer"/2 => |cx: &_, timer, options| look_up(cx, timer, options, false),
        "send_after"/3 => |cx: &_, time, to, message| start(cx, time, to, message, Term::NIL, false),
        "send_after"/4 => |cx: &_, time, to, message, options| start(cx, time, to, message, options, false),
        "start_timer"/3 => |cx: &_, time, to, message| start(cx, time, to, message, Term::NIL, true),
        "start_timer"/4 => |cx: &_, time, to, message, options| start(cx, time, to, message, options, true),
    }
}

const MILLISECOND: i64 = 1_000_000;

fn start<'p>(
    cx: &Cx<'p>,
    milliseconds: Term<'p>,
    to: Term<'p>,
    message: Term<'p>,
    list: Term<'p>,
    is_wrapped: bool,
) -> Bif<Reference> {
    let mut is_absolute = false;
    options::parse(cx, list, |option| match option {
        ("abs", Some(value)) => set(&mut is_absolute, value.as_bool()?),
        _ => None,
    })?;
    let to = match to.as_atom() {
        Some(name) => Some(Destination::Name(name)),
        None => local_pid(to)?.map(Destination::Process),
    };
    let (earliest, origin) =
        if is_absolute { (time::START_TIME, 0) } else { (0, time::monotonic()) };
    let at = milliseconds.as_small().and_then(|time| time.checked_mul(MILLISECOND));
    let at = at.filter(|&at| at >= earliest).and_then(|at| at.checked_add(origin));
    let at = at
        .filter(|&at| at <= crate::time::END_TIME)
        .ok_or_else(|| cx.badarg_because(atom!("time")))?;
    cx.charge(4);
    Ok(to.map_or_else(Reference::unique, |to| {
        timer::send_at(time::deadline_of(at), to, OwnedTerm::lasting(message), is_wrapped)
            .reference()
    }))
}

fn look_up<'p>(cx: &Cx<'p>, reference: Term<'p>, list: Term<'p>, cancel: bool) -> Bif<Term<'p>> {
    let (mut is_asynchronous, mut informs) = (false, true);
    let parsed = options::each(list, |option| match option {
        ("async", Some(value)) => set(&mut is_asynchronous, value.as_bool()?),
        ("info", Some(value)) if cancel => set(&mut informs, value.as_bool()?),
        _ => None,
    });
    parsed.or_badarg()?;
    if !reference.is_reference() {
        return Err(Stop::BADARG);
    }
    let id = reference.as_reference().and_then(TimerId::from_reference);
    let deadline = id.and_then(|id| timer::deadline(id, cancel));
    if informs {
        let left =
            |deadline: u64| deadline.saturating_sub(time::now()).div_ceil(MILLISECOND as u64);
        let result = deadline.map_or(Term::FALSE, |deadline| cx.make(left(deadline)));
        if !is_asynchronous {
            return Ok(result);
        }
        let operation = if cancel { atom!("cancel_timer") } else { atom!("read_timer") };
        cx.send_to_self((operation, reference, result));
    }
    Ok(atom!("ok").term())
}
