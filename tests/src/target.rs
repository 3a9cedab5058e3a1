//! The machines that tests build for, and how this one runs their executables.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Target {
    #[value(name = "x86_64-linux")]
    Host,
    #[value(name = "aarch64-linux")]
    Aarch64,
    #[value(name = "armv7-linux")]
    Armv7,
}

impl Target {
    /// The value of `--target`.
    pub fn name(self) -> String {
        self.to_possible_value().expect("no variant is skipped").get_name().to_owned()
    }

    /// The name that Debian's cross packages, and zig, have for another machine.
    pub fn debian_triple(self) -> Option<&'static str> {
        match self {
            Target::Host => None,
            Target::Aarch64 => Some("aarch64-linux-gnu"),
            Target::Armv7 => Some("arm-linux-gnueabihf"),
        }
    }

    /// qemu, and the least CPU that the target supports.
    fn emulator(self) -> Option<[&'static str; 2]> {
        match self {
            Target::Host => None,
            Target::Aarch64 => Some(["qemu-execve-aarch64", "cortex-a53"]),
            Target::Armv7 => Some(["qemu-arm", "cortex-a8,neon=off"]),
        }
    }

    /// An ARM target adds minutes of building, so it is tested on request. The toolchain has no qemu
    /// for armv7, which comes from the system if at all.
    pub fn is_tested(self) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path = |name| std::env::split_paths(&path).any(|place| place.join(name).exists());
        let is_wanted = std::env::var_os("BEAMC_ARM").is_some();
        self.emulator().is_none_or(|[emulator, ..]| is_wanted && is_on_path(emulator))
    }

    pub fn command(self, executable: &Path) -> Command {
        let Some([emulator, cpu]) = self.emulator() else {
            return Command::new(executable);
        };
        let mut command = Command::new(emulator);
        command.arg(executable).env("QEMU_CPU", cpu);
        let again = format!(
            "-env BEAMC_EXECUTABLE '{}'",
            crate::in_repository("tests/emulate.sh").display()
        );
        command.env("ERL_AFLAGS", again).env("EMULATOR", emulator).env("EMULATED", executable);
        // Where a dynamic executable finds glibc.
        command.envs(self.debian_triple().map(|name| ("QEMU_LD_PREFIX", format!("/usr/{name}"))));
        command
    }

    /// How long to allow for what may take `limit` without an emulator.
    pub fn stretch(self, limit: Duration) -> Duration {
        if self == Target::Host { limit } else { limit * 10 }
    }
}
