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
fn join(high: u64, low: u64) -> u128 {
    (high as u128) << 64 | low as u128
}

/// A digit with its top bit set, and the reciprocal that turns division by it into multiplication
/// (Möller and Granlund, "Improved division by invariant integers").
#[derive(Clone, Copy)]
struct Reciprocal {
    divisor: u64,
    inverse: u64,
}

impl Reciprocal {
    #[inline]
    fn new(divisor: u64) -> Reciprocal {
        Reciprocal { divisor, inverse: (join(!divisor, u64::MAX) / divisor as u128) as u64 }
    }

    /// Quotient and remainder of two digits, where `high` is less than the divisor.
    #[inline]
    fn divide(self, high: u64, low: u64) -> (u64, u64) {
        let estimate = (self.inverse as u128 * high as u128).wrapping_add(join(high, low));
        let mut quotient = ((estimate >> 64) as u64).wrapping_add(1);
        let mut remainder = low.wrapping_sub(quotient.wrapping_mul(self.divisor));
        let over = ((remainder > estimate as u64) as u64).wrapping_neg();
        quotient = quotient.wrapping_add(over);
        remainder = remainder.wrapping_add(self.divisor & over);
        if remainder >= self.divisor {
            // This almost never happens. Keeping it a branch keeps it off the critical path.
            std::hint::black_box(());
            return (quotient + 1, remainder - self.divisor);
        }
        (quotient, remainder)
    }
}

/// The digit that starts `shift` bits below `high`.
#[inline]
fn funnel(high: u64, low: u64, shift: u32) -> u64 {
    (join(high, low) << (shift & 63) >> 64) as u64
}

/// Divides by one digit, hands each digit of the quotient to `quotient` with its index, and
/// returns the remainder. `dividend` is not empty.
#[inline]
pub fn divide_by_digit(
    dividend: &[u64],
    divisor: u64,
    mut quotient: impl FnMut(usize, u64),
) -> u64 {
    let shift = divisor.leading_zeros();
    let reciprocal = Reciprocal::new(divisor << shift);
    let mut remainder = funnel(0, dividend[dividend.len() - 1], shift);
    for index in (0..dividend.len()).rev() {
        let below = if index == 0 { 0 } else { dividend[index - 1] };
        let digit;
        (digit, remainder) = reciprocal.divide(remainder, funnel(dividend[index], below, shift));
        quotient(index, digit);
    }
    remainder >> shift
}

/// Knuth's algorithm D, for a divisor of two or more digits. `work` is one digit longer than
/// `dividend`. The remainder is left in its first `divisor.len()` digits and the quotient in the rest.
pub fn divide(work: &mut [u64], dividend: &[u64], divisor: &[u64]) {
    let width = divisor.len();
    work[..dividend.len()].copy_from_slice(dividend);
    work[dividend.len()] = 0;
    // Only the estimate needs normalised operands, so their top digits are shifted as they are read.
    let shift = divisor[width - 1].leading_zeros();
    let top_digit = |digits: &[u64], index: usize| {
        funnel(digits[index], if index == 0 { 0 } else { digits[index - 1] }, shift)
    };
    let (first, second) = (top_digit(divisor, width - 1), top_digit(divisor, width - 2));
    let reciprocal = Reciprocal::new(first);
    for start in (0..work.len() - width).rev() {
        let window = &mut work[start..=start + width];
        let (high, middle) = (top_digit(window, width), top_digit(window, width - 1));
        let mut estimate = u64::MAX;
        if high < first {
            let remainder;
            (estimate, remainder) = reciprocal.divide(high, middle);
            if estimate as u128 * second as u128 > join(remainder, top_digit(window, width - 2)) {
                estimate -= 1;
            }
        }
        let mut borrow = 0;
        for (digit, factor) in window.iter_mut().zip(divisor) {
            let (product, carry) = factor.carrying_mul(estimate, borrow);
            let under;
            (*digit, under) = digit.overflowing_sub(product);
            borrow = carry + under as u64;
        }
        let mut top = window[width].wrapping_sub(borrow);
        while top != 0 {
            let mut carry = false;
            for (digit, &addend) in window.iter_mut().zip(divisor) {
                (*digit, carry) = digit.carrying_add(addend, carry);
            }
            top = top.wrapping_add(carry as u64);
            estimate -= 1;
        }
        window[width] = estimate;
    }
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

#[cfg(test)]
mod tests {
    use dashu_int::UBig;

    use super::*;

    /// Magnitudes built from the digits at which carries and estimates go wrong.
    fn awkward() -> Vec<Vec<u64>> {
        let digits = [0, 1, 3, 1 << 63, (1 << 63) - 1, u64::MAX - 1, u64::MAX];
        let mut all = vec![vec![]];
        let mut last = 0..1;
        for _ in 0..4 {
            for index in last.clone() {
                for digit in digits {
                    all.push([&all[index][..], &[digit]].concat());
                }
            }
            last = last.end..all.len();
        }
        all.retain(|digits| digits.last().is_some_and(|&top| top != 0));
        all
    }

    #[test]
    fn division_agrees_with_dashu() {
        let all = awkward();
        for a in &all {
            for b in all.iter().filter(|b| b.len() <= a.len().min(3)) {
                let mut work = vec![0; a.len() + 1];
                if let [digit] = b[..] {
                    work[0] = divide_by_digit(a, digit, |index, digit| work[index + 1] = digit);
                } else {
                    divide(&mut work, a, b);
                }
                let (remainder, quotient) = work.split_at(b.len());
                let (a, b) = (UBig::from_words(a), UBig::from_words(b));
                assert_eq!(UBig::from_words(quotient), &a / &b, "{a} div {b}");
                assert_eq!(UBig::from_words(remainder), &a % &b, "{a} rem {b}");
            }
        }
    }
}
