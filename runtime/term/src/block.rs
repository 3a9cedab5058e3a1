//! Blocks: the allocations that hold the words of heaps and of owned terms.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use crate::literal::Span;
use crate::word;

#[repr(C)]
struct Header {
    /// In a heap, the next block of the chain. In an owned term, its list of handles.
    link: *mut Header,
    words: usize,
}

/// Uninitialized words. One more can be read after them, for the sake of a bitstring at the end.
pub struct Block(NonNull<Header>);

impl Block {
    pub const OVERHEAD_WORDS: usize = 3;

    #[inline]
    fn layout(words: usize) -> Layout {
        Layout::array::<u64>(words + Block::OVERHEAD_WORDS).expect("larger than the address space")
    }

    #[inline]
    pub fn new(words: usize) -> Block {
        let layout = Block::layout(words);
        // SAFETY: the layout is not empty, and starts with room for a header.
        unsafe {
            let Some(header) = NonNull::new(alloc::alloc(layout).cast()) else {
                alloc::handle_alloc_error(layout)
            };
            header.write(Header { link: std::ptr::null_mut(), words });
            Block(header)
        }
    }

    /// # Safety
    /// `start` is that of a block that was forgotten.
    #[inline]
    pub unsafe fn from_start(start: u64) -> Block {
        // SAFETY: the header comes just before the words.
        Block(unsafe { NonNull::new_unchecked((start as *mut Header).sub(1)) })
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.0.as_ptr().wrapping_add(1) as u64
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.start() + self.words() as u64 * word::BYTES
    }

    #[inline]
    pub fn span(&self) -> Span {
        Span::new(self.start(), self.end())
    }

    #[inline]
    pub fn words(&self) -> usize {
        // SAFETY: the header lives as long as the block.
        unsafe { self.0.as_ref().words }
    }

    /// A word that starts as null, and is the owner's until the block joins a [`Chain`].
    #[inline]
    pub fn link<T>(&self) -> *mut T {
        self.0.as_ptr().cast()
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: allocated in `new` with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr().cast(), Block::layout(self.words())) }
    }
}

/// Blocks that are freed together.
#[derive(Default)]
pub struct Chain(Cell<*mut Header>);

impl Chain {
    #[inline]
    pub fn push(&self, block: Block) {
        let header = std::mem::ManuallyDrop::new(block).0.as_ptr();
        // SAFETY: the chain now owns the block.
        unsafe { (*header).link = self.0.replace(header) };
    }
}

impl Drop for Chain {
    #[inline]
    fn drop(&mut self) {
        while let Some(header) = NonNull::new(self.0.get()) {
            // SAFETY: the chain owns its blocks.
            self.0.set(unsafe { header.as_ref().link });
            drop(Block(header));
        }
    }
}
