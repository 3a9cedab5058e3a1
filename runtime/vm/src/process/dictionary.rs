//! The process dictionary.

use beamc_term::Term;

use super::Process;
use crate::collections::SmallMap;

/// Keys and values, which are roots, by the key's [`identity`].
pub type Dictionary = SmallMap<[u64; 2]>;

/// A word that a collection does not change, and that equal keys share.
#[inline(always)]
fn identity(key: Term<'_>) -> u64 {
    if key.is_immediate() { key.raw() } else { key.hash64() }
}

impl Process {
    #[inline(always)]
    fn has_key<'a>(&'a self, key: Term<'a>) -> impl Fn(&[u64; 2]) -> bool + Copy + 'a {
        move |entry| self.root(entry[0]) == key
    }

    /// `key` may be on any heap.
    #[inline(always)]
    pub fn dictionary_get(&self, key: Term<'_>) -> Option<Term<'_>> {
        let &[_, value] = self.dictionary.borrow().find(identity(key), self.has_key(key))?;
        Some(self.root(value))
    }

    /// Both terms must be on this process's heap. Returns the previous value.
    #[inline(always)]
    pub fn dictionary_put<'p>(&'p self, key: Term<'p>, value: Term<'p>) -> Option<Term<'p>> {
        let mut dictionary = self.dictionary.borrow_mut();
        let identity = identity(key);
        if let Some(entry) = dictionary.find_mut(identity, self.has_key(key)) {
            return Some(self.root(std::mem::replace(&mut entry[1], value.raw())));
        }
        dictionary.insert(identity, [key.raw(), value.raw()]);
        None
    }

    pub fn dictionary_erase(&self, key: Term<'_>) -> Option<Term<'_>> {
        let [_, value] = self.dictionary.borrow_mut().take(identity(key), self.has_key(key))?;
        Some(self.root(value))
    }

    pub fn dictionary_entries(&self) -> Vec<(Term<'_>, Term<'_>)> {
        let dictionary = self.dictionary.borrow();
        dictionary.iter().map(|&(_, [key, value])| (self.root(key), self.root(value))).collect()
    }

    pub fn dictionary_clear(&self) {
        self.dictionary.take();
    }
}
