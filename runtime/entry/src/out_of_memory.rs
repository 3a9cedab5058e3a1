//! Turns a failed allocation into a crash with a dump.
//!
//! The allocator cannot tell a caller that copes, as `try_reserve` does, from one that aborts, and
//! stable Rust has no hook in between. So it notes the failure, and catches the abort if one follows.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::c_int;
use std::io::{Cursor, Write};
use std::sync::Mutex;

use beamc_sys::address_space;
use beamc_sys::mapping::Mapping;

/// Addresses that are held back for writing the dump. They are never touched. A thread that is
/// still running would take whatever is freed, so they go a piece at a time, as the dump needs them.
static RESERVE: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());
const PIECES: u64 = 4;

thread_local! {
    static REFUSED_BYTES: Cell<usize> = const { Cell::new(0) };
    static IS_DUMPING: Cell<bool> = const { Cell::new(false) };
}

pub fn keep_reserve() {
    let bytes = (address_space::bytes() / 16).min(256 << 20) / PIECES;
    let pieces = (0..PIECES).filter_map(|_| Mapping::new(bytes as usize).ok());
    *RESERVE.lock().expect("panics abort") = pieces.collect();
}

/// Lets this thread draw on the reserve, and frees a piece for the threads that it starts.
pub fn start_dumping() {
    IS_DUMPING.set(true);
    release_piece();
}

fn release_piece() -> bool {
    RESERVE.lock().expect("panics abort").pop().is_some()
}

pub struct Watched<Allocator>(pub Allocator);

// SAFETY: each call is passed on unchanged, and is repeated only after it has failed.
unsafe impl<Allocator: GlobalAlloc> GlobalAlloc for Watched<Allocator> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(|| unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(|| unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(|| unsafe { self.0.realloc(memory, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(memory, layout) }
    }
}

#[inline(always)]
fn checked(allocate: impl Fn() -> *mut u8, bytes: usize) -> *mut u8 {
    loop {
        let memory = allocate();
        if !memory.is_null() || !makes_room_for(bytes) {
            return memory;
        }
    }
}

/// If it cannot, it notes the refusal.
#[cold]
#[inline(never)]
fn makes_room_for(bytes: usize) -> bool {
    if IS_DUMPING.get() && release_piece() {
        return true;
    }
    REFUSED_BYTES.set(bytes);
    // SAFETY: the handler has the right type.
    unsafe { libc::signal(libc::SIGABRT, on_abort as extern "C" fn(c_int) as libc::sighandler_t) };
    false
}

/// `abort` raises the signal on its own thread, outside the allocator, and goes on if this returns.
extern "C" fn on_abort(_: c_int) {
    let bytes = REFUSED_BYTES.take();
    if bytes > 0 {
        // There may be no memory for a string.
        let mut slogan = Cursor::new([0; 64]);
        let _ = write!(slogan, "Cannot allocate {bytes} bytes of memory.");
        let slogan = &slogan.get_ref()[..slogan.position() as usize];
        beamc_vm::halt::crash(str::from_utf8(slogan).unwrap_or_default());
    }
}
