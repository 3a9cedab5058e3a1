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
    Record = 23,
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

type Pending<'h> = SmallVec<[Work<'h>; 32]>;

/// All 32 bits, and about how many words were read.
#[inline]
pub fn phash2(term: Term<'_>) -> (u32, usize) {
    match term.as_small() {
        Some(value) => (feed_small(0, value), 1),
        None => walk(term),
    }
}

fn walk(mut term: Term<'_>) -> (u32, usize) {
    let mut work = 0;
    let mut pending = Pending::new();
    // `pairs` is for the innermost map, and `siblings` is what is left of the innermost tuple.
    let (mut hash, mut pairs, mut siblings): (_, _, &[Term]) = (0, 0, &[]);
    loop {
        work += 1;
        if let Some(fed) = feed_leaf(hash, term, &mut work) {
            hash = fed;
        } else {
            if !siblings.is_empty() {
                pending.push(Work::Terms(std::mem::take(&mut siblings)));
            }
            if let Some(elements) = term.as_tuple() {
                (hash, siblings) = (feed(hash, Salt::Tuple, elements.len() as u32, 0), elements);
            } else if term.is_cons() {
                (hash, term) = feed_integers(hash, term, &mut work);
                if let Some((head, tail)) = term.as_cons() {
                    pending.push(Work::Term(tail));
                    term = head;
                }
                continue;
            } else if let Some(map) = term.as_map() {
                hash = feed(hash, Salt::Map, map.len() as u32, 0);
                if !map.is_empty() {
                    pending.push(Work::MapEnd { hash, pairs: std::mem::take(&mut pairs) });
                    defer_pairs(map, &mut pending);
                }
            } else {
                (hash, siblings) = feed_rare(hash, term);
            }
        }
        term = loop {
            if let Some((&next, rest)) = siblings.split_first() {
                siblings = rest;
                break next;
            }
            match pending.pop() {
                None => return (hash, work),
                Some(Work::Term(term)) => break term,
                Some(Work::Terms(terms)) => siblings = terms,
                Some(Work::Pair(key, value)) => {
                    hash = 0;
                    pending.push(Work::PairEnd);
                    pending.push(Work::Term(value));
                    break key;
                }
                Some(Work::PairEnd) => pairs ^= hash,
                Some(Work::MapEnd { hash: before, pairs: outer }) => {
                    (hash, pairs) = (feed(before, Salt::MapPairs, pairs, 0), outer);
                }
            }
        };
    }
}

#[inline(always)]
fn feed_leaf(hash: u32, term: Term<'_>, work: &mut usize) -> Option<u32> {
    const NIL_TYPE: u32 = 2;
    const LONE_NIL: u32 = 3_468_870_702;
    Some(if let Some(value) = term.as_small() {
        feed_small(hash, value)
    } else if let Some(atom) = term.as_atom() {
        let name = atom_hash(atom);
        if hash == 0 { name } else { feed(hash, Salt::Atom, name, 0) }
    } else if term.is_nil() {
        if hash == 0 { LONE_NIL } else { feed(hash, Salt::Nil, NIL_TYPE, 0) }
    } else if let Some(value) = term.as_float() {
        let (high, low) = float_halves(value);
        feed(hash, Salt::Float, high, low)
    } else if let Some(big) = term.as_big() {
        feed_digits(hash, big.negative, big.digits)
    } else {
        let bits = term.as_bits()?;
        *work += bits.bit_len() / 64;
        feed_bits(hash, bits)
    })
}

/// Feeds the small integers that a list starts with, and returns the rest. Bytes go four at a time.
#[inline(always)]
fn feed_integers<'h>(mut hash: u32, mut rest: Term<'h>, work: &mut usize) -> (u32, Term<'h>) {
    while let Some((head, tail)) = rest.as_cons()
        && let Some(value) = head.as_small()
    {
        rest = tail;
        *work += 1;
        let Some(mut packed) = head.as_byte().map(u32::from) else {
            hash = feed_small(hash, value);
            continue;
        };
        for _ in 1..4 {
            let Some((head, tail)) = rest.as_cons() else { break };
            let Some(byte) = head.as_byte() else { break };
            (packed, rest) = (packed << 8 | u32::from(byte), tail);
        }
        hash = feed(hash, Salt::String, packed, 0);
    }
    (hash, rest)
}

#[inline(never)]
fn defer_pairs<'h>(map: Map<'h>, pending: &mut Pending<'h>) {
    let mut defer = |(key, value)| pending.push(Work::Pair(key, value));
    match map.as_flat() {
        Some((keys, values)) => {
            keys.iter().zip(values).for_each(|(&key, &value)| defer((key, value)))
        }
        None => map.iter().for_each(defer),
    }
}

/// Funs, records and identifiers. Also returns the values that the term holds.
#[inline(never)]
fn feed_rare(hash: u32, term: Term<'_>) -> (u32, &[Term<'_>]) {
    let (salt, number) = match term.view() {
        View::Fun(fun) if fun.is_external() => {
            let hash = feed(hash, Salt::Plain, fun.arity() as u32, atom_hash(fun.module()));
            return (feed(hash, Salt::Function, atom_hash(fun.function()), 0), &[]);
        }
        View::Fun(fun @ Fun { entry, captured }) => {
            let hash = feed(hash, Salt::Plain, captured.len() as u32, atom_hash(fun.module()));
            return (feed(hash, Salt::Plain, entry.index, entry.old_unique), captured);
        }
        View::Record(record) => {
            let (definition, values) = (phash2(record.definition().term()).0, record.values());
            return (feed(hash, Salt::Record, values.len() as u32, definition), values);
        }
        View::Pid(pid) => (Salt::Pid, pid.external().id.into()),
        View::ExternalPid(pid) => (Salt::Pid, pid.id.into()),
        View::Port(port) => (Salt::Port, port.number()),
        View::ExternalPort(port) => (Salt::Port, port.id),
        View::Reference(reference) => (Salt::Reference, reference.numbers()[0].into()),
        View::ExternalReference(reference) => (Salt::Reference, reference.numbers[0].into()),
        _ => unreachable!("`walk` feeds the other kinds"),
    };
    (feed(hash, salt, number as u32, (number >> 32) as u32), &[])
}
