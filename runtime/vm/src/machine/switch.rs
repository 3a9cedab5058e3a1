//! The doors between generated code and the runtime, which are written in assembly.
//!
//! - `beamc_suspend` saves the pinned registers, moves to the thread's own stack and calls
//!   [`schedule`]. It resumes the process that comes back: at `target` with its arguments, or, if
//!   `target` is 0, by returning its first argument.
//! - `beamc_call_native` calls a native on the process's stack. If that gives no value, it makes a
//!   [`code::CALL`] itself and takes any other request to [`schedule`].
//! - `beamc_come_back` is where a request returns when the interpreter has kept its frames.
//! - `beamc_finish` is where the first function of a process returns.
//! - `beamc_serve` turns the calling thread over to running processes.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;

use beamc_abi::context::{Context, HEAP_CURSOR_OFFSET, HeapCursor, Request};
use beamc_abi::image::Entry;
use beamc_abi::term::{BOXED_TAG, NONE};

use crate::process::Process;
use crate::scheduler::Worker;

/// The requests that only natives make. The low byte of `Context::request` is one of these or a
/// [`Request`], and the next two count the arguments.
pub mod code {
    use super::Request;

    /// Jump to `target`.
    pub const CALL: u8 = Request::FIRST_PRIVATE;
    /// Poll, and then resume as `target` says.
    pub const PAUSE: u8 = CALL + 1;
    /// Shrink, wait for a message, and then resume as `target` says.
    pub const HIBERNATE: u8 = CALL + 2;
    /// The first function has returned.
    pub const FINISH: u8 = CALL + 3;
}

/// Above this bit, a request holds how many words of interpreter frames to keep while it is served.
pub const FRAME_WORDS_SHIFT: u32 = 32;

/// `native_stack` points at a return address. The caller's stack pointer is this far above.
pub const RETURN_SLOT_BYTES: usize = if cfg!(target_arch = "arm") {
    // The address and its padding, r4-r11 and d8-d15.
    8 + 8 * 4 + 8 * 8
} else if cfg!(target_arch = "aarch64") {
    16
} else {
    8
};

/// The native frame of the interpreter: how many words it keeps, and 8 bytes on, where it returns.
pub const INTERPRETER_FRAME_BYTES: usize =
    if cfg!(target_arch = "arm") { 8 + RETURN_SLOT_BYTES } else { 16 };

/// The address of the interpreter's [`crate::interpreter::Resume`] function.
pub static RESUME_INTERPRETER: AtomicU64 = AtomicU64::new(0);

const _: () = assert!(offset_of!(Process, context) == 0);
const _: () = assert!(offset_of!(Process, heap) == HEAP_CURSOR_OFFSET);

macro_rules! assemble {
    ($file:literal $(, $name:ident = $value:expr)*) => {
        std::arch::global_asm!(
            include_str!($file),
            callee = const offset_of!(Context, callee),
            target = const offset_of!(Context, target),
            request = const offset_of!(Context, request),
            roots = const offset_of!(Context, roots),
            reductions = const offset_of!(Context, reductions),
            native_stack = const offset_of!(Context, native_stack),
            heap_top = const HEAP_CURSOR_OFFSET + offset_of!(HeapCursor, top),
            thread_stack = const offset_of!(Process, thread_stack),
            fun_entry = const size_of::<u64>() as u64 - BOXED_TAG,
            entry_native = const offset_of!(Entry, native),
            none = const NONE,
            frame_words_shift = const FRAME_WORDS_SHIFT,
            call = const code::CALL,
            finish = const code::FINISH,
            resume_interpreter = sym RESUME_INTERPRETER,
            schedule = sym schedule,
            $($name = const $value,)*
        );
    };
}

#[cfg(target_arch = "x86_64")]
assemble!("x86_64.s");
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(include_str!("x86_64_keeping.s"));
#[cfg(target_arch = "aarch64")]
assemble!("aarch64.s", entry_code = offset_of!(Entry, code));
#[cfg(target_arch = "arm")]
assemble!("arm.s", entry_code = offset_of!(Entry, code), return_slot = RETURN_SLOT_BYTES);

unsafe extern "C" {
    fn beamc_call_native();
    fn beamc_come_back();
    fn beamc_finish();
    fn beamc_serve(worker: *mut std::ffi::c_void) -> !;
}

/// The `code` of every entry that is not compiled.
#[inline]
pub fn call_native_address() -> u64 {
    beamc_call_native as *const () as u64
}

#[inline]
pub fn come_back_address() -> u64 {
    beamc_come_back as *const () as u64
}

#[inline]
pub fn finish_address() -> u64 {
    beamc_finish as *const () as u64
}

pub fn serve(mut worker: Worker) -> ! {
    // SAFETY: this frame is never left, so the worker outlives every call of `schedule`.
    unsafe { beamc_serve((&raw mut worker).cast()) }
}

/// Serves the request of `process`, which is null on a thread's first call, and picks what to run.
unsafe extern "C" fn schedule(worker: *mut Worker, process: *mut Process) -> *mut Process {
    // SAFETY: the worker is this thread's. The process is the box that the last call gave up,
    // and its code has stopped.
    let next = unsafe {
        let worker = &mut *worker;
        if process.is_null() { worker.next() } else { worker.serve(Box::from_raw(process)) }
    };
    Box::into_raw(next)
}
