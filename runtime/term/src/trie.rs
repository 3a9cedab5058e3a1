//! Large maps: a trie over the hashes of the keys, four bits to a level, lowest first.
//!
//! A node has sixteen slots. Its header's extra field has a bit for each slot in use and, sixteen
//! bits higher, one for each that holds a key and its value rather than a child. The slots in use
//! lie in order, after the number of keys in the root. A child always has two keys or more below
//! it. A node below the last level has no slots, only sorted pairs whose hashes are equal.

use beamc_abi::term::kind;
use smallvec::SmallVec;

use crate::map::Pair;
use crate::{Heap, Term, word};

const LEVEL_BITS: u32 = 4;
const SLOTS: u32 = 1 << LEVEL_BITS;
const LEVELS: u32 = u64::BITS / LEVEL_BITS;
/// The bits of slot 0 in a bitmap, when it holds a child and when it holds a pair.
const CHILD: u32 = 1;
const LEAF: u32 = 1 | 1 << SLOTS;

/// A root or an inner node.
#[derive(Clone, Copy)]
pub struct Trie<'h> {
    term: Term<'h>,
    is_root: bool,
    bitmap: u32,
    fields: &'h [Term<'h>],
}

pub enum Change<'h> {
    Keep,
    Set(Term<'h>),
    Remove,
}

#[derive(Clone, Copy)]
enum Slot<'h> {
    Empty,
    Leaf([Term<'h>; 2]),
    Child([Term<'h>; 1]),
}

impl<'h> Slot<'h> {
    #[inline]
    fn bits(&self) -> u32 {
        match self {
            Slot::Empty => 0,
            Slot::Leaf(_) => LEAF,
            Slot::Child(_) => CHILD,
        }
    }

    #[inline]
    fn fields(&self) -> &[Term<'h>] {
        match self {
            Slot::Empty => &[],
            Slot::Leaf(pair) => pair,
            Slot::Child(child) => child,
        }
    }
}

#[inline]
fn slot_number(hash: u64, level: u32) -> u32 {
    (hash >> (level * LEVEL_BITS)) as u32 % SLOTS
}

/// Reverses the order of the levels in a hash, so that numeric order is the order of the walk.
#[inline]
fn reverse_levels(hash: u64) -> u64 {
    const LOW: u64 = 0x0f0f_0f0f_0f0f_0f0f;
    ((hash & LOW) << LEVEL_BITS | (hash >> LEVEL_BITS) & LOW).swap_bytes()
}

/// Where a walk meets `key`.
#[inline]
pub fn position_of(key: Term<'_>) -> u64 {
    reverse_levels(key.hash64())
}

impl<'h> Trie<'h> {
    #[inline]
    pub fn of(term: Term<'h>) -> Trie<'h> {
        let (header, fields) = term.fields().expect("a node holds terms");
        Trie { term, is_root: header as u8 == kind::HASH_MAP, bitmap: word::extra(header), fields }
    }

    /// Of a root.
    #[inline]
    pub fn len(self) -> usize {
        self.fields[0].as_small().unwrap_or_default() as usize
    }

    /// The index in `fields` at which a slot starts, or would.
    #[inline]
    fn offset(self, number: u32) -> usize {
        let earlier = ((1 << number) - 1) * LEAF;
        usize::from(self.is_root) + word::count_ones(self.bitmap & earlier)
    }

    #[inline(always)]
    fn slot(self, number: u32) -> (usize, Slot<'h>) {
        let offset = self.offset(number);
        let slot = match self.bitmap >> number & LEAF {
            0 => Slot::Empty,
            CHILD => Slot::Child([self.fields[offset]]),
            _ => Slot::Leaf([self.fields[offset], self.fields[offset + 1]]),
        };
        (offset, slot)
    }

    fn colliding_pairs(self) -> &'h [[Term<'h>; 2]] {
        self.fields.as_chunks().0
    }

    #[inline]
    pub fn get(mut self, key: Term<'_>) -> Option<Term<'h>> {
        let hash = key.hash64();
        for level in 0..LEVELS {
            match self.slot(slot_number(hash, level)).1 {
                Slot::Empty => return None,
                Slot::Leaf([other, value]) => return (other == key).then_some(value),
                Slot::Child([child]) => self = Trie::of(child),
            }
        }
        self.colliding_pairs().iter().find(|pair| pair[0] == key).map(|pair| pair[1])
    }

    /// Of a root. The result may have few enough keys to be flat, which the caller sees to.
    #[inline]
    pub fn alter(
        self,
        heap: &'h Heap,
        key: Term<'h>,
        decide: impl FnOnce(Option<Term<'h>>) -> Change<'h>,
    ) -> Term<'h> {
        let mut edit = Edit { heap, key, hash: key.hash64(), growth: 0 };
        match edit.node(self, 0, decide) {
            Some(Slot::Child([root])) => root,
            _ => self.term,
        }
    }

    /// Of two roots. Where both have a key, the value is that of `other`.
    pub fn merge(self, heap: &'h Heap, other: Trie<'h>) -> Term<'h> {
        let mut common = 0;
        let node = merge_nodes(heap, self, other, 0, &mut common);
        node.finish_root(heap, self.len() + other.len() - common)
    }

    /// Starts at the first key whose [`position_of`] is not below `position`, given that of a key.
    pub fn walk_from(mut self, position: u64) -> Walk<'h> {
        let (hash, mut pending) = (reverse_levels(position), SmallVec::new());
        for level in 0..LEVELS {
            let (offset, slot) = self.slot(slot_number(hash, level));
            let Slot::Child([child]) = slot else {
                return Walk { fields: &self.fields[offset..], pending };
            };
            pending.push(&self.fields[offset + 1..]);
            self = Trie::of(child);
        }
        Walk { fields: self.fields, pending }
    }
}

/// One change to one key, made by copying the nodes on the way to it.
struct Edit<'h> {
    heap: &'h Heap,
    key: Term<'h>,
    hash: u64,
    /// The change in the number of keys.
    growth: i64,
}

impl<'h> Edit<'h> {
    /// What replaces `node` in its parent, or `None` if nothing changes.
    fn node(
        &mut self,
        node: Trie<'h>,
        level: u32,
        decide: impl FnOnce(Option<Term<'h>>) -> Change<'h>,
    ) -> Option<Slot<'h>> {
        if level == LEVELS {
            return self.collisions(node, decide);
        }
        let number = slot_number(self.hash, level);
        let (offset, old) = node.slot(number);
        let new = self.slot(old, level + 1, decide)?;
        let (before, after) = (&node.fields[..offset], &node.fields[offset + old.fields().len()..]);
        let bitmap = node.bitmap & !(LEAF << number) | new.bits() << number;
        let kind = if node.is_root { kind::HASH_MAP } else { kind::MAP_NODE };
        let size = || Term::small(node.len() as i64 + self.growth);
        Some(Slot::Child([match (old, new) {
            (Slot::Child(_), Slot::Child([field])) => {
                self.heap.edited_object(kind, bitmap, node.fields, |fields| {
                    fields[offset] = field;
                    if node.is_root {
                        fields[0] = size();
                    }
                })
            }
            _ if node.is_root => {
                self.heap.object(kind, bitmap, [&[size()], &before[1..], new.fields(), after])
            }
            _ if self.growth < 0 && bitmap == LEAF << bitmap.trailing_zeros() => {
                let only = [before, new.fields(), after].into_iter().find(|part| !part.is_empty());
                return Some(Slot::Leaf(*only?.first_chunk()?));
            }
            _ => self.heap.object(kind, bitmap, [before, new.fields(), after]),
        }]))
    }

    /// What replaces a slot whose child is, or would be, at `level`.
    #[inline(always)]
    fn slot(
        &mut self,
        old: Slot<'h>,
        level: u32,
        decide: impl FnOnce(Option<Term<'h>>) -> Change<'h>,
    ) -> Option<Slot<'h>> {
        match old {
            Slot::Child([child]) => self.node(Trie::of(child), level, decide),
            Slot::Leaf([key, value]) if key == self.key => match decide(Some(value)) {
                Change::Set(new) if new.raw() != value.raw() => Some(Slot::Leaf([key, new])),
                Change::Set(_) | Change::Keep => None,
                Change::Remove => {
                    self.growth = -1;
                    Some(Slot::Empty)
                }
            },
            _ => {
                let Change::Set(value) = decide(None) else { return None };
                self.growth = 1;
                let new = [self.key, value];
                let Slot::Leaf(other) = old else { return Some(Slot::Leaf(new)) };
                let pair = fork(self.heap, (self.hash, new), (other[0].hash64(), other), level);
                Some(Slot::Child([pair]))
            }
        }
    }

    #[cold]
    fn collisions(
        &mut self,
        node: Trie<'h>,
        decide: impl FnOnce(Option<Term<'h>>) -> Change<'h>,
    ) -> Option<Slot<'h>> {
        let mut pairs = node.colliding_pairs().to_vec();
        let place = pairs.binary_search_by_key(&self.key, |pair| pair[0]);
        match (place, decide(place.ok().map(|index| pairs[index][1]))) {
            (Ok(index), Change::Set(value)) => pairs[index][1] = value,
            (Ok(index), Change::Remove) => _ = pairs.remove(index),
            (Err(index), Change::Set(value)) => pairs.insert(index, [self.key, value]),
            _ => return None,
        }
        self.growth = pairs.len() as i64 - node.colliding_pairs().len() as i64;
        Some(match pairs[..] {
            [only] => Slot::Leaf(only),
            _ => Slot::Child([self.heap.object(kind::MAP_NODE, 0, [pairs.as_flattened()])]),
        })
    }
}

type HashedPair<'h> = (u64, [Term<'h>; 2]);

/// A node at `level` for two different keys.
fn fork<'h>(heap: &'h Heap, a: HashedPair<'h>, b: HashedPair<'h>, level: u32) -> Term<'h> {
    let (bitmap, in_order) = if level == LEVELS {
        (0, a.1[0] < b.1[0])
    } else {
        let (first, second) = (slot_number(a.0, level), slot_number(b.0, level));
        if first == second {
            return heap.object(kind::MAP_NODE, CHILD << first, [&[fork(heap, a, b, level + 1)]]);
        }
        (LEAF << first | LEAF << second, first < second)
    };
    heap.object(kind::MAP_NODE, bitmap, if in_order { [&a.1, &b.1] } else { [&b.1, &a.1] })
}

/// A node whose slots are being added in order.
#[derive(Default)]
struct NewNode<'h> {
    bitmap: u32,
    fields: SmallVec<[Term<'h>; 2 * SLOTS as usize]>,
}

impl<'h> NewNode<'h> {
    #[inline]
    fn add(&mut self, number: u32, slot: Slot<'h>) {
        self.bitmap |= slot.bits() << number;
        slot.fields().iter().for_each(|&field| self.fields.push(field));
    }

    fn finish(&self, heap: &'h Heap) -> Slot<'h> {
        Slot::Child([heap.object(kind::MAP_NODE, self.bitmap, [&self.fields])])
    }

    fn finish_root(&self, heap: &'h Heap, size: usize) -> Term<'h> {
        heap.object(kind::HASH_MAP, self.bitmap, [&[Term::small(size as i64)], &self.fields])
    }
}

/// Adds to `common` the number of keys that both have.
fn merge_nodes<'h>(
    heap: &'h Heap,
    a: Trie<'h>,
    b: Trie<'h>,
    level: u32,
    common: &mut usize,
) -> NewNode<'h> {
    let mut node = NewNode::default();
    for number in 0..SLOTS {
        node.add(number, merge_slots(heap, a.slot(number).1, b.slot(number).1, level + 1, common));
    }
    node
}

fn merge_slots<'h>(
    heap: &'h Heap,
    a: Slot<'h>,
    b: Slot<'h>,
    level: u32,
    common: &mut usize,
) -> Slot<'h> {
    let mut add = |slot, [key, value]: [Term<'h>; 2], replace: bool| {
        let mut edit = Edit { heap, key, hash: key.hash64(), growth: 0 };
        let new = edit.slot(slot, level, |old| {
            *common += usize::from(old.is_some());
            if replace || old.is_none() { Change::Set(value) } else { Change::Keep }
        });
        new.unwrap_or(slot)
    };
    match (a, b) {
        (Slot::Empty, only) | (only, Slot::Empty) => only,
        (_, Slot::Leaf(pair)) => add(a, pair, true),
        (Slot::Leaf(pair), _) => add(b, pair, false),
        (Slot::Child([x]), Slot::Child([y])) if x.raw() == y.raw() => {
            *common += Walk { fields: Trie::of(x).fields, pending: SmallVec::new() }.count();
            a
        }
        (_, Slot::Child([y])) if level == LEVELS => {
            Trie::of(y).colliding_pairs().iter().fold(a, |slot, &pair| add(slot, pair, true))
        }
        (Slot::Child([x]), Slot::Child([y])) => {
            merge_nodes(heap, Trie::of(x), Trie::of(y), level, common).finish(heap)
        }
    }
}

#[derive(Clone, Copy)]
pub struct Leaf<'h> {
    position: u64,
    pub pair: Pair<'h>,
}

/// The pairs in the order of a walk, with the last value of each key.
pub fn distinct_leaves<'h>(pairs: impl Iterator<Item = Pair<'h>>) -> Vec<Leaf<'h>> {
    sort_and_dedup(pairs.map(|pair| Leaf { position: position_of(pair.0), pair }).collect())
}

/// Not generic, or each caller would get its own copy of the sorts.
fn sort_and_dedup(mut leaves: Vec<Leaf<'_>>) -> Vec<Leaf<'_>> {
    leaves.sort_by_key(|leaf| leaf.position);
    for same_hash in leaves.chunk_by_mut(|a, b| a.position == b.position) {
        same_hash.sort_by_key(|leaf| leaf.pair.0);
    }
    leaves.dedup_by(|later, kept| {
        let repeats = later.position == kept.position && later.pair.0 == kept.pair.0;
        if repeats {
            *kept = *later;
        }
        repeats
    });
    leaves
}

/// Takes [`distinct_leaves`].
pub fn build<'h>(heap: &'h Heap, leaves: &[Leaf<'h>]) -> Term<'h> {
    build_node(heap, leaves, 0).finish_root(heap, leaves.len())
}

fn build_node<'h>(heap: &'h Heap, leaves: &[Leaf<'h>], level: u32) -> NewNode<'h> {
    let mut node = NewNode::default();
    if level == LEVELS {
        node.fields.extend(leaves.iter().flat_map(|leaf| [leaf.pair.0, leaf.pair.1]));
        return node;
    }
    let number = |leaf: &Leaf| slot_number(leaf.position, LEVELS - 1 - level);
    for group in leaves.chunk_by(|a, b| number(a) == number(b)) {
        let slot = match group {
            [only] => Slot::Leaf(only.pair.into()),
            _ => build_node(heap, group, level + 1).finish(heap),
        };
        node.add(number(&group[0]), slot);
    }
    node
}

pub struct Walk<'h> {
    /// The slots that are left of the current node, and of those above it.
    fields: &'h [Term<'h>],
    pending: SmallVec<[&'h [Term<'h>]; LEVELS as usize]>,
}

impl<'h> Iterator for Walk<'h> {
    type Item = Pair<'h>;

    #[inline(always)]
    fn next(&mut self) -> Option<Pair<'h>> {
        loop {
            match self.fields {
                [child, rest @ ..] if child.kind() == Some(kind::MAP_NODE) => {
                    self.pending.push(rest);
                    self.fields = Trie::of(*child).fields;
                }
                [key, value, rest @ ..] => {
                    self.fields = rest;
                    return Some((*key, *value));
                }
                _ => self.fields = self.pending.pop()?,
            }
        }
    }

    /// Recursion is no deeper than the levels, and keeps the position in registers.
    #[inline]
    fn fold<B, F: FnMut(B, Pair<'h>) -> B>(self, first: B, mut take: F) -> B {
        fn node<'h, B>(
            mut fields: &'h [Term<'h>],
            mut sum: B,
            take: &mut impl FnMut(B, Pair<'h>) -> B,
        ) -> B {
            loop {
                (sum, fields) = match fields {
                    [child, rest @ ..] if child.kind() == Some(kind::MAP_NODE) => {
                        (node(Trie::of(*child).fields, sum, take), rest)
                    }
                    [key, value, rest @ ..] => (take(sum, (*key, *value)), rest),
                    _ => return sum,
                };
            }
        }
        let sum = node(self.fields, first, &mut take);
        self.pending.iter().rfold(sum, |sum, fields| node(fields, sum, &mut take))
    }
}
