//! Microstate accounting, for `msacc`: how each scheduler's time divides.

use std::sync::Mutex;

use beamc_term::{Heap, Term, atom};
use beamc_vm::scheduler::{self, Scheduler};
use beamc_vm::{Bif, OrBadarg, system_monitor, time};

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
struct Times {
    all: u64,
    asleep: u64,
    collecting: u64,
}

/// Each list has an element for every scheduler, or none.
struct Accounts {
    /// From the periods that have ended.
    totals: Vec<Times>,
    /// The readings when the present period began.
    since: Vec<Times>,
}

static ACCOUNTS: Mutex<Accounts> = Mutex::new(Accounts { totals: Vec::new(), since: Vec::new() });

impl Accounts {
    /// Adds the present period to the totals, and begins another if `goes_on`.
    fn settle(&mut self, goes_on: bool) {
        let read = |scheduler: &Scheduler| Times {
            all: time::now(),
            asleep: scheduler.idle_time(),
            collecting: scheduler.statistics.collection_time.get(),
        };
        let readings: Vec<Times> = scheduler::all().iter().map(read).collect();
        self.totals.resize(readings.len(), Times::default());
        for ((total, before), now) in self.totals.iter_mut().zip(&self.since).zip(&readings) {
            total.all += now.all - before.all;
            total.asleep += now.asleep.saturating_sub(before.asleep);
            total.collecting += now.collecting.saturating_sub(before.collecting);
        }
        self.since = if goes_on { readings } else { Vec::new() };
        system_monitor::time_collections(goes_on);
    }

    fn is_on(&self) -> bool {
        !self.since.is_empty()
    }
}

/// Takes `true`, `false` or `reset`. Returns whether accounting was on.
pub fn control(action: Term<'_>) -> Bif<bool> {
    let mut accounts = ACCOUNTS.lock().expect("panics abort");
    let (was_on, resets) = (accounts.is_on(), action == atom!("reset"));
    accounts.settle(if resets { was_on } else { action.as_bool().or_badarg()? });
    if resets {
        accounts.totals.fill(Times::default());
    }
    Ok(was_on)
}

pub fn report(heap: &Heap) -> Term<'_> {
    let mut accounts = ACCOUNTS.lock().expect("panics abort");
    let is_on = accounts.is_on();
    accounts.settle(is_on);
    heap.list(accounts.totals.iter().zip(1_u32..).map(|(times, id)| {
        let counters = [
            (atom!("emulator"), times.all.saturating_sub(times.asleep + times.collecting)),
            (atom!("gc"), times.collecting),
            (atom!("sleep"), times.asleep),
        ];
        let counters = heap.map(counters.map(|(state, time)| (state.term(), heap.make(time))));
        heap.map([
            (atom!("counters").term(), counters.term()),
            (atom!("id").term(), heap.make(id)),
            (atom!("type").term(), atom!("scheduler").term()),
        ])
    }))
}
