//! How an interpreter runs among compiled code.
//!
//! It is entered as a native, and keeps its frames on the root stack from its `arguments` upward.
//! To call, wait, poll or raise, it puts the operands after its frames and returns a request that
//! counts their words at [`FRAME_WORDS_SHIFT`]. The value, or any exception, then arrives at
//! [`Interpreter::resume`].
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use beamc_abi::context::{Context, NativeResult};

use crate::Process;
use crate::machine::switch::RESUME_INTERPRETER;
use crate::machine::walk::{Call, Walk};
use crate::trace::{self, Location};

pub use crate::machine::switch::FRAME_WORDS_SHIFT;
pub use crate::machine::switch::code::CALL;

/// A native whose arguments are the `words` words of frames that it kept, which may have moved.
/// The result follows them. If that is `NONE`, the class, reason and raw trace come next.
pub type Resume = unsafe extern "C" fn(
    process: *mut Context,
    heap_top: u64,
    frames: *mut u64,
    words: usize,
) -> NativeResult;

/// Takes the token of a frame, and says whether more are wanted.
pub type FrameVisitor<'a> = &'a mut dyn FnMut(u64) -> bool;

pub struct Interpreter {
    pub resume: Resume,
    /// Gives the visitor a token below 2^60 for each of the kept frames, newest first. Equal tokens
    /// in a row count as one.
    pub frames: fn(&[u64], FrameVisitor<'_>),
    /// What a token stands for, unless its code has been purged.
    pub describe: fn(u64) -> Option<Location>,
}

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();

/// Call this before interpreted code first runs. Only the first call has an effect.
pub fn install(interpreter: Interpreter) {
    let resume = INTERPRETER.get_or_init(|| interpreter).resume;
    RESUME_INTERPRETER.store(resume as usize as u64, Ordering::SeqCst);
}

pub(crate) fn installed() -> &'static Interpreter {
    INTERPRETER.get().expect("only an installed interpreter leaves frames")
}

/// One call of compiled code, or one run of the interpreter, that has not returned.
pub struct Caller<'a>(Call<'a>);

impl<'a> Caller<'a> {
    /// The words of its frames, if it is a run.
    pub fn frames(&self) -> Option<&'a [u64]> {
        match self.0 {
            Call::Interpreted(words) => Some(words),
            Call::Compiled { .. } => None,
        }
    }

    /// Whether an exception returns to it. One returns to every run.
    pub fn catches(&self) -> bool {
        self.0.catches()
    }

    /// Newest first.
    pub fn locations(&self, depth: usize) -> Vec<Location> {
        trace::of_call(&self.0, depth)
    }
}

/// # Safety
///
/// `context` must be that of the process that this thread is running.
pub unsafe fn process_of(context: &Context) -> &Process {
    // SAFETY: a context is the start of a process.
    unsafe { &*std::ptr::from_ref(context).cast() }
}

/// The run that has these `frames`, and then each call that led to it.
///
/// # Safety
///
/// The interpreter must be in that run now, and not go on while the iterator is in use.
pub unsafe fn callers<'a>(
    context: &'a Context,
    frames: &'a [u64],
) -> impl Iterator<Item = Caller<'a>> {
    context.roots.set(frames.as_ptr() as u64);
    // SAFETY: the interpreter is a native that `beamc_call_native` called, with these roots.
    let older = unsafe { Walk::new(context) }.map(|(call, _)| call);
    std::iter::once(Call::Interpreted(frames)).chain(older).map(Caller)
}
