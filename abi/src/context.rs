//! The calling convention, and the part of a process that generated code touches.
//!
//! Every compiled function has one signature: [`ARGUMENT_REGISTERS`] arguments and four pinned
//! values, which come back in the same registers beside the result. No register is callee-saved,
//! except on armv7, where those of C are kept by any call that does not end in an exception.
//!
//! | | arguments | result | process | heap top | roots | reductions |
//! |---|---|---|---|---|---|---|
//! | x86-64  | rax rcx rdx rdi rsi r8 r9 | rax | r12 | r13 | r14 | r15 |
//! | aarch64 | x0 x20 x21 x22 x23 x24 x25 | x0 | x1 | x2 | x3 | x4 |
//! | armv7   | d0 d1 d2 d3 d4 d5 d6 | d0 | r0 | r1 | r2 | r3 |
//!
//! The root stack grows upward. `roots` points at its first free word, and every word below it is
//! a term or looks like an immediate. Argument `i` that has no register is passed in `roots[i]`, so
//! storing the registers in `roots[0..7]` makes one array of all arguments. A callee returns
//! `roots` as it got it, unless the whole stack has moved.

use core::cell::Cell;

pub const ARGUMENT_REGISTERS: usize = 7;

/// While `top <= limit`, this many words can be allocated without another check.
pub const HEAP_SLACK_WORDS: usize = 16;

/// The start of a heap.
#[repr(C)]
#[derive(Default)]
pub struct HeapCursor {
    /// The next free address. Generated code keeps it in a register and passes it to natives.
    /// The runtime leaves `top <= limit` after each allocation of its own.
    pub top: Cell<u64>,
    /// [`HEAP_SLACK_WORDS`] before the end of the current chunk.
    pub limit: Cell<u64>,
    /// Objects in `fresh..top` have not lived through a collection and may be updated in place.
    pub fresh: Cell<u64>,
    /// A function polls when the reduction count has passed this (signed). Natives lower it to
    /// charge for their work, and the heap lowers it to ask for a collection.
    pub poll_at: Cell<i64>,
}

/// The start of a process. The heap, which starts with a [`HeapCursor`], follows directly.
#[repr(C)]
#[derive(Default)]
pub struct Context {
    pub pid: Cell<u64>,
    /// The fun being called, or the fun inside the export being called. Set before every call
    /// through an entry, and read before anything else happens: it is not a root.
    pub callee: Cell<u64>,
    /// Code to jump to when a [`Request::Poll`] is over, or when a native asks for a call.
    pub target: Cell<u64>,
    /// See [`Request::pack`].
    pub request: Cell<u64>,
    /// The pinned values and the native stack pointer, while generated code is not running.
    pub roots: Cell<u64>,
    pub reductions: Cell<i64>,
    pub native_stack: Cell<u64>,
}

pub const HEAP_CURSOR_OFFSET: usize = size_of::<Context>();

/// Why generated code calls [`crate::symbol::SUSPEND`]. The operands are its arguments.
///
/// An exception is delivered by returning [`crate::term::NONE`] from the innermost call whose site
/// catches, with the class, reason and raw stack trace in `roots[1..4]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Request {
    /// A tail call from the entry of the function at `target`, whose arguments are roots. Collect
    /// or reschedule as needed, then jump to `target` with them.
    Poll,
    /// The same from inside a function: return when done.
    Yield,
    /// Return when there may be a new message, or the receive timer has run out.
    Wait,
    /// `error:function_clause`. The arguments go into the top frame of the trace.
    FunctionClause,
    /// `error:{badmatch, X}`.
    BadMatch,
    /// `error:{case_clause, X}`.
    CaseClause,
    /// `error:if_clause`.
    IfClause,
    /// `error:{try_clause, X}`.
    TryClause,
    /// `error:{badrecord, X}`.
    BadRecord,
    /// Reason and raw trace: raise again, in the class that the trace records.
    Reraise,
    /// Class, reason and raw trace. Returns `badarg` if the class is not one.
    RawRaise,
    /// The native function of the export in `callee` failed on these arguments: raise its error.
    NativeFailed,
    /// An instruction native failed: raise its error, with no frame of its own.
    InstructionFailed,
    /// `callee` is not a fun that takes these arguments: `badfun` or `badarity`.
    BadCall,
}

impl Request {
    /// Codes from here up are the runtime's own.
    pub const FIRST_PRIVATE: u8 = 32;

    pub const fn pack(self, arguments: usize) -> u64 {
        (arguments as u64) << 8 | self as u64
    }
}

/// What a native returns, in two registers. On a 32-bit machine the value fills both, and the
/// caller finds the heap top in the process.
#[cfg_attr(target_pointer_width = "64", repr(C))]
#[cfg_attr(target_pointer_width = "32", repr(transparent))]
pub struct NativeResult {
    /// [`crate::term::NONE`] if there is no value; the process then records what happened.
    pub value: u64,
    #[cfg(target_pointer_width = "64")]
    heap_top: u64,
}

impl NativeResult {
    #[inline(always)]
    #[cfg_attr(target_pointer_width = "32", expect(unused_variables))]
    pub fn new(value: u64, cursor: &HeapCursor) -> NativeResult {
        NativeResult {
            value,
            #[cfg(target_pointer_width = "64")]
            heap_top: cursor.top.get(),
        }
    }
}

/// The C signature of every native function and instruction native. `arguments` is free space on
/// the root stack. A native never collects, so no term moves while it runs.
pub type Native =
    unsafe extern "C" fn(process: *mut Context, heap_top: u64, arguments: *mut u64) -> NativeResult;
