//! Keeps terms on the root stack across calls, storing each only once where it can.

use beamc_ir::function::{Operand, Repr, Value};

use super::{Emitter, Pinned};
use crate::builder::{Int, Region};

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    /// Not safe for the collector to see.
    Junk,
    /// An immediate.
    Clean,
    Holds(Value),
}

/// What is known of the root stack and the heap along one path.
#[derive(Clone, Default)]
pub struct Flow {
    slots: Vec<Slot>,
    /// Words that can be allocated without a check.
    pub room: usize,
}

impl Flow {
    pub fn intersect(&mut self, other: &Flow) {
        self.room = self.room.min(other.room);
        self.slots.truncate(other.slots.len());
        for (slot, other) in self.slots.iter_mut().zip(&other.slots) {
            if slot != other {
                *slot = Slot::Junk;
            }
        }
    }

    /// The first root slot that may be used as scratch space.
    pub fn frame_size(&self) -> usize {
        self.slots.len()
    }
}

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn load_root(&self, index: usize) -> Int<'c> {
        self.b.load(Region::Roots, self.pinned(Pinned::Roots), index as i64 * 8)
    }

    pub(super) fn store_root(&self, index: usize, term: Int<'c>) {
        self.b.store(Region::Roots, self.pinned(Pinned::Roots), index as i64 * 8, term);
    }

    pub(super) fn move_roots(&self, words: isize) {
        self.set_pinned(Pinned::Roots, self.b.add(self.pinned(Pinned::Roots), (words * 8) as u64));
    }

    pub(super) fn can_move(&self, value: Value) -> bool {
        self.function.values[value.index()] == Repr::Term
            && !self.type_of(Operand::Value(value)).is_immediate()
    }

    /// Makes the frame hold `values`, which are sorted, and nothing else for the collector to keep.
    /// Gives its size, which is at least `least`.
    pub(super) fn save(&mut self, values: &[Value], least: usize) -> usize {
        let mut slots = std::mem::take(&mut self.flow.slots);
        // Clearing many dead slots below a live one costs more than moving it down.
        slots.truncate(values.len() + 1);
        let mut is_held = vec![false; values.len()];
        for slot in &mut slots {
            if let Slot::Holds(value) = slot {
                match values.binary_search(value) {
                    Ok(position) => is_held[position] = true,
                    Err(_) => *slot = Slot::Junk,
                }
            }
        }
        slots.resize(slots.len().max(values.len()).max(least), Slot::Junk);
        let mut missing =
            values.iter().zip(is_held).filter(|(_, held)| !held).map(|(value, _)| *value);
        let mut size = least;
        for (index, slot) in slots.iter_mut().enumerate() {
            if !matches!(slot, Slot::Holds(_))
                && let Some(value) = missing.next()
            {
                self.store_root(index, self.int(value.into()));
                *slot = Slot::Holds(value);
            }
            if matches!(slot, Slot::Holds(_)) {
                size = size.max(index + 1);
            }
        }
        slots.truncate(size);
        for (index, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| **slot == Slot::Junk) {
            self.store_root(index, self.b.word(0));
            *slot = Slot::Clean;
        }
        self.flow = Flow { slots, room: 0 };
        size
    }

    /// Reads back what was saved in the `size` words below the roots, and then moves them down. In
    /// that order they need only one register. LLVM drops the loads that are not needed.
    pub(super) fn restore(&mut self, size: usize) {
        for index in 0..self.flow.slots.len() {
            if let Slot::Holds(value) = self.flow.slots[index] {
                let offset = (index as i64 - size as i64) * 8;
                let term = self.b.load(Region::Roots, self.pinned(Pinned::Roots), offset);
                self.define(value, term.into());
            }
        }
        self.move_roots(-(size as isize));
    }
}
