//! `phash2`, which feeds the parts of a term to Bob Jenkins's 1996 mixing function.

use smallvec::SmallVec;

use super::{atom_hash, float_halves, split_odd_bits};
use crate::{Bits, Fun, Map, Term, View};

const GOLDEN_RATIO: u32 = 0x9e37_79b9;

/// Each kind of part is salted with its own multiple of the golden ratio.
#[derive(Clone, Copy)]
enum Salt {
    Plain = 1,
    Nil = 2,
    Atom = 3,
    String = 4,
    Pid = 5,
    Port = 6,
    Reference = 7,
    Tuple = 9,
    NegativeBig = 10,
    PositiveBig = 11,
    Float = 12,
    Binary = 13,
    Function = 14,
    OddBits = 15,
    Map = 16,
    MapPairs = 19,
}

impl Salt {
    #[inline(always)]
    fn value(self) -> u32 {
        GOLDEN_RATIO.wrapping_mul(self as u32)
    }
}

#[inline(always)]
fn mix([mut a, mut b, mut c]: [u32; 3]) -> [u32; 3] {
    for (first, second, third) in [(13, 8, 13), (12, 16, 5), (3, 10, 15)] {
        a = a.wrapping_sub(b).wrapping_sub(c) ^ c >> first;
        b = b.wrapping_sub(c).wrapping_sub(a) ^ a << second;
        c = c.wrapping_sub(a).wrapping_sub(b) ^ b >> third;
    }
    [a, b, c]
}

#[inline(always)]
fn feed(hash: u32, salt: Salt, x: u32, y: u32) -> u32 {
    mix([salt.value().wrapping_add(x), salt.value().wrapping_add(y), hash])[2]
}

#[inline(always)]
fn feed_digits(hash: u32, negative: bool, digits: &[u64]) -> u32 {
    let salt = if negative { Salt::NegativeBig } else { Salt::PositiveBig };
    digits.iter().fold(hash, |hash, &digit| feed(hash, salt, digit as u32, (digit >> 32) as u32))
}

#[inline(always)]
fn feed_small(hash: u32, value: i64) -> u32 {
    // Small integers once had 28 bits.
    match value {
        0..0x800_0000 => feed(hash, Salt::Plain, value as u32, 0),
        -0x800_0000..0 => {
            feed(feed(hash, Salt::Plain, -value as u32, 0), Salt::Plain, value as u32, 0)
        }
        _ => feed_digits(hash, value < 0, &[value.unsigned_abs()]),
    }
}

fn feed_bits(hash: u32, bits: Bits<'_>) -> u32 {
    let seed = hash.wrapping_add(Salt::Binary.value());
    if bits.bit_len() == 0 {
        return seed;
    }
    let bytes = bits.bytes();
    let (whole, odd) = split_odd_bits(&bytes, bits.bit_len());
    let absorb = |[a, b, c]: [u32; 3], [x, y, z]: [u32; 3]| {
        mix([a.wrapping_add(x), b.wrapping_add(y), c.wrapping_add(z)])
    };
    let words =
        |block: &[u8; 12]| std::array::from_fn(|at| u32::from_le_bytes(block.as_chunks().0[at]));
    let (blocks, rest) = whole.as_chunks::<12>();
    let state = blocks.iter().map(words).fold([GOLDEN_RATIO, GOLDEN_RATIO, seed], absorb);
    let last = rest.iter().rfold(0u128, |last, &byte| last << 8 | u128::from(byte));
    let third = ((last >> 64) as u32) << 8;
    let hash =
        absorb(state, [last as u32, (last >> 32) as u32, third.wrapping_add(whole.len() as u32)])
            [2];
    odd.map_or(hash, |(count, value)| feed(hash, Salt::OddBits, count, value))
}

enum Work<'h> {
    Term(Term<'h>),
    Terms(&'h [Term<'h>]),
    /// Each pair is hashed from zero, and the results are combined without regard to order.
    Pair(Term<'h>, Term<'h>),
    PairEnd,
    MapEnd {
        hash: u32,
        pairs: u32,
    },
}

struct Hasher<'h> {
    hash: u32,
    /// The pairs so far of the innermost map.
    pairs: u32,
    pending: SmallVec<[Work<'h>; 16]>,
}

/// All 32 bits.
#[inline]
pub fn phash2(term: Term<'_>) -> u32 {
    match term.as_small() {
        Some(value) => feed_small(0, value),
        None => Hasher { hash: 0, pairs: 0, pending: SmallVec::new() }.run(term),
    }
}

impl<'h> Hasher<'h> {
    fn run(&mut self, term: Term<'h>) -> u32 {
        let mut next = Some(term);
        loop {
            while let Some(term) = next {
                next = self.term(term);
            }
            match self.pending.pop() {
                None => return self.hash,
                Some(Work::Term(term)) => next = Some(term),
                Some(Work::Terms(terms)) => next = self.terms(terms),
                Some(Work::Pair(key, value)) => {
                    self.hash = 0;
                    self.pending.push(Work::PairEnd);
                    self.pending.push(Work::Term(value));
                    next = Some(key);
                }
                Some(Work::PairEnd) => self.pairs ^= self.hash,
                Some(Work::MapEnd { hash, pairs }) => {
                    self.hash = feed(hash, Salt::MapPairs, self.pairs, 0);
                    self.pairs = pairs;
                }
            }
        }
    }

    #[inline(always)]
    fn feed(&mut self, salt: Salt, x: u32, y: u32) {
        self.hash = feed(self.hash, salt, x, y);
    }

    /// Like the methods below, this returns the term to go on with, if any.
    #[inline(always)]
    fn term(&mut self, term: Term<'h>) -> Option<Term<'h>> {
        const NIL_TYPE: u32 = 2;
        const LONE_NIL: u32 = 3_468_870_702;
        match term.view() {
            View::Cons(..) => return self.list(term),
            View::Tuple(elements) => {
                self.feed(Salt::Tuple, elements.len() as u32, 0);
                return self.terms(elements);
            }
            View::Fun(fun) => return self.fun(fun),
            View::Map(map) => self.map(map),
            View::Small(value) => self.hash = feed_small(self.hash, value),
            View::Big(big) => self.hash = feed_digits(self.hash, big.negative, big.digits),
            View::Bits(bits) => self.hash = feed_bits(self.hash, bits),
            View::Atom(atom) if self.hash == 0 => self.hash = atom_hash(atom),
            View::Atom(atom) => self.feed(Salt::Atom, atom_hash(atom), 0),
            View::Nil if self.hash == 0 => self.hash = LONE_NIL,
            View::Nil => self.feed(Salt::Nil, NIL_TYPE, 0),
            View::Float(value) => {
                let (high, low) = float_halves(value);
                self.feed(Salt::Float, high, low);
            }
            View::Pid(pid) => self.feed(Salt::Pid, pid.external().id, 0),
            View::ExternalPid(pid) => self.feed(Salt::Pid, pid.id, 0),
            View::Port(port) => {
                self.feed(Salt::Port, port.number() as u32, (port.number() >> 32) as u32)
            }
            View::ExternalPort(port) => {
                self.feed(Salt::Port, port.id as u32, (port.id >> 32) as u32)
            }
            View::Reference(reference) => self.feed(Salt::Reference, reference.numbers()[0], 0),
            View::ExternalReference(reference) => {
                self.feed(Salt::Reference, reference.numbers[0], 0)
            }
        }
        None
    }

    #[inline(always)]
    fn terms(&mut self, mut terms: &'h [Term<'h>]) -> Option<Term<'h>> {
        loop {
            let (&first, rest) = terms.split_first()?;
            let Some(value) = first.as_small() else {
                if !rest.is_empty() {
                    self.pending.push(Work::Terms(rest));
                }
                return Some(first);
            };
            self.hash = feed_small(self.hash, value);
            terms = rest;
        }
    }

    /// A run of bytes is fed four at a time.
    #[inline(always)]
    fn list(&mut self, mut rest: Term<'h>) -> Option<Term<'h>> {
        let (mut packed, mut count) = (0, 0);
        loop {
            let cell = rest.as_cons();
            let byte =
                cell.and_then(|(head, _)| head.as_small()).filter(|value| (0..256).contains(value));
            if count == 4 || count > 0 && byte.is_none() {
                self.feed(Salt::String, packed, 0);
                (packed, count) = (0, 0);
            }
            let Some((head, tail)) = cell else { return Some(rest) };
            match (byte, head.as_small()) {
                (Some(byte), _) => (packed, count) = (packed << 8 | byte as u32, count + 1),
                (None, Some(value)) => self.hash = feed_small(self.hash, value),
                (None, None) => {
                    self.pending.push(Work::Term(tail));
                    return Some(head);
                }
            }
            rest = tail;
        }
    }

    fn map(&mut self, map: Map<'h>) {
        self.feed(Salt::Map, map.len() as u32, 0);
        if !map.is_empty() {
            self.pending.push(Work::MapEnd { hash: self.hash, pairs: self.pairs });
            self.pairs = 0;
            self.pending.extend(map.iter().map(|(key, value)| Work::Pair(key, value)));
        }
    }

    fn fun(&mut self, fun: Fun<'h>) -> Option<Term<'h>> {
        if fun.is_external() {
            self.feed(Salt::Plain, fun.arity() as u32, atom_hash(fun.module()));
            self.feed(Salt::Function, atom_hash(fun.function()), 0);
        } else {
            self.feed(Salt::Plain, fun.captured.len() as u32, atom_hash(fun.module()));
            self.feed(Salt::Plain, fun.entry.index, fun.entry.old_unique as u32);
        }
        self.terms(fun.captured)
    }
}
