//! Arithmetic on small integers, bignums and floats, and their text.
//!
//! Each operation tries machine integers first, then 128-bit ones, and only then works on digits.

mod bitwise;
mod dashu;
mod digits;
mod division;
mod float_text;
mod integer;
mod integer_text;
mod storage;

pub use bitwise::{and, not, or, shift_left, shift_right, xor};
pub use float_text::{FloatFormat, FloatText, float_prefix, parse_float};
pub use integer::Integer;
pub use integer_text::{digit_value, parse_integer, with_integer_text};
pub use storage::MAX_DIGITS;
pub(crate) use {digits::negate as negate_digits, storage::from_digits};

use self::storage::from_i128;
use crate::{Heap, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, so that an `Outcome` comes back in registers.
#[repr(u64)]
pub enum NumberError {
    /// An operand of the wrong type, a division by zero, or a float that overflows.
    Invalid,
    /// The result would have more than [`MAX_DIGITS`] digits.
    TooLarge,
}

pub type Outcome<'h> = Result<Term<'h>, NumberError>;

/// A number as a float. `None` if it is too large, or not a number.
#[inline]
pub fn to_float(term: Term<'_>) -> Option<f64> {
    if let Some(value) = term.as_small() {
        return Some(value as f64);
    }
    term.as_float().or_else(|| Integer::of(term)?.to_float())
}

/// A float result, which is an error unless it is finite.
#[inline]
pub fn float(heap: &Heap, value: f64) -> Outcome<'_> {
    if value.is_finite() { Ok(heap.float(value)) } else { Err(NumberError::Invalid) }
}

/// The integer part of a finite float.
pub fn truncate(heap: &Heap, value: f64) -> Term<'_> {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BIAS: usize = 1023;
    if value.abs() < (1u64 << 63) as f64 {
        return from_i128(heap, (value as i64).into());
    }
    let bits = value.abs().to_bits();
    let mantissa = bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let shift = (bits >> FRACTION_BITS) as usize - EXPONENT_BIAS - FRACTION_BITS as usize;
    let mut magnitude = [0; 17];
    digits::shift_left(&mut magnitude, &[mantissa], shift);
    heap.big(value < 0.0, &magnitude)
}

#[inline]
fn on_floats<'h>(heap: &'h Heap, a: Term, b: Term, apply: impl Fn(f64, f64) -> f64) -> Outcome<'h> {
    let (a, b) = to_float(a).zip(to_float(b)).ok_or(NumberError::Invalid)?;
    float(heap, apply(a, b))
}

#[inline]
fn integers<'h>(a: Term<'h>, b: Term<'h>) -> Result<(Integer<'h>, Integer<'h>), NumberError> {
    Integer::of(a).zip(Integer::of(b)).ok_or(NumberError::Invalid)
}

#[inline]
pub fn add<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    match integers(a, b) {
        Ok((a, b)) => a.add(b, heap),
        Err(_) => on_floats(heap, a, b, |a, b| a + b),
    }
}

#[inline]
pub fn subtract<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    match integers(a, b) {
        Ok((a, b)) => a.add(b.negated(), heap),
        Err(_) => on_floats(heap, a, b, |a, b| a - b),
    }
}

#[inline]
pub fn multiply<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    match integers(a, b) {
        Ok((a, b)) => a.multiply(b, heap),
        Err(_) => on_floats(heap, a, b, |a, b| a * b),
    }
}

/// `/`, whose result is always a float.
#[inline]
pub fn divide<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    on_floats(heap, a, b, |a, b| a / b)
}

/// `div`, which rounds toward zero.
#[inline]
pub fn quotient<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    let (a, b) = integers(a, b)?;
    a.divide(b, integer::Part::Quotient, heap)
}

/// `rem`, whose result has the sign of `a`.
#[inline]
pub fn remainder<'h>(heap: &'h Heap, a: Term<'h>, b: Term<'h>) -> Outcome<'h> {
    let (a, b) = integers(a, b)?;
    a.divide(b, integer::Part::Remainder, heap)
}

#[inline]
pub fn negate<'h>(heap: &'h Heap, a: Term<'h>) -> Outcome<'h> {
    match Integer::of(a) {
        Some(a) => Ok(a.negated().to_term(heap)),
        None => Ok(heap.float(-a.as_float().ok_or(NumberError::Invalid)?)),
    }
}

#[inline]
pub fn absolute<'h>(heap: &'h Heap, a: Term<'h>) -> Outcome<'h> {
    let negative = match Integer::of(a) {
        Some(integer) => integer.is_negative(),
        None => a.as_float().ok_or(NumberError::Invalid)?.is_sign_negative(),
    };
    if negative { negate(heap, a) } else { Ok(a) }
}

/// The integer whose magnitude has these bytes, least significant first.
pub fn from_little_endian<'h>(heap: &'h Heap, negative: bool, bytes: &[u8]) -> Outcome<'h> {
    from_digits(heap, negative, bytes.len().div_ceil(8), |out| {
        let (whole, rest) = bytes.as_chunks::<8>();
        out.iter_mut().zip(whole).for_each(|(out, bytes)| *out = u64::from_le_bytes(*bytes));
        if !rest.is_empty() {
            out[whole.len()] = rest.iter().rfold(0, |digit, &byte| digit << 8 | byte as u64);
        }
    })
}
