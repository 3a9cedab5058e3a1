//! The words in interpreter frames that are not terms. They look like immediates to the collector.
//!
//! A run of interpreted calls keeps, from the bottom up: a return to [`Op::Finish`], and for each
//! function its Y registers, the highest first, and where its callee returns to.

use crate::op::Op;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mark {
    /// The instruction after a call.
    Return = 0x47,
    /// Where to go on after a poll or a wait. Below it are a count and so many X registers.
    Resume = 0x57,
    /// The handler of a `try`, in a Y register.
    Try = 0x67,
    Catch = 0x77,
}

impl Mark {
    #[inline(always)]
    pub fn word(self, op: *const Op) -> u64 {
        (op as u64) << 8 | self as u64
    }

    #[inline]
    pub fn of(word: u64) -> Option<Mark> {
        [Mark::Return, Mark::Resume, Mark::Try, Mark::Catch]
            .into_iter()
            .find(|&m| m as u8 == word as u8)
    }

    #[inline(always)]
    pub fn op(word: u64) -> *const Op {
        (word >> 8) as *const Op
    }
}

/// The instruction that each function in `frames` is at, the newest first.
pub fn positions(frames: &[u64]) -> impl Iterator<Item = *const Op> {
    frames.iter().skip(1).rev().filter_map(|&word| match Mark::of(word)? {
        Mark::Return if std::ptr::eq(Mark::op(word), &crate::probe::RETURNED) => None,
        Mark::Return => Some(Mark::op(word).wrapping_sub(1)),
        Mark::Resume => Some(Mark::op(word)),
        Mark::Try | Mark::Catch => None,
    })
}
