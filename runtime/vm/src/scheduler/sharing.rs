//! When work is worth spreading over schedulers.
//!
//! A short queue stays where it is. Much Erlang code, OTP's boot included, counts on processes
//! starting in the order in which they were spawned, as they do on a lightly loaded BEAM.
//!
//! A signal to a process on another core costs several cache misses, many times what it costs on
//! one core. Processes that do little but talk to each other therefore get more done together.
//! Each scheduler counts its signals to other schedulers. If they cost more than the other cores
//! contribute, it hands its queue over and the schedulers *huddle*: for a while, only long slices
//! are shared. Then they try again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{SLICE_REDUCTIONS, Scheduler, idle};

/// The nanoseconds between two reviews.
const REVIEW_INTERVAL: u64 = 500_000;
/// What a signal to another core costs, in reductions that could have been run meanwhile.
const CROSSING_REDUCTIONS: u64 = 120;
/// Work that takes this many nanoseconds for each slice or crossing is always worth sharing.
const COARSE_GRAIN: u64 = 2_500;
/// Work is shared once processes have waited for this many reductions between them.
const SHARING_PRESSURE: u64 = 10 * SLICE_REDUCTIONS as u64;
const SHORTEST_HUDDLE: u64 = 4_000_000;
const LONGEST_HUDDLE: u64 = 128_000_000;

static HUDDLE_END: AtomicU64 = AtomicU64::new(0);
static HUDDLE_LENGTH: AtomicU64 = AtomicU64::new(SHORTEST_HUDDLE);

fn is_huddling(now: u64) -> bool {
    now < HUDDLE_END.load(Relaxed)
}

fn start_huddle(now: u64) {
    if !is_huddling(now) {
        // Each attempt to share that fails at once makes the next one wait longer.
        let last = HUDDLE_LENGTH.load(Relaxed);
        let has_just_tried = now < HUDDLE_END.load(Relaxed) + last;
        let length = if has_just_tried { LONGEST_HUDDLE.min(2 * last) } else { SHORTEST_HUDDLE };
        HUDDLE_LENGTH.store(length, Relaxed);
        HUDDLE_END.store(now + length, Relaxed);
    }
}

#[derive(Clone, Copy, Default)]
struct Reading {
    time: u64,
    switches: u64,
    reductions: u64,
    crossings: u64,
}

impl Reading {
    fn of(scheduler: &Scheduler, time: u64) -> Reading {
        Reading {
            time,
            switches: scheduler.statistics.context_switches.get(),
            reductions: scheduler.statistics.reductions.get(),
            crossings: scheduler.crossings.get(),
        }
    }

    fn since(self, earlier: Reading) -> Reading {
        Reading {
            time: self.time.saturating_sub(earlier.time),
            switches: self.switches.saturating_sub(earlier.switches),
            reductions: self.reductions.saturating_sub(earlier.reductions),
            crossings: self.crossings.saturating_sub(earlier.crossings),
        }
    }

    fn faded_into(self, latest: Reading) -> Reading {
        let fade = |earlier: u64, latest: u64| earlier - earlier / 4 + latest;
        Reading {
            time: fade(self.time, latest.time),
            switches: fade(self.switches, latest.switches),
            ..latest
        }
    }

    fn is_coarse(self) -> bool {
        self.time >= self.switches * COARSE_GRAIN
    }

    /// Whether `awake` schedulers that run like this do less than one would alone.
    fn is_wasteful(self, awake: usize) -> bool {
        self.time < self.crossings * COARSE_GRAIN
            && self.reductions * (awake as u64 - 1) < self.crossings * CROSSING_REDUCTIONS
    }
}

/// One thread's view of how its scheduler is doing.
#[derive(Default)]
pub struct Sharing {
    last_offer: Reading,
    last_review: Reading,
    /// The last few review periods together.
    recent: Reading,
    pressure: u64,
    /// The scheduler that was last looked at for work to take.
    neighbour: usize,
}

impl Sharing {
    /// Called about once a slice, with the number of processes that want `scheduler`.
    pub fn offer(&mut self, scheduler: &'static Scheduler, wanting: usize, now: u64) {
        let reading = Reading::of(scheduler, now);
        // One long slice that queues many short ones must not break a huddle up.
        let sample = if is_huddling(now) { self.recent } else { reading.since(self.last_offer) };
        let is_coarse = sample.is_coarse();
        self.last_offer = reading;
        self.pressure = match wanting as u64 {
            0 | 1 => self.pressure / 2,
            wanting => {
                SHARING_PRESSURE.min(self.pressure + (wanting - 1) * SLICE_REDUCTIONS as u64)
            }
        };
        let is_due = now >= scheduler.shares_until.load(Relaxed);
        if self.pressure == SHARING_PRESSURE && (is_coarse || (is_due && !is_huddling(now))) {
            scheduler.shares_until.store(now + REVIEW_INTERVAL, Relaxed);
            idle::wake(if is_coarse { 1 } else { wanting - 1 });
        }
        let period = reading.since(self.last_review);
        if period.time >= REVIEW_INTERVAL {
            self.last_review = reading;
            self.recent = self.recent.faded_into(period);
            self.review(scheduler, period, now);
        }
    }

    fn review(&mut self, scheduler: &'static Scheduler, period: Reading, now: u64) {
        let awake = idle::awake().max(2);
        if period.is_wasteful(awake) {
            start_huddle(now);
            scheduler.shares_until.store(0, Relaxed);
            let mut earlier = super::all()[..scheduler.index].iter();
            if let Some(host) = earlier.find(|other| !other.is_asleep()) {
                scheduler.give(usize::MAX, host);
            }
            return;
        }

        let other = self.next_neighbour();
        let excess = other.length().saturating_sub(scheduler.length()) / 2;
        if excess > 0 && is_worth_robbing(other, now) {
            other.give(excess, scheduler);
        }
    }

    fn next_neighbour(&mut self) -> &'static Scheduler {
        self.neighbour = (self.neighbour + 1) % super::all().len();
        &super::all()[self.neighbour]
    }

    /// Moves half of some other scheduler's queue to `thief`.
    pub fn steal(&mut self, thief: &'static Scheduler, now: u64) {
        let mut neighbours = (0..super::all().len()).map(|_| self.next_neighbour());
        if let Some(victim) = neighbours.find(|other| is_worth_robbing(other, now)) {
            victim.give(victim.length().div_ceil(2), thief);
        }
    }

    /// Time spent asleep says nothing about how long slices are.
    pub fn skip(&mut self, nanoseconds: u64) {
        self.last_offer.time += nanoseconds;
        self.last_review.time += nanoseconds;
    }
}

fn is_worth_robbing(victim: &Scheduler, now: u64) -> bool {
    victim.length() > 0 && now < victim.shares_until.load(Relaxed)
}
