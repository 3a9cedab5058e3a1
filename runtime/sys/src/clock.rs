//! Clocks, and the local time zone.
#![allow(unsafe_code)]

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Clock {
    Monotonic = libc::CLOCK_MONOTONIC,
    /// Counts from 1970, and may jump.
    System = libc::CLOCK_REALTIME,
    /// The processor time of all threads.
    Processor = libc::CLOCK_PROCESS_CPUTIME_ID,
    /// That of the calling thread.
    Thread = libc::CLOCK_THREAD_CPUTIME_ID,
}

impl Clock {
    #[inline]
    pub fn nanoseconds(self) -> i64 {
        read(self as i32)
    }
}

#[inline]
pub(crate) fn read(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    #[allow(clippy::useless_conversion, reason = "a C long has 32 bits on armv7")]
    let nanoseconds = i64::from(time.tv_nsec);
    time.tv_sec * 1_000_000_000 + nanoseconds
}

/// A date and a time of day. Months and days count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CivilTime {
    pub year: i64,
    pub month: i32,
    pub day: i32,
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
}

/// The local time at `seconds` after 1970, if the C library can express it.
pub fn to_local(seconds: i64) -> Option<CivilTime> {
    // SAFETY: a `tm` of zeros is valid, and both pointers are to live values.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        (!libc::localtime_r(&seconds, &mut time).is_null()).then_some(time)?
    };
    Some(CivilTime {
        year: i64::from(time.tm_year) + 1900,
        month: time.tm_mon + 1,
        day: time.tm_mday,
        hour: time.tm_hour,
        minute: time.tm_min,
        second: time.tm_sec,
    })
}

/// The seconds after 1970 of a local time. `summer` says whether daylight saving applies, if known.
pub fn from_local(local: CivilTime, summer: Option<bool>) -> Option<i64> {
    // SAFETY: a `tm` of zeros is valid.
    let mut time: libc::tm = unsafe { std::mem::zeroed() };
    time.tm_year = i32::try_from(local.year.checked_sub(1900)?).ok()?;
    time.tm_mon = local.month - 1;
    time.tm_mday = local.day;
    time.tm_hour = local.hour;
    time.tm_min = local.minute;
    time.tm_sec = local.second;
    time.tm_isdst = if has_summer_time() { summer.map_or(-1, i32::from) } else { 0 };
    // -1 is both the error value and a real time. The day of the week is set only on success.
    time.tm_wday = -1;
    // SAFETY: `time` is a live, writable `tm`.
    let seconds = unsafe { libc::mktime(&mut time) };
    (time.tm_wday >= 0).then_some(seconds)
}

/// Whether the time zone may ever have daylight saving.
fn has_summer_time() -> bool {
    unsafe extern "C" {
        fn tzset();
        static mut daylight: libc::c_int;
    }
    // musl's `daylight` tells only of today's rules, and its `mktime` does not invent a summer.
    if cfg!(target_env = "musl") {
        return true;
    }
    static ANSWER: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    // SAFETY: `tzset` sets the variable, and always to the same value, since `TZ` does not change.
    *ANSWER.get_or_init(|| unsafe {
        tzset();
        daylight != 0
    })
}
