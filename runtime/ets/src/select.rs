//! Running a match specification over a table.
//!
//! A scan goes in batches and releases its lock between them, so that it does not hold up writers.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use beamc_sys::biased_lock::BiasedLock;
use beamc_term::{Heap, OwnedTerm, Pid, Term};

use crate::index::{Index, RANK_BITS, Start, key_of};
use crate::match_spec::{Machine, Program};
use crate::{Direction, Error, Kind, Result, Table};

const BATCH_KEYS: usize = 2000;

/// How far a scan has got.
#[derive(Clone, Copy)]
pub enum Cursor<'h> {
    Start,
    /// In a hash table: the shard above the rank of the next row, or how many named keys are left.
    At(u64),
    /// In an ordered set: the last key seen.
    After(Term<'h>),
    End,
}

pub struct Page<'h> {
    /// In a hash table there may be more than were asked for.
    pub results: Vec<Term<'h>>,
    pub next: Cursor<'h>,
}

/// One run of a program over a table.
pub struct Scan<'h, 'a> {
    table: &'a Table,
    heap: &'h Heap,
    program: &'a Program<'a>,
    caller: Pid,
    direction: Direction,
    /// The only keys that can match, where the program names them. The next is last.
    keys: Option<Vec<Term<'a>>>,
    cursor: Cursor<'h>,
    /// The number of keys looked at.
    pub visited: usize,
}

impl Table {
    pub fn scan<'h, 'a>(
        &'a self,
        heap: &'h Heap,
        program: &'a Program<'a>,
        caller: Pid,
    ) -> Scan<'h, 'a> {
        let keys = program.keys(self.options.key_index).map(|mut keys| {
            let order = if self.options.kind == Kind::OrderedSet {
                Term::compare
            } else {
                Term::compare_exact
            };
            keys.sort_unstable_by(|a, b| order(*b, *a));
            keys.dedup_by(|a, b| order(*a, *b).is_eq());
            keys
        });
        Scan {
            table: self,
            heap,
            program,
            caller,
            direction: Direction::Forward,
            keys,
            cursor: Cursor::Start,
            visited: 0,
        }
    }
}

impl<'h: 'a, 'a> Scan<'h, 'a> {
    pub fn resume(&mut self, cursor: Cursor<'h>, direction: Direction) -> &mut Self {
        self.cursor = cursor;
        if self.table.options.kind == Kind::OrderedSet {
            self.direction = direction;
        }
        let ahead = self.ahead();
        if let Some(keys) = &mut self.keys {
            if ahead.is_lt() {
                keys.reverse();
            }
            match cursor {
                Cursor::After(last) => keys.retain(|key| key.compare(last) == ahead),
                Cursor::At(left) => keys.truncate(left as usize),
                Cursor::Start | Cursor::End => {}
            }
        }
        self
    }

    pub fn select(&mut self, limit: usize) -> Page<'h> {
        let mut results = Vec::new();
        while results.len() < limit
            && let Some(shard) = self.next_shard()
        {
            let (index, heap) = (shard.read(), self.heap);
            let mut machine = Machine::new(self.program, heap, self.caller);
            self.batch(&index, |objects| {
                results.extend(objects.iter().filter_map(|object| {
                    let result = machine.run(object.term())?;
                    Some(if result.raw() == object.term().raw() {
                        heap.copy_owned(object)
                    } else {
                        heap.copy(result)
                    })
                }));
                results.len() < limit
            });
        }
        Page { results, next: self.cursor }
    }

    pub fn count(&mut self) -> usize {
        let mut count = 0;
        while let Some(shard) = self.next_shard() {
            let index = shard.read();
            let mut machine = Machine::new(self.program, self.heap, self.caller);
            self.batch(&index, |objects| {
                count += objects
                    .iter()
                    .filter(|object| machine.run(object.term()) == Some(Term::TRUE))
                    .count();
                true
            });
        }
        count
    }

    pub fn delete(&mut self) -> usize {
        let table = self.table;
        self.change(
            |result| (result == Term::TRUE).then_some(()),
            |index, key, verdicts| {
                index.remove(table.key(key), |_| verdicts.next().flatten().is_some())
            },
        )
    }

    pub fn replace(&mut self) -> Result<usize> {
        let (table, key_index) = (self.table, self.table.options.key_index);
        if table.options.kind == Kind::Bag {
            return Err(Error::WrongKind);
        }
        if !self.program.keeps_key(key_index) {
            return Err(Error::BadArgument);
        }
        Ok(self.change(
            |result| result.as_tuple()?.get(key_index).map(|_| OwnedTerm::lasting(result)),
            |index, key, verdicts| {
                index.edit(table.key(key), |object| {
                    if let Some(replacement) = verdicts.next().flatten() {
                        *object = replacement;
                    }
                });
            },
        ))
    }

    /// `judge` turns the program's result into a verdict. For each key with any, `carry_out` takes
    /// one item for each of its objects. Returns the number of verdicts.
    fn change<V>(
        &mut self,
        judge: impl Fn(Term<'_>) -> Option<V>,
        carry_out: impl Fn(&mut Index, Term<'_>, &mut std::vec::Drain<'_, Option<V>>),
    ) -> usize {
        let (heap, key_index) = (self.heap, self.table.options.key_index);
        let (mut keys, mut verdicts, mut count) = (Vec::new(), Vec::new(), 0);
        while let Some(shard) = self.next_shard() {
            let mut index = shard.write();
            let mut machine = Machine::new(self.program, heap, self.caller);
            self.batch(&index, |objects| {
                let before = verdicts.len();
                verdicts.extend(
                    objects.iter().map(|object| machine.run(object.term()).and_then(&judge)),
                );
                match verdicts[before..].iter().flatten().count() {
                    0 => verdicts.truncate(before),
                    found => {
                        count += found;
                        keys.push(OwnedTerm::lasting(key_of(&objects[0], key_index)));
                    }
                }
                true
            });
            let mut verdicts = verdicts.drain(..);
            keys.drain(..).for_each(|key| carry_out(&mut index, key.term(), &mut verdicts));
        }
        count
    }

    /// How a key that is still to come compares with the current one.
    fn ahead(&self) -> Ordering {
        if self.direction == Direction::Forward { Ordering::Greater } else { Ordering::Less }
    }

    fn next_shard(&mut self) -> Option<&'a BiasedLock<Index>> {
        let table = self.table;
        let shard = match (&self.keys, self.cursor) {
            (_, Cursor::End) => None,
            (Some(keys), _) => keys.last().map(|&key| table.shard(table.key(key))),
            (None, Cursor::At(position)) => {
                table.shards.get((position >> RANK_BITS) as usize).map(|shard| &shard.0)
            }
            (None, _) => Some(&table.shards[0].0),
        };
        if shard.is_none() {
            self.cursor = Cursor::End;
        }
        shard
    }

    /// Shows `visit` the objects of some keys of the shard that `next_shard` gave, for as long as
    /// it wants more, and moves the cursor.
    fn batch<'i>(&mut self, index: &'i Index, mut visit: impl FnMut(&'i [OwnedTerm]) -> bool) {
        let ordered = self.table.options.kind == Kind::OrderedSet;
        let Some(keys) = &mut self.keys else {
            return if ordered {
                self.ordered_batch(index, visit)
            } else {
                self.hashed_batch(index, visit)
            };
        };
        let Some(key) = keys.pop() else { return };
        self.visited += 1;
        visit(index.get(self.table.key(key)));
        self.cursor = match keys.len() {
            0 => Cursor::End,
            _ if ordered => Cursor::After(self.heap.copy(key)),
            left => Cursor::At(left as u64),
        };
    }

    fn hashed_batch<'i>(
        &mut self,
        index: &'i Index,
        mut visit: impl FnMut(&'i [OwnedTerm]) -> bool,
    ) {
        let position = if let Cursor::At(position) = self.cursor { position } else { 0 };
        let shard = position >> RANK_BITS << RANK_BITS;
        let last = self.visited + BATCH_KEYS;
        // A cursor cannot point between rows of one rank.
        let mut closing_rank = None;
        let stop = index.walk(Start::Rank(position - shard), false, |rank, objects| {
            if closing_rank.is_some_and(|closing| closing != rank) {
                return ControlFlow::Break(rank);
            }
            self.visited += 1;
            if !visit(objects) || self.visited >= last {
                closing_rank = Some(rank);
            }
            ControlFlow::Continue(())
        });
        self.cursor = Cursor::At(shard + stop.break_value().unwrap_or(1 << RANK_BITS));
    }

    fn ordered_batch<'i>(
        &mut self,
        index: &'i Index,
        mut visit: impl FnMut(&'i [OwnedTerm]) -> bool,
    ) {
        let (program, key_index, ahead) =
            (self.program, self.table.options.key_index, self.ahead());
        let lies =
            |object: &OwnedTerm, side| program.excludes(key_index, key_of(object, key_index), side);
        let boundary = |object: &OwnedTerm| {
            if lies(object, ahead.reverse()) { ahead.reverse() } else { ahead }
        };
        let start = match self.cursor {
            Cursor::After(key) => Start::After(self.table.key(key)),
            _ => Start::Beyond(&boundary),
        };
        let last = self.visited + BATCH_KEYS;
        let stop = index.walk(start, self.direction == Direction::Backward, |_, objects| {
            if lies(&objects[0], ahead) {
                return ControlFlow::Break(Cursor::End);
            }
            self.visited += 1;
            if visit(objects) && self.visited < last {
                return ControlFlow::Continue(());
            }
            ControlFlow::Break(Cursor::After(self.heap.copy(key_of(&objects[0], key_index))))
        });
        self.cursor = stop.break_value().unwrap_or(Cursor::End);
    }
}
