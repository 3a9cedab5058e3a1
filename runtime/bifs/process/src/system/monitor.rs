//! `system_monitor`.

use beamc_term::{Atom, Term, atom};
use beamc_vm::system_monitor::{self, Thresholds};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg};

use crate::options::{self, count, set};

beamc_vm::natives! {
    "erts_internal" {
        "system_monitor"/1 => current,
        "system_monitor"/3 => replace,
    }
}

const SMALLEST_LARGE_HEAP: usize = 16 << 10;

/// There are no trace sessions, so the only one is `legacy`.
fn current<'p>(cx: &Cx<'p>, _session: Atom) -> Bif<Term<'p>> {
    let Some((pid, thresholds)) = system_monitor::get() else {
        return Ok(atom!("undefined").term());
    };
    let options = [
        thresholds.busy_distribution_port.then_some(atom!("busy_dist_port").term()),
        thresholds.busy_port.then_some(atom!("busy_port").term()),
        thresholds.large_heap.map(|words| cx.make((atom!("large_heap"), words))),
        thresholds.long_slice.map(|time| cx.make((atom!("long_schedule"), time))),
        thresholds.long_collection.map(|time| cx.make((atom!("long_gc"), time))),
        thresholds.long_queue.map(|lengths| cx.make((atom!("long_message_queue"), lengths))),
    ];
    Ok(cx.make((pid, cx.list(options.into_iter().flatten()))))
}

fn replace<'p>(cx: &Cx<'p>, session: Atom, pid: Term<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let previous = current(cx, session)?;
    let monitor = if pid == atom!("undefined") || list.is_nil() {
        None
    } else {
        let pid = pid.as_pid().filter(|&pid| beamc_vm::is_alive(pid));
        Some((pid.or_badarg()?, thresholds(list).or_badarg()?))
    };
    system_monitor::set(monitor);
    Ok(previous)
}

fn thresholds(list: Term<'_>) -> Option<Thresholds> {
    let mut all = Thresholds::default();
    let time = |value| Some(count(value)?.max(1) as u64);
    options::each(list, |option| match option {
        ("long_gc", Some(value)) => set(&mut all.long_collection, Some(time(value)?)),
        ("long_schedule", Some(value)) => set(&mut all.long_slice, Some(time(value)?)),
        ("large_heap", Some(value)) => {
            set(&mut all.large_heap, Some(count(value)?.max(SMALLEST_LARGE_HEAP)))
        }
        ("long_message_queue", Some(value)) => {
            let lengths =
                <(usize, usize)>::from_term(value).filter(|(short, long)| short < long)?;
            set(&mut all.long_queue, Some(lengths))
        }
        ("busy_port", None) => set(&mut all.busy_port, true),
        ("busy_dist_port", None) => set(&mut all.busy_distribution_port, true),
        _ => None,
    })?;
    Some(all)
}
