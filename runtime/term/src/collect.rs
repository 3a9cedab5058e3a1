//! The collector.
pub(crate) const FIRST_BUDGET: usize = 512;
