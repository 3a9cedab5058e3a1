//! `erlang:phash2` and `erlang:phash`. Programs store these values, so every bit is as on BEAM.

mod legacy;
mod portable;

pub use legacy::phash;
pub use portable::phash2;

use std::cell::Cell;

use crate::Atom;

/// Each thread remembers the atoms that it hashed last.
#[inline]
fn atom_hash(atom: Atom) -> u32 {
    const SLOTS: usize = 128;
    thread_local! {
        static RECENT: [Cell<(u32, u32)>; SLOTS] = const { [const { Cell::new((0, 0)) }; SLOTS] };
    }
    let key = atom.number() + 1;
    RECENT.with(|recent| {
        let slot = &recent[key as usize % SLOTS];
        if slot.get().0 != key {
            slot.set((key, name_hash(atom)));
        }
        slot.get().1
    })
}

/// Weinberger's hash of the name. Characters below 256 count as one byte, as they once were.
#[inline(never)]
fn name_hash(atom: Atom) -> u32 {
    let mut bytes = atom.name().bytes();
    let mut hash = 0u64;
    while let Some(mut byte) = bytes.next() {
        if byte & 0xFE == 0xC2 {
            byte = byte << 6 | bytes.next().unwrap_or(0) & 0x3F;
        }
        hash = (hash << 4) + u64::from(byte);
        let top = hash & 0xF000_0000;
        hash ^= top ^ top >> 24;
    }
    hash as u32
}

/// Both zeros hash alike.
fn float_halves(value: f64) -> (u32, u32) {
    let bits = if value == 0.0 { 0 } else { value.to_bits() };
    ((bits >> 32) as u32, bits as u32)
}

/// The whole bytes, and the count and value of the bits after them.
#[inline]
fn split_odd_bits(bytes: &[u8], bit_len: usize) -> (&[u8], Option<(u32, u32)>) {
    let (whole, last) = bytes.split_at(bit_len / 8);
    let count = bit_len as u32 % 8;
    (whole, last.first().map(|&byte| (count, u32::from(byte) >> (8 - count))))
}
