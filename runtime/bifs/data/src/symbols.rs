//! The border with C and with generated code, which names bits by their addresses.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use beamc_abi::bits::FLAG_LITTLE;
use beamc_term::bit_syntax::UtfForm;
use beamc_term::{Bits, Term, number};
use beamc_vm::FromTerm;

/// What Rust's library lacks or works out by other formulas, and what depends on the C library.
pub mod libm {
    unsafe extern "C" {
        pub safe fn acosh(x: f64) -> f64;
        pub safe fn asinh(x: f64) -> f64;
        pub safe fn atanh(x: f64) -> f64;
        #[cfg(target_env = "musl")]
        pub safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    }

    #[cfg(target_env = "musl")]
    pub use crate::math_on_musl::*;

    #[cfg(not(target_env = "musl"))]
    unsafe extern "C" {
        pub safe fn acos(x: f64) -> f64;
        pub safe fn asin(x: f64) -> f64;
        pub safe fn atan(x: f64) -> f64;
        pub safe fn atan2(y: f64, x: f64) -> f64;
        pub safe fn cos(x: f64) -> f64;
        pub safe fn cosh(x: f64) -> f64;
        pub safe fn erf(x: f64) -> f64;
        pub safe fn erfc(x: f64) -> f64;
        pub safe fn log10(x: f64) -> f64;
        pub safe fn sin(x: f64) -> f64;
        pub safe fn sinh(x: f64) -> f64;
        pub safe fn tan(x: f64) -> f64;
        pub safe fn tanh(x: f64) -> f64;
    }
}

#[unsafe(no_mangle)]
extern "C" fn beamc_to_float(term: Term<'_>) -> f64 {
    number::to_float(term).unwrap_or(f64::INFINITY)
}

/// # Safety
/// Both runs are inside live bitstrings.
#[unsafe(no_mangle)]
unsafe extern "C" fn beamc_bits_equal(a: u64, b: u64, bits: u64) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { Bits::from_addresses(a, a + bits) == Bits::from_addresses(b, b + bits) }.into()
}

/// # Safety
/// The addresses are inside a live bitstring.
#[unsafe(no_mangle)]
unsafe extern "C" fn beamc_decode_utf(start: u64, end: u64, form: u64, flags: u64) -> u64 {
    let form = match form {
        8 => UtfForm::Utf8,
        16 => UtfForm::Utf16,
        _ => UtfForm::Utf32,
    };
    // SAFETY: as the caller promises.
    let bits = unsafe { Bits::from_addresses(start, end) };
    let decoded = bits.character(form, flags & FLAG_LITTLE != 0);
    decoded.map_or(0, |(character, used)| u64::from(character) << 8 | used as u64)
}

/// A parameter that only instruction natives may have: a position in a bitstring being matched.
pub struct BitAddress<'p>(u64, PhantomData<Bits<'p>>);

impl<'p> FromTerm<'p> for BitAddress<'p> {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        Some(BitAddress(term.as_small()? as u64, PhantomData))
    }
}

impl<'p> BitAddress<'p> {
    /// `count` is the instruction's own operand.
    #[inline]
    pub fn bits(self, count: u64) -> Bits<'p> {
        // SAFETY: generated code has checked that so many bits remain, and nothing moves in `'p`.
        unsafe { Bits::from_addresses(self.0, self.0 + count) }
    }
}
