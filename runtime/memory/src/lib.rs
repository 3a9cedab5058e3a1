//! `memcpy`, `memmove`, `memset` and `memcmp`, in place of musl's, which are written to be small.
//!
//! Nothing here may call another crate, not even to panic: the crate stays out of link-time
//! optimisation, which hides the others' symbols.
// Or LLVM would turn these loops into calls of these very functions.
#![no_builtins]
#![allow(unsafe_code)]

mod block;
mod compare;
mod write;

use std::ffi::c_int;
#[cfg(target_arch = "x86_64")]
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(target_arch = "x86_64")]
static HAS_AVX2: AtomicBool = AtomicBool::new(false);

/// Lets the functions use the widest registers that this processor has. They work without it.
// Being inlined, its call to the standard library is the caller's.
#[inline(always)]
pub fn fit_to_processor() {
    #[cfg(target_arch = "x86_64")]
    HAS_AVX2.store(is_x86_feature_detected!("avx2"), Ordering::Relaxed);
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_avx2() -> bool {
    HAS_AVX2.load(Ordering::Relaxed)
}

/// Defines C's function under its own name with musl, and for the tests elsewhere.
macro_rules! c_functions {
    ($(fn $name:ident $parameters:tt -> $result:ty = $body:expr;)*) => {$(
        /// # Safety
        /// As in C.
        #[cfg_attr(target_env = "musl", unsafe(no_mangle))]
        pub unsafe extern "C" fn $name $parameters -> $result {
            // SAFETY: as the caller promises.
            unsafe { $body }
        }
    )*};
}

c_functions! {
    fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 = write::write(to, from, length);
    fn memmove(to: *mut u8, from: *const u8, length: usize) -> *mut u8 = write::write(to, from, length);
    fn memset(to: *mut u8, byte: c_int, length: usize) -> *mut u8 = write::write(to, byte as u8, length);
    fn memcmp(a: *const u8, b: *const u8, length: usize) -> c_int = compare::compare(a, b, length);
    fn bcmp(a: *const u8, b: *const u8, length: usize) -> c_int = compare::compare(a, b, length);
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: usize = 1100;

    fn pattern() -> Vec<u8> {
        (0..ROOM).map(|index| (index * 7 % 251) as u8).collect()
    }

    fn check_writes(pattern: &[u8], length: usize, from: usize, to: usize) {
        let (mut ours, mut expected) = (pattern.to_vec(), pattern.to_vec());
        let start = ours.as_mut_ptr();
        // SAFETY: both ranges are in the vector, or the line after would panic.
        unsafe { assert_eq!(memmove(start.add(to), start.add(from), length), start.add(to)) };
        expected.copy_within(from..from + length, to);
        assert_eq!(ours, expected, "moving {length} bytes from {from} to {to}");

        // SAFETY: as above.
        unsafe { memset(ours.as_mut_ptr().add(to), 0x1fe, length) };
        expected[to..to + length].fill(0xfe);
        assert_eq!(ours, expected, "filling {length} bytes at {to}");
    }

    fn check_comparisons(pattern: &[u8], length: usize) {
        // SAFETY: both slices are longer than `length`.
        let sign = |a: &[u8], b: &[u8]| unsafe { memcmp(a.as_ptr(), b.as_ptr(), length) }.signum();
        for first in 0..=length {
            // The byte after the first difference differs the other way.
            let mut other = pattern.to_vec();
            (other[first], other[first + 1]) = (255, 0);
            let expected = i32::from(first < length);
            assert_eq!((sign(&other, pattern), sign(pattern, &other)), (expected, -expected));
        }
    }

    #[test]
    fn every_length_and_overlap_agrees_with_the_c_library_at_both_widths() {
        let pattern = pattern();
        for _ in ["baseline", "fitted"] {
            for length in 0..540 {
                check_comparisons(&pattern, length);
                for offset in (0..40).chain([127, 128, 129, 550]) {
                    check_writes(&pattern, length, offset, 5);
                    check_writes(&pattern, length, 5, offset);
                }
            }
            fit_to_processor();
        }
    }
}
