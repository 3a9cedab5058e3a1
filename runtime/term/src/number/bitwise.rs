//! Bit operations, which see integers in two's complement.

use super::storage::{from_digits, from_i128, from_u128};
use super::{Integer, Outcome, digits, integers};
use crate::{Heap, Term};

#[inline]
pub fn and<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    let (a, b) = integers(a, b)?;
    // A mask that is not negative bounds the result, however long the other operand is.
    let bound = |a: Integer| if a.is_negative() { usize::MAX } else { a.digits().len() };
    combine(heap, a, b, || bound(a).min(bound(b)), |a, b| a & b)
}

#[inline]
pub fn or<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    let (a, b) = integers(a, b)?;
    combine(heap, a, b, || usize::MAX, |a, b| a | b)
}

#[inline]
pub fn xor<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    let (a, b) = integers(a, b)?;
    combine(heap, a, b, || usize::MAX, |a, b| a ^ b)
}

#[inline]
pub fn not<'h>(heap: &'h Heap, a: Term<'h>) -> Outcome<'h> {
    let (minus_one, a) = integers(Term::small(-1), a)?;
    minus_one.add(a.negated(), heap)
}

#[inline(always)]
fn combine<'h>(
    heap: &'h Heap,
    a: Integer,
    b: Integer,
    max_length: impl FnOnce() -> usize,
    apply: impl Fn(u64, u64) -> u64,
) -> Outcome<'h> {
    let negative = apply(a.is_negative().into(), b.is_negative().into()) != 0;
    let wide = |a: u128, b: u128| {
        let high = apply((a >> 64) as u64, (b >> 64) as u64);
        u128::from(high) << 64 | u128::from(apply(a as u64, b as u64))
    };
    if !(a.is_negative() || b.is_negative())
        && let Some((a, b)) = a.narrow().zip(b.narrow())
    {
        return Ok(from_u128(heap, false, wide(a, b)));
    }
    if let Some((a, b)) = a.signed().zip(b.signed()) {
        return Ok(from_i128(heap, wide(a as u128, b as u128) as i128));
    }
    combine_digits(heap, negative, a, b, max_length(), apply)
}

#[inline(never)]
fn combine_digits<'h>(
    heap: &'h Heap,
    negative: bool,
    a: Integer,
    b: Integer,
    max_length: usize,
    apply: impl Fn(u64, u64) -> u64,
) -> Outcome<'h> {
    let length = (a.digits().len().max(b.digits().len()) + usize::from(negative)).min(max_length);
    from_digits(heap, negative, length, |out| {
        for ((out, a), b) in out.iter_mut().zip(a.twos_complement()).zip(b.twos_complement()) {
            *out = apply(a, b);
        }
        if negative {
            digits::negate(out);
        }
    })
}

#[inline]
pub fn shift_left<'h>(heap: &'h Heap, a: Term<'h>, bits: Term<'h>) -> Outcome<'h> {
    let (a, bits) = integers(a, bits)?;
    shift(heap, a, bits)
}

#[inline]
pub fn shift_right<'h>(heap: &'h Heap, a: Term<'h>, bits: Term<'h>) -> Outcome<'h> {
    let (a, bits) = integers(a, bits)?;
    shift(heap, a, bits.negated())
}

#[inline(always)]
fn shift<'h>(heap: &'h Heap, a: Integer, left: Integer) -> Outcome<'h> {
    // Any larger count has the same effect: all digits go, or the result is too large.
    let bits = left.narrow().and_then(|bits| u32::try_from(bits).ok()).unwrap_or(u32::MAX);
    match (a.narrow(), left.is_negative()) {
        (Some(0), _) => Ok(Term::small(0)),
        (Some(magnitude), false) if bits <= magnitude.leading_zeros() => {
            Ok(from_u128(heap, a.is_negative(), magnitude << bits))
        }
        (Some(magnitude), true) if !a.is_negative() => {
            Ok(from_u128(heap, false, magnitude.unbounded_shr(bits)))
        }
        (Some(magnitude), true) => {
            Ok(from_u128(heap, true, (magnitude - 1).unbounded_shr(bits) + 1))
        }
        (_, false) => digits_left(heap, a, bits as usize),
        (_, true) => digits_right(heap, a, bits as usize),
    }
}

fn digits_left<'h>(heap: &'h Heap, a: Integer, bits: usize) -> Outcome<'h> {
    let length = a.digits().len() + bits / 64 + 1;
    from_digits(heap, a.is_negative(), length, |out| digits::shift_left(out, a.digits(), bits))
}

/// Rounds toward minus infinity.
fn digits_right<'h>(heap: &'h Heap, a: Integer, bits: usize) -> Outcome<'h> {
    let (negative, magnitude) = (a.is_negative(), a.digits());
    if bits / 64 >= magnitude.len() {
        return Ok(Term::small(-i64::from(negative)));
    }
    from_digits(heap, negative, magnitude.len() - bits / 64 + usize::from(negative), |out| {
        digits::shift_right(out, magnitude, bits);
        if negative && digits::any_below(magnitude, bits) {
            digits::increment(out);
        }
    })
}
