//! Bitstrings: looking at them, and making them from bytes.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cmp::Ordering;

use beamc_abi::bits::{HEAP_DATA, HEAP_LIMIT_BYTES, HEAP_SIZE};
use beamc_abi::bits::{SLICE_END, SLICE_OWNER, SLICE_START};
use beamc_abi::term::{header, kind};

use crate::{Heap, Term, off_heap, word};

/// A run of bits inside a bitstring.
#[derive(Clone, Copy)]
pub struct Bits<'h> {
    /// Bit addresses, as in `abi::bits`.
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// The `HEAP_BITS` or `BUFFER` with the bytes.
    pub(crate) owner: Term<'h>,
}

impl<'h> Term<'h> {
    #[inline]
    pub fn as_bits(self) -> Option<Bits<'h>> {
        let object = self.object();
        // SAFETY: the layouts are those of `abi::bits`.
        unsafe {
            match self.kind()? {
                kind::HEAP_BITS => {
                    let start = object.add(HEAP_DATA) as u64 * 8;
                    Some(Bits { start, end: start + *object.add(HEAP_SIZE), owner: self })
                }
                kind::SLICE => Some(Bits {
                    start: *object.add(SLICE_START),
                    end: *object.add(SLICE_END),
                    owner: Term::from_raw(*object.add(SLICE_OWNER)),
                }),
                _ => None,
            }
        }
    }

    /// The bytes of a binary, copied only if it does not start on a byte boundary.
    #[inline]
    pub fn as_binary(self) -> Option<Cow<'h, [u8]>> {
        self.as_bits().filter(|bits| bits.is_binary()).map(Bits::bytes)
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.as_bits().is_some_and(Bits::is_binary)
    }
}

impl Bits<'_> {
    /// The largest binary. With 64 bits that is more than an address space holds, and with 32 it is
    /// what BEAM allows there.
    pub const MOST_BYTES: usize = (1 << if usize::BITS == 64 { 49 } else { 29 }) - 1;
    /// No bitstring has this many bits.
    pub const TOO_MANY: usize = Bits::MOST_BYTES * 8 + 1;

    /// The bits in a binary that is to be made.
    #[inline(always)]
    pub(crate) fn count_in(bytes: usize) -> usize {
        assert!(usize::BITS == 64 || bytes <= Bits::MOST_BYTES, "a binary of 512 MB or more");
        bytes * 8
    }
}

impl<'h> Bits<'h> {
    #[inline]
    pub fn bit_len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Rounded up.
    #[inline]
    pub fn byte_len(self) -> usize {
        self.bit_len().div_ceil(8)
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.bit_len().is_multiple_of(8)
    }

    /// The bit address of the first bit.
    #[inline]
    pub fn address(self) -> u64 {
        self.start
    }

    /// The bytes, if both ends are on byte boundaries.
    #[inline]
    pub fn aligned_bytes(self) -> Option<&'h [u8]> {
        let first = (self.start / 8) as *const u8;
        // SAFETY: the owner keeps these bytes for `'h`, and only ever writes after them.
        let bytes = || unsafe { std::slice::from_raw_parts(first, self.bit_len() / 8) };
        (self.start | self.end).is_multiple_of(8).then(bytes)
    }

    /// A last byte that is not whole is padded with zeros.
    #[inline]
    pub fn bytes(self) -> Cow<'h, [u8]> {
        self.aligned_bytes().map_or_else(|| Cow::Owned(self.shifted_bytes()), Cow::Borrowed)
    }

    fn shifted_bytes(self) -> Vec<u8> {
        let mut bytes = vec![0; self.byte_len()];
        self.copy_to(&mut bytes);
        bytes
    }

    /// Fills `to`, which has [`Bits::byte_len`] bytes, with what [`Bits::bytes`] gives.
    #[inline]
    pub fn copy_to(self, to: &mut [u8]) {
        if let Some(bytes) = self.aligned_bytes() {
            return to.copy_from_slice(bytes);
        }
        assert_eq!(to.len(), self.byte_len());
        for (to, chunk) in to.chunks_mut(7).zip(self.chunks()) {
            to.copy_from_slice(&chunk.to_be_bytes()[..to.len()]);
        }
    }

    /// The bits, 56 at a time, in the top of words that are otherwise zero.
    #[inline]
    fn chunks(self) -> impl Iterator<Item = u64> {
        (self.start..self.end).step_by(56).map(move |at| {
            // SAFETY: eight bytes may be read from any byte of a bitstring.
            let bytes = unsafe { ((at / 8) as *const [u8; 8]).read() };
            (u64::from_be_bytes(bytes) << (at % 8)) & !(u64::MAX >> (self.end - at).min(56))
        })
    }

    /// `length` bits from bit `offset` on, if there are so many.
    #[inline]
    pub fn part(self, offset: usize, length: usize) -> Option<Bits<'h>> {
        if offset.checked_add(length)? > self.bit_len() {
            return None;
        }
        let start = self.start + offset as u64;
        Some(Bits { start, end: start + length as u64, owner: self.owner })
    }

    /// `length` bytes from byte `offset` on, if there are so many.
    #[inline]
    pub fn byte_part(self, offset: usize, length: usize) -> Option<Bits<'h>> {
        self.part(offset.checked_mul(8)?, length.checked_mul(8)?)
    }

    /// The size of the bytes that this keeps alive.
    pub fn referenced_bytes(self) -> usize {
        match self.owner.as_bits() {
            Some(whole) => whole.byte_len(),
            None => off_heap::buffer_bytes(self.owner).max(self.byte_len()),
        }
    }

    #[inline]
    pub(crate) fn is_small(self) -> bool {
        self.bit_len() <= HEAP_LIMIT_BYTES * 8
    }

    /// The size of a `HEAP_BITS` with these bits, header included.
    #[inline]
    pub(crate) fn heap_words(self) -> usize {
        HEAP_DATA + self.bit_len().div_ceil(64)
    }

    /// # Safety
    /// `object` has room for [`Bits::heap_words`].
    #[inline]
    pub(crate) unsafe fn write_heap_bits(self, object: *mut u64) {
        let words = self.heap_words();
        // SAFETY: all of it is within `words`.
        unsafe {
            object.add(words - 1).write(0);
            object.write(header(kind::HEAP_BITS, words - 1, 0));
            object.add(HEAP_SIZE).write(self.bit_len() as u64);
            let data = object.add(HEAP_DATA).cast();
            self.copy_to(std::slice::from_raw_parts_mut(data, self.byte_len()));
        }
    }
}

impl Ord for Bits<'_> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        /// Up to here, words are compared in place. Most keys differ or end within them.
        const NEAR_BITS: u64 = 256;
        if !(self.start | other.start).is_multiple_of(8) {
            return compare_far(*self, *other);
        }
        let common = (self.end - self.start).min(other.end - other.start);
        let mut at = 0;
        while at < common {
            if at == NEAR_BITS {
                return compare_far(*self, *other);
            }
            // SAFETY: eight bytes may be read from any byte of a bitstring.
            let [a, b] = [self, other].map(|bits| unsafe {
                u64::from_be_bytes((((bits.start + at) / 8) as *const [u8; 8]).read())
            });
            if a != b && at + u64::from((a ^ b).leading_zeros()) < common {
                return a.cmp(&b);
            }
            at += 64;
        }
        self.bit_len().cmp(&other.bit_len())
    }
}

#[inline(never)]
fn compare_far<'h>(a: Bits<'h>, b: Bits<'h>) -> Ordering {
    if let (Some(a), Some(b)) = (a.aligned_bytes(), b.aligned_bytes()) {
        return a.cmp(b);
    }
    let common = a.bit_len().min(b.bit_len()) as u64;
    let prefix = |bits: Bits<'h>| Bits { end: bits.start + common, ..bits }.chunks();
    prefix(a).cmp(prefix(b)).then(a.bit_len().cmp(&b.bit_len()))
}

impl PartialOrd for Bits<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Bits<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.bit_len() == other.bit_len() && self.cmp(other).is_eq()
    }
}

impl Eq for Bits<'_> {}

impl Heap {
    /// A term for `bits` that shares their bytes.
    #[inline]
    pub fn slice<'h>(&'h self, bits: Bits<'h>) -> Term<'h> {
        self.raw_object(kind::SLICE, 0, &[bits.start, bits.end, bits.owner.raw()])
    }

    #[inline]
    pub(crate) fn slice_of_bytes<'h>(
        &'h self,
        owner: Term<'h>,
        first: *const u8,
        bits: usize,
    ) -> Term<'h> {
        let start = first as u64 * 8;
        self.slice(Bits { start, end: start + bits as u64, owner })
    }

    /// A new bitstring, and its bytes, which the caller must fill before the term is used.
    #[inline]
    pub fn uninitialized_bits(&self, bits: usize) -> (Term<'_>, *mut u8) {
        if bits > HEAP_LIMIT_BYTES * 8 {
            let (owner, data) = self.buffer(bits.div_ceil(8));
            return (self.slice_of_bytes(owner, data, bits), data);
        }
        let object = self.start_object(kind::HEAP_BITS, 0, 1 + bits.div_ceil(64));
        // SAFETY: the object has a size word, then the bytes.
        unsafe {
            object.add(1 + bits.div_ceil(64)).write(0);
            object.add(HEAP_SIZE).write(bits as u64);
            (Term::from_raw(word::boxed(object)), object.add(HEAP_DATA).cast())
        }
    }

    #[inline]
    pub fn binary(&self, bytes: &[u8]) -> Term<'_> {
        self.bitstring(bytes, Bits::count_in(bytes.len()))
    }

    /// The first `bits` bits of `bytes`.
    #[inline]
    pub fn bitstring(&self, bytes: &[u8], bits: usize) -> Term<'_> {
        let bytes = &bytes[..bits.div_ceil(8)];
        let (term, data) = self.uninitialized_bits(bits);
        // SAFETY: there is room for the bytes.
        unsafe { data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        term
    }

    /// A binary of `length` bytes, which start as zeros and are filled in place.
    #[inline]
    pub fn binary_with(&self, length: usize, fill: impl FnOnce(&mut [u8])) -> Term<'_> {
        self.bitstring_with(Bits::count_in(length), fill)
    }

    #[inline]
    pub fn bitstring_with(&self, bits: usize, fill: impl FnOnce(&mut [u8])) -> Term<'_> {
        let (term, data) = self.uninitialized_bits(bits);
        // SAFETY: there is room for the bytes, and nobody else has seen them.
        fill(unsafe {
            data.write_bytes(0, bits.div_ceil(8));
            std::slice::from_raw_parts_mut(data, bits.div_ceil(8))
        });
        term
    }

    /// Takes over the vector's memory if it is large. Eight bytes of spare capacity save a
    /// reallocation.
    pub fn binary_from_vec(&self, bytes: Vec<u8>) -> Term<'_> {
        const WORTH_KEEPING: usize = 512;
        if bytes.len() < WORTH_KEEPING {
            return self.binary(&bytes);
        }
        let bits = Bits::count_in(bytes.len());
        let (owner, data) = self.buffer_from_vec(bytes);
        self.slice_of_bytes(owner, data, bits)
    }

    /// Shares the bytes if they are in the executable.
    pub fn static_binary(&self, bytes: &'static [u8]) -> Term<'_> {
        let readable_to = bytes.as_ptr_range().end as u64 + word::BYTES;
        if bytes.len() <= HEAP_LIMIT_BYTES || !crate::literal::executable().contains(readable_to) {
            return self.binary(bytes);
        }
        self.slice_of_bytes(off_heap::static_buffer(), bytes.as_ptr(), Bits::count_in(bytes.len()))
    }
}
