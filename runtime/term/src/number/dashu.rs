//! Magnitudes to and from dashu's, whose words are as wide as an address.

use dashu_int::UBig;

use super::storage::MAX_DIGITS;
use super::{NumberError, Outcome};
use crate::Heap;

#[cfg(target_pointer_width = "64")]
pub fn to_dashu(digits: &[u64]) -> UBig {
    UBig::from_words(digits)
}

#[cfg(target_pointer_width = "32")]
pub fn to_dashu(digits: &[u64]) -> UBig {
    let halves = digits.iter().flat_map(|&digit| [digit as u32, (digit >> 32) as u32]);
    UBig::from_words(&Vec::from_iter(halves))
}

pub fn from_dashu(heap: &Heap, negative: bool, magnitude: UBig) -> Outcome<'_> {
    let digits = magnitude.as_words();
    #[cfg(target_pointer_width = "32")]
    let digits =
        &Vec::from_iter(digits.chunks(2).map(|halves| {
            halves.iter().rfold(0, |digit: u64, &half| digit << 32 | u64::from(half))
        }));
    if digits.len() > MAX_DIGITS {
        return Err(NumberError::TooLarge);
    }
    Ok(heap.big(negative, digits))
}
