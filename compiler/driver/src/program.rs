//! What a caller asks the driver to build, and what it hears back.

use std::fmt;
use std::path::Path;

use beamc_abi::Target;

use crate::trim::{Roots, Trimmed};

pub struct Program<'a> {
    /// In any order, each name once.
    pub modules: Vec<Module<'a>>,
    /// The embedded tree, less the modules' own files.
    pub files: Vec<File<'a>>,
    /// For `beamc-launch`, in its own format.
    pub launch: &'a [u8],
    pub linking: beamc_linker::Linking,
    /// If there are any, only the functions that they lead to get machine code.
    pub trim: Option<Roots<'a>>,
    pub release: beamc_abi::Release,
    pub target: Target,
    /// One that [`crate::check_cpu`] accepts, or `None` for the target's baseline.
    pub cpu: Option<&'a str>,
}

pub struct Module<'a> {
    /// Its .beam file, which is embedded too.
    pub file: File<'a>,
    /// Where it came from, for messages.
    pub origin: &'a Path,
    pub preloaded: bool,
    /// Callers may call it directly or hold its code inline, so it cannot be replaced.
    pub sealed: bool,
    /// Whether it is from neither OTP nor Elixir.
    pub own: bool,
}

#[derive(Clone, Copy)]
pub struct File<'a> {
    /// Absolute, in the embedded tree. The directories on the way need not be listed.
    pub path: &'a Path,
    pub bytes: &'a [u8],
    /// As `st_mode`.
    pub mode: u32,
}

/// Reported once with `done` at 0, and then after each module. A build that finds everything in the
/// cache reports nothing.
pub struct Progress<'a> {
    pub done: usize,
    /// How many modules are not in the cache.
    pub total: usize,
    pub module: &'a str,
}

pub struct Report {
    /// How many modules were not in the cache.
    pub compiled: usize,
    pub trimmed: Option<Trimmed>,
    pub warnings: Vec<Warning>,
}

/// One of the program's own modules calls a native function that the runtime lacks.
pub struct Warning {
    pub module: String,
    /// As `module:function/arity`.
    pub native: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} calls {}, which beamc does not implement; the call will raise an error",
            self.module, self.native
        )
    }
}

/// A form in which a compiled module can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Ir,
    Llvm,
    Assembly,
    /// Which of its functions get machine code, and why.
    Kept,
}
