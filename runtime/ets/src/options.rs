//! What a table is created with.

use beamc_term::{OwnedTerm, Pid};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Set,
    OrderedSet,
    Bag,
    DuplicateBag,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Protection {
    Private,
    #[default]
    Protected,
    Public,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Concurrency {
    #[default]
    Off,
    On,
    Auto,
}

#[derive(Clone)]
pub struct Heir {
    pub pid: Pid,
    /// Without it, the heir is not told.
    pub data: Option<OwnedTerm>,
}

/// The options that never change.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub kind: Kind,
    /// Counted from 0.
    pub key_index: usize,
    pub named: bool,
    pub read_concurrency: bool,
    pub write_concurrency: Concurrency,
    /// Reported, but objects are always stored ready to copy.
    pub compressed: bool,
    /// Reported, but each shard always counts for itself.
    pub decentralized_counters: bool,
}
