//! Freeing literals that processes may still refer to.
//!
//! While any area is retiring, messages share no literals but the executable's. One round over all
//! processes waits out the sends that began before that, and a second copies what each still uses.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use beamc_term::{Heap, LiteralArea, OwnedTerm, Term};

use crate::process::table;
use crate::timer;

/// Areas that are retired within this time of each other share their rounds.
const BATCHING_DELAY: Duration = Duration::from_millis(10);

struct Backlog {
    areas: Vec<LiteralArea>,
    is_being_worked_on: bool,
}

static BACKLOG: Mutex<Backlog> =
    Mutex::new(Backlog { areas: Vec::new(), is_being_worked_on: false });
static IS_RETIRING: AtomicBool = AtomicBool::new(false);

/// A copy to be given to another process.
#[inline]
pub fn own(term: Term<'_>) -> OwnedTerm {
    if IS_RETIRING.load(Ordering::Relaxed) {
        OwnedTerm::lasting(term)
    } else {
        OwnedTerm::new(term)
    }
}

/// A copy on the heap of another process.
#[inline]
pub fn copy<'h>(heap: &'h Heap, term: Term<'_>) -> Term<'h> {
    if IS_RETIRING.load(Ordering::Relaxed) {
        heap.adopt(OwnedTerm::lasting(term))
    } else {
        heap.copy(term)
    }
}

/// Frees `area` once no process refers to it. Nothing but processes may refer to it by now.
pub fn retire_literals(area: LiteralArea) {
    let mut backlog = BACKLOG.lock().expect("panics abort");
    backlog.areas.push(area);
    if !std::mem::replace(&mut backlog.is_being_worked_on, true) {
        timer::call_after(BATCHING_DELAY, start_batch);
    }
}

fn start_batch() {
    let mut areas = std::mem::take(&mut BACKLOG.lock().expect("panics abort").areas);
    areas.sort_unstable_by_key(LiteralArea::address);
    IS_RETIRING.store(true, Ordering::SeqCst);
    Round { areas, evacuates: false }.visit_all();
}

/// A round is over when the last process has dropped it.
struct Round {
    areas: Vec<LiteralArea>,
    evacuates: bool,
}

impl Round {
    fn visit_all(self) {
        let round = Arc::new(self);
        for pid in table::pids() {
            let round = Arc::clone(&round);
            crate::visit(pid, move |process| {
                if let Some(process) = process.filter(|_| round.evacuates) {
                    process.evacuate(&round.areas.iter().collect::<Vec<_>>());
                }
            });
        }
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        let areas = std::mem::take(&mut self.areas);
        if !self.evacuates {
            timer::call_after(Duration::ZERO, || Round { areas, evacuates: true }.visit_all());
            return;
        }
        // SAFETY: every process has let go, and none could pass a reference on.
        areas.into_iter().for_each(|area| unsafe { area.free() });
        IS_RETIRING.store(false, Ordering::SeqCst);
        let mut backlog = BACKLOG.lock().expect("panics abort");
        backlog.is_being_worked_on = !backlog.areas.is_empty();
        if backlog.is_being_worked_on {
            timer::call_after(BATCHING_DELAY, start_batch);
        }
    }
}
