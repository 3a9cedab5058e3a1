//! Comparing.

use std::ffi::c_int;

use crate::block::Block;

/// What is checked for equality at a time, before looking for the word that differs.
const STRIDE: usize = 64;

/// # Safety
/// Both sides have `length` bytes.
#[inline(always)]
pub unsafe fn compare(a: *const u8, b: *const u8, length: usize) -> c_int {
    // SAFETY: as the caller promises, and each arm reads within the lengths that it is for.
    unsafe {
        match length {
            #[cfg(target_arch = "x86_64")]
            STRIDE.. if crate::has_avx2() => strides_with_avx2(a, b, length),
            STRIDE.. => strides_with_vectors(a, b, length),
            8.. => words(a, b, 0, length),
            4.. => {
                let half = |bytes| u64::from(u32::from_be(u32::load(bytes)));
                let key = |bytes: *const u8| half(bytes) << 32 | half(bytes.add(length - 4));
                order(key(a), key(b))
            }
            1.. => {
                let key = |bytes: *const u8| {
                    c_int::from_be_bytes([
                        0,
                        *bytes,
                        *bytes.add(length / 2),
                        *bytes.add(length - 1),
                    ])
                };
                key(a) - key(b)
            }
            0 => 0,
        }
    }
}

#[inline(always)]
fn order(a: u64, b: u64) -> c_int {
    c_int::from(a > b) - c_int::from(a < b)
}

/// # Safety
/// Both sides have `length` bytes, which is at least 8, and are equal before `start`.
#[inline(always)]
unsafe fn words(a: *const u8, b: *const u8, mut start: usize, length: usize) -> c_int {
    let last = length - 8;
    // SAFETY: no offset is above `last`.
    let pair = |offset| unsafe { (u64::load(a.add(offset)), u64::load(b.add(offset))) };
    while start < last && pair(start).0 == pair(start).1 {
        start += 8;
    }
    let (a, b) = pair(if start < last { start } else { last });
    order(u64::from_be(a), u64::from_be(b))
}

/// # Safety
/// As for [`strides`], and the processor has AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn strides_with_avx2(a: *const u8, b: *const u8, length: usize) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { strides(a, b, length) }
}

/// # Safety
/// As for [`strides`].
#[inline(never)]
unsafe fn strides_with_vectors(a: *const u8, b: *const u8, length: usize) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { strides(a, b, length) }
}

/// # Safety
/// Both sides have `length` bytes, which is at least `STRIDE`.
#[inline(always)]
unsafe fn strides(a: *const u8, b: *const u8, length: usize) -> c_int {
    let last = length - STRIDE;
    let mut start = 0;
    // SAFETY: no stride starts above `last`.
    unsafe {
        while start < last && are_equal(a.add(start), b.add(start)) {
            start += STRIDE;
        }
        if start >= last && are_equal(a.add(last), b.add(last)) {
            return 0;
        }
        words(a, b, start, length)
    }
}

/// Written without a branch, so that LLVM uses vectors.
///
/// # Safety
/// Both sides have `STRIDE` bytes.
#[inline(always)]
unsafe fn are_equal(a: *const u8, b: *const u8) -> bool {
    let mut difference = 0;
    for word in 0..STRIDE / 8 {
        // SAFETY: the word is within the stride.
        difference |= unsafe { u64::load(a.add(8 * word)) ^ u64::load(b.add(8 * word)) };
    }
    difference == 0
}
