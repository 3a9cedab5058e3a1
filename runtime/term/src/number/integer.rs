//! Integers as sign and magnitude, and the four operations on them.

use smallvec::{SmallVec, smallvec};

use super::dashu::{from_dashu, to_dashu};
use super::storage::{MAX_DIGITS, from_digits, from_u128};
use super::{NumberError, Outcome, digits, division};
use crate::{Big, Heap, Term};

/// From these lengths in digits, dashu's subquadratic methods repay the copying.
const KARATSUBA_LENGTH: usize = 32;
const RECURSIVE_DIVISION_LENGTH: usize = 64;

/// An integer of any size.
#[derive(Clone, Copy)]
pub struct Integer<'h> {
    negative: bool,
    /// The least significant digit.
    low: u64,
    /// All the digits of a bignum; empty for a small integer.
    big: &'h [u64],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Quotient,
    Remainder,
}

impl<'h> Integer<'h> {
    #[inline(always)]
    pub fn of(term: Term<'h>) -> Option<Integer<'h>> {
        if let Some(value) = term.as_small() {
            return Some(Integer { negative: value < 0, low: value.unsigned_abs(), big: &[] });
        }
        let Big { negative, digits } = term.as_big()?;
        Some(Integer { negative, low: *digits.first()?, big: digits })
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.negative
    }

    /// The magnitude, least significant first. Zero has no digits.
    #[inline]
    pub fn digits(&self) -> &[u64] {
        match self.big {
            [] => &std::slice::from_ref(&self.low)[..usize::from(self.low != 0)],
            big => big,
        }
    }

    /// The number of bits in the magnitude.
    #[inline]
    pub fn bit_length(self) -> usize {
        digits::bit_length(self.digits())
    }

    /// The digits in two's complement, without end.
    #[inline]
    pub fn twos_complement(&self) -> impl Iterator<Item = u64> {
        digits::twos_complement(self.negative, self.digits())
    }

    /// The magnitude, if it has at most two digits.
    #[inline(always)]
    pub(super) fn narrow(self) -> Option<u128> {
        match *self.big {
            [] | [_] => Some(self.low.into()),
            [_, high] => Some(u128::from(high) << 64 | u128::from(self.low)),
            _ => None,
        }
    }

    /// The value, if it fits.
    #[inline(always)]
    pub(super) fn signed(self) -> Option<i128> {
        let magnitude = self.narrow().filter(|magnitude| magnitude >> 127 == 0)? as i128;
        Some(if self.negative { -magnitude } else { magnitude })
    }

    #[inline]
    pub(super) fn negated(self) -> Integer<'h> {
        Integer { negative: !self.negative && (self.low != 0 || !self.big.is_empty()), ..self }
    }

    #[inline]
    pub(super) fn to_term(self, heap: &Heap) -> Term<'_> {
        match self.narrow() {
            Some(magnitude) => from_u128(heap, self.negative, magnitude),
            None => heap.big(self.negative, self.big),
        }
    }

    /// Rounds after each digit, as BEAM does.
    pub(super) fn to_float(self) -> Option<f64> {
        const RADIX: f64 = (1u128 << 64) as f64;
        let magnitude = self.digits().iter().rfold(0.0, |sum, &digit| sum * RADIX + digit as f64);
        magnitude.is_finite().then_some(if self.negative { -magnitude } else { magnitude })
    }

    #[inline(always)]
    pub(super) fn add<'o>(self, other: Integer, heap: &'o Heap) -> Outcome<'o> {
        let Some((a, b)) = self.narrow().zip(other.narrow()) else {
            return self.add_digits(other, heap);
        };
        if self.negative != other.negative {
            return Ok(from_u128(heap, self.negative != (a < b), a.abs_diff(b)));
        }
        match a.checked_add(b) {
            Some(sum) => Ok(from_u128(heap, self.negative, sum)),
            None => self.add_digits(other, heap),
        }
    }

    fn add_digits<'o>(self, other: Integer, heap: &'o Heap) -> Outcome<'o> {
        let swap = digits::compare(self.digits(), other.digits()).is_lt();
        let (larger, smaller) = if swap { (other, self) } else { (self, other) };
        let (a, b) = (larger.digits(), smaller.digits());
        if larger.negative == smaller.negative {
            from_digits(heap, larger.negative, a.len() + 1, |out| digits::add(out, a, b))
        } else {
            from_digits(heap, larger.negative, a.len(), |out| digits::subtract(out, a, b))
        }
    }

    #[inline(always)]
    pub(super) fn multiply<'o>(self, other: Integer, heap: &'o Heap) -> Outcome<'o> {
        let negative = self.negative != other.negative;
        if self.big.len() <= 1 && other.big.len() <= 1 {
            return Ok(from_u128(heap, negative, u128::from(self.low) * u128::from(other.low)));
        }
        multiply_digits(heap, negative, self.digits(), other.digits())
    }

    #[inline(always)]
    pub(super) fn divide<'o>(self, divisor: Integer, part: Part, heap: &'o Heap) -> Outcome<'o> {
        let negative = self.negative != (part == Part::Quotient && divisor.negative);
        match (self.narrow(), divisor.narrow(), part) {
            (_, Some(0), _) => Err(NumberError::Invalid),
            (Some(a), Some(b), Part::Quotient) => Ok(from_u128(heap, negative, a / b)),
            (Some(a), Some(b), Part::Remainder) => Ok(from_u128(heap, negative, a % b)),
            _ => divide_digits(heap, negative, self.digits(), divisor.digits(), part),
        }
    }
}

fn multiply_digits<'h>(heap: &'h Heap, negative: bool, a: &[u64], b: &[u64]) -> Outcome<'h> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let length = long.len() + short.len();
    if short.is_empty() {
        Ok(Term::small(0))
    } else if short.len() < KARATSUBA_LENGTH {
        from_digits(heap, negative, length, |out| digits::multiply(out, long, short))
    } else if length > MAX_DIGITS + 1 {
        Err(NumberError::TooLarge)
    } else if std::ptr::eq(a, b) {
        from_dashu(heap, negative, to_dashu(a).sqr())
    } else {
        from_dashu(heap, negative, to_dashu(a) * to_dashu(b))
    }
}

fn divide_digits<'h>(
    heap: &'h Heap,
    negative: bool,
    a: &[u64],
    b: &[u64],
    part: Part,
) -> Outcome<'h> {
    let recursive = b.len().min(a.len().saturating_sub(b.len())) >= RECURSIVE_DIVISION_LENGTH;
    match (b, part) {
        (_, Part::Quotient) if a.len() < b.len() => Ok(Term::small(0)),
        (_, Part::Remainder) if a.len() < b.len() => Ok(heap.big(negative, a)),
        (&[digit], Part::Quotient) => {
            from_digits(heap, negative, a.len(), |out| division::quotient_by_digit(out, a, digit))
        }
        (&[digit], Part::Remainder) => {
            Ok(from_u128(heap, negative, division::remainder_by_digit(a, digit).into()))
        }
        (_, Part::Quotient) if recursive => from_dashu(heap, negative, to_dashu(a) / to_dashu(b)),
        (_, Part::Remainder) if recursive => from_dashu(heap, negative, to_dashu(a) % to_dashu(b)),
        _ => {
            let mut work: SmallVec<[u64; 40]> = smallvec![0; a.len() + 1];
            division::divide(&mut work, a, b);
            let (remainder, quotient) = work.split_at(b.len());
            Ok(heap.big(negative, if part == Part::Quotient { quotient } else { remainder }))
        }
    }
}
