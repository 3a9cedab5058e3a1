//! `statistics`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use beamc_sys::clock::Clock;
use beamc_term::{Atom, Term, atom};
use beamc_vm::scheduler::{self, Counter, Scheduler, Statistics};
use beamc_vm::{Bif, Cx, Stop, time};

use super::{services, system};

beamc_vm::natives! {
    "erlang" { "statistics"/1 => statistics }
    "erts_internal" { "scheduler_wall_time"/1 => measure_wall_time }
}

const MILLISECOND: u64 = 1_000_000;

/// While it is measured: the time and each scheduler's idle time, when measuring began.
static WALL_TIME_START: Mutex<Option<(u64, Vec<u64>)>> = Mutex::new(None);

fn total(counter: fn(&Statistics) -> &Counter) -> u64 {
    scheduler::all().iter().map(|scheduler| counter(&scheduler.statistics).get()).sum()
}

/// A total, and its growth since the last call.
fn with_growth(last: &AtomicU64, total: u64) -> (u64, u64) {
    (total, total.saturating_sub(last.swap(total, Ordering::Relaxed)))
}

/// A figure for each run queue. The dirty ones, one or two, are always empty.
fn by_queue(figure: fn(&Scheduler) -> usize, dirty_queues: usize) -> Vec<usize> {
    scheduler::all().iter().map(figure).chain(std::iter::repeat_n(0, dirty_queues)).collect()
}

fn active_tasks(scheduler: &Scheduler) -> usize {
    scheduler.length() + usize::from(!scheduler.is_asleep())
}

fn statistics<'p>(cx: &Cx<'p>, item: Atom) -> Bif<Term<'p>> {
    static REDUCTIONS: AtomicU64 = AtomicU64::new(0);
    static EXACT_REDUCTIONS: AtomicU64 = AtomicU64::new(0);
    static RUNTIME: AtomicU64 = AtomicU64::new(0);
    static WALL_CLOCK: AtomicU64 = AtomicU64::new(0);
    let sum = |figure| cx.make(by_queue(figure, 0).into_iter().sum::<usize>());
    let reductions = || total(|all| &all.reductions) + cx.process().reductions_in_slice();
    Ok(match item.name() {
        "active_tasks" => cx.make(by_queue(active_tasks, 1)),
        "active_tasks_all" => cx.make(by_queue(active_tasks, 2)),
        "total_active_tasks" | "total_active_tasks_all" => sum(active_tasks),
        "run_queue_lengths" => cx.make(by_queue(Scheduler::length, 1)),
        "run_queue_lengths_all" => cx.make(by_queue(Scheduler::length, 2)),
        "run_queue" | "total_run_queue_lengths" | "total_run_queue_lengths_all" => {
            sum(Scheduler::length)
        }
        "context_switches" => cx.make((total(|all| &all.context_switches), 0)),
        "garbage_collection" => {
            cx.make((total(|all| &all.collections), total(|all| &all.words_reclaimed), 0))
        }
        "reductions" => cx.make(with_growth(&REDUCTIONS, reductions())),
        "exact_reductions" => cx.make(with_growth(&EXACT_REDUCTIONS, reductions())),
        "runtime" => {
            cx.make(with_growth(&RUNTIME, Clock::Processor.nanoseconds() as u64 / MILLISECOND))
        }
        "wall_clock" => cx.make(with_growth(&WALL_CLOCK, time::uptime() / MILLISECOND)),
        "io" => {
            let (input, output) = (services().port_traffic)();
            cx.make(((atom!("input"), input), (atom!("output"), output)))
        }
        "scheduler_wall_time" => wall_time(cx, system().dirty_cpu_schedulers.0),
        "scheduler_wall_time_all" => {
            wall_time(cx, system().dirty_cpu_schedulers.0 + system().dirty_io_schedulers)
        }
        "microstate_accounting" => super::microstates::report(cx),
        _ => return Err(Stop::BADARG),
    })
}

fn wall_time<'p>(cx: &Cx<'p>, dirty_schedulers: usize) -> Term<'p> {
    let Some((start, idle_before)) = &*WALL_TIME_START.lock().expect("panics abort") else {
        return atom!("undefined").term();
    };
    let elapsed = time::now() - start;
    let busy = scheduler::all().iter().zip(idle_before);
    let busy = busy.map(|(scheduler, before)| {
        elapsed.saturating_sub(scheduler.idle_time().saturating_sub(*before))
    });
    let busy = busy.chain(std::iter::repeat_n(0, dirty_schedulers));
    cx.list(busy.zip(1_u32..).map(|(busy, id)| (id, busy, elapsed)))
}

/// Returns the previous setting.
fn measure_wall_time(_: &Cx<'_>, measure: bool) -> Bif<bool> {
    let mut start = WALL_TIME_START.lock().expect("panics abort");
    let was_measuring = start.is_some();
    if measure != was_measuring {
        *start = measure
            .then(|| (time::now(), scheduler::all().iter().map(Scheduler::idle_time).collect()));
    }
    Ok(was_measuring)
}
