//! Native functions for what processes share: ETS, persistent terms, atomics and counters.

mod atomics;
mod counters;
mod ets;
mod persistent_term;

pub use persistent_term::store::all as persistent_terms;
