//! A map from words that costs little while it holds only a few.

use hashbrown::HashTable;

use super::mix;

const FEW: usize = 8;
/// A server's monitors come and go in waves, so a map of up to this size stays when it is empty.
const KEPT_CAPACITY: usize = 256;

/// Entries sit in a vector, which is searched directly until it is long enough to need an index.
pub struct SmallMap<V> {
    entries: Vec<(u64, V)>,
    index: Option<Box<HashTable<u32>>>,
}

impl<V> Default for SmallMap<V> {
    fn default() -> Self {
        SmallMap { entries: Vec::new(), index: None }
    }
}

impl<V> SmallMap<V> {
    #[inline(always)]
    fn position(&self, key: u64, is_wanted: impl Fn(&V) -> bool) -> Option<usize> {
        match &self.index {
            None => self.entries.iter().position(|entry| entry.0 == key && is_wanted(&entry.1)),
            Some(index) => self.indexed_position(index, key, is_wanted),
        }
    }

    #[inline(never)]
    fn indexed_position(
        &self,
        index: &HashTable<u32>,
        key: u64,
        is_wanted: impl Fn(&V) -> bool,
    ) -> Option<usize> {
        let matches = |entry: &(u64, V)| entry.0 == key && is_wanted(&entry.1);
        index.find(mix(key), |&at| matches(&self.entries[at as usize])).map(|&at| at as usize)
    }

    /// For keys that are hashes, which several entries may share.
    #[inline(always)]
    pub fn find(&self, key: u64, is_wanted: impl Fn(&V) -> bool) -> Option<&V> {
        self.position(key, is_wanted).map(|at| &self.entries[at].1)
    }

    #[inline(always)]
    pub fn find_mut(&mut self, key: u64, is_wanted: impl Fn(&V) -> bool) -> Option<&mut V> {
        self.position(key, is_wanted).map(|at| &mut self.entries[at].1)
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<&V> {
        self.find(key, |_| true)
    }

    #[inline]
    pub fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        self.find_mut(key, |_| true)
    }

    /// Adds an entry, whatever others have the key.
    #[inline]
    pub fn insert(&mut self, key: u64, value: V) {
        if self.entries.capacity() == 0 {
            self.entries = Vec::with_capacity(1);
        }
        self.entries.push((key, value));
        if self.index.is_some() || self.entries.len() > FEW {
            self.extend_index();
        }
    }

    #[inline(never)]
    fn extend_index(&mut self) {
        let hash = |&at: &u32| mix(self.entries[at as usize].0);
        let index = self.index.get_or_insert_default();
        for at in index.len() as u32..self.entries.len() as u32 {
            index.insert_unique(hash(&at), at, hash);
        }
    }

    #[inline]
    pub fn remove(&mut self, key: u64) -> Option<V> {
        self.take(key, |_| true)
    }

    #[inline]
    pub fn take(&mut self, key: u64, is_wanted: impl Fn(&V) -> bool) -> Option<V> {
        if self.index.is_some() {
            return self.take_indexed(key, is_wanted);
        }
        self.position(key, is_wanted).map(|at| self.entries.swap_remove(at).1)
    }

    #[inline(never)]
    fn take_indexed(&mut self, key: u64, is_wanted: impl Fn(&V) -> bool) -> Option<V> {
        let matches = |entry: &(u64, V)| entry.0 == key && is_wanted(&entry.1);
        let index = self.index.as_mut()?;
        let found = index.find_entry(mix(key), |&at| matches(&self.entries[at as usize]));
        let (at, _) = found.ok()?.remove();
        let (_, value) = self.entries.swap_remove(at as usize);
        if let Some(&(moved, _)) = self.entries.get(at as usize) {
            let last = self.entries.len() as u32;
            *index.find_mut(mix(moved), |&old| old == last)? = at;
        }
        if self.entries.is_empty() && self.entries.capacity() > KEPT_CAPACITY {
            *self = SmallMap::default();
        }
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(u64, V)> {
        self.entries.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|entry| &mut entry.1)
    }

    pub fn into_entries(self) -> Vec<(u64, V)> {
        self.entries
    }

    pub fn allocated_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<(u64, V)>()
            + self.index.as_ref().map_or(0, |index| index.allocation_size())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_remains_after_removals() {
        let mut map = SmallMap::default();
        (0..100).for_each(|key| map.insert(key, key * 2));
        (0..100).step_by(3).for_each(|key| assert_eq!(map.remove(key), Some(key * 2)));
        for key in 0..100 {
            assert_eq!(map.remove(key), (key % 3 != 0).then_some(key * 2));
        }
        assert_eq!(map.iter().count(), 0);
    }
}
