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
use std::time::Duration;

use beamc_sys::address_space;
use beamc_sys::mapping::Mapping;

/// Addresses that are held back for writing the dump. They are never touched.
static RESERVE: Mutex<Option<Mapping>> = Mutex::new(None);

thread_local! {
    static REFUSED_BYTES: Cell<usize> = const { Cell::new(0) };
}

pub fn keep_reserve() {
    let bytes = (address_space::bytes() / 16).min(256 << 20);
    *RESERVE.lock().expect("panics abort") = Mapping::new(bytes as usize).ok();
}

/// Call this once the schedulers have been told to stop. A thread that still runs would take what
/// is freed, so they first get time to reach a poll or to run out of memory themselves.
pub fn release_reserve() {
    std::thread::sleep(Duration::from_millis(50));
    RESERVE.lock().expect("panics abort").take();
}

pub struct Watched<Allocator>(pub Allocator);

// SAFETY: each call is passed on unchanged.
unsafe impl<Allocator: GlobalAlloc> GlobalAlloc for Watched<Allocator> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { self.0.realloc(memory, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(memory, layout) }
    }
}

#[inline(always)]
fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        note_refusal(bytes);
    }
    memory
}

#[cold]
#[inline(never)]
fn note_refusal(bytes: usize) {
    REFUSED_BYTES.set(bytes);
    // SAFETY: the handler has the right type.
    unsafe { libc::signal(libc::SIGABRT, on_abort as extern "C" fn(c_int) as libc::sighandler_t) };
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
