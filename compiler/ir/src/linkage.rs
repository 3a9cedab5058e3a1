//! What a module may know about the rest of the program.

use std::sync::LazyLock;

use beamc_abi::natives::{self, NativeKind};
use beamc_beam_file as beam;
use rustc_hash::FxHashMap;

/// Sealed modules whose code may be copied into callers, chiefly for their higher-order functions.
pub const LIBRARIES: &[&str] = &["lists", "maps", "Elixir.Enum", "Elixir.Map"];

/// The atoms that the compiler itself puts into code.
pub const ATOMS: &[&str] = &["true", "false", "all", "undefined", "ok", "error", "badarith"];

pub trait Program: Sync {
    /// Whether a sealed module without `on_load` exports this, so that a call can go straight there.
    fn binds_directly(&self, module: &str, function: &str, arity: u8) -> bool;

    /// One of [`LIBRARIES`], if it is linked and sealed.
    fn library(&self, module: &str) -> Option<&beam::Module>;
}

pub fn native_kind((module, function, arity): (&str, &str, u8)) -> Option<NativeKind> {
    type Kinds = FxHashMap<(&'static str, &'static str, u8), NativeKind>;
    static KINDS: LazyLock<Kinds> = LazyLock::new(|| {
        let all = natives::all();
        all.map(|native| ((native.module, native.function, native.arity), native.kind)).collect()
    });
    let kinds: &FxHashMap<(&str, &str, u8), NativeKind> = &KINDS;
    kinds.get(&(module, function, arity)).copied()
}
