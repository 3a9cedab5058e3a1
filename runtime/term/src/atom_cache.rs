//! Each thread remembers the atoms that it last looked up by name, as a few names make up most data.

use std::cell::Cell;

use crate::Atom;

const SLOTS: usize = 256;
const LONGEST_NAME: usize = 24;

/// Three words that cover the name between them, and its length.
type Key = ([u64; 3], u32);

thread_local! {
    static RECENT: [Cell<(Key, Atom)>; SLOTS] =
        const { [const { Cell::new((([0; 3], 0), Atom::from_number(0))) }; SLOTS] };
}

/// Takes from 1 to `LONGEST_NAME` bytes.
#[inline(always)]
fn covering_words(name: &[u8]) -> (u64, u64, u64) {
    let length = name.len();
    let wide = |at: usize| name[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let narrow = |at: usize| name[at..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
    match length {
        ..4 => (name[0].into(), name[length / 2].into(), name[length - 1].into()),
        4..8 => (narrow(0).into(), 0, narrow(length - 4).into()),
        8.. => (wide(0), wide(length / 2 - 4), wide(length - 8)),
    }
}

impl Atom {
    /// The atom with this name in UTF-8, which is made if `create`. `None` if the name is not
    /// valid, or if the atom is not there and cannot be made.
    #[inline(always)]
    pub fn from_utf8(name: &[u8], create: bool) -> Option<Atom> {
        if !(1..=LONGEST_NAME).contains(&name.len()) {
            return look_up(name, create);
        }
        let (first, middle, last) = covering_words(name);
        let key = ([first, middle, last], name.len() as u32);
        let mixed = first ^ middle.rotate_left(19) ^ last.rotate_left(37);
        let slot = (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        let ((words, length), atom) = RECENT.with(|recent| recent[slot].get());
        let difference = (words[0] ^ first) | (words[1] ^ middle) | (words[2] ^ last);
        if difference == 0 && length == key.1 {
            return Some(atom);
        }
        let atom = look_up(name, create)?;
        RECENT.with(|recent| recent[slot].set((key, atom)));
        Some(atom)
    }
}

#[inline(never)]
fn look_up(name: &[u8], create: bool) -> Option<Atom> {
    let name = str::from_utf8(name).ok()?;
    if create { Atom::intern(name).ok() } else { Atom::existing(name) }
}
