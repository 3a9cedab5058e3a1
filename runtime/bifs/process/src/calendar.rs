//! Dates and times of day, universal and local.

use beamc_sys::clock::{self, CivilTime};
use beamc_term::{Heap, Term, ToTerm, atom};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Stop, time};

use crate::time::SECOND;

beamc_vm::natives! {
    "erlang" {
        "date"/0 => |_: &_| Ok(local_now()?.date()),
        "localtime"/0 => |_: &_| local_now(),
        "localtime_to_universaltime"/2 => local_to_universal,
        "posixtime_to_universaltime"/1 => |_: &_, seconds: i64| Ok(DateTime::universal(seconds)),
        "time"/0 => |_: &_| Ok(local_now()?.time()),
        "universaltime"/0 => |_: &_| Ok(DateTime::universal(time::system() / SECOND)),
        "universaltime_to_localtime"/1 => |_: &_, at: DateTime| local(at.within_time_zones()?.seconds().or_badarg()?),
        "universaltime_to_posixtime"/1 => |_: &_, at: DateTime| at.seconds().or_badarg(),
    }
}

const DAY: i64 = 86_400;
/// The calendar repeats after 400 years.
const DAYS_IN_CYCLE: i64 = 146_097;

#[derive(Clone, Copy)]
struct DateTime(CivilTime);

fn month_lengths(year: i64) -> [i64; 12] {
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    [31, 28 + i64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
}

/// The days from 1970 to the start of `year`.
fn days_before(year: i64) -> i64 {
    let leap_days = |last: i64| last.div_euclid(4) - last.div_euclid(100) + last.div_euclid(400);
    (year - 1970) * 365 + leap_days(year - 1) - leap_days(1969)
}

impl DateTime {
    fn universal(seconds: i64) -> DateTime {
        let (days, second) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY) as i32);
        // The estimate is at most two years late.
        let mut year = 1971 + (days * 400).div_euclid(DAYS_IN_CYCLE);
        while days_before(year) > days {
            year -= 1;
        }
        let (mut month, mut day) = (0, days - days_before(year));
        let lengths = month_lengths(year);
        while day >= lengths[month] {
            day -= lengths[month];
            month += 1;
        }
        let (month, day) = (month as i32 + 1, day as i32 + 1);
        DateTime(CivilTime {
            year,
            month,
            day,
            hour: second / 3600,
            minute: second / 60 % 60,
            second: second % 60,
        })
    }

    /// Since 1970, taking the time as universal.
    fn seconds(self) -> Option<i64> {
        let CivilTime { year, month, day, hour, minute, second } = self.0;
        let earlier_months: i64 = month_lengths(year)[..month as usize - 1].iter().sum();
        let days = days_before(year) + earlier_months + i64::from(day - 1);
        days.checked_mul(DAY)?.checked_add((hour * 3600 + minute * 60 + second).into())
    }

    /// BEAM converts no earlier time between zones.
    fn within_time_zones(self) -> Bif<DateTime> {
        (self.0.year >= 1902).then_some(self).or_badarg()
    }

    fn date(self) -> (i64, i32, i32) {
        (self.0.year, self.0.month, self.0.day)
    }

    fn time(self) -> (i32, i32, i32) {
        (self.0.hour, self.0.minute, self.0.second)
    }
}

impl FromTerm<'_> for DateTime {
    fn from_term(term: Term<'_>) -> Option<DateTime> {
        let ((year, month, day), (hour, minute, second)) =
            <((i32, i32, i32), (i32, i32, i32))>::from_term(term)?;
        let year = i64::from(year);
        let days = *month_lengths(year).get(usize::try_from(month).ok()?.checked_sub(1)?)?;
        let is_valid = (1..=days).contains(&day.into())
            && (0..24).contains(&hour)
            && (0..60).contains(&minute)
            && (0..60).contains(&second);
        is_valid.then_some(DateTime(CivilTime { year, month, day, hour, minute, second }))
    }
}

impl<'h> ToTerm<'h> for DateTime {
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.make((self.date(), self.time()))
    }
}

fn local(seconds: i64) -> Bif<DateTime> {
    clock::to_local(seconds).map(DateTime).or_badarg()
}

fn local_now() -> Bif<DateTime> {
    local(time::system() / SECOND)
}

fn local_to_universal<'p>(_: &Cx<'p>, at: DateTime, summer: Term<'p>) -> Bif<DateTime> {
    if summer.as_bool().is_none() && summer != atom!("undefined") {
        return Err(Stop::BADARG);
    }
    // In a zone with no daylight saving time, asking for it is not an error.
    let at = at.within_time_zones()?;
    let seconds =
        clock::from_local(at.0, summer.as_bool()).or_else(|| clock::from_local(at.0, None));
    seconds.map(DateTime::universal).or_badarg()
}
