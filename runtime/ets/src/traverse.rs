//! Stepping through a table key by key.

use std::ops::ControlFlow;

use beamc_term::{BufferInfo, OwnedTerm, Term};

use crate::index::{Start, key_of};
use crate::{Error, Kind, Result, Table};

/// Only an ordered set tells the two apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Table {
    /// Shows `read` the key that follows `from`, or the first one, and its objects.
    pub fn step<T>(
        &self,
        from: Option<Term<'_>>,
        direction: Direction,
        read: impl Fn(Term<'_>, &[OwnedTerm]) -> T,
    ) -> Result<Option<T>> {
        let mut from = from.map(|key| self.key(key));
        for shard in &self.shards[from.map_or(0, |key| self.shard_number(key))..] {
            let index = shard.0.read();
            let start = match from.take() {
                Some(key)
                    if self.options.kind == Kind::OrderedSet
                        || !index.get(key).is_empty()
                        || self.is_fixed() =>
                {
                    Start::After(key)
                }
                Some(_) => return Err(Error::BadArgument),
                None => Start::Rank(0),
            };
            let next = index.walk(start, direction == Direction::Backward, |_, objects| {
                ControlFlow::Break(objects)
            });
            if let ControlFlow::Break(objects) = next {
                return Ok(Some(read(key_of(&objects[0], self.options.key_index), objects)));
            }
        }
        Ok(None)
    }

    /// Each key is a slot. Asking for them in turn takes one step for each.
    pub fn slot<T>(&self, number: usize, read: impl Fn(&[OwnedTerm]) -> T) -> Result<Option<T>> {
        let keys: usize = self.shards.iter().map(|shard| shard.0.read().keys()).sum();
        if number >= keys {
            return if number == keys { Ok(None) } else { Err(Error::BadArgument) };
        }
        let visit = |key: Term<'_>, objects: &[OwnedTerm]| (OwnedTerm::lasting(key), read(objects));
        let previous = self.last_slot.lock().take().filter(|(last, _)| last + 1 == number);
        let found =
            match previous.map(|(_, key)| self.step(Some(key.term()), Direction::Forward, visit)) {
                Some(Ok(found @ Some(_))) => found,
                _ => self.nth(number, visit),
            };
        Ok(found.map(|(key, result)| {
            *self.last_slot.lock() = Some((number, key));
            result
        }))
    }

    /// The shared binaries that the objects refer to.
    pub fn buffers(&self) -> Vec<BufferInfo> {
        let mut buffers = Vec::new();
        for shard in &self.shards {
            let _ = shard.0.read().walk(Start::Rank(0), false, |_, objects| {
                buffers.extend(objects.iter().flat_map(OwnedTerm::buffers));
                ControlFlow::<()>::Continue(())
            });
        }
        buffers
    }

    fn nth<T>(&self, number: usize, read: impl Fn(Term<'_>, &[OwnedTerm]) -> T) -> Option<T> {
        let mut numbers = 0..;
        self.shards.iter().find_map(|shard| {
            let index = shard.0.read();
            let found = index.walk(Start::Rank(0), false, |_, objects| {
                match numbers.next() == Some(number) {
                    true => ControlFlow::Break(read(
                        key_of(&objects[0], self.options.key_index),
                        objects,
                    )),
                    false => ControlFlow::Continue(()),
                }
            });
            found.break_value()
        })
    }
}
