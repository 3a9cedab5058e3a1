//! What a module may know about the rest of the program.

use std::sync::LazyLock;

use beamc_abi::Release;
use beamc_abi::natives::{self, NativeKind};
use beamc_beam_file as beam;
use rustc_hash::FxHashMap;

/// Sealed modules whose code may be copied into callers, chiefly for their higher-order functions.
pub const LIBRARIES: &[&str] = &["lists", "maps", "Elixir.Enum", "Elixir.Map"];

/// The atoms that the compiler itself puts into code.
pub const ATOMS: &[&str] = &["true", "false", "all", "undefined", "ok", "error", "badarith"];

/// What a module's code is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Speed,
    Size,
}

pub trait Program: Sync {
    /// It decides which functions are native.
    fn release(&self) -> Release;

    /// Whether a sealed module without `on_load` exports this, so that a call can go straight there.
    fn binds_directly(&self, module: &str, function: &str, arity: u8) -> bool;

    /// One of [`LIBRARIES`], if it is linked and sealed.
    fn library(&self, module: &str) -> Option<&beam::Module>;

    /// Whether to leave out the code of one of the module's own functions. Those that are left in
    /// must include all that they call or make a fun of.
    fn trims(&self, _function: beam::FunctionIndex) -> bool {
        false
    }

    fn goal(&self) -> Goal {
        Goal::Speed
    }
}

pub fn native_kind(program: &dyn Program, name: (&str, &str, u8)) -> Option<NativeKind> {
    type Kinds<'a> = FxHashMap<(Release, (&'a str, &'a str, u8)), NativeKind>;
    static KINDS: LazyLock<Kinds> = LazyLock::new(|| {
        let all = Release::ALL.into_iter().flat_map(|release| {
            natives::of(release).map(move |n| ((release, (n.module, n.function, n.arity)), n.kind))
        });
        all.collect()
    });
    let kinds: &Kinds<'_> = &KINDS;
    kinds.get(&(program.release(), name)).copied()
}
