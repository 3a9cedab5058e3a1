//! How the code table reaches third-party NIF libraries, which only a dynamic executable can load.
//!
//! A function that a NIF may replace starts by reading its *slot*, and calls the fun there, if any.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use beamc_abi::image::Entry;
use beamc_term::{Atom, Term};

use crate::Cx;

/// The slots of one module's code. Each holds the word of a literal fun, or 0.
#[derive(Clone)]
pub enum Slots {
    Compiled(&'static [AtomicU64]),
    Interpreted(Arc<[AtomicU64]>),
}

impl Deref for Slots {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        match self {
            Slots::Compiled(slots) => slots,
            Slots::Interpreted(slots) => slots,
        }
    }
}

/// One of a module's functions.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: Atom,
    pub arity: u8,
    /// `None` if no NIF may replace it.
    pub slot: Option<u32>,
}

/// A call of `erlang:load_nif/2`.
pub struct Request<'a, 'p> {
    pub module: Atom,
    pub functions: &'a [Function],
    pub path: Term<'p>,
    pub load_info: Term<'p>,
    /// That of the module's previous version, if this is an upgrade.
    pub previous: Option<&'a dyn Library>,
}

pub enum Refusal {
    BadPath,
    /// `{error, {Reason, Text}}`
    Error {
        reason: Atom,
        text: String,
    },
}

/// Drop it only when no process can reach its functions.
pub trait Library: Any + Send + Sync {
    /// Each with its slot.
    fn functions(&self) -> &[(u32, &'static Entry)];
}

pub trait Loader: Sync {
    fn load<'p>(&self, cx: &Cx<'p>, request: Request<'_, 'p>) -> Result<Arc<dyn Library>, Refusal>;
    /// Waits for the destructors and `unload` callbacks that are due.
    fn finish_callbacks(&self);
    /// The modules that have loaded a library.
    fn taints(&self) -> Vec<Atom>;
}

static LOADER: OnceLock<&'static dyn Loader> = OnceLock::new();

/// Only the first call has an effect.
pub fn install(loader: &'static dyn Loader) {
    LOADER.get_or_init(|| loader);
}

/// `None` in a static executable.
pub fn loader() -> Option<&'static dyn Loader> {
    LOADER.get().copied()
}
