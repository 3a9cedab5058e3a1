//! Bytes on their way out: the argument of a command, or all that a port has yet to write.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Deref;

use beamc_sys::descriptor::MAX_PARTS;
use beamc_sys::errno::{Errno, Result};
use beamc_term::{Heap, OwnedBytes, Term, iolist};
use smallvec::SmallVec;

use crate::spare::{self, Spare};

/// Large binaries are shared, and what lies between them is copied into runs.
#[derive(Default)]
pub struct ByteQueue {
    chunks: VecDeque<Chunk>,
    length: usize,
}

struct Chunk {
    bytes: Bytes,
    /// What lies before this has been consumed.
    start: usize,
}

enum Bytes {
    Copied(Vec<u8>),
    Shared(OwnedBytes),
}

impl Deref for Chunk {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Copied(bytes) => &bytes[self.start..],
            Bytes::Shared(bytes) => &bytes[self.start..],
        }
    }
}

/// A binary of this size is cheaper to share than to copy.
const WORTH_SHARING: usize = 512;
/// Small additions join the last run until it is this long.
const LONGEST_RUN: usize = 16 << 10;

impl ByteQueue {
    pub fn from_iodata(data: Term<'_>) -> Option<ByteQueue> {
        let mut queue = ByteQueue::default();
        let mut run = spare::WRITE.take();
        for part in iolist::gather(data)?.chunks() {
            match part {
                beamc_term::Chunk::Shared(bits) if bits.byte_len() >= WORTH_SHARING => {
                    queue.push(run.clone());
                    run.clear();
                    queue.push_chunk(Bytes::Shared(OwnedBytes::new(bits)));
                }
                _ => run.extend_from_slice(part.bytes()),
            }
        }
        if run.is_empty() {
            spare::WRITE.keep(run);
        } else {
            queue.push(run);
        }
        Some(queue)
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn push(&mut self, bytes: Vec<u8>) {
        self.push_chunk(Bytes::Copied(bytes));
    }

    fn push_chunk(&mut self, bytes: Bytes) {
        let chunk = Chunk { bytes, start: 0 };
        if !chunk.is_empty() {
            self.length += chunk.len();
            self.chunks.push_back(chunk);
        }
    }

    pub fn append(&mut self, mut other: ByteQueue) {
        if self.is_empty() {
            *self = other;
        } else if let Some(Chunk { bytes: Bytes::Copied(last), .. }) = self.chunks.back_mut()
            && other.length < WORTH_SHARING
            && last.len() < LONGEST_RUN
        {
            self.length += other.length;
            other.parts().for_each(|part| last.extend(part));
        } else {
            self.length += other.length;
            self.chunks.append(&mut other.chunks);
        }
    }

    /// Puts the length in front, as a big-endian number of `size` bytes.
    pub(crate) fn prefix_length(&mut self, size: usize) {
        let header = &(self.length as u64).to_be_bytes()[8 - size..];
        self.length += size;
        match self.chunks.front_mut() {
            _ if size == 0 => {}
            Some(Chunk { bytes: Bytes::Copied(bytes), start }) if *start >= size => {
                *start -= size;
                bytes[*start..][..size].copy_from_slice(header);
            }
            _ => self.chunks.push_front(Chunk { bytes: Bytes::Copied(header.to_vec()), start: 0 }),
        }
    }

    /// Drops the first `count` bytes, which must be there.
    pub fn skip(&mut self, mut count: usize) {
        self.length -= count;
        while let Some(chunk) = self.chunks.front_mut() {
            if count < chunk.len() {
                chunk.start += count;
                break;
            }
            count -= chunk.len();
            if let Some(Chunk { bytes: Bytes::Copied(bytes), .. }) = self.chunks.pop_front() {
                spare::WRITE.keep(bytes);
            }
        }
    }

    /// Fills `to` from the front, if there are enough bytes.
    pub fn take_into(&mut self, to: &mut [u8]) -> Result<()> {
        if to.len() > self.length {
            return Err(Errno::INVAL);
        }
        let mut rest = &mut to[..];
        for part in self.parts() {
            let (now, later) = rest.split_at_mut(part.len().min(rest.len()));
            now.copy_from_slice(&part[..now.len()]);
            rest = later;
            if rest.is_empty() {
                break;
            }
        }
        self.skip(to.len());
        Ok(())
    }

    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.chunks.iter().map(|chunk| &**chunk)
    }

    /// The first part, which is empty only if the queue is.
    pub fn front(&self) -> &[u8] {
        self.parts().next().unwrap_or_default()
    }

    /// The first part, without a copy if it is shared.
    pub fn front_as_binary<'h>(&self, heap: &'h Heap) -> Term<'h> {
        let shared = self.chunks.front().and_then(|chunk| match &chunk.bytes {
            Bytes::Shared(bytes) => heap.make(bytes).as_bits()?.byte_part(chunk.start, chunk.len()),
            Bytes::Copied(_) => None,
        });
        shared.map_or_else(|| heap.binary(self.front()), |bits| heap.slice(bits))
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.parts().collect::<SmallVec<[_; 4]>>().concat()
    }

    pub fn slices(&self, limit: usize) -> SmallVec<[IoSlice<'_>; 8]> {
        self.parts().take(limit).map(IoSlice::new).collect()
    }

    /// Writes until the queue is empty or `write` would have to wait.
    pub(crate) fn drain(
        &mut self,
        mut write: impl FnMut(&[IoSlice]) -> Result<usize>,
    ) -> Result<()> {
        while !self.is_empty() {
            let written = write(&self.slices(MAX_PARTS));
            match written {
                Ok(count) => self.skip(count),
                Err(Errno::AGAIN) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
