//! Arithmetic on magnitudes: slices of 64-bit digits, least significant first.
//!
//! Inputs have no leading zero digit. Each output slice has the length that its function names, is
//! written in full, and may end in zeros.

use std::cmp::Ordering;

/// `digits` without its leading zeros.
#[inline]
pub fn trim(mut digits: &[u64]) -> &[u64] {
    while let [rest @ .., 0] = digits {
        digits = rest;
    }
    digits
}

#[inline]
pub fn bit_length(digits: &[u64]) -> usize {
    digits.last().map_or(0, |top| digits.len() * 64 - top.leading_zeros() as usize)
}

#[inline]
pub fn compare(a: &[u64], b: &[u64]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

/// LLVM keeps a carry in the processor's flag only when it is given these instructions by name.
#[cfg(target_arch = "x86_64")]
mod step {
    use std::arch::x86_64::{_addcarry_u64, _subborrow_u64};

    #[inline(always)]
    pub fn add(a: u64, b: u64, carry: bool) -> (u64, bool) {
        let mut sum = 0;
        let carry = _addcarry_u64(carry.into(), a, b, &mut sum);
        (sum, carry != 0)
    }

    #[inline(always)]
    pub fn subtract(a: u64, b: u64, borrow: bool) -> (u64, bool) {
        let mut difference = 0;
        let borrow = _subborrow_u64(borrow.into(), a, b, &mut difference);
        (difference, borrow != 0)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod step {
    #[inline(always)]
    pub fn add(a: u64, b: u64, carry: bool) -> (u64, bool) {
        a.carrying_add(b, carry)
    }

    #[inline(always)]
    pub fn subtract(a: u64, b: u64, borrow: bool) -> (u64, bool) {
        a.borrowing_sub(b, borrow)
    }
}

/// Applies `step` along two runs of equal length. Eight digits at a time let the carry stay in the
/// processor's flag between them.
#[inline(always)]
fn carry_chain(
    out: &mut [u64],
    a: &[u64],
    b: &[u64],
    step: impl Fn(u64, u64, bool) -> (u64, bool),
) -> bool {
    let mut carry = false;
    let (out_blocks, out_rest) = out.as_chunks_mut::<8>();
    let (a_blocks, a_rest) = a.as_chunks::<8>();
    let (b_blocks, b_rest) = b.as_chunks::<8>();
    for ((out, a), b) in out_blocks.iter_mut().zip(a_blocks).zip(b_blocks) {
        for index in 0..8 {
            (out[index], carry) = step(a[index], b[index], carry);
        }
    }
    for ((out, &a), &b) in out_rest.iter_mut().zip(a_rest).zip(b_rest) {
        (*out, carry) = step(a, b, carry);
    }
    carry
}

/// `out` is one digit longer than `long`.
#[inline]
pub fn add(out: &mut [u64], long: &[u64], short: &[u64]) {
    let (low, high) = out.split_at_mut(short.len());
    let mut carry = carry_chain(low, &long[..short.len()], short, step::add);
    for (out, digit) in high.iter_mut().zip(&long[short.len()..]) {
        (*out, carry) = digit.overflowing_add(carry as u64);
    }
    out[long.len()] = carry as u64;
}

/// `out` is as long as `larger`.
#[inline]
pub fn subtract(out: &mut [u64], larger: &[u64], smaller: &[u64]) {
    let (low, high) = out.split_at_mut(smaller.len());
    let mut borrow = carry_chain(low, &larger[..smaller.len()], smaller, step::subtract);
    for (out, digit) in high.iter_mut().zip(&larger[smaller.len()..]) {
        (*out, borrow) = digit.overflowing_sub(borrow as u64);
    }
}

/// Schoolbook multiplication. `out` is as long as both inputs together; `short` is not empty.
#[inline]
pub fn multiply(out: &mut [u64], long: &[u64], short: &[u64]) {
    let mut carry = 0;
    for (out, digit) in out.iter_mut().zip(long) {
        (*out, carry) = digit.carrying_mul(short[0], carry);
    }
    out[long.len()] = carry;
    for (row, &factor) in short.iter().enumerate().skip(1) {
        let mut carry = 0;
        for (out, digit) in out[row..].iter_mut().zip(long) {
            (*out, carry) = digit.carrying_mul_add(factor, *out, carry);
        }
        out[row + long.len()] = carry;
    }
}

#[inline]
pub fn join(high: u64, low: u64) -> u128 {
    (high as u128) << 64 | low as u128
}

/// The digit that starts `shift` bits below `high`.
#[inline]
pub fn funnel(high: u64, low: u64, shift: u32) -> u64 {
    (join(high, low) << (shift & 63) >> 64) as u64
}

/// `out` has `digits.len() + bits / 64 + 1` digits.
#[inline]
pub fn shift_left(out: &mut [u64], digits: &[u64], bits: usize) {
    let (zeros, out) = out.split_at_mut(bits / 64);
    zeros.fill(0);
    let mut below = 0;
    for (out, &digit) in out.iter_mut().zip(digits) {
        *out = funnel(digit, below, bits as u32);
        below = digit;
    }
    out[digits.len()] = funnel(0, below, bits as u32);
}

/// `out` has at least `digits.len() - bits / 64` digits, which is at least one.
#[inline]
pub fn shift_right(out: &mut [u64], digits: &[u64], bits: usize) {
    let kept = &digits[bits / 64..];
    for (out, pair) in out.iter_mut().zip(kept.windows(2)) {
        *out = (join(pair[1], pair[0]) >> (bits % 64)) as u64;
    }
    out[kept.len() - 1] = kept[kept.len() - 1] >> (bits % 64);
}

/// Whether any of the lowest `bits` bits is set. `bits` is within the digits.
#[inline]
pub fn any_below(digits: &[u64], bits: usize) -> bool {
    digits[bits / 64] & ((1 << (bits % 64)) - 1) != 0 || digits[..bits / 64].iter().any(|&d| d != 0)
}

#[inline]
pub fn increment(digits: &mut [u64]) {
    for digit in digits {
        *digit = digit.wrapping_add(1);
        if *digit != 0 {
            break;
        }
    }
}

/// Negates in two's complement.
#[inline]
pub fn negate(digits: &mut [u64]) {
    digits.iter_mut().for_each(|digit| *digit = !*digit);
    increment(digits);
}

/// The digits of a signed number in two's complement, without end.
#[inline]
pub fn twos_complement(negative: bool, digits: &[u64]) -> impl Iterator<Item = u64> {
    let flip = (negative as u64).wrapping_neg();
    let mut carry = negative;
    digits.iter().copied().chain(std::iter::repeat(0)).map(move |digit| {
        let sum;
        (sum, carry) = (digit ^ flip).overflowing_add(carry as u64);
        sum
    })
}
