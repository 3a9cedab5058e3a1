//! Tags and headers of raw words, for the modules that work below [`Term`].
#![allow(unsafe_code)]

use beamc_abi::term::{self as layout, BOXED_TAG, CONS_TAG, PRIMARY_MASK};

use crate::Term;

/// Bytes in a word.
pub const BYTES: u64 = 8;

#[inline(always)]
pub const fn is_pointer(word: u64) -> bool {
    word.wrapping_sub(1) & 0b10 == 0
}

#[inline(always)]
pub const fn is_cons(word: u64) -> bool {
    word & PRIMARY_MASK == CONS_TAG
}

#[inline(always)]
pub const fn is_boxed(word: u64) -> bool {
    word & PRIMARY_MASK == BOXED_TAG
}

#[inline(always)]
pub const fn is_raw_header(word: u64) -> bool {
    word & layout::SECONDARY_MASK == layout::RAW_HEADER_TAG
}

#[inline(always)]
pub const fn cell(cons: u64) -> *mut u64 {
    cons.wrapping_sub(CONS_TAG) as *mut u64
}

#[inline(always)]
pub const fn object(boxed: u64) -> *mut u64 {
    boxed.wrapping_sub(BOXED_TAG) as *mut u64
}

#[inline(always)]
pub fn cons(cell: *const u64) -> u64 {
    cell as u64 + CONS_TAG
}

#[inline(always)]
pub fn boxed(object: *const u64) -> u64 {
    object as u64 + BOXED_TAG
}

/// The size of the body that follows `header`.
#[inline(always)]
pub const fn words(header: u64) -> usize {
    (header as u32 >> layout::WORDS_SHIFT) as usize
}

#[inline(always)]
pub const fn extra(header: u64) -> u32 {
    (header >> layout::EXTRA_SHIFT) as u32
}

/// The number of words in the addresses `start..end`.
#[inline(always)]
pub const fn between(start: u64, end: u64) -> usize {
    ((end - start) / BYTES) as usize
}

/// # Safety
/// Every word is a term that is valid for `'h`.
#[inline(always)]
pub unsafe fn as_terms<'h>(words: &'h [u64]) -> &'h [Term<'h>] {
    // SAFETY: `Term` is a transparent `u64`.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) }
}

/// Most objects are a few words, for which a call to `memcpy` costs more than the copying.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy(from: *const u64, to: *mut u64, count: usize) {
    // SAFETY: each arm stays within `count` words; its two parts may overlap each other.
    unsafe {
        let both_ends = |each: usize| {
            to.copy_from_nonoverlapping(from, each);
            to.add(count - each).copy_from_nonoverlapping(from.add(count - each), each);
        };
        if count <= 4 {
            if count >= 2 {
                both_ends(2);
            } else if count == 1 {
                *to = *from;
            }
        } else if count <= 8 {
            both_ends(4);
        } else if count <= 16 {
            both_ends(8);
        } else {
            to.copy_from_nonoverlapping(from, count);
        }
    }
}

/// Starts to fetch what is at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: u64) {
    // SAFETY: a prefetch cannot fault, and changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "arm")]
        std::arch::asm!("pld [{}]", in(reg) address as u32, options(nomem, nostack, preserves_flags));
    }
}

/// The baseline x86-64 lacks the instruction, and without it this is half the time of a step down
/// a large map.
#[inline(always)]
pub fn count_ones(bits: u32) -> usize {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("popcnt") {
        let count: u32;
        // SAFETY: the processor has the instruction, which touches only its operands and the flags.
        unsafe {
            std::arch::asm!("popcnt {0:e}, {0:e}", inout(reg) bits => count, options(pure, nomem, nostack));
        }
        return count as usize;
    }
    bits.count_ones() as usize
}
