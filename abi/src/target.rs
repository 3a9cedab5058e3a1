//! The machines that beamc builds for.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    X86_64,
    Aarch64,
    /// With hardware floating point (VFPv3-D16).
    Armv7,
}

impl Target {
    pub const ALL: [Target; 3] = [Target::X86_64, Target::Aarch64, Target::Armv7];
    pub const HOST: Target =
        if cfg!(target_arch = "aarch64") { Target::Aarch64 } else { Target::X86_64 };

    /// The name that users give to `--target`.
    pub const fn name(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64-linux",
            Target::Aarch64 => "aarch64-linux",
            Target::Armv7 => "armv7-linux",
        }
    }

    pub const fn triple(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64-unknown-linux-gnu",
            Target::Aarch64 => "aarch64-unknown-linux-gnu",
            Target::Armv7 => "armv7-unknown-linux-gnueabihf",
        }
    }

    /// Terms are 64 bits wide whatever this is.
    pub const fn address_bytes(self) -> u8 {
        match self {
            Target::X86_64 | Target::Aarch64 => 8,
            Target::Armv7 => 4,
        }
    }
}
