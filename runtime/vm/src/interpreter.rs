//! How an interpreter runs among compiled code.
//!
//! It is entered as a native, and keeps its frames on the root stack from its `arguments` upward.
//! To call, wait, poll or raise, it puts the operands after its frames and returns a request that
//! counts their words at [`FRAME_WORDS_SHIFT`]. The value, or any exception, then arrives at
//! [`Interpreter::resume`].

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use beamc_abi::context::{Context, NativeResult};

use crate::machine::switch::RESUME_INTERPRETER;
use crate::trace::Location;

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
