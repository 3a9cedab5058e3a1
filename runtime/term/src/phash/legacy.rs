//! `phash`, a polynomial whose multiplier is a different prime for each kind of part.

use super::{atom_hash, float_halves, phash2, split_odd_bits};
use crate::{Term, View};

const TEXT: u32 = 268_440_163;
const DIGIT: u32 = 268_439_161;
const POSITIVE: u32 = 268_435_459;
const NEGATIVE: u32 = 268_436_141;
const PID: u32 = 268_438_633;
const FLOAT: u32 = 268_437_017;
const LIST: u32 = 268_437_511;
const TUPLE: u32 = 268_439_627;
const LOCAL_FUN: u32 = 268_440_479;
const EXTERNAL_FUN: u32 = 268_440_577;
const ODD_BITS: u32 = 268_440_581;
const MAP: u32 = 268_440_593;
const MAP_OFFSET: u32 = 268_440_611;
const RECORD: u32 = 268_440_629;

struct Polynomial(u32);

impl Polynomial {
    fn step(&mut self, prime: u32, value: u32) -> &mut Self {
        self.0 = self.0.wrapping_mul(prime).wrapping_add(value);
        self
    }

    fn bytes(&mut self, prime: u32, bytes: &[u8]) -> &mut Self {
        bytes.iter().fold(self, |hash, &byte| hash.step(prime, byte.into()))
    }

    /// The magnitude counts in units of 32 bits.
    fn integer(&mut self, negative: bool, digits: &[u64]) -> &mut Self {
        for (index, digit) in digits.iter().enumerate() {
            let length = if index + 1 == digits.len() && digit >> 32 == 0 { 4 } else { 8 };
            self.bytes(DIGIT, &digit.to_le_bytes()[..length]);
        }
        self.step(if negative { NEGATIVE } else { POSITIVE }, 0)
    }

    fn pid(&mut self, id: u32) -> &mut Self {
        self.bytes(PID, &id.to_le_bytes()).step(FLOAT, 0)
    }

    /// A port or a reference.
    fn identifier(&mut self, number: u64) -> &mut Self {
        let bytes = number.to_le_bytes();
        if number >> 32 != 0 {
            self.bytes(EXTERNAL_FUN, &bytes[4..]);
        }
        self.bytes(TUPLE, &bytes[..4]).step(LOCAL_FUN, 0)
    }
}

enum Work<'h> {
    Term(Term<'h>),
    Step(u32, u32),
    Tail(Term<'h>),
}

/// All 32 bits.
pub fn phash(term: Term<'_>) -> u32 {
    let mut hash = Polynomial(0);
    let mut pending = vec![Work::Term(term)];
    while let Some(work) = pending.pop() {
        match work {
            Work::Step(prime, value) => _ = hash.step(prime, value),
            Work::Term(term) => feed(&mut hash, term, &mut pending),
            Work::Tail(tail) => match tail.as_cons() {
                Some((head, tail)) => {
                    let byte = head.as_int::<u8>().map(|byte| Work::Step(DIGIT, byte.into()));
                    pending.extend([Work::Tail(tail), byte.unwrap_or(Work::Term(head))]);
                }
                None => pending.extend([Work::Step(LIST, 0), Work::Term(tail)]),
            },
        }
    }
    hash.0
}

fn feed<'h>(hash: &mut Polynomial, term: Term<'h>, pending: &mut Vec<Work<'h>>) {
    let in_order = |terms: &'h [Term<'h>]| terms.iter().rev().copied().map(Work::Term);
    match term.view() {
        View::Cons(..) => {
            pending.push(Work::Tail(term));
            hash
        }
        View::Tuple(elements) => {
            pending.push(Work::Step(TUPLE, elements.len() as u32));
            pending.extend(in_order(elements));
            hash
        }
        View::Record(record) => {
            pending.push(Work::Step(RECORD, record.values().len() as u32));
            pending.extend(in_order(record.values()));
            pending.push(Work::Term(record.definition().term()));
            hash
        }
        View::Nil => hash.step(POSITIVE, 1),
        View::Atom(atom) => hash.step(TEXT, atom_hash(atom)),
        View::Small(value) => hash.integer(value < 0, &[value.unsigned_abs()]),
        View::Big(big) => hash.integer(big.negative, big.digits),
        View::Float(value) => {
            let (high, low) = float_halves(value);
            hash.step(FLOAT, high ^ low)
        }
        View::Bits(bits) => {
            let bytes = bits.bytes();
            let (whole, odd) = split_odd_bits(&bytes, bits.bit_len());
            hash.bytes(TEXT, whole);
            if let Some((count, value)) = odd {
                hash.step(TEXT, value).step(ODD_BITS, count);
            }
            hash.step(NEGATIVE, whole.len() as u32)
        }
        View::Map(_) => hash.step(MAP, MAP_OFFSET.wrapping_add(phash2(term).0)),
        View::Fun(fun) if fun.is_external() => hash
            .step(EXTERNAL_FUN, fun.arity() as u32)
            .step(TEXT, atom_hash(fun.module()))
            .step(TEXT, atom_hash(fun.function())),
        View::Fun(fun) => {
            pending.extend(in_order(fun.captured));
            hash.step(LOCAL_FUN, fun.captured.len() as u32).step(TEXT, atom_hash(fun.module()));
            hash.step(DIGIT, fun.entry.index).step(DIGIT, fun.entry.old_unique)
        }
        View::Pid(pid) => hash.pid(pid.external().id),
        View::ExternalPid(pid) => hash.pid(pid.id),
        View::Port(port) => hash.identifier(port.number()),
        View::ExternalPort(port) => hash.identifier(port.id),
        View::Reference(reference) => hash.identifier(reference.numbers()[0].into()),
        View::ExternalReference(reference) => hash.identifier(reference.numbers[0].into()),
    };
}
