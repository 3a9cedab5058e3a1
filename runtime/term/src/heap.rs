//! A process's heap, and allocation on it. Collection is in [`crate::collect`].
#![allow(unsafe_code)]

use std::cell::Cell;

use beamc_abi::context::{HEAP_SLACK_WORDS, HeapCursor};

use crate::block::{Block, Chain};
use crate::literal::Span;
use crate::off_heap::{BufferInfo, Handles};
use crate::word::{self, BYTES};

const SLACK_BYTES: u64 = HEAP_SLACK_WORDS as u64 * BYTES;
/// With the slack and the block's own words, this fills an allocation of 384 bytes.
pub(crate) const FIRST_CHUNK_WORDS: usize = 29;
/// Taken off `poll_at` to ask for a collection, so that what was charged is not lost.
const POLL_BIAS: i64 = 1 << 60;

/// Allocation goes through `&self` and never collects, so no term that borrows the heap can move.
#[repr(C)]
pub struct Heap {
    pub cursor: HeapCursor,
    pub(crate) young: Young,
    pub(crate) old: Old,
    pub(crate) wants_collection: Cell<bool>,
    /// Words that may be allocated between two collections.
    pub(crate) budget: usize,
    /// The same for the bytes of buffers.
    pub(crate) buffer_budget: usize,
    /// Words that the last collection had to look at.
    pub(crate) traced: usize,
    pub(crate) minor_collections: usize,
    pub settings: HeapSettings,
}

// SAFETY: a heap owns its blocks. What they share with other threads is a literal or is counted, and
// an append to a shared buffer changes no bit that another term shows.
unsafe impl Send for Heap {}

/// The spawn options and process flags that steer collection. Sizes are in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapSettings {
    pub min_heap_size: usize,
    pub min_bin_vheap_size: usize,
    pub fullsweep_after: usize,
}

impl HeapSettings {
    pub const DEFAULT: HeapSettings =
        HeapSettings { min_heap_size: 233, min_bin_vheap_size: 46422, fullsweep_after: 65535 };
}

#[derive(Default)]
pub(crate) struct Young {
    /// Before `blocks`, so that it is dropped first.
    pub handles: Handles,
    pub blocks: Chain,
    /// The true end of the current chunk. The cursor's limit stops earlier if the budget does.
    pub chunk_end: Cell<u64>,
    /// Words allocated since the last collection, other than those in `fresh..top`.
    pub retired_words: Cell<usize>,
    pub capacity: Cell<usize>,
    /// Bytes of the buffers that were added since the last collection.
    pub buffer_bytes: Cell<usize>,
    /// The addresses of what has survived one collection.
    pub mature: Span,
}

#[derive(Default)]
pub(crate) struct Old {
    /// Before `block`, so that it is dropped first.
    pub handles: Handles,
    pub block: Option<Block>,
    pub words: usize,
    /// Going beyond either limit takes a major collection.
    pub word_limit: usize,
    pub buffer_limit: usize,
    pub buffer_bytes: usize,
}

/// What `process_info` tells of a heap. Sizes are in words.
#[derive(Clone, Copy, Debug)]
pub struct HeapSizes {
    pub young_used: usize,
    pub young_capacity: usize,
    pub old_used: usize,
    pub old_capacity: usize,
    /// What survived the last collection and is still young.
    pub mature: usize,
    /// How far the young generation may grow before it is collected.
    pub young_limit: usize,
    pub young_buffers: usize,
    pub young_buffer_limit: usize,
    pub old_buffers: usize,
    pub old_buffer_limit: usize,
    /// Since the last major collection.
    pub minor_collections: usize,
}

impl Default for Heap {
    fn default() -> Heap {
        Heap::new()
    }
}

impl Heap {
    #[inline]
    pub fn new() -> Heap {
        Heap::with_settings(HeapSettings::DEFAULT)
    }

    #[inline]
    pub fn with_settings(settings: HeapSettings) -> Heap {
        let heap = Heap {
            cursor: HeapCursor::default(),
            young: Young::default(),
            old: Old::default(),
            wants_collection: Cell::new(false),
            budget: settings.min_heap_size.max(crate::collect::FIRST_BUDGET),
            buffer_budget: settings.min_bin_vheap_size.saturating_mul(8),
            traced: 0,
            minor_collections: 0,
            settings,
        };
        heap.start_chunk(FIRST_CHUNK_WORDS);
        heap
    }

    /// Uninitialized words, which the caller fills before anything refers to them.
    #[inline(always)]
    pub(crate) fn allocate(&self, words: usize) -> *mut u64 {
        let top = self.cursor.top.get();
        let new_top = top + words as u64 * BYTES;
        if new_top > self.cursor.limit.get() {
            return self.allocate_elsewhere(words);
        }
        self.cursor.top.set(new_top);
        top as *mut u64
    }

    #[cold]
    fn allocate_elsewhere(&self, words: usize) -> *mut u64 {
        const WORTH_A_BLOCK: usize = 1024;
        if words >= WORTH_A_BLOCK && self.cursor.top.get() <= self.cursor.limit.get() {
            let block = Block::new(words);
            let start = block.start();
            self.join(block);
            return start as *mut u64;
        }
        self.make_room(words);
        let top = self.cursor.top.get();
        self.cursor.top.set(top + words as u64 * BYTES);
        top as *mut u64
    }

    /// Leaves room for `words` between the cursor's top and its limit.
    pub fn make_room(&self, words: usize) {
        let allocated = self.fresh_words() + words;
        if allocated >= self.budget {
            self.request_collection();
        }
        let limit = self.young.chunk_end.get() - SLACK_BYTES;
        if self.cursor.top.get() + words as u64 * BYTES <= limit {
            return self.cursor.limit.set(limit);
        }
        // Chunks double up to the end of the budget. Beyond it, they grow more slowly.
        let doubled = self.young.capacity.get().max(4 * FIRST_CHUNK_WORDS);
        let size = match self.budget.checked_sub(allocated) {
            Some(left @ 1..) => doubled.min(left + 256),
            _ => ((allocated - self.budget) / 2).max(256),
        };
        self.start_chunk(words + size);
    }

    #[inline]
    pub(crate) fn start_chunk(&self, words: usize) {
        self.young.retired_words.set(self.fresh_words());
        let block = Block::new(words + HEAP_SLACK_WORDS);
        let start = block.start();
        self.allocate_in(block, start);
    }

    /// Makes `block`, from the address `top` on, the current chunk.
    #[inline]
    pub(crate) fn allocate_in(&self, block: Block, top: u64) {
        let left = self.budget.saturating_sub(self.young.retired_words.get());
        let limit = block.end() - SLACK_BYTES;
        self.cursor.top.set(top);
        self.cursor.fresh.set(top);
        self.cursor.limit.set(match self.wants_collection.get() {
            true => limit,
            false => limit.min(top.saturating_add((left as u64).saturating_mul(BYTES))),
        });
        self.young.chunk_end.set(block.end());
        self.young.capacity.update(|capacity| capacity + block.words());
        self.young.blocks.push(block);
    }

    /// Adds a full block to the young generation.
    pub(crate) fn join(&self, block: Block) {
        self.young.retired_words.update(|words| words + block.words());
        self.young.capacity.update(|capacity| capacity + block.words());
        self.young.blocks.push(block);
        if self.fresh_words() >= self.budget {
            self.request_collection();
        }
    }

    #[inline]
    pub(crate) fn add_pressure(&self, buffer_bytes: usize) {
        self.young.buffer_bytes.update(|bytes| bytes.saturating_add(buffer_bytes));
        if self.young.buffer_bytes.get() > self.buffer_budget {
            self.request_collection();
        }
    }

    /// Words allocated since the last collection.
    #[inline]
    pub(crate) fn fresh_words(&self) -> usize {
        let in_chunk = word::between(self.cursor.fresh.get(), self.cursor.top.get());
        self.young.retired_words.get() + in_chunk
    }

    #[inline]
    pub(crate) fn mature_words(&self) -> usize {
        self.young.mature.words()
    }

    /// Makes the next poll happen at once, and [`Heap::wants_collection`] true.
    #[inline]
    pub fn request_collection(&self) {
        if !self.wants_collection.replace(true) {
            self.cursor.poll_at.update(|poll_at| poll_at - POLL_BIAS);
        }
    }

    #[inline]
    pub fn wants_collection(&self) -> bool {
        self.wants_collection.get()
    }

    /// The cursor's `poll_at` as it would be if no collection were wanted.
    #[inline]
    pub fn poll_at(&self) -> i64 {
        self.cursor.poll_at.get() + self.poll_bias()
    }

    /// Sets the cursor's `poll_at` without losing a request for a collection.
    #[inline]
    pub fn set_poll_at(&self, poll_at: i64) {
        self.cursor.poll_at.set(poll_at - self.poll_bias());
    }

    #[inline]
    fn poll_bias(&self) -> i64 {
        if self.wants_collection.get() { POLL_BIAS } else { 0 }
    }

    pub fn sizes(&self) -> HeapSizes {
        let mature = self.mature_words();
        let young_used = mature + self.fresh_words();
        let old_block = self.old.block.as_ref().map_or(0, Block::words);
        HeapSizes {
            young_used,
            young_capacity: self.young.capacity.get().min(young_used.max(mature + self.budget)),
            old_used: self.old.words,
            old_capacity: old_block.min(self.old.word_limit),
            mature,
            young_buffers: self.young.buffer_bytes.get() / 8,
            young_limit: mature + self.budget,
            young_buffer_limit: self.buffer_budget / 8,
            old_buffers: self.old.buffer_bytes / 8,
            old_buffer_limit: self.old.buffer_limit / 8,
            minor_collections: self.minor_collections,
        }
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferInfo> {
        self.young.handles.buffers().chain(self.old.handles.buffers())
    }
}
