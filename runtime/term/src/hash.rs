//! The hash of terms for maps and tables. It agrees with `=:=`, and depends on no address, because
//! the build lays out large literal maps with it.

use beamc_abi::term::kind;
use smallvec::SmallVec;

use crate::{Bits, Term};

impl Term<'_> {
    /// All 64 bits are well mixed.
    #[inline]
    pub fn hash64(self) -> u64 {
        match self.as_small() {
            // BEAM's hash of a small integer, so that large maps of them iterate in its order.
            Some(value) => avalanche((value as u64) << 4 | 0xF),
            None if self.is_immediate() => avalanche(self.raw()),
            None => hash_object(self),
        }
    }
}

impl std::hash::Hash for Term<'_> {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash64());
    }
}

/// The finaliser of MurmurHash3.
#[inline]
fn avalanche(mut hash: u64) -> u64 {
    hash = (hash ^ hash >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    hash = (hash ^ hash >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
    hash ^ hash >> 33
}

struct Hasher(u64);

impl Hasher {
    #[inline(always)]
    fn add(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    #[inline(always)]
    fn finish(mut self) -> u64 {
        self.add(0);
        self.0
    }

    fn add_bits(&mut self, bits: Bits<'_>) {
        self.add((bits.bit_len() as u64) << 8 | u64::from(kind::HEAP_BITS));
        let bytes = bits.bytes();
        let (words, rest) = bytes.as_chunks::<8>();
        words.iter().for_each(|word| self.add(u64::from_le_bytes(*word)));
        self.add(match bytes.last_chunk::<8>() {
            Some(last) => u64::from_le_bytes(*last),
            None => rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        });
    }

    fn add_leaf(&mut self, term: Term<'_>) {
        if let Some(bits) = term.as_bits() {
            self.add_bits(bits);
        } else if let Some(reference) = term.as_reference() {
            self.add(kind::REFERENCE.into());
            self.add(reference.id);
        } else if let Some((header, body)) = term.body_in(kind::Family { mask: 0, value: 0 }) {
            self.add(header);
            body.iter().for_each(|&word| self.add(word));
        }
    }
}

/// The commonest keys, tuples of immediates and binaries, need no stack.
fn hash_object(term: Term<'_>) -> u64 {
    let mut hasher = Hasher(0x243f_6a88_85a3_08d3);
    if let Some(items) =
        term.as_tuple().filter(|items| items.iter().all(|item| item.is_immediate()))
    {
        items.iter().for_each(|item| hasher.add(item.raw()));
    } else if let Some(bits) = term.as_bits() {
        hasher.add_bits(bits);
    } else {
        return hash_deep(term, hasher);
    }
    hasher.finish()
}

#[inline(never)]
fn hash_deep(mut term: Term<'_>, mut hasher: Hasher) -> u64 {
    /// Stands for a field that is hashed later. No immediate has this value.
    const POINTER: u64 = 1;
    let mut pending = SmallVec::<[Term; 16]>::new();
    loop {
        let fields = if let Some(cell) = term.as_cell() {
            cell
        } else if let Some((header, fields)) = term.fields() {
            hasher.add(header);
            term.as_fun().map_or(fields, |fun| {
                let (_, module, function, index, unique) = crate::compare::fun_identity(fun);
                let function = function.map_or(unique, |name| name.number());
                hasher.add(u64::from(module.number()) << 32 | u64::from(index));
                hasher.add(function.into());
                fun.captured
            })
        } else {
            hasher.add_leaf(term);
            &[]
        };
        let mut next = None;
        for &field in fields.iter().rev() {
            hasher.add(if field.is_immediate() { field.raw() } else { POINTER });
            if !field.is_immediate()
                && let Some(later) = next.replace(field)
            {
                pending.push(later);
            }
        }
        match next.or_else(|| pending.pop()) {
            Some(next) => term = next,
            None => return hasher.finish(),
        }
    }
}
