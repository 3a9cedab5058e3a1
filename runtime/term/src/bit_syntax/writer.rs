//! Room for new bits, in a new bitstring or at the end of an appendable one, and writing into it.
#![allow(unsafe_code)]

use beamc_abi::bits::{APPENDABLE_HEADER, HEAP_DATA, HEAP_LIMIT_BYTES};
use beamc_abi::bits::{HEAP_SIZE, SLICE_END, SLICE_LIMIT};
use beamc_abi::term::kind;

use crate::{Bits, Heap, Term, word};

/// The least room in a buffer that is made for appending.
const FIRST_BUFFER_BYTES: usize = 256;

/// A `HEAP_BITS` to append in: the header, the size, the bytes, and a word for writes to spill into.
const SMALL_OWNER_WORDS: usize = HEAP_DATA + HEAP_LIMIT_BYTES / 8 + 1;

/// Writes bits one field after another. It may scribble on the eight bytes after the last: a buffer
/// is padded, and the newest object on a heap has the heap's slack after it.
pub struct Writer {
    /// Bit addresses.
    at: u64,
    end: u64,
}

/// A bitstring to append to.
#[derive(Clone, Copy)]
pub struct Base<'h> {
    pub term: Term<'h>,
    pub bits: Bits<'h>,
    /// Nothing else refers to the term, so it may be changed.
    pub private: bool,
}

/// A bitstring whose size is settled when it is finished. Until then nothing else may allocate on
/// the heap. A draft that is dropped leaves no trace.
pub struct Draft<'h> {
    pub writer: Writer,
    heap: &'h Heap,
    base: Option<Base<'h>>,
    place: Place<'h>,
}

#[derive(Clone, Copy)]
enum Place<'h> {
    /// After the header and size of a `HEAP_BITS` at the top of the heap, not yet allocated.
    Top,
    /// At the end of the base.
    Base,
    /// A new bitstring of the exact size.
    Exact(Term<'h>),
    /// A new appendable slice.
    Appendable(Term<'h>),
}

impl<'h> Draft<'h> {
    /// Uses the room that the base has left, or enough for a small bitstring.
    #[inline(always)]
    pub fn at_hand(heap: &'h Heap, base: Option<Base<'h>>) -> Option<Draft<'h>> {
        if let Some(Base { term, bits, .. }) = base {
            // SAFETY: the term is a bitstring, and has a limit if its header says so.
            let limit = unsafe {
                if *term.object() == APPENDABLE_HEADER {
                    *term.object().add(SLICE_LIMIT)
                } else {
                    0
                }
            };
            if limit > bits.end {
                let writer = Writer { at: bits.end, end: limit };
                return Some(Draft { writer, heap, base, place: Place::Base });
            }
            bits.is_small().then_some(())?;
        }
        let cursor = &heap.cursor;
        if cursor.top.get() + SMALL_OWNER_WORDS as u64 * word::BYTES > cursor.limit.get() {
            heap.make_room(SMALL_OWNER_WORDS);
        }
        let start = (cursor.top.get() + HEAP_DATA as u64 * word::BYTES) * 8;
        Some(Draft::after_base(heap, base, Place::Top, start, HEAP_LIMIT_BYTES * 8))
    }

    /// Has room for `bits` bits after the base, all of which are to be written.
    #[inline(always)]
    pub fn with_room(heap: &'h Heap, base: Option<Base<'h>>, bits: usize) -> Draft<'h> {
        let Some(Base { bits: before, .. }) = base else {
            let (term, data) = heap.uninitialized_bits(bits);
            return Draft::after_base(heap, base, Place::Exact(term), data as u64 * 8, bits);
        };
        let total = before.bit_len() + bits;
        let (term, start) = empty_appendable(heap, (total.div_ceil(8) * 2).max(FIRST_BUFFER_BYTES));
        Draft::after_base(heap, base, Place::Appendable(term), start, total)
    }

    #[inline(always)]
    fn after_base(
        heap: &'h Heap,
        base: Option<Base<'h>>,
        place: Place<'h>,
        start: u64,
        room: usize,
    ) -> Draft<'h> {
        let mut writer = Writer { at: start, end: start + room as u64 };
        if let Some(base) = base {
            writer.bits(base.bits);
        }
        Draft { writer, heap, base, place }
    }

    #[inline(always)]
    pub fn finish(self) -> Term<'h> {
        let Draft { writer: Writer { at: end, end: limit }, heap, .. } = self;
        let start = limit - HEAP_LIMIT_BYTES as u64 * 8;
        debug_assert!(
            !matches!(self.place, Place::Top)
                || start / 8 == heap.cursor.top.get() + HEAP_DATA as u64 * word::BYTES
        );
        // SAFETY: `at_hand` made room at the top, so that is where `start_object` allocates. The
        // end and limit of a slice are not terms, so the collector does not mind their changing.
        unsafe {
            match (self.place, self.base) {
                (Place::Exact(term), _) => {
                    assert!(end == limit, "a bitstring was left unfinished");
                    term
                }
                (Place::Top, None) => {
                    let object = heap.start_object(
                        kind::HEAP_BITS,
                        0,
                        1 + (end - start).div_ceil(64) as usize,
                    );
                    object.add(HEAP_SIZE).write(end - start);
                    Term::from_raw(word::boxed(object))
                }
                (Place::Top, Some(base)) if end - start == base.bits.bit_len() as u64 => base.term,
                (Place::Top, Some(_)) => {
                    heap.raw_object(kind::SLICE, 0, &[start, end, small_owner(heap).0, limit])
                }
                (Place::Base, Some(Base { term, bits, private: false })) if end != bits.end => {
                    *term.object().add(SLICE_LIMIT) = 0;
                    heap.raw_object(kind::SLICE, 0, &[bits.start, end, bits.owner.raw(), limit])
                }
                (Place::Appendable(term), _) | (Place::Base, Some(Base { term, .. })) => {
                    *term.object().add(SLICE_END) = end;
                    term
                }
                (Place::Base, None) => unreachable!("only a base is extended in place"),
            }
        }
    }
}

impl Writer {
    /// A bitstring of `bits` bits, all of which `fill` writes. `fill` must not allocate on `heap`.
    #[inline(always)]
    pub fn new_bitstring(heap: &Heap, bits: usize, fill: impl FnOnce(&mut Writer)) -> Term<'_> {
        let mut draft = Draft::with_room(heap, None, bits);
        fill(&mut draft.writer);
        draft.finish()
    }

    /// How many more bits may be written.
    #[inline(always)]
    pub fn room(&self) -> usize {
        (self.end - self.at) as usize
    }

    /// Lends a copy to a function that is not inlined, so that the writer can stay in registers.
    #[inline(always)]
    pub fn apart(&mut self, write: impl FnOnce(&mut Writer)) {
        let mut copy = Writer { ..*self };
        write(&mut copy);
        self.at = copy.at;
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
        match bits.aligned_bytes() {
            Some(bytes) if bits.is_small() && self.at.is_multiple_of(8) => {
                let (to, _) = self.advance(bits.bit_len());
                let mut at = 0;
                while at < bytes.len() {
                    // SAFETY: a word may be read from any byte of a bitstring, and written at any
                    // claimed byte. It is volatile so that the loop does not become a call.
                    unsafe {
                        let word = bytes.as_ptr().add(at).cast::<Unaligned>().read_volatile();
                        to.add(at).cast::<Unaligned>().write(word);
                    }
                    at += 8;
                }
            }
            _ if (1..=64).contains(&bits.bit_len()) => {
                self.word(bits.word(0, bits.bit_len(), false), bits.bit_len());
            }
            _ => self.apart(|writer| writer.long_bits(bits)),
        }
    }

    #[inline(never)]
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

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned(u64);

/// The term, and the address of its bytes.
#[inline(always)]
fn small_owner(heap: &Heap) -> (u64, u64) {
    let object = heap.start_object(kind::HEAP_BITS, 0, SMALL_OWNER_WORDS - 1);
    // SAFETY: the size is the first word of the body.
    unsafe { object.add(HEAP_SIZE).write((SMALL_OWNER_WORDS - HEAP_DATA) as u64 * 64) };
    (word::boxed(object), object.wrapping_add(HEAP_DATA) as u64)
}

/// An appendable slice with room for `bytes`, as far as the limit allows, and its bit address.
fn empty_appendable(heap: &Heap, bytes: usize) -> (Term<'_>, u64) {
    let bytes = bytes.min(Bits::MOST_BYTES);
    let (owner, data) = if bytes <= HEAP_LIMIT_BYTES {
        small_owner(heap)
    } else {
        let (owner, data) = heap.buffer(bytes);
        (owner.raw(), data as u64)
    };
    let (start, room) = (data * 8, bytes.max(HEAP_LIMIT_BYTES) as u64 * 8);
    (heap.raw_object(kind::SLICE, 0, &[start, start, owner, start + room]), start)
}

/// An empty binary that can be appended to in place. `hint` is the likely size in bytes.
pub fn writable<'h>(heap: &'h Heap, hint: Term<'_>) -> Term<'h> {
    /// A hint is worked out before the generators are checked, so it can be absurd.
    const LARGEST_HINT: usize = 1 << 30;
    empty_appendable(heap, hint.as_int().unwrap_or(FIRST_BUFFER_BYTES).min(LARGEST_HINT)).0
}
