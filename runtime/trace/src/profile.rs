//! `erlang:system_profile/2`: when processes and schedulers start and stop having work.

use std::sync::RwLock;
use std::sync::atomic::Ordering::Relaxed;

use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::process::{Status, table};
use beamc_vm::tracing::{self, Mark};
use beamc_vm::{Peer, Process, Stopped, scheduler, time};

use crate::events::position;
use crate::tracer::timestamp;
use crate::{Flags, Tracer, session};

#[derive(Clone)]
pub struct Profile {
    pub profiler: Tracer,
    /// Of `scheduler`, `runnable_procs`, `runnable_ports` and `exclusive`. Ports never wait to
    /// run here, so they give no events.
    pub options: Vec<Atom>,
    pub time: Flags,
}

static PROFILE: RwLock<Option<Profile>> = RwLock::new(None);

#[derive(Default)]
struct IsActive(bool);

pub fn get() -> Option<Profile> {
    PROFILE.read().expect("panics abort").clone().filter(|profile| profile.profiler.is_alive())
}

pub fn set(profile: Option<Profile>) {
    *PROFILE.write().expect("panics abort") = profile;
    session::update_watches();
    tracing::WATCHES_SCHEDULERS.store(wanting(atom!("scheduler")).is_some(), Relaxed);
    let is_wanted = watches_processes();
    for pid in table::pids() {
        tracing::set_mark(pid, Mark::Profiled, is_wanted);
    }
}

fn wanting(option: Atom) -> Option<Profile> {
    get().filter(|profile| profile.options.contains(&option))
}

pub(crate) fn watches_processes() -> bool {
    wanting(atom!("runnable_procs")).is_some()
}

fn activity(is_active: bool) -> Atom {
    if is_active { atom!("active") } else { atom!("inactive") }
}

fn report<'h>(
    process: &Process,
    is_active: bool,
    heap: &'h Heap,
    place: impl FnOnce() -> Term<'h>,
) {
    let profile =
        process.has_mark(Mark::Profiled).then(|| wanting(atom!("runnable_procs"))).flatten();
    let Some(profile) = profile.filter(|it| it.profiler.0 != Peer::from(process.pid())) else {
        return;
    };
    let was_active =
        process.with_extension(|it: &mut IsActive| std::mem::replace(&mut it.0, is_active));
    if let Some(time) = timestamp(profile.time, heap).filter(|_| was_active != is_active) {
        let message = (atom!("profile"), process.pid(), activity(is_active), place(), time);
        profile.profiler.send(heap.make(message));
    }
}

pub(crate) fn spawned(process: &Process) {
    if watches_processes() {
        tracing::set_mark(process.pid(), Mark::Profiled, true);
        let heap = Heap::new();
        report(process, true, &heap, || process.initial_call().function_term(&heap));
    }
}

pub(crate) fn scheduled(process: &Stopped<'_>, is_in: bool) {
    let (heap, is_idle) =
        (Heap::new(), matches!(process.status(), Status::Waiting | Status::Suspended));
    report(process, is_in || !is_idle, &heap, || position(process, &heap));
}

pub(crate) fn exited(process: &Process) {
    report(process, false, &Heap::new(), || Term::small(0));
}

/// The sleep is reported only when it is over, or the report itself would end it.
pub(crate) fn woke(index: usize, since: i64) {
    let Some(profile) = wanting(atom!("scheduler")) else { return };
    let heap = Heap::new();
    let others =
        scheduler::all().iter().filter(|it| it.index() != index && !it.is_asleep()).count();
    let start = match () {
        () if profile.time.has(Flags::TIMESTAMP) => {
            heap.make(time::timestamp((since + time::offset()) / 1000))
        }
        () if profile.time.has(Flags::STRICT_TIME) => {
            heap.make((since, time::LOWEST_UNIQUE_INTEGER + time::next_in_order()))
        }
        () => heap.make(since),
    };
    for (is_active, time) in
        [false, true].into_iter().zip([start].into_iter().chain(timestamp(profile.time, &heap)))
    {
        let count = others + usize::from(is_active);
        let message =
            (atom!("profile"), atom!("scheduler"), index + 1, activity(is_active), count, time);
        profile.profiler.send(heap.make(message));
    }
}
