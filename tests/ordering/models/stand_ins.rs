//! What the modelled files name in the rest of the runtime, in parking_lot and in rustix.
#![allow(unsafe_code)]

use std::sync::MutexGuard;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use lock_api;

use crate::spin_lock::wait_until;

pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Mutex(std::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// The number of readers, or [`WRITER`].
pub struct RawRwLock(AtomicU32);

const WRITER: u32 = 1 << 16;

// SAFETY: a writer enters only at 0, and a reader only while there is no writer.
unsafe impl lock_api::RawRwLock for RawRwLock {
    const INIT: Self = RawRwLock(AtomicU32::new(0));

    type GuardMarker = lock_api::GuardNoSend;

    fn lock_shared(&self) {
        wait_until(|| self.try_lock_shared());
    }

    fn lock_exclusive(&self) {
        wait_until(|| self.try_lock_exclusive());
    }

    fn try_lock_shared(&self) -> bool {
        let readers = self.0.load(Relaxed);
        readers != WRITER && self.0.compare_exchange(readers, readers + 1, Acquire, Relaxed).is_ok()
    }

    fn try_lock_exclusive(&self) -> bool {
        self.0.compare_exchange(0, WRITER, Acquire, Relaxed).is_ok()
    }

    unsafe fn unlock_shared(&self) {
        self.0.fetch_sub(1, Release);
    }

    unsafe fn unlock_exclusive(&self) {
        self.0.fetch_sub(WRITER, Release);
    }
}

// SAFETY: the writer becomes the one reader.
unsafe impl lock_api::RawRwLockDowngrade for RawRwLock {
    unsafe fn downgrade(&self) {
        self.0.fetch_sub(WRITER - 1, Release);
    }
}

pub mod thread {
    use std::sync::atomic::{Ordering, fence};

    pub enum MembarrierCommand {
        RegisterPrivateExpedited,
        PrivateExpedited,
    }

    pub fn membarrier(_: MembarrierCommand) -> std::io::Result<()> {
        fence(Ordering::SeqCst);
        Ok(())
    }
}

/// The models' terms are immediates, which have no area.
pub fn retire_literals(_: beamc_term::LiteralArea) {
    unreachable!()
}

pub mod mapping {
    pub struct Mapping(Vec<u64>);

    impl Mapping {
        pub fn new(bytes: usize) -> std::io::Result<Mapping> {
            Ok(Mapping(vec![0; bytes / 8]))
        }

        pub fn start(&self) -> *const u64 {
            self.0.as_ptr()
        }
    }
}

pub mod names {
    pub struct Peer;

    impl From<beamc_term::Pid> for Peer {
        fn from(_: beamc_term::Pid) -> Peer {
            Peer
        }
    }

    pub fn release(_: beamc_term::Atom, _: Peer) {}
}

pub mod scheduler {
    pub struct Scheduler;

    impl Scheduler {
        pub fn index(&self) -> usize {
            0
        }
    }

    pub fn current() -> Scheduler {
        Scheduler
    }

    pub fn count_signal_to(_: usize) {}
}

pub mod signal {
    pub enum Signal {
        Exit {},
        Message,
    }
}
