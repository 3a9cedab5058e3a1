//! The objects of one shard of a table, found by key.

mod abbreviation;
mod btree;
mod ranked;

use std::cmp::Ordering;
use std::ops::ControlFlow;
use std::slice;

use beamc_term::{OwnedTerm, Term};

use crate::Kind;
use abbreviation::{Abbreviation, abbreviate};
use btree::{BTree, Order};
pub use ranked::RANK_BITS;
use ranked::Ranked;

/// A key, with what is worked out from it before any lock is taken.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub term: Term<'a>,
    /// Its abbreviation in an ordered set. Elsewhere its hash comes first.
    code: Abbreviation,
    /// Where the objects have theirs.
    index: usize,
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn new(term: Term<'a>, kind: Kind, index: usize) -> Key<'a> {
        let code = if kind == Kind::OrderedSet { abbreviate(term) } else { [term.hash64(), 0] };
        Key { term, code, index }
    }

    #[inline(always)]
    fn find<R: Row>(self, rows: &Ranked<R>) -> Result<usize, usize> {
        rows.find(rows.rank(self.hash()), |row| {
            let found = key_of(&row.objects()[0], self.index);
            if found == self.term { Ordering::Equal } else { found.compare_exact(self.term) }
        })
    }

    #[inline]
    pub fn hash(self) -> u64 {
        self.code[0]
    }
}

impl Order<Sorted> for Key<'_> {
    #[inline]
    fn roughly(&self, row: &Sorted) -> Ordering {
        wide(row.abbreviation).cmp(&wide(self.code))
    }

    #[inline]
    fn is_roughly_before(&self, row: &Sorted) -> bool {
        wide(row.abbreviation) < wide(self.code)
    }

    #[inline]
    fn exactly(&self, row: &Sorted) -> Ordering {
        key_of(&row.object, self.index).compare(self.term)
    }
}

#[inline]
fn wide([high, low]: Abbreviation) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// A place between two objects, given by how any object compares with it.
type Boundary<'a> = &'a dyn Fn(&OwnedTerm) -> Ordering;

impl Order<Sorted> for Boundary<'_> {
    fn roughly(&self, _: &Sorted) -> Ordering {
        Ordering::Equal
    }

    fn exactly(&self, row: &Sorted) -> Ordering {
        self(&row.object)
    }
}

#[inline]
pub fn key_of(object: &OwnedTerm, index: usize) -> Term<'_> {
    object.term().as_tuple().expect("an object is a tuple")[index]
}

/// Where a walk begins.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// In a hash table, at this rank or the next. In an ordered set, at the end that it leaves from.
    Rank(u64),
    /// After a key, which need not be present.
    After(Key<'a>),
    /// Only for an ordered set.
    Beyond(Boundary<'a>),
}

/// The objects that have one key. There is at least one.
trait Row: Default {
    fn objects(&self) -> &[OwnedTerm];
}

impl Row for OwnedTerm {
    #[inline]
    fn objects(&self) -> &[OwnedTerm] {
        slice::from_ref(self)
    }
}

impl Row for Vec<OwnedTerm> {
    #[inline]
    fn objects(&self) -> &[OwnedTerm] {
        self
    }
}

struct Sorted {
    abbreviation: Abbreviation,
    object: OwnedTerm,
}

enum Rows {
    Set(Ranked<OwnedTerm>),
    Bag { rows: Ranked<Vec<OwnedTerm>>, duplicates: bool },
    Ordered(BTree<Sorted>),
}

pub struct Index {
    rows: Rows,
    objects: usize,
    object_bytes: usize,
}

impl Index {
    pub fn new(kind: Kind) -> Index {
        let rows = match kind {
            Kind::Set => Rows::Set(Ranked::default()),
            Kind::OrderedSet => Rows::Ordered(BTree::default()),
            Kind::Bag | Kind::DuplicateBag => {
                Rows::Bag { rows: Ranked::default(), duplicates: kind == Kind::DuplicateBag }
            }
        };
        Index { rows, objects: 0, object_bytes: 0 }
    }

    pub fn objects(&self) -> usize {
        self.objects
    }

    pub fn keys(&self) -> usize {
        match &self.rows {
            Rows::Set(rows) => rows.len(),
            Rows::Bag { rows, .. } => rows.len(),
            Rows::Ordered(rows) => rows.len(),
        }
    }

    /// Spare room in tree nodes and in bags is not counted.
    pub fn bytes(&self) -> usize {
        self.object_bytes
            + match &self.rows {
                Rows::Set(rows) => rows.bytes(),
                Rows::Bag { rows, .. } => rows.bytes() + self.objects * size_of::<OwnedTerm>(),
                Rows::Ordered(rows) => rows.len() * size_of::<Sorted>(),
            }
    }

    #[inline(always)]
    pub fn get(&self, key: Key<'_>) -> &[OwnedTerm] {
        let found = match &self.rows {
            Rows::Set(rows) => key.find(rows).ok().and_then(|at| rows.get(at)).map(Row::objects),
            Rows::Bag { rows, .. } => {
                key.find(rows).ok().and_then(|at| rows.get(at)).map(Row::objects)
            }
            Rows::Ordered(rows) => rows.get(key).map(|row| row.object.objects()),
        };
        found.unwrap_or_default()
    }

    /// Returns the object that was replaced or not wanted, to be freed once the lock is released.
    #[inline]
    pub fn insert(
        &mut self,
        key: Key<'_>,
        object: OwnedTerm,
        may_reorder: impl FnOnce() -> bool,
    ) -> Option<OwnedTerm> {
        self.object_bytes += object.memory_bytes();
        let left_over = match &mut self.rows {
            Rows::Set(rows) => match key.find(rows) {
                Ok(at) => rows.get_mut(at).map(|old| std::mem::replace(old, object)),
                Err(at) => {
                    rows.insert(at, rows.rank(key.hash()), object, may_reorder);
                    None
                }
            },
            Rows::Bag { rows, duplicates } => match key.find(rows).map(|at| rows.get_mut(at)) {
                Ok(Some(row)) if *duplicates || !row.contains(&object) => {
                    row.push(object);
                    None
                }
                Ok(_) => Some(object),
                Err(at) => {
                    rows.insert(at, rows.rank(key.hash()), vec![object], may_reorder);
                    None
                }
            },
            Rows::Ordered(rows) => {
                rows.insert(Sorted { abbreviation: key.code, object }, key).map(|row| row.object)
            }
        };
        match &left_over {
            Some(object) => self.object_bytes -= object.memory_bytes(),
            None => self.objects += 1,
        }
        left_over
    }

    /// Lets `change` alter each object with this key, though not the key. Says whether there was any.
    #[inline(always)]
    pub fn edit(&mut self, key: Key<'_>, mut change: impl FnMut(&mut OwnedTerm)) -> bool {
        let found = match &mut self.rows {
            Rows::Set(rows) => {
                key.find(rows).ok().and_then(|at| rows.get_mut(at)).map(slice::from_mut)
            }
            Rows::Bag { rows, .. } => {
                key.find(rows).ok().and_then(|at| rows.get_mut(at)).map(Vec::as_mut_slice)
            }
            Rows::Ordered(rows) => rows.get_mut(key).map(|row| slice::from_mut(&mut row.object)),
        };
        let Some(objects) = found else { return false };
        for object in objects {
            self.object_bytes -= object.memory_bytes();
            change(object);
            self.object_bytes += object.memory_bytes();
        }
        true
    }

    /// Removes the objects with this key that `doomed`, asked once about each, picks.
    #[inline]
    pub fn remove(&mut self, key: Key<'_>, mut doomed: impl FnMut(&OwnedTerm) -> bool) {
        let mut goes = |object: &OwnedTerm| {
            let goes = doomed(object);
            if goes {
                self.objects -= 1;
                self.object_bytes -= object.memory_bytes();
            }
            goes
        };
        match &mut self.rows {
            Rows::Set(rows) => {
                if let Ok(at) = key.find(rows)
                    && rows.get(at).is_some_and(goes)
                {
                    rows.remove(at);
                }
            }
            Rows::Bag { rows, .. } => {
                if let Ok(at) = key.find(rows)
                    && let Some(row) = rows.get_mut(at)
                {
                    row.retain(|object| !goes(object));
                    if row.is_empty() {
                        rows.remove(at);
                    }
                }
            }
            Rows::Ordered(rows) => drop(rows.remove_if(key, |row| goes(&row.object))),
        }
    }

    /// Visits the objects of each key in turn, with their rank if they have one. Only an ordered
    /// set can be walked in reverse.
    #[inline]
    pub fn walk<'a, B>(
        &'a self,
        start: Start<'_>,
        reverse: bool,
        mut visit: impl FnMut(u64, &'a [OwnedTerm]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match &self.rows {
            Rows::Set(rows) => walk_ranked(rows, start, visit),
            Rows::Bag { rows, .. } => walk_ranked(rows, start, visit),
            Rows::Ordered(rows) => {
                let visit = |row: &'a Sorted| visit(0, row.object.objects());
                match start {
                    Start::Rank(_) => rows.walk(None::<Key>, reverse, visit),
                    Start::After(key) => rows.walk(Some(key), reverse, visit),
                    Start::Beyond(boundary) => rows.walk(Some(boundary), reverse, visit),
                }
            }
        }
    }
}

#[inline]
fn walk_ranked<'a, R: Row, B>(
    rows: &'a Ranked<R>,
    start: Start<'_>,
    mut visit: impl FnMut(u64, &'a [OwnedTerm]) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let at = match start {
        Start::Rank(rank) => rows.seek(rank),
        Start::After(key) => key.find(rows).map_or_else(|at| at, |at| at + 1),
        Start::Beyond(_) => 0,
    };
    rows.from(at).try_for_each(|(rank, row)| visit(rank, row.objects()))
}
