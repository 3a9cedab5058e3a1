//! Copying and filling, which differ only in where the bytes come from.

use crate::block::{Block, Four, Two, Vector};

pub trait Source: Copy {
    /// # Safety
    /// The source has `offset + B::SIZE` bytes.
    unsafe fn block<B: Block>(self, offset: usize) -> B;

    /// Whether writing from the start would overwrite what is yet to be read.
    fn needs_backward(self, to: *mut u8, length: usize) -> bool;
}

impl Source for *const u8 {
    #[inline(always)]
    unsafe fn block<B: Block>(self, offset: usize) -> B {
        // SAFETY: as the caller promises.
        unsafe { B::load(self.add(offset)) }
    }

    #[inline(always)]
    fn needs_backward(self, to: *mut u8, length: usize) -> bool {
        to.addr().wrapping_sub(self.addr()) < length
    }
}

impl Source for u8 {
    #[inline(always)]
    unsafe fn block<B: Block>(self, _: usize) -> B {
        B::splat(self)
    }

    #[inline(always)]
    fn needs_backward(self, _: *mut u8, _: usize) -> bool {
        false
    }
}

/// Returns `to`.
///
/// # Safety
/// Both sides have `length` bytes. They may overlap.
#[inline(always)]
pub unsafe fn write(to: *mut u8, from: impl Source, length: usize) -> *mut u8 {
    const VECTOR: usize = Vector::SIZE;
    // SAFETY: each arm gets the lengths that it is for.
    unsafe {
        if length < VECTOR {
            match length {
                8.. => ends::<u64>(to, from, length),
                4.. => ends::<u32>(to, from, length),
                2.. => ends::<u16>(to, from, length),
                1 => ends::<u8>(to, from, length),
                0 => to,
            }
        } else if length <= 2 * VECTOR {
            ends::<Vector>(to, from, length)
        } else if length <= 4 * VECTOR {
            ends::<Two<Vector>>(to, from, length)
        } else {
            #[cfg(target_arch = "x86_64")]
            if crate::has_avx2() {
                return long_with_avx2(to, from, length);
            }
            long_with_vectors(to, from, length)
        }
    }
}

/// Writes the first block and the last, having read both.
///
/// # Safety
/// As for [`write`], and `length` is from one block to two.
#[inline(always)]
unsafe fn ends<B: Block>(to: *mut u8, from: impl Source, length: usize) -> *mut u8 {
    let last = length - B::SIZE;
    // SAFETY: both blocks are within `length`.
    unsafe {
        let blocks: (B, B) = (from.block(0), from.block(last));
        blocks.0.store(to);
        blocks.1.store(to.add(last));
    }
    to
}

/// # Safety
/// As for [`long`], and the processor has AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn long_with_avx2(to: *mut u8, from: impl Source, length: usize) -> *mut u8 {
    // SAFETY: as the caller promises.
    unsafe { long::<std::arch::x86_64::__m256i>(to, from, length) }
}

/// # Safety
/// As for [`long`].
#[inline(never)]
unsafe fn long_with_vectors(to: *mut u8, from: impl Source, length: usize) -> *mut u8 {
    // SAFETY: as the caller promises.
    unsafe { long::<Vector>(to, from, length) }
}

/// The loops store four aligned registers at a time. The ragged ends are read before them and
/// written after, so an overlap does no harm.
///
/// # Safety
/// As for [`write`], and `length` is at least two blocks.
#[inline(always)]
unsafe fn long<B: Block>(to: *mut u8, from: impl Source, length: usize) -> *mut u8 {
    let step = 4 * B::SIZE;
    // SAFETY: no offset plus its block's size exceeds `length`.
    unsafe {
        if length <= step {
            return ends::<Two<B>>(to, from, length);
        } else if length <= 2 * step {
            return ends::<Four<B>>(to, from, length);
        } else if from.needs_backward(to, length) {
            let (head, tail): (Four<B>, B) = (from.block(0), from.block(length - B::SIZE));
            let mut end = length - (to.addr() + length) % B::SIZE;
            while end > step {
                end -= step;
                from.block::<Four<B>>(end).store(to.add(end));
            }
            head.store(to);
            tail.store(to.add(length - B::SIZE));
        } else {
            let (head, tail): (B, Four<B>) = (from.block(0), from.block(length - step));
            let mut start = B::SIZE - to.addr() % B::SIZE;
            while start < length - step {
                from.block::<Four<B>>(start).store(to.add(start));
                start += step;
            }
            tail.store(to.add(length - step));
            head.store(to);
        }
    }
    to
}
