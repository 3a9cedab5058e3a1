//! The reserved range of addresses that holds the literals made at run time.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard};

use beamc_sys::address_space;

use crate::literal::{OutOfLiteralMemory, Span};
use crate::word::BYTES;

/// The range takes a sixteenth of the address space up to this, or less if that is not to be had.
const LARGEST: u64 = 64 << 30;
/// Memory is committed and given back in these steps, a multiple of every page size.
const STEP: u64 = 256 << 10;

static START: AtomicU64 = AtomicU64::new(0);
static SIZE: AtomicU64 = AtomicU64::new(0);
static USED: AtomicU64 = AtomicU64::new(0);
static FREE: Mutex<FreeSpace> =
    Mutex::new(FreeSpace { by_start: BTreeMap::new(), by_size: BTreeSet::new(), committed: 0 });

struct FreeSpace {
    by_start: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
    /// The address up to which the range can be read and written.
    committed: u64,
}

/// Empty until the first allocation, so a program that makes no literal pays nothing.
#[inline(always)]
pub fn span() -> Span {
    let bytes = SIZE.load(Acquire);
    Span { start: START.load(Relaxed), bytes }
}

/// The bytes in all literals that were made at run time.
pub fn literal_memory() -> usize {
    USED.load(Relaxed) as usize
}

fn lock() -> MutexGuard<'static, FreeSpace> {
    FREE.lock().unwrap_or_else(|poison| poison.into_inner())
}

pub fn allocate(words: usize) -> Result<Span, OutOfLiteralMemory> {
    let bytes = words as u64 * BYTES;
    let mut free = lock();
    if free.committed == 0 {
        free.reserve()?;
    }
    // A bitstring at the end of the span may be read a word too far.
    let fitting = free.by_size.range((bytes + BYTES, 0)..).next();
    let &(size, start) = fitting.ok_or(OutOfLiteralMemory)?;
    free.commit(start + bytes + BYTES)?;
    free.remove(start, size);
    free.insert(start + bytes, size - bytes);
    USED.fetch_add(bytes, Relaxed);
    Ok(Span { start, bytes })
}

pub fn free(span: Span) {
    if span.bytes == 0 {
        return;
    }
    USED.fetch_sub(span.bytes, Relaxed);
    let (mut start, mut end) = (span.start, span.start + span.bytes);
    let (first, last) = (start.next_multiple_of(STEP), end / STEP * STEP);
    if first < last {
        // SAFETY: these pages are inside the span, which nothing refers to.
        unsafe { libc::madvise(first as _, (last - first) as usize, libc::MADV_DONTNEED) };
    }
    let mut free = lock();
    if let Some((&before, &size)) = free.by_start.range(..start).next_back()
        && before + size == start
    {
        free.remove(before, size);
        start = before;
    }
    if let Some(&size) = free.by_start.get(&end) {
        free.remove(end, size);
        end += size;
    }
    free.insert(start, end - start);
}

impl FreeSpace {
    fn insert(&mut self, start: u64, size: u64) {
        self.by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    fn remove(&mut self, start: u64, size: u64) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }

    fn reserve(&mut self) -> Result<(), OutOfLiteralMemory> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let steps = LARGEST.min(address_space::bytes() / 16) / STEP;
        let mut sizes =
            (0..).map(|halvings| (steps >> halvings) * STEP).take_while(|&size| size > 0);
        let reserved = sizes.find_map(|size| {
            // SAFETY: a new mapping, at an address that the kernel picks.
            let start = unsafe { libc::mmap(0 as _, size as usize, libc::PROT_NONE, flags, -1, 0) };
            (start != libc::MAP_FAILED).then_some((start as u64, size))
        });
        let (start, size) = reserved.ok_or(OutOfLiteralMemory)?;
        self.committed = start;
        self.insert(start, size);
        START.store(start, Relaxed);
        SIZE.store(size, Release);
        Ok(())
    }

    fn commit(&mut self, end: u64) -> Result<(), OutOfLiteralMemory> {
        if end > self.committed {
            let bytes = (end - self.committed).next_multiple_of(STEP);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: the pages are in our reservation, whose size is a multiple of the step.
            if unsafe { libc::mprotect(self.committed as _, bytes as usize, access) } != 0 {
                return Err(OutOfLiteralMemory);
            }
            self.committed += bytes;
        }
        Ok(())
    }
}
