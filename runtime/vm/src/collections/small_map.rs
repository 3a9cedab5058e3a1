//! A map from words that costs little while it holds only a few.

use hashbrown::HashTable;

use super::mix;

const FEW: usize = 8;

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
    #[inline]
    fn position(&self, key: u64) -> Option<usize> {
        match &self.index {
            None => self.entries.iter().position(|entry| entry.0 == key),
            Some(index) => {
                let found = index.find(mix(key), |&at| self.entries[at as usize].0 == key);
                found.map(|&at| at as usize)
            }
        }
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<&V> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    #[inline]
    pub fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    /// `key` must not be present.
    #[inline]
    pub fn insert(&mut self, key: u64, value: V) {
        debug_assert!(self.position(key).is_none());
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
        if self.index.is_some() {
            return self.remove_indexed(key);
        }
        self.position(key).map(|at| self.entries.swap_remove(at).1)
    }

    #[inline(never)]
    fn remove_indexed(&mut self, key: u64) -> Option<V> {
        let index = self.index.as_mut()?;
        let found = index.find_entry(mix(key), |&at| self.entries[at as usize].0 == key);
        let (at, _) = found.ok()?.remove();
        let (_, value) = self.entries.swap_remove(at as usize);
        if let Some(&(moved, _)) = self.entries.get(at as usize) {
            let last = self.entries.len() as u32;
            *index.find_mut(mix(moved), |&old| old == last)? = at;
        }
        if self.entries.is_empty() {
            self.index = None;
            self.entries.shrink_to(4 * FEW);
        }
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(u64, V)> {
        self.entries.iter()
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
