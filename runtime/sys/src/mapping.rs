//! Address space whose pages take memory only once they are touched.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};

/// A private, zero-filled range of readable and writable addresses.
pub struct Mapping {
    start: NonNull<u8>,
    length: usize,
}

// SAFETY: a mapping is plain memory with one owner, and hands out only raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Offsets that are multiples of this are page boundaries on every supported machine.
    pub const GRANULE: usize = 64 << 10;

    pub fn new(length: usize) -> io::Result<Mapping> {
        // MAP_STACK keeps huge pages out until they are asked for.
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: an anonymous mapping at an address of the kernel's choice touches nothing else.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, flags, -1, 0) };
        match NonNull::new(start.cast()) {
            Some(start) if start.as_ptr() != libc::MAP_FAILED.cast() => {
                Ok(Mapping { start, length })
            }
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.length
    }

    /// Gives the pages in `range` back to the system. They read as zeros afterwards.
    pub fn release(&mut self, range: Range<usize>) {
        self.advise(range, libc::MADV_DONTNEED);
    }

    /// Asks for huge pages in `range`, which makes filling it several times cheaper.
    pub fn prefer_huge_pages(&mut self, range: Range<usize>) {
        self.advise(range, libc::MADV_HUGEPAGE);
    }

    fn advise(&mut self, range: Range<usize>, advice: libc::c_int) {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is inside the mapping, to which there are only raw pointers. Advice
        // that the kernel declines costs only memory or time, so the result is not needed.
        unsafe { libc::madvise(self.start().add(range.start).cast(), range.len(), advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped.
        unsafe { libc::munmap(self.start().cast(), self.length) };
    }
}
