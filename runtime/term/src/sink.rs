//! Appending to a [`Rope`] in a tight loop.
#![allow(unsafe_code)]

use crate::{Bits, Rope};

/// Holds the end of a rope's bytes in registers. The rope is brought up to date when this is dropped.
pub struct Sink<'a, 'h> {
    rope: &'a mut Rope<'h>,
    /// The spare capacity of `rope.bytes` that is still unwritten.
    at: *mut u8,
    end: *mut u8,
}

#[inline(always)]
fn spare(bytes: &mut Vec<u8>) -> (*mut u8, *mut u8) {
    let range = bytes.spare_capacity_mut().as_mut_ptr_range();
    (range.start.cast(), range.end.cast())
}

impl<'a, 'h> Sink<'a, 'h> {
    #[inline(always)]
    pub fn new(rope: &'a mut Rope<'h>) -> Self {
        let (at, end) = spare(&mut rope.bytes);
        Sink { rope, at, end }
    }

    /// The length of `rope.bytes`.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.at.addr() - self.rope.bytes.as_ptr().addr()
    }

    /// For whatever is not worth doing inline.
    #[inline(always)]
    pub fn with_rope<R>(&mut self, edit: impl FnOnce(&mut Rope<'h>) -> R) -> R {
        let length = self.position();
        // SAFETY: everything before `at` has been written.
        unsafe { self.rope.bytes.set_len(length) };
        let result = edit(self.rope);
        (self.at, self.end) = spare(&mut self.rope.bytes);
        result
    }

    #[inline(always)]
    fn reserve(&mut self, count: usize) {
        #[cold]
        fn grow(rope: &mut Rope<'_>, count: usize) {
            rope.bytes.reserve(count);
        }
        if self.end.addr() - self.at.addr() < count {
            self.with_rope(|rope| grow(rope, count));
        }
    }

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.reserve(N);
        // SAFETY: there is room.
        unsafe {
            self.at.cast::<[u8; N]>().write(bytes);
            self.at = self.at.add(N);
        }
    }

    #[inline(always)]
    pub fn character(&mut self, character: char) {
        if character.is_ascii() {
            return self.put([character as u8]);
        }
        self.reserve(4);
        // SAFETY: there is room for four bytes, which are initialized before they are lent.
        unsafe {
            let room = self.at.cast::<[u8; 4]>();
            room.write([0; 4]);
            self.at = self.at.add(character.encode_utf8(&mut *room).len());
        }
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        let (from, count) = (bytes.as_ptr(), bytes.len());
        self.reserve(count);
        // SAFETY: there is room, and each arm stays within `count` bytes.
        unsafe {
            let both_ends = |each: usize| {
                self.at.copy_from_nonoverlapping(from, each);
                self.at.add(count - each).copy_from_nonoverlapping(from.add(count - each), each);
            };
            match count {
                0 => {}
                1 => both_ends(1),
                2..4 => both_ends(2),
                4..8 => both_ends(4),
                8..16 => both_ends(8),
                16..32 => both_ends(16),
                32..=64 => both_ends(32),
                _ => self.at.copy_from_nonoverlapping(from, count),
            }
            self.at = self.at.add(count);
        }
    }

    /// As [`Rope::push`].
    #[inline(always)]
    pub fn bits(&mut self, bits: Bits<'h>) {
        match bits.aligned_bytes() {
            Some(bytes) if bytes.len() <= Rope::COPY_LIMIT => self.bytes(bytes),
            _ => self.with_rope(|rope| rope.push(bits)),
        }
    }
}

impl Drop for Sink<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.with_rope(|_| ());
    }
}
