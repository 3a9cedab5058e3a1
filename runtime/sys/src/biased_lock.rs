//! A readers-writer lock that costs no atomic operation while it is only read, or used by one thread.
//!
//! After a run of such uses the lock gets a *bias*: to all readers, or to that thread. Whoever it
//! favours enters by writing the lock's address in a *mark* of its own. Anyone else takes the real
//! lock and revokes the bias. The kernel then runs a memory barrier on every thread, in place of the
//! one that the favoured threads leave out, so each has either shown its mark or sees the revocation.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, compiler_fence};

use parking_lot::lock_api::{self, GuardNoSend, RawRwLock, RawRwLockDowngrade};
use parking_lot::{Mutex, RawRwLock as RealLock};
use rustix::thread::{MembarrierCommand, membarrier};

pub type BiasedLock<T> = lock_api::RwLock<RawBiasedLock, T>;
pub type BiasedWriteGuard<'a, T> = lock_api::RwLockWriteGuard<'a, RawBiasedLock, T>;

/// Any other bias is the address of a thread's mark.
const NO_BIAS: usize = 0;
const ALL_READERS: usize = 1;
/// Any other mark is the address of a lock.
const FREE: usize = 0;
const UNLISTED: usize = 1;
/// The length of the run that earns a bias. It doubles at each revocation, which takes microseconds.
const FIRST_PATIENCE: u32 = 256;
const MOST_PATIENCE: u32 = 16 << 10;

static HAS_BARRIER: AtomicBool = AtomicBool::new(false);
/// The addresses of the marks of the threads that may use a bias.
static MARKS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

thread_local! {
    static MARK: AtomicUsize = const { AtomicUsize::new(UNLISTED) };
    static LISTING: Listing = Listing::new();
}

/// Lets locks take a bias. Call it before there are threads, when it takes the kernel no time.
pub fn enable_bias() {
    HAS_BARRIER.store(membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok(), Relaxed);
}

#[inline(always)]
fn this_thread() -> usize {
    MARK.with(|mark| std::ptr::from_ref(mark).expose_provenance())
}

/// Keeps a thread's mark in [`MARKS`] for as long as the thread lives.
struct Listing;

impl Listing {
    fn new() -> Listing {
        MARKS.lock().push(this_thread());
        MARK.with(|mark| mark.store(FREE, Relaxed));
        Listing
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        MARK.with(|mark| mark.store(UNLISTED, Relaxed));
        MARKS.lock().retain(|&mark| mark != this_thread());
    }
}

pub struct RawBiasedLock {
    real: RealLock,
    /// Given under the real lock, and revoked under its exclusive side.
    bias: AtomicUsize,
    /// The rest only steers the bias, so readers may race on it.
    last_user: AtomicUsize,
    uses_by_last: AtomicU32,
    reads_in_a_row: AtomicU32,
    patience: AtomicU32,
}

impl RawBiasedLock {
    #[inline(always)]
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline(always)]
    fn enter_by_bias(&self, is_reader: bool) -> bool {
        let favours = |bias| bias == this_thread() || (is_reader && bias == ALL_READERS);
        MARK.with(|mark| {
            if mark.load(Relaxed) != FREE {
                return false;
            }
            mark.store(self.address(), Relaxed);
            compiler_fence(SeqCst);
            let entered = favours(self.bias.load(Acquire));
            if !entered {
                mark.store(FREE, Relaxed);
            }
            entered
        })
    }

    #[inline(always)]
    fn leave_by_bias(&self) -> bool {
        MARK.with(|mark| {
            let entered = mark.load(Relaxed) == self.address();
            if entered {
                mark.store(FREE, Release);
            }
            entered
        })
    }

    #[inline(never)]
    fn lock_really_shared(&self) {
        self.real.lock_shared();
        let bias = self.bias.load(Relaxed);
        if bias > ALL_READERS && bias != this_thread() {
            // SAFETY: each step gives up the side that the one before took.
            unsafe {
                self.real.unlock_shared();
                self.real.lock_exclusive();
                self.revoke_if_against();
                self.real.downgrade();
            }
            return;
        }
        self.count_use();
        if self.has_earned_bias(&self.reads_in_a_row) && bias == NO_BIAS {
            self.bias.store(ALL_READERS, Release);
        }
    }

    #[inline(never)]
    fn lock_really_exclusive(&self) {
        self.real.lock_exclusive();
        self.revoke_if_against();
        self.reads_in_a_row.store(0, Relaxed);
        if self.count_use() {
            self.bias.store(this_thread(), Release);
        }
    }

    /// Returns whether this thread has earned the bias.
    #[inline(always)]
    fn count_use(&self) -> bool {
        if MARK.with(|mark| mark.load(Relaxed)) == UNLISTED {
            // This fails only while the thread ends, and it then stays unlisted.
            let _ = LISTING.try_with(|_| ());
        }
        if self.last_user.load(Relaxed) != this_thread() {
            self.last_user.store(this_thread(), Relaxed);
            self.uses_by_last.store(0, Relaxed);
        }
        self.has_earned_bias(&self.uses_by_last)
    }

    #[inline(always)]
    fn has_earned_bias(&self, run: &AtomicU32) -> bool {
        let length = run.load(Relaxed).saturating_add(1);
        run.store(length, Relaxed);
        length >= self.patience.load(Relaxed) && HAS_BARRIER.load(Relaxed)
    }

    #[inline(always)]
    fn revoke_if_against(&self) {
        let bias = self.bias.load(Relaxed);
        if bias != NO_BIAS && bias != this_thread() {
            self.revoke();
        }
    }

    #[cold]
    fn revoke(&self) {
        self.bias.store(NO_BIAS, SeqCst);
        self.uses_by_last.store(0, Relaxed);
        self.patience.store(MOST_PATIENCE.min(2 * self.patience.load(Relaxed)), Relaxed);
        membarrier(MembarrierCommand::PrivateExpedited).expect("the process has registered");
        let is_inside = |&mark: &usize| {
            // SAFETY: a thread takes its mark off the list, which is locked, before it ends.
            let mark = unsafe { &*std::ptr::with_exposed_provenance::<AtomicUsize>(mark) };
            mark.load(Acquire) == self.address()
        };
        crate::spin_lock::wait_until(|| !MARKS.lock().iter().any(is_inside));
    }
}

// SAFETY: a bias admits only readers, or only one thread. Whoever it excludes holds the real lock
// and has seen the favoured threads leave, and no bias that excludes a holder is given meanwhile.
unsafe impl RawRwLock for RawBiasedLock {
    const INIT: Self = RawBiasedLock {
        real: RealLock::INIT,
        bias: AtomicUsize::new(NO_BIAS),
        last_user: AtomicUsize::new(0),
        uses_by_last: AtomicU32::new(0),
        reads_in_a_row: AtomicU32::new(0),
        patience: AtomicU32::new(FIRST_PATIENCE),
    };

    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock_shared(&self) {
        if !self.enter_by_bias(true) {
            self.lock_really_shared();
        }
    }

    #[inline(always)]
    fn lock_exclusive(&self) {
        if !self.enter_by_bias(false) {
            self.lock_really_exclusive();
        }
    }

    /// Without a bias this fails, as it may, since a revocation would have to wait.
    fn try_lock_shared(&self) -> bool {
        self.enter_by_bias(true)
    }

    fn try_lock_exclusive(&self) -> bool {
        self.enter_by_bias(false)
    }

    #[inline(always)]
    unsafe fn unlock_shared(&self) {
        if !self.leave_by_bias() {
            // SAFETY: the caller holds the lock, and not by bias.
            unsafe { self.real.unlock_shared() };
        }
    }

    #[inline(always)]
    unsafe fn unlock_exclusive(&self) {
        if !self.leave_by_bias() {
            // SAFETY: the caller holds the lock, and not by bias.
            unsafe { self.real.unlock_exclusive() };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn no_write_is_lost_or_seen_half_done_while_biases_come_and_go() {
        const THREADS: u64 = 3;
        const WRITES: u64 = 600;
        enable_bias();
        for _ in 0..100 {
            let lock = BiasedLock::new([0u64; 2]);
            let use_in_runs = || {
                for write in 0..WRITES {
                    let mut pair = lock.write();
                    pair[0] += 1;
                    pair[1] = black_box(&mut *pair)[1] + 1;
                    drop(pair);
                    for _ in 0..if write % 200 == 0 { 3000 } else { 1 } {
                        let pair = lock.read();
                        assert_eq!(black_box(&*pair)[0], black_box(&*pair)[1]);
                    }
                }
            };
            std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(use_in_runs))));
            assert_eq!(lock.into_inner(), [THREADS * WRITES; 2]);
        }
    }
}
