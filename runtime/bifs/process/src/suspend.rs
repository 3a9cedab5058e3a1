//! Suspending and resuming other processes.

use std::collections::BTreeMap;

use beamc_term::{OwnedTerm, Pid, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Process, Stopped};

use crate::options::{self, set};
use crate::processes::ask;

beamc_vm::natives! {
    "erlang" { "resume_process"/1 => resume }
    "erts_internal" { "suspend_process"/2 => suspend }
}

/// How many times a process has suspended each of some others. Its exit resumes them.
#[derive(Default)]
struct Suspending(BTreeMap<Pid, u64>);

impl Drop for Suspending {
    fn drop(&mut self) {
        self.0.keys().copied().for_each(release);
    }
}

fn release(pid: Pid) {
    beamc_vm::visit(pid, |process| process.into_iter().for_each(|process| process.resume()));
}

pub fn suspended_by(process: &Process) -> Vec<(Pid, u64)> {
    let alive = |suspending: &Suspending| {
        let entries = suspending.0.iter().map(|(&pid, &count)| (pid, count));
        entries.filter(|&(pid, _)| beamc_vm::is_alive(pid)).collect()
    };
    process.read_extension(alive).unwrap_or_default()
}

/// Errors are returned as atoms, for `erlang.erl` to raise.
fn suspend<'p>(cx: &Cx<'p>, pid: Term<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let (mut is_asynchronous, mut tag, mut unless_suspending) = (false, None, false);
    let parsed = options::each(list, |option| match option {
        ("asynchronous", value) => set(&mut is_asynchronous, true).and(set(&mut tag, value)),
        ("unless_suspending", None) => set(&mut unless_suspending, true),
        _ => None,
    });
    let Some(pid) = pid.as_pid().filter(|&pid| pid != cx.pid()) else {
        return Ok(atom!("badarg").term());
    };
    if parsed.is_none() {
        return Ok(atom!("badopt").term());
    }
    if !beamc_vm::is_alive(pid) {
        return Ok(atom!("badarg").term());
    }
    let (is_first, is_counted) = cx.process().with_extension(|suspending: &mut Suspending| {
        let count = suspending.0.entry(pid).or_default();
        let (is_first, is_counted) = (*count == 0, *count == 0 || !unless_suspending);
        *count += u64::from(is_counted);
        (is_first, is_counted)
    });
    let take_effect = move |process: Option<&mut Stopped>| {
        process
            .inspect(|process| {
                if is_first {
                    process.suspend()
                }
            })
            .is_some()
    };
    if !is_asynchronous {
        return Ok(cx.make(ask(cx, pid, move |process, _| match take_effect(process) {
            true => is_counted.into(),
            false => atom!("exited").term(),
        })));
    }
    let (asker, tag) = (cx.pid(), tag.map(OwnedTerm::lasting));
    beamc_vm::visit(pid, move |process| {
        let state = if take_effect(process) { atom!("suspended") } else { atom!("exited") };
        if let Some(tag) = tag {
            beamc_vm::send_with(asker, |heap| heap.make((tag, state)));
        }
    });
    Ok(is_counted.into())
}

fn resume(cx: &Cx<'_>, pid: Pid) -> Bif<bool> {
    let left = cx.process().with_extension(|suspending: &mut Suspending| {
        let left = suspending.0.remove(&pid)? - 1;
        suspending.0.extend((left > 0).then_some((pid, left)));
        Some(left)
    });
    let is_alive = beamc_vm::is_alive(pid);
    if left.or_badarg()? == 0 {
        release(pid);
    }
    is_alive.then_some(true).or_badarg()
}
