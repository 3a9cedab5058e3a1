//! Integers, floats and characters at any bit offset.
#![allow(unsafe_code)]

use crate::number;
use crate::{Bits, Heap, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UtfForm {
    Utf8,
    Utf16,
    Utf32,
}

/// Reorders the low `count` bits (1 to 64) of `big_endian` as a little-endian field reads: whole
/// bytes from the least significant, and the bits left over as the most significant.
#[inline]
fn little_endian(big_endian: u64, count: usize) -> u64 {
    let (whole, odd) = (count as u32 & !7, count % 8);
    let bytes = (big_endian >> odd).swap_bytes().unbounded_shr(64 - whole);
    bytes | (big_endian & ((1 << odd) - 1)).unbounded_shl(whole)
}

impl<'h> Bits<'h> {
    /// The bits between two bit addresses, for reading only.
    ///
    /// # Safety
    /// They are part of a bitstring that stays in place for `'h`, and no term is made of the result.
    #[inline]
    pub unsafe fn from_addresses(start: u64, end: u64) -> Bits<'h> {
        Bits { start, end, owner: Term::NIL }
    }

    /// `count` bits, from 1 to 64, that start `offset` bits in.
    #[inline]
    pub(crate) fn word(self, offset: usize, count: usize, little: bool) -> u64 {
        assert!((1..=64).contains(&count) && offset + count <= self.bit_len());
        let at = self.start + offset as u64;
        let (first, skipped) = ((at / 8) as *const u8, at as usize % 8);
        // SAFETY: eight bytes may be read from any byte of a bitstring.
        let mut word = u64::from_be_bytes(unsafe { first.cast::<[u8; 8]>().read() }) << skipped;
        if skipped + count > 64 {
            // SAFETY: the field reaches into a ninth byte.
            word |= u64::from(unsafe { *first.add(8) }) >> (8 - skipped);
        }
        word >>= 64 - count;
        if little { little_endian(word, count) } else { word }
    }

    #[inline]
    pub fn byte(self, index: usize) -> Option<u8> {
        (index < self.bit_len() / 8).then(|| self.word(index * 8, 8, false) as u8)
    }

    /// All the bits as one integer. `None` if it is too large.
    #[inline]
    pub fn integer(self, heap: &Heap, little: bool, signed: bool) -> Option<Term<'_>> {
        match self.bit_len() {
            0 => Some(Term::small(0)),
            count @ 1..=64 => {
                let (word, unused) = (self.word(0, count, little), 64 - count);
                let extended = (word << unused) as i64 >> unused;
                Some(if signed { heap.integer(extended) } else { heap.integer(word) })
            }
            _ => self.long_integer(heap, little, signed),
        }
    }

    fn long_integer(self, heap: &Heap, little: bool, signed: bool) -> Option<Term<'_>> {
        let count = self.bit_len();
        let top = (count - 1) / 64;
        let digit = |index: usize| {
            let size = (count - index * 64).min(64);
            self.word(if little { index * 64 } else { count - index * 64 - size }, size, little)
        };
        let top_bits = (count - top * 64) as u32;
        let negative = signed && digit(top) >> (top_bits - 1) != 0;
        let sign = u64::from(negative).wrapping_neg();
        let extended = |index| match index == top {
            true => digit(top) | sign.unbounded_shl(top_bits),
            false => digit(index),
        };
        // Leading digits that only repeat the sign do not count against the limit.
        let significant = (0..=top).rfind(|&index| extended(index) != sign).map_or(0, |at| at + 1);
        let length = (significant + usize::from(negative)).min(top + 1);
        let fill = |out: &mut [u64]| {
            out.iter_mut().enumerate().for_each(|(index, out)| *out = extended(index));
            if negative {
                number::negate_digits(out);
            }
        };
        number::from_digits(heap, negative, length, fill).ok()
    }

    /// All the bits as one float. `None` if no float has this size, or if it is not finite.
    #[inline]
    pub fn float(self, little: bool) -> Option<f64> {
        let value = match self.bit_len() {
            0 => 0.0,
            16 => half::f16::from_bits(self.word(0, 16, little) as u16).to_f64(),
            32 => f32::from_bits(self.word(0, 32, little) as u32).into(),
            64 => f64::from_bits(self.word(0, 64, little)),
            _ => return None,
        };
        value.is_finite().then_some(value)
    }

    /// The character that the bits start with, and how many bits it takes.
    #[inline]
    pub fn character(self, form: UtfForm, little: bool) -> Option<(char, usize)> {
        let field = |offset, count, little| {
            (offset + count <= self.bit_len()).then(|| self.word(offset, count, little) as u32)
        };
        let (code, used) = match form {
            UtfForm::Utf8 => {
                let six = |bytes: u32, index: u32| (bytes >> (8 * index) & 0x3F) << (6 * index);
                let (length, shortest) = match field(0, 8, false)? {
                    ascii @ 0..0x80 => return Some((char::from(ascii as u8), 8)),
                    0xC0..0xE0 => (2, 0x80),
                    0xE0..0xF0 => (3, 0x800),
                    0xF0..0xF8 => (4, 0x10000),
                    _ => return None,
                };
                let bytes = field(0, length * 8, false)?;
                let following = u32::MAX >> (40 - length * 8);
                let payload = bytes & (u32::MAX >> (33 - length * 7));
                let code = six(payload, 0) | six(payload, 1) | six(payload, 2) | six(payload, 3);
                let valid = (bytes ^ 0x80_8080) & 0xC0_C0C0 & following == 0 && code >= shortest;
                (valid.then_some(code)?, length * 8)
            }
            UtfForm::Utf16 => match field(0, 16, little)? {
                high @ 0xD800..0xDC00 => {
                    let low = field(16, 16, little).filter(|low| (0xDC00..0xE000).contains(low))?;
                    (0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF), 32)
                }
                unit => (unit, 16),
            },
            UtfForm::Utf32 => (field(0, 32, little)?, 32),
        };
        Some((char::from_u32(code)?, used))
    }
}
