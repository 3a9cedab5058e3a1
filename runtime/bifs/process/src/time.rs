//! Monotonic time and system time. The native unit is the nanosecond.

use beamc_sys::clock::Clock;
use beamc_term::{Term, atom};
use beamc_vm::FromTerm;
use beamc_vm::time::{self, timestamp};

beamc_vm::natives! {
    "erlang" {
        "monotonic_time"/0 => |_: &_| Ok(time::monotonic()),
        "monotonic_time"/1 => |_: &_, unit: Unit| Ok(unit.convert(time::monotonic())),
        "now"/0 => |_: &_| Ok(timestamp(time::unique_system_time())),
        "system_time"/0 => |_: &_| Ok(time::system()),
        "system_time"/1 => |_: &_, unit: Unit| Ok(unit.convert(time::system())),
        "time_offset"/0 => |_: &_| Ok(time::offset()),
        "time_offset"/1 => |_: &_, unit: Unit| Ok(unit.convert(time::offset())),
        "timestamp"/0 => |_: &_| Ok(timestamp(time::system() / 1000)),
    }
    "erts_internal" {
        "perf_counter_unit"/0 => |_: &_| Ok(SECOND),
        "time_unit"/0 => |_: &_| Ok(SECOND),
    }
    "os" {
        "perf_counter"/0 => |_: &_| Ok(time::now()),
        "system_time"/0 => |_: &_| Ok(Clock::System.nanoseconds()),
        "system_time"/1 => |_: &_, unit: Unit| Ok(unit.convert(Clock::System.nanoseconds())),
        "timestamp"/0 => |_: &_| Ok(timestamp(Clock::System.nanoseconds() / 1000)),
    }
}

pub const SECOND: i64 = 1_000_000_000;
/// The last whole second that the time since the start can count up to.
pub const END_TIME: i64 = time::START_TIME + (i64::MAX / SECOND - 1) * SECOND;

/// Parts per second.
#[derive(Clone, Copy)]
struct Unit(i64);

impl FromTerm<'_> for Unit {
    #[inline]
    fn from_term(term: Term<'_>) -> Option<Unit> {
        let named = [
            (atom!("millisecond"), 1000),
            (atom!("microsecond"), 1_000_000),
            (atom!("nanosecond"), SECOND),
            (atom!("second"), 1),
            (atom!("native"), SECOND),
            (atom!("perf_counter"), SECOND),
            (atom!("seconds"), 1),
            (atom!("milli_seconds"), 1000),
            (atom!("micro_seconds"), 1_000_000),
            (atom!("nano_seconds"), SECOND),
        ];
        let named = named.into_iter().find(|(name, _)| term == *name).map(|(_, parts)| parts);
        named.or_else(|| term.as_int().filter(|&parts| parts > 0)).map(Unit)
    }
}

impl Unit {
    /// Rounds down.
    #[inline]
    fn convert(self, nanoseconds: i64) -> i128 {
        match self.0 {
            1 => nanoseconds.div_euclid(SECOND).into(),
            1000 => nanoseconds.div_euclid(1_000_000).into(),
            1_000_000 => nanoseconds.div_euclid(1000).into(),
            SECOND => nanoseconds.into(),
            parts => (i128::from(nanoseconds) * i128::from(parts)).div_euclid(SECOND.into()),
        }
    }
}
