//! `system_flag`.

use std::collections::BTreeSet;
use std::mem::replace;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

use beamc_term::{Atom, Pid, Term, atom};
use beamc_vm::logger::{self, SystemLogger};
use beamc_vm::process::SpawnOptions;
use beamc_vm::settings::{self, TimeWarpMode};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, scheduler, time, tracing};

use super::system;
use crate::options::{self, count, rounded_heap_size};

beamc_vm::natives! { "erlang" { "system_flag"/2 => system_flag } }

/// These are 0 until they are set.
static SCHEDULERS_ONLINE: AtomicUsize = AtomicUsize::new(0);
static DIRTY_SCHEDULERS_ONLINE: AtomicUsize = AtomicUsize::new(0);
static OUTSTANDING_REQUESTS_LIMIT: AtomicUsize = AtomicUsize::new(0);
static IS_OFFSET_FINAL: AtomicBool = AtomicBool::new(false);
/// The processes that keep all schedulers but one from running.
static BLOCKERS: Mutex<BTreeSet<(Block, Pid)>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Block {
    All,
    Normal,
}

fn set_or(value: &AtomicUsize, default: usize) -> usize {
    Some(value.load(Relaxed)).filter(|&value| value != 0).unwrap_or(default)
}

pub fn schedulers_online() -> usize {
    set_or(&SCHEDULERS_ONLINE, settings::get().schedulers_online)
}

pub fn dirty_schedulers_online() -> usize {
    set_or(&DIRTY_SCHEDULERS_ONLINE, system().dirty_cpu_schedulers.1).min(schedulers_online())
}

pub fn outstanding_requests_limit() -> usize {
    set_or(&OUTSTANDING_REQUESTS_LIMIT, 2 * scheduler::all().len())
}

pub fn time_offset_state() -> Atom {
    match settings::get().time_warp_mode {
        TimeWarpMode::Multi => atom!("volatile"),
        TimeWarpMode::Single if !IS_OFFSET_FINAL.load(Relaxed) => atom!("preliminary"),
        _ => atom!("final"),
    }
}

pub fn logger_name(logger: SystemLogger) -> Term<'static> {
    match logger {
        SystemLogger::Process(pid) if beamc_vm::is_alive(pid) => pid.term(),
        SystemLogger::None => atom!("undefined").term(),
        _ => atom!("logger").term(),
    }
}

fn lock_blockers() -> MutexGuard<'static, BTreeSet<(Block, Pid)>> {
    BLOCKERS.lock().expect("panics abort")
}

pub fn blockers(kind: Block) -> Vec<Pid> {
    lock_blockers().iter().filter(|blocker| blocker.0 == kind).map(|blocker| blocker.1).collect()
}

pub fn multi_scheduling() -> Atom {
    match lock_blockers().first() {
        Some((Block::All, _)) => atom!("blocked"),
        Some((Block::Normal, _)) => atom!("blocked_normal"),
        None if scheduler::all().len() == 1 => atom!("disabled"),
        None => atom!("enabled"),
    }
}

fn change_blockers(change: impl FnOnce(&mut BTreeSet<(Block, Pid)>) -> bool) -> bool {
    let mut blockers = lock_blockers();
    let is_changed = change(&mut blockers);
    scheduler::set_online(if blockers.is_empty() { schedulers_online() } else { 1 });
    is_changed
}

fn block_multi_scheduling(cx: &Cx<'_>, action: Atom) -> Bif<Term<'static>> {
    let (kind, blocks) = match action.name() {
        "block" => (Block::All, true),
        "unblock" => (Block::All, false),
        "block_normal" => (Block::Normal, true),
        "unblock_normal" => (Block::Normal, false),
        _ => return Err(Stop::BADARG),
    };
    let blocker = (kind, cx.pid());
    let unblock = move || _ = change_blockers(|blockers| blockers.remove(&blocker));
    if !blocks {
        unblock();
    } else if change_blockers(|blockers| blockers.insert(blocker)) {
        cx.on_exit(unblock);
    }
    Err(cx.give_way(multi_scheduling()))
}

fn change_defaults<R>(change: impl FnOnce(&mut SpawnOptions) -> R) -> R {
    let mut defaults = *settings::spawn_defaults();
    let result = change(&mut defaults);
    settings::set_spawn_defaults(defaults);
    result
}

fn system_flag<'p>(cx: &Cx<'p>, flag: Atom, value: Term<'p>) -> Bif<Term<'p>> {
    let number = |range: std::ops::RangeInclusive<usize>| {
        count(value).filter(|n| range.contains(n)).or_badarg()
    };
    let store = |place: &AtomicUsize, previous: usize, value: usize| {
        place.store(value, Relaxed);
        cx.make(previous)
    };
    Ok(match flag.name() {
        "backtrace_depth" => cx.make(beamc_vm::set_backtrace_depth(count(value).or_badarg()?)),
        "fullsweep_after" => {
            let count = count(value).or_badarg()?;
            cx.make(change_defaults(|defaults| replace(&mut defaults.heap.fullsweep_after, count)))
        }
        "min_heap_size" => {
            let words = rounded_heap_size(value).or_badarg()?;
            cx.make(change_defaults(|defaults| replace(&mut defaults.heap.min_heap_size, words)))
        }
        "min_bin_vheap_size" => {
            let words = rounded_heap_size(value).or_badarg()?;
            cx.make(change_defaults(|defaults| {
                replace(&mut defaults.heap.min_bin_vheap_size, words)
            }))
        }
        "max_heap_size" => {
            let limit = options::max_heap_size(value).or_badarg()?;
            options::max_heap_size_map(
                cx,
                change_defaults(|defaults| replace(&mut defaults.max_heap_size, limit)),
            )
        }
        "schedulers_online" => {
            let previous =
                store(&SCHEDULERS_ONLINE, schedulers_online(), number(1..=scheduler::all().len())?);
            change_blockers(|_| false);
            return Err(cx.give_way(previous));
        }
        "dirty_cpu_schedulers_online" => {
            let count = number(1..=system().dirty_cpu_schedulers.0.min(schedulers_online()))?;
            store(&DIRTY_SCHEDULERS_ONLINE, dirty_schedulers_online(), count)
        }
        "multi_scheduling" => block_multi_scheduling(cx, value.as_atom().or_badarg()?)?,
        "outstanding_system_requests_limit" => store(
            &OUTSTANDING_REQUESTS_LIMIT,
            outstanding_requests_limit(),
            number(1..=134_217_727)?,
        ),
        "trace_control_word" => {
            cx.make(tracing::CONTROL_WORD.swap(value.as_int().or_badarg()?, Relaxed))
        }
        "sequential_tracer" => tracing::get().sequential_tracer(Some(value))?,
        "reset_seq_trace" => {
            tracing::get().reset_sequential_traces();
            return Err(cx.give_way(true));
        }
        "microstate_accounting" => super::microstates::control(value)?.into(),
        "scheduler_wall_time" if value.as_bool().is_some() => {
            return Err(cx.call(
                atom!("erts_internal"),
                atom!("system_flag_scheduler_wall_time"),
                &[value],
            ));
        }
        "system_logger" => logger_name(logger::set_system_logger(match value.as_pid() {
            Some(pid) => SystemLogger::Process(pid),
            None if value == atom!("logger") => SystemLogger::Default,
            None if value == atom!("undefined") => SystemLogger::None,
            None => return Err(Stop::BADARG),
        })),
        "time_offset" if value == atom!("finalize") => {
            let state = time_offset_state();
            if state == atom!("preliminary") && !IS_OFFSET_FINAL.swap(true, Relaxed) {
                time::follow_system_clock(0);
            }
            state.term()
        }
        "scheduler_bind_type" if value == atom!("unbound") => value,
        "scheduler_bind_type" | "cpu_topology" => return Err(Stop::error(atom!("notsup"))),
        _ => return Err(Stop::BADARG),
    })
}
