//! The releases of OTP that beamc runs, and how their virtual machines differ.
//!
//! Two more tables hold differences: `natives.txt`, and the opcodes in `beamc-beam-file`.

use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Release {
    Otp27 = 27,
    Otp28,
    Otp29,
}

impl Release {
    pub const ALL: [Release; 3] = [Release::Otp27, Release::Otp28, Release::Otp29];
    pub const OLDEST: Release = Release::ALL[0];
    pub const NEWEST: Release = Release::ALL[Release::ALL.len() - 1];

    /// Takes a release such as `28`, or a version such as `28.5` or `29.0-rc1`.
    pub fn of_version(version: &str) -> Option<Release> {
        let number: u8 = version.split('.').next()?.parse().ok()?;
        Release::ALL.into_iter().find(|&release| release as u8 == number)
    }

    /// Later releases have PCRE2, whose compiled patterns are references and not binaries.
    pub fn has_pcre8(self) -> bool {
        self == Release::Otp27
    }

    pub fn has_priority_messages(self) -> bool {
        self >= Release::Otp28
    }

    /// Whether `ets:update_counter/4` and `update_element/4` check a default that they do not need.
    pub fn checks_ets_defaults_first(self) -> bool {
        self >= Release::Otp29
    }

    /// The default of the option `buffer` of `inet`.
    pub fn socket_buffer_bytes(self) -> u32 {
        if self == Release::Otp27 { 1460 } else { 9216 }
    }

    pub fn has_native_records(self) -> bool {
        self >= Release::Otp29
    }
}

/// The number alone.
impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self as u8).fmt(f)
    }
}
