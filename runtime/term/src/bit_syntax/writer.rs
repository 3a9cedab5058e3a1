//! Room for new bits, in a new bitstring or at the end of an appendable one, and writing into it.
#![allow(unsafe_code)]

use beamc_abi::bits::{APPENDABLE_HEADER, HEAP_DATA, HEAP_LIMIT_BYTES};
use beamc_abi::bits::{SLICE_END, SLICE_LIMIT};
use beamc_abi::term::kind;

use crate::{Bits, Heap, Term, word};

/// The least room in a buffer that is made for appending.
const FIRST_BUFFER_BYTES: usize = 256;

/// Writes bits one field after another. It may scribble on the eight bytes after the last.
pub struct Writer {
    /// Bit addresses.
    at: u64,
    end: u64,
}

impl Writer {
    /// A bitstring of `bits` bits, all of which `fill` writes. `fill` must not allocate on `heap`.
    #[inline(always)]
    pub fn new_bitstring(heap: &Heap, bits: usize, fill: impl FnOnce(&mut Writer)) -> Term<'_> {
        // A buffer is padded, and the newest object on a heap has the heap's slack after it.
        let (term, data) = heap.uninitialized_bits(bits);
        Writer::fill(data as u64 * 8, bits, fill);
        term
    }

    /// `base` followed by `bits` more, as an appendable slice. If `private`, nothing else refers to
    /// `base`, so it may be changed.
    #[inline(always)]
    pub fn append<'h>(
        heap: &'h Heap,
        (term, base): (Term<'h>, Bits<'h>),
        private: bool,
        bits: usize,
        fill: impl FnOnce(&mut Writer),
    ) -> Term<'h> {
        let (object, end) = (term.object(), base.end + bits as u64);
        // SAFETY: `term` is a bitstring, and has a limit if its header says so. The limit and the
        // end are not terms, so changing them is invisible to the collector.
        let (result, at) = unsafe {
            if *object != APPENDABLE_HEADER || end > *object.add(SLICE_LIMIT) {
                let (result, start) = appendable(heap, base.bit_len() + bits);
                Writer::fill(start, base.bit_len(), |writer| writer.bits(base));
                (result, start + base.bit_len() as u64)
            } else if private {
                *object.add(SLICE_END) = end;
                (term, base.end)
            } else {
                let limit = object.add(SLICE_LIMIT).replace(0);
                (
                    heap.raw_object(kind::SLICE, 0, &[base.start, end, base.owner.raw(), limit]),
                    base.end,
                )
            }
        };
        Writer::fill(at, bits, fill);
        result
    }

    #[inline(always)]
    fn fill(at: u64, bits: usize, fill: impl FnOnce(&mut Writer)) {
        let mut writer = Writer { at, end: at + bits as u64 };
        fill(&mut writer);
        assert!(writer.at == writer.end, "a bitstring was left unfinished");
    }

    /// Claims `count` bits. Returns the byte in which they start, and its bits that come before.
    #[inline(always)]
    fn advance(&mut self, count: usize) -> (*mut u8, usize) {
        let at = self.at;
        self.at += count as u64;
        assert!(self.at <= self.end);
        ((at / 8) as *mut u8, at as usize % 8)
    }

    /// The low `count` bits of `value`, most significant first. `count` is from 1 to 64.
    #[inline(always)]
    pub fn word(&mut self, value: u64, count: usize) {
        let (first, taken) = self.advance(count);
        let value = value << (64 - count);
        // SAFETY: the bits are claimed, and the eight bytes after any claimed byte may be written.
        unsafe {
            let mut word = value;
            if taken != 0 {
                word = u64::from(*first & !(0xFF >> taken)) << 56 | value >> taken;
                *first.add(8) = (value << (8 - taken)) as u8;
            }
            first.cast::<[u8; 8]>().write(word.to_be_bytes());
        }
    }

    /// As [`Writer::word`], or in little-endian order, where the bits left over come last.
    #[inline(always)]
    pub fn field(&mut self, value: u64, count: usize, little: bool) {
        if !little {
            return self.word(value, count);
        }
        let (whole, odd) = (count as u32 & !7, count % 8);
        let bytes = value.swap_bytes().unbounded_shr(64 - whole);
        self.word(bytes << odd | value.unbounded_shr(whole) & ((1 << odd) - 1), count);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if !self.at.is_multiple_of(8) {
            return bytes.iter().for_each(|&byte| self.word(byte.into(), 8));
        }
        let (first, _) = self.advance(bytes.len() * 8);
        // SAFETY: the bytes are claimed, and no term shows them yet.
        unsafe { first.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    #[inline(always)]
    pub fn bits(&mut self, bits: Bits<'_>) {
        match bits.bit_len() {
            0 => {}
            count @ 1..=64 => self.word(bits.word(0, count, false), count),
            _ => self.long_bits(bits),
        }
    }

    fn long_bits(&mut self, bits: Bits<'_>) {
        let count = bits.bit_len();
        let mut done = 0;
        if self.at.is_multiple_of(8)
            && let Some(bytes) = bits.part(0, count & !7).and_then(Bits::aligned_bytes)
        {
            self.bytes(bytes);
            done = count & !7;
        }
        while done < count {
            let step = (count - done).min(64);
            self.word(bits.word(done, step, false), step);
            done += step;
        }
    }
}

/// An appendable slice of `bits` unwritten bits with room to grow, and its bit address.
#[inline]
fn appendable(heap: &Heap, bits: usize) -> (Term<'_>, u64) {
    let room = match bits.div_ceil(8) {
        ..=HEAP_LIMIT_BYTES => HEAP_LIMIT_BYTES,
        bytes => (bytes * 2).max(FIRST_BUFFER_BYTES),
    };
    with_room(heap, bits, room)
}

#[inline]
fn with_room(heap: &Heap, bits: usize, room_bytes: usize) -> (Term<'_>, u64) {
    let (owner, data) = if room_bytes <= HEAP_LIMIT_BYTES {
        // The size, the bytes, and one word that a write at the limit may spill into.
        let words = room_bytes.div_ceil(8) + 1;
        let object = heap.start_object(kind::HEAP_BITS, 0, 1 + words);
        // SAFETY: the body has that many words.
        unsafe { object.add(1).write(words as u64 * 64) };
        (word::boxed(object), object.wrapping_add(HEAP_DATA) as u64)
    } else {
        let (owner, data) = heap.buffer(room_bytes);
        (owner.raw(), data as u64)
    };
    let start = data * 8;
    let body = [start, start + bits as u64, owner, start + room_bytes as u64 * 8];
    (heap.raw_object(kind::SLICE, 0, &body), start)
}

/// An empty binary that can be appended to in place. `hint` is the likely size in bytes.
pub fn writable<'h>(heap: &'h Heap, hint: Term<'_>) -> Term<'h> {
    /// A hint is worked out before the generators are checked, so it can be absurd.
    const LARGEST_HINT: usize = 1 << 30;
    with_room(heap, 0, hint.as_int().unwrap_or(FIRST_BUFFER_BYTES).min(LARGEST_HINT)).0
}
