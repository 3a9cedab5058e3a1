//! What work costs in reductions.

use beamc_vm::Cx;

const ITEMS_PER_REDUCTION: usize = 8;
const BYTES_PER_REDUCTION: usize = 128;

pub trait Charge {
    /// For list cells, elements or pairs that were visited or made.
    fn charge_items(&self, count: usize);

    /// For bytes that were scanned or copied.
    fn charge_bytes(&self, count: usize);
}

impl Charge for Cx<'_> {
    #[inline]
    fn charge_items(&self, count: usize) {
        self.charge(count / ITEMS_PER_REDUCTION);
    }

    #[inline]
    fn charge_bytes(&self, count: usize) {
        self.charge(count / BYTES_PER_REDUCTION);
    }
}
