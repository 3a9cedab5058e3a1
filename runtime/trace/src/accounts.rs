//! Counting the calls of a function, and the time and the memory that each process uses in it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use beamc_term::Pid;
use beamc_vm::tracing::Event;
use beamc_vm::{Process, time};

#[derive(Default)]
pub struct Counter {
    calls: AtomicU64,
    is_paused: AtomicBool,
}

impl Counter {
    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    pub(crate) fn pause(&self) {
        self.is_paused.store(true, Relaxed);
    }

    pub(crate) fn count(&self) {
        self.calls.fetch_add((!self.is_paused.load(Relaxed)).into(), Relaxed);
    }
}

#[derive(Default)]
pub struct Tally {
    by_process: Mutex<BTreeMap<Pid, (u64, u64)>>,
    is_paused: AtomicBool,
}

impl Tally {
    /// Each process with its calls, and its nanoseconds or words.
    pub fn rows(&self) -> Vec<(Pid, u64, u64)> {
        let rows = self.by_process.lock().expect("panics abort");
        rows.iter().map(|(&pid, &(calls, amount))| (pid, calls, amount)).collect()
    }

    pub(crate) fn pause(&self) {
        self.is_paused.store(true, Relaxed);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.load(Relaxed)
    }

    fn add(&self, pid: Pid, calls: u64, amount: u64) {
        if !self.is_paused() {
            let mut rows = self.by_process.lock().expect("panics abort");
            let row = rows.entry(pid).or_default();
            *row = (row.0 + calls, row.1 + amount);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resource {
    Time,
    Memory,
}

/// A process has an account for each session and resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key {
    pub session: u64,
    pub resource: Resource,
}

/// What the process uses now goes to the tally of the newest counted call that has not returned.
struct Account {
    key: Key,
    tally: Arc<Tally>,
    /// The meter's reading when the tally was last charged.
    since: u64,
}

#[derive(Default)]
struct Accounts(Vec<Account>);

fn read_meter(process: &Process, resource: Resource) -> u64 {
    match resource {
        Resource::Time => time::now(),
        Resource::Memory => process.heap().sizes().young_used as u64,
    }
}

/// Charges `tally` from now on, with `calls` more calls. Returns the one that was being charged.
pub(crate) fn switch(
    process: &Process,
    key: Key,
    tally: Option<Arc<Tally>>,
    calls: u64,
) -> Option<Arc<Tally>> {
    let (pid, now) = (process.pid(), read_meter(process, key.resource));
    process.with_extension(|Accounts(accounts): &mut Accounts| {
        let previous = accounts.extract_if(.., |account| account.key == key).next();
        if let Some(tally) = tally {
            tally.add(pid, calls, 0);
            accounts.push(Account { key, tally, since: now });
        }
        let previous = previous?;
        previous.tally.add(pid, 0, now.saturating_sub(previous.since));
        Some(previous.tally)
    })
}

/// Reads the meter anew, having charged for what it shows if `charges`.
fn settle(process: &Process, resource: Resource, charges: bool) {
    if process.read_extension(|accounts: &Accounts| !accounts.0.is_empty()) != Some(true) {
        return;
    }
    let (pid, now) = (process.pid(), read_meter(process, resource));
    process.with_extension(|Accounts(accounts): &mut Accounts| {
        for account in accounts.iter_mut().filter(|account| account.key.resource == resource) {
            let used = now.saturating_sub(std::mem::replace(&mut account.since, now));
            account.tally.add(pid, 0, if charges { used } else { 0 });
        }
    });
}

pub(crate) fn stop_clock(process: &Process) {
    settle(process, Resource::Time, true);
}

pub(crate) fn start_clock(process: &Process) {
    settle(process, Resource::Time, false);
}

pub(crate) fn follow(process: &Process, event: Event<'_>) {
    match event {
        Event::Collecting { .. } | Event::Exited { .. } => settle(process, Resource::Memory, true),
        Event::Collected { .. } => settle(process, Resource::Memory, false),
        _ => {}
    }
}
