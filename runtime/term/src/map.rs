//! Maps. One of up to 32 keys is flat: a sorted tuple of keys, and the values. A larger one is a
//! [`crate::trie`]. Either way its shape depends on its keys alone.

use std::cmp::Ordering;

use beamc_abi::term::{FLAT_MAP_LIMIT, kind};
use smallvec::SmallVec;

use crate::trie::{self, Change, Trie};
use crate::{Heap, Term};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Map<'h>(Term<'h>);

pub type Pair<'h> = (Term<'h>, Term<'h>);
type Run<'h> = SmallVec<[Term<'h>; 2 * FLAT_MAP_LIMIT]>;

enum Shape<'h> {
    Flat(Flat<'h>),
    Trie(Trie<'h>),
}

#[derive(Clone, Copy)]
struct Flat<'h> {
    keys: &'h [Term<'h>],
    /// The tuple of keys, then the values.
    fields: &'h [Term<'h>],
}

impl<'h> Term<'h> {
    #[inline]
    pub fn as_map(self) -> Option<Map<'h>> {
        self.body_in(kind::Family::MAPS).map(|_| Map(self))
    }
}

/// The index of `key` among the keys of a flat map.
#[inline]
pub(crate) fn position(keys: &[Term<'_>], key: Term<'_>) -> Option<usize> {
    // Even a key that is not an immediate is often the very same term, found with no load from it.
    let identical = keys.iter().position(|other| other.raw() == key.raw());
    if identical.is_some() || key.is_immediate() { identical } else { position_of_equal(keys, key) }
}

#[inline(never)]
fn position_of_equal(keys: &[Term<'_>], key: Term<'_>) -> Option<usize> {
    if let Some(bits) = key.as_bits() {
        keys.iter().position(|other| other.as_bits().is_some_and(|other| other == bits))
    } else if let Some(items @ [.., last]) = key.as_tuple()
        && last.is_immediate()
    {
        // Tuples that serve as keys mostly start alike, with a tag.
        let may_match = |other: &[Term]| {
            other.len() == items.len() && other[items.len() - 1].raw() == last.raw()
        };
        keys.iter().position(|&other| other.as_tuple().is_some_and(may_match) && other == key)
    } else {
        keys.iter().position(|&other| other == key)
    }
}

/// Where `key` is among sorted keys, or where it belongs.
#[inline]
fn search(keys: &[Term<'_>], key: Term<'_>) -> Result<usize, usize> {
    // Keys often come in order.
    match keys.last().map(|last| last.compare_exact(key)) {
        None | Some(Ordering::Less) => Err(keys.len()),
        Some(Ordering::Equal) => Ok(keys.len() - 1),
        Some(Ordering::Greater) => {
            keys[..keys.len() - 1].binary_search_by(|k| k.compare_exact(key))
        }
    }
}

impl<'h> Flat<'h> {
    #[inline]
    fn values(self) -> &'h [Term<'h>] {
        &self.fields[1..]
    }

    #[inline]
    fn with_values(self, heap: &'h Heap, edit: impl FnOnce(&mut [Term<'h>])) -> Map<'h> {
        Map(heap.edited_object(kind::FLAT_MAP, 0, self.fields, |fields| edit(&mut fields[1..])))
    }

    /// Replaces `removed` pairs at `index` with `keys` and `values`.
    #[inline]
    fn splice(
        self,
        heap: &'h Heap,
        (index, removed): (usize, usize),
        keys: &[Term<'h>],
        values: &[Term<'h>],
    ) -> Map<'h> {
        let (rest, old) = (index + removed, self.values());
        let keys = heap.tuple_of_parts([&self.keys[..index], keys, &self.keys[rest..]]);
        Map(heap.object(kind::FLAT_MAP, 0, [&[keys], &old[..index], values, &old[rest..]]))
    }

    fn merge(self, heap: &'h Heap, other: Flat<'h>) -> Map<'h> {
        let (mut keys, mut values) = (Run::new(), Run::new());
        let (mut mine, mut theirs) = (0, 0);
        while let (Some(&a), Some(&b)) = (self.keys.get(mine), other.keys.get(theirs)) {
            let order = if a.raw() == b.raw() { Ordering::Equal } else { a.compare_exact(b) };
            keys.push(if order.is_lt() { a } else { b });
            values.push(if order.is_lt() { self.values()[mine] } else { other.values()[theirs] });
            mine += usize::from(order.is_le());
            theirs += usize::from(order.is_ge());
        }
        for (flat, from) in [(self, mine), (other, theirs)] {
            keys.extend_from_slice(&flat.keys[from..]);
            values.extend_from_slice(&flat.values()[from..]);
        }
        match [self, other].into_iter().find(|flat| flat.keys.len() == keys.len()) {
            Some(same_keys) => heap.flat_map(same_keys.fields[0], &values),
            None => heap.map_of_sorted(&keys, &values),
        }
    }
}

impl<'h> Map<'h> {
    #[inline]
    pub fn term(self) -> Term<'h> {
        self.0
    }

    #[inline]
    fn shape(self) -> Shape<'h> {
        let (header, fields) = self.0.fields().expect("a map holds terms");
        if header as u8 == kind::HASH_MAP {
            return Shape::Trie(Trie::of(self.0));
        }
        Shape::Flat(Flat { keys: fields[0].as_tuple().expect("keys are a tuple"), fields })
    }

    /// The tuple of keys, which flat maps share, if there are at most 32.
    pub fn key_tuple(self) -> Option<Term<'h>> {
        match self.shape() {
            Shape::Flat(flat) => Some(flat.fields[0]),
            Shape::Trie(_) => None,
        }
    }

    /// The sorted keys and the values, if there are at most 32.
    #[inline]
    pub fn as_flat(self) -> Option<(&'h [Term<'h>], &'h [Term<'h>])> {
        match self.shape() {
            Shape::Flat(flat) => Some((flat.keys, flat.values())),
            Shape::Trie(_) => None,
        }
    }

    /// A map with the same keys, whose values start as a copy and are then edited, if it is flat.
    #[inline]
    pub fn with_flat_values(
        self,
        heap: &'h Heap,
        edit: impl FnOnce(&mut [Term<'h>]),
    ) -> Option<Map<'h>> {
        let Shape::Flat(flat) = self.shape() else { return None };
        Some(flat.with_values(heap, edit))
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.shape() {
            Shape::Flat(flat) => flat.keys.len(),
            Shape::Trie(trie) => trie.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, key: Term<'_>) -> Option<Term<'h>> {
        match self.shape() {
            Shape::Flat(flat) => Some(flat.values()[position(flat.keys, key)?]),
            Shape::Trie(trie) => trie.get(key),
        }
    }

    /// Finds `key` once, and applies what `decide` makes of its value.
    #[inline]
    fn alter(
        self,
        heap: &'h Heap,
        key: Term<'h>,
        decide: impl FnOnce(Option<Term<'h>>) -> Change<'h>,
    ) -> Map<'h> {
        let flat = match self.shape() {
            Shape::Flat(flat) => flat,
            Shape::Trie(trie) => {
                let altered = Map(trie.alter(heap, key, decide));
                let fits_flat = altered.len() <= FLAT_MAP_LIMIT;
                return if fits_flat { heap.map(altered.iter()) } else { altered };
            }
        };
        let index = position(flat.keys, key);
        match (index, decide(index.map(|index| flat.values()[index]))) {
            (_, Change::Keep) | (None, Change::Remove) => self,
            (Some(index), Change::Set(value)) if flat.values()[index].raw() == value.raw() => self,
            (Some(index), Change::Set(value)) => flat.with_values(heap, |all| all[index] = value),
            (Some(index), Change::Remove) => flat.splice(heap, (index, 1), &[], &[]),
            (None, Change::Set(value)) if flat.keys.len() == FLAT_MAP_LIMIT => {
                heap.map(self.iter().chain([(key, value)]))
            }
            (None, Change::Set(value)) => {
                let (Ok(index) | Err(index)) = search(flat.keys, key);
                flat.splice(heap, (index, 0), &[key], &[value])
            }
        }
    }

    pub fn put(self, heap: &'h Heap, key: Term<'h>, value: Term<'h>) -> Map<'h> {
        self.alter(heap, key, |_| Change::Set(value))
    }

    /// `None` if the key is missing.
    pub fn update(self, heap: &'h Heap, key: Term<'h>, value: Term<'h>) -> Option<Map<'h>> {
        let mut found = false;
        let map = self.alter(heap, key, |old| {
            found = old.is_some();
            if found { Change::Set(value) } else { Change::Keep }
        });
        found.then_some(map)
    }

    /// The map without the key, and the value that it had. `None` if the key is missing.
    pub fn remove(self, heap: &'h Heap, key: Term<'h>) -> Option<(Map<'h>, Term<'h>)> {
        let mut removed = None;
        let map = self.alter(heap, key, |old| {
            removed = old;
            Change::Remove
        });
        Some((map, removed?))
    }

    /// Puts each `[key, value]` in turn.
    pub fn put_all(self, heap: &'h Heap, pairs: &[[Term<'h>; 2]]) -> Map<'h> {
        match self.shape() {
            Shape::Flat(_) if pairs.len() > FLAT_MAP_LIMIT => {
                heap.map(self.iter().chain(pairs.iter().map(|&pair| pair.into())))
            }
            Shape::Flat(flat) if pairs.len() > 1 => {
                let (mut keys, mut values) = (Run::new(), Run::new());
                keys.extend_from_slice(flat.keys);
                values.extend_from_slice(flat.values());
                pairs.iter().for_each(|&pair| insert_sorted(&mut keys, &mut values, pair.into()));
                match keys.len() == flat.keys.len() {
                    true => heap.flat_map(flat.fields[0], &values),
                    false => heap.map_of_sorted(&keys, &values),
                }
            }
            _ => pairs.iter().fold(self, |map, &[key, value]| map.put(heap, key, value)),
        }
    }

    /// Updates each `[key, value]` in turn. The error is the first key that is missing.
    pub fn update_all(self, heap: &'h Heap, pairs: &[[Term<'h>; 2]]) -> Result<Map<'h>, Term<'h>> {
        match self.shape() {
            Shape::Flat(flat) if pairs.len() > 1 => {
                let mut outcome = Ok(());
                let map = flat.with_values(heap, |values| {
                    outcome = pairs.iter().try_for_each(|&[key, value]| {
                        position(flat.keys, key).map(|index| values[index] = value).ok_or(key)
                    });
                });
                outcome.map(|()| map)
            }
            _ => (pairs.iter())
                .try_fold(self, |map, &[key, value]| map.update(heap, key, value).ok_or(key)),
        }
    }

    /// Where both have a key, the value is that of `other`.
    pub fn merge(self, heap: &'h Heap, other: Map<'h>) -> Map<'h> {
        match (self.shape(), other.shape()) {
            _ if other.is_empty() => self,
            _ if self.is_empty() || self.0.raw() == other.0.raw() => other,
            (Shape::Flat(a), Shape::Flat(b)) if a.fields[0].raw() == b.fields[0].raw() => other,
            (Shape::Flat(a), Shape::Flat(b)) => a.merge(heap, b),
            (Shape::Trie(a), Shape::Trie(b)) => Map(a.merge(heap, b)),
            (Shape::Trie(_), Shape::Flat(_)) => {
                other.iter().fold(self, |map, (key, value)| map.put(heap, key, value))
            }
            (Shape::Flat(_), Shape::Trie(_)) => self.iter().fold(other, |map, (key, value)| {
                map.alter(heap, key, |old| old.map_or(Change::Set(value), |_| Change::Keep))
            }),
        }
    }

    /// The pairs, in the order of `maps:next/1`.
    #[inline]
    pub fn iter(self) -> Pairs<'h> {
        self.iter_from(0)
    }

    /// Goes on from a position that [`Pairs::batch`] gave for this map. 0 is the start.
    #[inline]
    pub fn iter_from(self, position: u64) -> Pairs<'h> {
        Pairs(match self.shape() {
            Shape::Flat(flat) => Walk::Flat(flat, usize::try_from(position).unwrap_or(usize::MAX)),
            Shape::Trie(trie) => Walk::Trie(trie.walk_from(position)),
        })
    }

    /// A list with an item for each pair, in the order of `maps:to_list/1`. For a large map that is
    /// the reverse of [`Map::iter`], as on BEAM.
    #[inline]
    pub fn to_list(
        self,
        heap: &'h Heap,
        tail: Term<'h>,
        mut item: impl FnMut(Pair<'h>) -> Term<'h>,
    ) -> Term<'h> {
        match self.shape() {
            Shape::Flat(flat) => {
                let pairs = flat.keys.iter().copied().zip(flat.values().iter().copied());
                heap.list_of_known_length(pairs.map(item), tail)
            }
            Shape::Trie(_) => self.iter().fold(tail, |list, pair| heap.cons(item(pair), list)),
        }
    }

    /// The pairs, in the order of map keys.
    pub fn sorted_pairs(self) -> Vec<Pair<'h>> {
        let mut pairs = Vec::with_capacity(self.len());
        pairs.extend(self.iter());
        pairs.sort_unstable_by_key(|pair| pair.0);
        pairs
    }
}

pub struct Pairs<'h>(Walk<'h>);

#[expect(clippy::large_enum_variant, reason = "it lives briefly, on the stack")]
enum Walk<'h> {
    Flat(Flat<'h>, usize),
    Trie(trie::Walk<'h>),
}

impl<'h> Pairs<'h> {
    /// Takes about `count` pairs, and returns the position for [`Map::iter_from`] to go on from,
    /// unless there are no more. It takes more than `count` only among keys with equal hashes.
    pub fn batch(mut self, count: usize, mut take: impl FnMut(Pair<'h>)) -> Option<u64> {
        let mut last = None;
        for pair in self.by_ref().take(count) {
            take(pair);
            last = Some(pair.0);
        }
        if let Walk::Flat(flat, index) = self.0 {
            return (index < flat.keys.len()).then_some(index as u64);
        }
        let taken_to = last.map(trie::position_of);
        self.find_map(|pair| {
            let position = Some(trie::position_of(pair.0)).filter(|&at| Some(at) != taken_to);
            position.or_else(|| {
                take(pair);
                None
            })
        })
    }
}

impl<'h> Iterator for Pairs<'h> {
    type Item = Pair<'h>;

    #[inline(always)]
    fn next(&mut self) -> Option<Pair<'h>> {
        match &mut self.0 {
            Walk::Flat(flat, index) => {
                let pair = (*flat.keys.get(*index)?, flat.values()[*index]);
                *index += 1;
                Some(pair)
            }
            Walk::Trie(walk) => walk.next(),
        }
    }

    #[inline]
    fn fold<B, F: FnMut(B, Pair<'h>) -> B>(self, first: B, take: F) -> B {
        match self.0 {
            Walk::Flat(flat, index) => {
                let pairs = flat.keys.iter().copied().zip(flat.values().iter().copied());
                pairs.skip(index).fold(first, take)
            }
            Walk::Trie(walk) => walk.fold(first, take),
        }
    }
}

#[inline]
fn insert_sorted<'h>(keys: &mut Run<'h>, values: &mut Run<'h>, (key, value): Pair<'h>) {
    let identical = keys.iter().position(|other| other.raw() == key.raw());
    match identical.map_or_else(|| search(keys, key), Ok) {
        Ok(index) => values[index] = value,
        Err(index) => {
            keys.insert(index, key);
            values.insert(index, value);
        }
    }
}

impl Heap {
    /// Where a key repeats, its last value wins.
    pub fn map<'h>(&'h self, pairs: impl IntoIterator<Item = Pair<'h>>) -> Map<'h> {
        let mut pairs = pairs.into_iter();
        let (mut keys, mut values) = (Run::new(), Run::new());
        if pairs.size_hint().0 <= FLAT_MAP_LIMIT {
            while keys.len() <= FLAT_MAP_LIMIT {
                let Some(pair) = pairs.next() else { return self.map_of_sorted(&keys, &values) };
                insert_sorted(&mut keys, &mut values, pair);
            }
        }
        let leaves = trie::distinct_leaves(keys.drain(..).zip(values.drain(..)).chain(pairs));
        if leaves.len() > FLAT_MAP_LIMIT {
            return Map(trie::build(self, &leaves));
        }
        leaves.iter().for_each(|leaf| insert_sorted(&mut keys, &mut values, leaf.pair));
        self.map_of_sorted(&keys, &values)
    }

    /// Takes distinct keys in the order of map keys.
    fn map_of_sorted<'h>(&'h self, keys: &[Term<'h>], values: &[Term<'h>]) -> Map<'h> {
        if keys.len() <= FLAT_MAP_LIMIT {
            return self.flat_map(self.tuple(keys), values);
        }
        let pairs = keys.iter().copied().zip(values.iter().copied());
        Map(trie::build(self, &trie::distinct_leaves(pairs)))
    }

    /// `keys` is a tuple of at most 32 distinct keys in the order of map keys, as many as `values`.
    #[inline]
    pub fn flat_map<'h>(&'h self, keys: Term<'h>, values: &[Term<'h>]) -> Map<'h> {
        assert_eq!(keys.as_tuple().map(<[_]>::len), Some(values.len()));
        Map(self.object(kind::FLAT_MAP, 0, [&[keys], values]))
    }
}
