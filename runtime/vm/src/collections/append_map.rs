//! A map that is read without locks, because nothing is ever taken out of it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::mix;

type Table<V> = Box<[OnceLock<(u64, &'static V)>]>;

const FIRST_LENGTH: usize = 64;

/// Keys are hashes or identities. Entries with the same key are told apart by the caller.
pub struct AppendMap<V: 'static> {
    /// Each is twice as long as the one before. Outgrown tables stay, for readers still in them.
    tables: [OnceLock<Table<V>>; 32],
    current: AtomicUsize,
    count: Mutex<usize>,
}

impl<V> AppendMap<V> {
    pub const fn new() -> Self {
        AppendMap {
            tables: [const { OnceLock::new() }; 32],
            current: AtomicUsize::new(0),
            count: Mutex::new(0),
        }
    }

    #[inline]
    pub fn get(&self, key: u64, is_wanted: impl Fn(&V) -> bool) -> Option<&'static V> {
        let table = self.table()?;
        let mut index = mix(key) as usize;
        loop {
            let &(found, value) = table[index & (table.len() - 1)].get()?;
            if found == key && is_wanted(value) {
                return Some(value);
            }
            index = index.wrapping_add(1);
        }
    }

    pub fn get_or_insert(
        &self,
        key: u64,
        is_wanted: impl Fn(&V) -> bool,
        make: impl FnOnce() -> &'static V,
    ) -> &'static V {
        let mut count = self.count.lock().expect("panics abort");
        if let Some(value) = self.get(key, is_wanted) {
            return value;
        }
        *count += 1;
        let table = match self.table() {
            Some(table) if *count * 2 <= table.len() => table,
            outgrown => self.grow(outgrown),
        };
        let value = make();
        place(table, key, value);
        value
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &'static V)> {
        self.table().into_iter().flatten().filter_map(|entry| entry.get().copied())
    }

    #[inline]
    fn table(&self) -> Option<&Table<V>> {
        self.tables[self.current.load(Ordering::Acquire)].get()
    }

    fn grow(&self, outgrown: Option<&Table<V>>) -> &Table<V> {
        let level = outgrown.map_or(0, |_| self.current.load(Ordering::Relaxed) + 1);
        let table: Table<V> = (0..FIRST_LENGTH << level).map(|_| OnceLock::new()).collect();
        self.iter().for_each(|(key, value)| place(&table, key, value));
        let table = self.tables[level].get_or_init(|| table);
        self.current.store(level, Ordering::Release);
        table
    }
}

fn place<V>(table: &Table<V>, key: u64, value: &'static V) {
    let mut index = mix(key) as usize;
    while table[index & (table.len() - 1)].set((key, value)).is_err() {
        index = index.wrapping_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_entry_as_it_grows() {
        let map = AppendMap::<u64>::new();
        for value in 0..1000 {
            map.get_or_insert(value / 2, |&found| found == value, || Box::leak(Box::new(value)));
        }
        assert!((0..1000).all(|value| map.get(value / 2, |&found| found == value).is_some()));
        assert_eq!(map.get(500, |_| true), None);
        assert_eq!(map.iter().count(), 1000);
    }
}
