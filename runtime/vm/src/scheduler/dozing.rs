//! Takes back the spare heap of processes that have stopped working.
//!
//! Shrinking at every wait would slow a busy server down, so a process that waits with heap to spare
//! is only listed. It is compacted once it has not run between two looks. Processes that are listed
//! for the first time get their look early when many are, so that a burst of new servers does not
//! keep the garbage of their start.

use std::collections::VecDeque;
use std::time::Duration;

use beamc_sys::spin_lock::SpinLock;
use beamc_term::Pid;

use super::Scheduler;
use crate::process::{Dozing, Process, Status};
use crate::{signal, timer};

const INTERVAL: Duration = Duration::from_secs(1);
const MAX_NEWCOMERS: usize = 256;
/// So many are looked at before other work gets a turn.
const BATCH: usize = 256;

/// A process, and the reductions that it had at the last look.
type Entry = (Pid, u64);

#[derive(Default)]
struct Lists {
    newcomers: VecDeque<Entry>,
    others: Vec<Entry>,
    is_timer_running: bool,
}

#[derive(Default)]
pub struct Dozers(SpinLock<Lists>);

impl Scheduler {
    /// Called for a process that is about to wait.
    #[inline]
    pub(super) fn list_if_roomy(&'static self, process: &Process) {
        if process.dozing.get() != Dozing::Listed && process.heap().has_room_to_spare() {
            let is_newcomer = process.dozing.replace(Dozing::Listed) == Dozing::NeverListed;
            self.list((process.pid(), process.reductions()), is_newcomer);
        }
    }

    #[inline(never)]
    fn list(&'static self, entry: Entry, is_newcomer: bool) {
        let mut lists = self.dozers.0.lock();
        if is_newcomer {
            lists.newcomers.push_back(entry);
        } else {
            lists.others.push(entry);
        }
        let is_crowded = lists.newcomers.len() > MAX_NEWCOMERS;
        let oldest = lists.newcomers.pop_front_if(|_| is_crowded);
        let needs_timer = !std::mem::replace(&mut lists.is_timer_running, true);
        drop(lists);
        if needs_timer {
            timer::call_after(INTERVAL, || self.start_round());
        }
        oldest.into_iter().for_each(|entry| self.look_at(entry));
    }

    fn start_round(&'static self) {
        let Lists { newcomers, mut others, .. } = std::mem::take(&mut *self.dozers.0.lock());
        others.extend(newcomers);
        self.continue_round(others);
    }

    fn continue_round(&'static self, mut entries: Vec<Entry>) {
        entries.drain(entries.len().saturating_sub(BATCH)..).for_each(|entry| self.look_at(entry));
        if !entries.is_empty() {
            timer::call_after(Duration::ZERO, || self.continue_round(entries));
        }
    }

    fn look_at(&'static self, (pid, reductions): Entry) {
        let compact = |process: &mut crate::Stopped| {
            if process.reductions() != reductions || process.status() != Status::Waiting {
                return Some(process.reductions());
            }
            process.compact();
            process.dozing.set(Dozing::Unlisted);
            None
        };
        let still_busy = signal::visit_parked(pid, compact);
        if let Some(reductions) = still_busy.unwrap_or(crate::is_alive(pid).then_some(0)) {
            self.list((pid, reductions), false);
        }
    }
}
