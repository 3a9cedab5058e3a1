//! A hash table whose slots stay sorted by hash.
//!
//! The order of its rows therefore does not depend on its size, so a traversal can resume from a
//! rank however the table has grown or shrunk, and whether or not that row still exists. That is
//! all that fixation has to promise, and it takes no deferred deletes and no frozen size.

use std::cmp::Ordering;

pub const RANK_BITS: u32 = 54;
const RANK_MASK: u64 = (1 << RANK_BITS) - 1;
/// Above every rank, so that a probe needs one comparison for each slot.
const VACANT: u64 = u64::MAX;
const MIN_HOMES: usize = 8;
/// Random hashes never put a row this far from home. Copying another table in its order does.
const CLUSTERED: usize = 96;
const SHUFFLE: u64 = 0x9E37_79B9_7F4A_7C15;

/// A vacant slot has a default row. An `Option` would make each slot of a set half as large again.
struct Slot<R> {
    rank: u64,
    row: R,
}

impl<R: Default> Slot<R> {
    fn vacant() -> Self {
        Slot { rank: VACANT, row: R::default() }
    }
}

pub struct Ranked<R> {
    /// Each row is at its home or after it, with no gap between. Probes do not wrap around, so
    /// there may be more slots than homes.
    slots: Vec<Slot<R>>,
    /// A power of two, or zero before the first row.
    homes: usize,
    len: usize,
    /// Turns a hash into a rank. Odd, so that no two hashes get the same one.
    multiplier: u64,
    /// The first occupied slot, which keeps draining from the front linear.
    front: usize,
    shrink_below: usize,
    /// Shuffling cannot part equal hashes, so it is tried once for each size.
    shuffled: bool,
}

impl<R> Default for Ranked<R> {
    fn default() -> Self {
        Ranked {
            slots: Vec::new(),
            homes: 0,
            len: 0,
            multiplier: 1,
            front: 0,
            shrink_below: 0,
            shuffled: false,
        }
    }
}

impl<R: Default> Ranked<R> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot<R>>()
    }

    #[inline]
    pub fn rank(&self, hash: u64) -> u64 {
        hash.wrapping_mul(self.multiplier) & RANK_MASK
    }

    /// The first slot that holds `rank` or a higher one, or is where it would go.
    #[inline]
    pub fn seek(&self, rank: u64) -> usize {
        let mut at = home(rank, self.homes);
        // The first steps are counted, since a branch for each would be hard to predict.
        if let Some(window) = self.slots.get(at..at + 3) {
            at += window.iter().filter(|slot| slot.rank < rank).count();
        }
        while self.slots.get(at).is_some_and(|slot| slot.rank < rank) {
            at += 1;
        }
        at
    }

    /// The slot of the row for which `order` says equal, or else where that row belongs.
    /// `order` compares a row of the same rank with the wanted one.
    #[inline(always)]
    pub fn find(&self, rank: u64, order: impl Fn(&R) -> Ordering) -> Result<usize, usize> {
        let mut at = self.seek(rank);
        while let Some(Slot { rank: found, row }) = self.slots.get(at)
            && *found == rank
        {
            match order(row) {
                Ordering::Less => at += 1,
                Ordering::Equal => return Ok(at),
                Ordering::Greater => break,
            }
        }
        Err(at)
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<&R> {
        self.slots.get(at).filter(|slot| slot.rank != VACANT).map(|slot| &slot.row)
    }

    #[inline]
    pub fn get_mut(&mut self, at: usize) -> Option<&mut R> {
        self.slots.get_mut(at).filter(|slot| slot.rank != VACANT).map(|slot| &mut slot.row)
    }

    /// The rows from slot `at` on, with their ranks.
    pub fn from(&self, at: usize) -> impl Iterator<Item = (u64, &R)> {
        let slots = self.slots.get(at.max(self.front)..).unwrap_or_default();
        slots.iter().filter(|slot| slot.rank != VACANT).map(|slot| (slot.rank, &slot.row))
    }

    /// Puts a row where `find` said it belongs. Ranks change only if `may_shuffle` agrees.
    #[inline]
    pub fn insert(&mut self, at: usize, rank: u64, row: R, may_shuffle: impl FnOnce() -> bool) {
        let mut carried = Slot { rank, row };
        let mut end = at;
        while carried.rank != VACANT {
            match self.slots.get_mut(end) {
                Some(slot) => std::mem::swap(slot, &mut carried),
                None => self.extend(std::mem::replace(&mut carried, Slot::vacant())),
            }
            end += 1;
        }
        self.front = if self.len == 0 { at } else { self.front.min(at) };
        self.len += 1;
        if self.len > self.homes / 4 * 3 {
            self.shuffled = false;
            self.resize((self.homes * 2).max(MIN_HOMES));
        } else if (end - at > CLUSTERED * 16 || at - home(rank, self.homes) > CLUSTERED)
            && !self.shuffled
            && may_shuffle()
        {
            self.shuffle();
        }
    }

    pub fn remove(&mut self, at: usize) -> R {
        let row = std::mem::replace(&mut self.slots[at], Slot::vacant()).row;
        let mut next = at + 1;
        while self
            .slots
            .get(next)
            .is_some_and(|slot| slot.rank != VACANT && home(slot.rank, self.homes) < next)
        {
            self.slots.swap(next - 1, next);
            next += 1;
        }
        self.len -= 1;
        if self.len < self.shrink_below {
            self.shrink();
        }
        if at == self.front && self.len > 0 {
            self.front += self.slots[at..].iter().take_while(|slot| slot.rank == VACANT).count();
        }
        row
    }

    #[cold]
    fn extend(&mut self, slot: Slot<R>) {
        if self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(self.slots.len() / 16 + 1);
        }
        self.slots.push(slot);
    }

    /// Deleting in order leaves the rest close together, and a smaller table would pile them up.
    /// Shuffling would upset that very traversal, so the table then waits until it is emptier.
    #[cold]
    fn shrink(&mut self) {
        let homes = (self.len * 2).next_power_of_two().max(MIN_HOMES);
        let mut free = 0;
        let fits = self.from(0).all(|(rank, _)| {
            let home = home(rank, homes);
            free = free.max(home) + 1;
            free - home <= CLUSTERED
        });
        if fits {
            self.resize(homes);
        } else {
            self.shrink_below /= 4;
        }
    }

    #[cold]
    fn shuffle(&mut self) {
        self.shuffled = true;
        self.multiplier = self.multiplier.wrapping_mul(SHUFFLE);
        for slot in self.slots.iter_mut().filter(|slot| slot.rank != VACANT) {
            slot.rank = slot.rank.wrapping_mul(SHUFFLE) & RANK_MASK;
        }
        self.slots.sort_by_key(|slot| slot.rank);
        self.resize(self.homes);
    }

    #[cold]
    fn resize(&mut self, homes: usize) {
        let old =
            std::mem::replace(&mut self.slots, Vec::with_capacity(homes + homes.ilog2() as usize));
        for slot in old.into_iter().filter(|slot| slot.rank != VACANT) {
            let home = home(slot.rank, homes);
            if self.slots.len() < home {
                self.slots.resize_with(home, Slot::vacant);
            }
            self.extend(slot);
        }
        self.slots.resize_with(self.slots.len().max(homes), Slot::vacant);
        self.homes = homes;
        self.shrink_below = if homes > 256 { homes / 8 } else { 0 };
        self.front = self.slots.iter().take_while(|slot| slot.rank == VACANT).count();
    }
}

#[inline]
fn home(rank: u64, homes: usize) -> usize {
    ((u128::from(rank << (64 - RANK_BITS)) * homes as u128) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(key: u64) -> u64 {
        let mixed = key.wrapping_mul(0xD6E8_FEB8_6659_FD93);
        (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 7
    }

    fn find(table: &Ranked<u64>, key: u64) -> Result<usize, usize> {
        table.find(table.rank(hash(key)), |row| row.cmp(&key))
    }

    fn filled(keys: impl Iterator<Item = u64>) -> Ranked<u64> {
        let mut table = Ranked::default();
        for key in keys {
            table.insert(find(&table, key).unwrap_err(), table.rank(hash(key)), key, || true);
        }
        table
    }

    fn rows(table: &Ranked<u64>) -> Vec<u64> {
        table.from(0).map(|(_, row)| *row).collect()
    }

    #[test]
    fn order_survives_growing_and_shrinking() {
        let mut table = filled(0..20_000);
        for key in 100..20_000 {
            assert_eq!(table.remove(find(&table, key).unwrap()), key);
        }
        assert_eq!(rows(&table), rows(&filled(0..100)));
        assert!(table.homes <= 1024);
    }

    #[test]
    fn copying_in_order_does_not_cluster() {
        let copy = filled(rows(&filled(0..50_000)).into_iter());
        for key in 0..50_000 {
            assert!(
                find(&copy, key).unwrap() - home(copy.rank(hash(key)), copy.homes) <= CLUSTERED
            );
        }
    }

    #[test]
    fn draining_from_the_front_sees_every_row_once() {
        let mut table = filled(0..20_000);
        for key in rows(&table) {
            assert_eq!(table.from(0).next().map(|(_, row)| *row), Some(key));
            table.remove(find(&table, key).unwrap());
        }
        assert_eq!((table.len(), table.homes), (0, table.homes.min(256)));
    }
}
