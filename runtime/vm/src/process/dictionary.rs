//! The process dictionary.

use beamc_term::Term;
use hashbrown::HashTable;

use super::Process;
use crate::collections::mix;

/// Keys and values, which are roots.
#[derive(Default)]
pub struct Dictionary(HashTable<[u64; 2]>);

impl Dictionary {
    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut [u64; 2]> {
        self.0.iter_mut()
    }

    pub fn allocated_bytes(&self) -> usize {
        self.0.allocation_size()
    }
}

#[inline]
fn hash(key: Term<'_>) -> u64 {
    if key.is_immediate() { mix(key.raw()) } else { key.hash64() }
}

impl Process {
    /// `key` may be on any heap.
    #[inline]
    pub fn dictionary_get(&self, key: Term<'_>) -> Option<Term<'_>> {
        let dictionary = self.dictionary.borrow();
        let &[_, value] = dictionary.0.find(hash(key), |entry| self.root(entry[0]) == key)?;
        Some(self.root(value))
    }

    /// Both terms must be on this process's heap. Returns the previous value.
    #[inline]
    pub fn dictionary_put<'p>(&'p self, key: Term<'p>, value: Term<'p>) -> Option<Term<'p>> {
        let table = &mut self.dictionary.borrow_mut().0;
        let key_hash = hash(key);
        if let Some(entry) = table.find_mut(key_hash, |entry| self.root(entry[0]) == key) {
            return Some(self.root(std::mem::replace(&mut entry[1], value.raw())));
        }
        table.insert_unique(key_hash, [key.raw(), value.raw()], |entry| hash(self.root(entry[0])));
        None
    }

    pub fn dictionary_erase(&self, key: Term<'_>) -> Option<Term<'_>> {
        let table = &mut self.dictionary.borrow_mut().0;
        let found = table.find_entry(hash(key), |entry| self.root(entry[0]) == key).ok()?;
        let ([_, value], _) = found.remove();
        // Every collection visits the whole table.
        if table.capacity() > 64 && table.len() < table.capacity() / 8 {
            table.shrink_to(table.len() * 2, |entry| hash(self.root(entry[0])));
        }
        Some(self.root(value))
    }

    pub fn dictionary_entries(&self) -> Vec<(Term<'_>, Term<'_>)> {
        let dictionary = self.dictionary.borrow();
        dictionary.0.iter().map(|&[key, value]| (self.root(key), self.root(value))).collect()
    }

    pub fn dictionary_clear(&self) {
        self.dictionary.take();
    }
}
