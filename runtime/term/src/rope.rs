//! Bytes gathered for output: small pieces are copied as they come, large binaries are not.

use std::cell::Cell;

use crate::bit_syntax::Writer;
use crate::{Bits, Heap, Term};

/// A thread keeps its buffer for the next rope unless it has grown beyond this.
const KEPT_CAPACITY: usize = 1 << 18;

thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

pub struct Rope<'h> {
    /// Everything but the large binaries. Append to it freely.
    pub bytes: Vec<u8>,
    /// Each large binary, after the number of `bytes` that come before it.
    large: Vec<(usize, Bits<'h>)>,
    large_bytes: usize,
}

/// One run of a rope. It is never empty.
#[derive(Clone, Copy)]
pub enum Chunk<'a, 'h> {
    Copied(&'a [u8]),
    /// It starts and ends on byte boundaries.
    Shared(Bits<'h>),
}

impl<'a, 'h: 'a> Chunk<'a, 'h> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Chunk::Copied(bytes) => bytes,
            Chunk::Shared(bits) => bits.aligned_bytes().expect("only aligned binaries are shared"),
        }
    }
}

impl Default for Rope<'_> {
    #[inline]
    fn default() -> Self {
        Rope { bytes: SPARE.take(), large: Vec::new(), large_bytes: 0 }
    }
}

impl Drop for Rope<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.bytes.capacity() <= KEPT_CAPACITY {
            self.bytes.clear();
            SPARE.set(std::mem::take(&mut self.bytes));
        }
    }
}

impl<'h> Rope<'h> {
    /// Binaries up to this many bytes are cheaper to copy than to keep track of.
    pub(crate) const COPY_LIMIT: usize = 256;

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len().saturating_add(self.large_bytes)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends what [`Bits::bytes`] gives.
    pub fn push(&mut self, bits: Bits<'h>) {
        if bits.bit_len() > Rope::COPY_LIMIT * 8 && bits.aligned_bytes().is_some() {
            self.large.push((self.bytes.len(), bits));
            self.large_bytes = self.large_bytes.saturating_add(bits.byte_len());
        } else {
            let used = self.bytes.len();
            self.bytes.resize(used + bits.byte_len(), 0);
            bits.copy_to(&mut self.bytes[used..]);
        }
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_, 'h>> {
        let mut start = 0;
        let ends = self.large.iter().map(|&(end, bits)| (end, Some(Chunk::Shared(bits))));
        ends.chain([(self.bytes.len(), None)]).flat_map(move |(end, shared)| {
            let copied = &self.bytes[std::mem::replace(&mut start, end)..end];
            (!copied.is_empty()).then_some(Chunk::Copied(copied)).into_iter().chain(shared)
        })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut all = Vec::with_capacity(self.len());
        self.chunks().for_each(|chunk| all.extend_from_slice(chunk.bytes()));
        all
    }

    #[inline]
    pub fn into_binary(mut self, heap: &'h Heap) -> Term<'h> {
        self.take_binary(heap)
    }

    /// As [`Rope::into_binary`], without moving the rope. It is then only fit to be dropped.
    #[inline]
    pub(crate) fn take_binary(&mut self, heap: &'h Heap) -> Term<'h> {
        match self.large[..] {
            [] if self.bytes.capacity() > KEPT_CAPACITY => {
                heap.binary_from_vec(std::mem::take(&mut self.bytes))
            }
            [] => heap.binary(&self.bytes),
            _ => Writer::new_bitstring(heap, Bits::count_in(self.len()), |writer| {
                self.chunks().for_each(|chunk| writer.bytes(chunk.bytes()));
            }),
        }
    }

    /// A list of binaries that shares the large ones.
    pub fn to_iovec(&self, heap: &'h Heap) -> Term<'h> {
        heap.list(self.chunks().map(|chunk| match chunk {
            Chunk::Copied(bytes) => heap.binary(bytes),
            Chunk::Shared(bits) => heap.slice(bits),
        }))
    }
}
