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

/// Gives `update` each open account of the resource, with the meter's reading.
fn each_account(process: &Process, resource: Resource, update: impl Fn(&mut Account, u64)) {
    let has_some = |accounts: &Accounts| accounts.0.iter().any(|it| it.key.resource == resource);
    if process.read_extension(has_some) != Some(true) {
        return;
    }
    let now = read_meter(process, resource);
    process.with_extension(|Accounts(accounts): &mut Accounts| {
        let open = accounts.iter_mut().filter(|account| account.key.resource == resource);
        open.for_each(|account| update(account, now));
    });
}

fn charge(process: &Process, resource: Resource) {
    let pid = process.pid();
    each_account(process, resource, |account, now| {
        account.tally.add(pid, 0, now.saturating_sub(std::mem::replace(&mut account.since, now)));
    });
}

/// What the meter has added since the last charge is nobody's.
fn skip(process: &Process, resource: Resource) {
    each_account(process, resource, |account, now| account.since = now);
}

pub(crate) fn stop_clock(process: &Process) {
    charge(process, Resource::Time);
}

pub(crate) fn start_clock(process: &Process) {
    skip(process, Resource::Time);
}

pub(crate) fn follow(process: &Process, event: Event<'_>) {
    let pid = process.pid();
    match event {
        Event::Collecting { .. } | Event::Exited { .. } => charge(process, Resource::Memory),
        Event::Collected { .. } => skip(process, Resource::Memory),
        // A message is on the heap from its arrival, but counts for the function that takes it.
        Event::Received { message, .. } => each_account(process, Resource::Memory, |it, now| {
            it.since = now.min(it.since + message.copy_size() as u64);
        }),
        Event::Taken { message, .. } => each_account(process, Resource::Memory, |it, _| {
            it.tally.add(pid, 0, message.copy_size() as u64);
        }),
        _ => {}
    }
}
