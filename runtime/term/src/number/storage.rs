//! Putting integer results on the heap.
#![allow(unsafe_code)]

use beamc_abi::term::{SMALL_MAX, header, kind};

use super::{NumberError, Outcome, digits};
use crate::{Heap, Term, word};

/// BEAM's limit on the size of an integer, in 64-bit digits.
pub const MAX_DIGITS: usize = (1 << 16) - 1;

/// Results that may be this short are worked out on the stack.
const SHORT: usize = 4;

#[inline]
pub fn from_i128(heap: &Heap, value: i128) -> Term<'_> {
    from_u128(heap, value < 0, value.unsigned_abs())
}

#[inline]
pub fn from_u128(heap: &Heap, negative: bool, magnitude: u128) -> Term<'_> {
    let (low, high) = (magnitude as u64, (magnitude >> 64) as u64);
    if high != 0 {
        heap.raw_object(kind::BIG, negative.into(), &[low, high])
    } else if low > SMALL_MAX as u64 + negative as u64 {
        heap.raw_object(kind::BIG, negative.into(), &[low])
    } else {
        Term::small(if negative { -(low as i64) } else { low as i64 })
    }
}

/// The integer whose magnitude `fill` writes into `length` digits, which start as zeros.
#[inline]
pub fn from_digits(
    heap: &Heap,
    negative: bool,
    length: usize,
    fill: impl FnOnce(&mut [u64]),
) -> Outcome<'_> {
    // An operation may ask for one digit more than it turns out to need.
    if length > MAX_DIGITS + 1 {
        return Err(NumberError::TooLarge);
    }
    let mut short = [0; SHORT];
    let mut object = std::ptr::null_mut();
    let out = match short.get_mut(..length) {
        Some(out) => out,
        // SAFETY: the words after the header are ours, and are initialized before they are lent.
        None => unsafe {
            object = heap.allocate(1 + length);
            object.add(1).write_bytes(0, length);
            std::slice::from_raw_parts_mut(object.add(1), length)
        },
    };
    fill(out);
    match *digits::trim(out) {
        [] => Ok(Term::small(0)),
        [digit] => Ok(from_u128(heap, negative, digit.into())),
        ref used if object.is_null() => Ok(heap.raw_object(kind::BIG, negative.into(), used)),
        ref used if used.len() > MAX_DIGITS => Err(NumberError::TooLarge),
        // SAFETY: with its header the object is whole. Nothing walks over the words left after it.
        ref used => unsafe {
            object.write(header(kind::BIG, used.len(), negative.into()));
            Ok(Term::from_raw(word::boxed(object)))
        },
    }
}
