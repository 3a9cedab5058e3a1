//! Descriptors that belong to no port: those of `socket` and of `enif_select`.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};

use beamc_sys::errno::Result;
use beamc_sys::poll::{Interest, Readiness};
use parking_lot::Mutex;

use crate::reactor;

pub trait Watcher: Send + Sync {
    /// Runs on the scheduler that polls, with no lock held. It may be called when nothing is ready.
    fn ready(self: Arc<Self>, readiness: Readiness);
}

/// A watcher's place in the poller, for one descriptor. It does not keep the watcher alive.
pub struct Watch {
    slot: u32,
}

/// Marks the tokens of watches. The rest of one is its slot.
pub(crate) const TOKEN: u64 = 1 << 62;

struct Slots {
    watchers: Vec<Option<Weak<dyn Watcher>>>,
    free: Vec<u32>,
}

static SLOTS: Mutex<Slots> = Mutex::new(Slots { watchers: Vec::new(), free: Vec::new() });

impl Watch {
    pub fn new(watcher: Weak<dyn Watcher>) -> Watch {
        let mut slots = SLOTS.lock();
        let slot = slots.free.pop().unwrap_or_else(|| {
            slots.watchers.push(None);
            slots.watchers.len() as u32 - 1
        });
        slots.watchers[slot as usize] = Some(watcher);
        Watch { slot }
    }

    /// An interest that is reported once replaces the one before it.
    pub fn arm(&self, descriptor: BorrowedFd, interest: Interest) -> Result<()> {
        reactor::get().watch_token(descriptor, TOKEN | u64::from(self.slot), interest)
    }

    /// Needed only if the file stays open. A report that is already on its way may still arrive.
    pub fn disarm(&self, descriptor: BorrowedFd) {
        reactor::get().forget(descriptor);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut slots = SLOTS.lock();
        slots.watchers[self.slot as usize] = None;
        slots.free.push(self.slot);
    }
}

pub(crate) fn notify(token: u64, readiness: Readiness) {
    let watcher = SLOTS.lock().watchers[token as u32 as usize].as_ref().and_then(Weak::upgrade);
    if let Some(watcher) = watcher {
        watcher.ready(readiness);
    }
}
