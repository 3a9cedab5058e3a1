//! Integers to and from text, in radixes from 2 to 36.

use dashu_int::UBig;

use super::dashu::{from_dashu, to_dashu};
use super::storage::{MAX_DIGITS, from_u128};
use super::{Integer, NumberError, Outcome};
use crate::Heap;

/// Lends the text of `value`, with capital letters for the digits above 9.
#[inline]
pub fn with_integer_text<R>(value: Integer<'_>, radix: u32, read: impl FnOnce(&[u8]) -> R) -> R {
    let negative = value.is_negative();
    match *value.digits() {
        [] => read(b"0"),
        [digit] if radix == 10 && (digit as i64) > 0 => {
            let signed = if negative { -(digit as i64) } else { digit as i64 };
            read(itoa::Buffer::new().format(signed).as_bytes())
        }
        [digit] => read(digit_text(negative, digit, radix.into(), &mut [b'-'; 65])),
        _ => read(long_text(value, radix).as_bytes()),
    }
}

fn digit_text(negative: bool, mut rest: u64, radix: u64, buffer: &mut [u8; 65]) -> &[u8] {
    let mut start = buffer.len();
    while rest != 0 {
        let digit;
        (rest, digit) =
            if radix == 16 { (rest / 16, rest % 16) } else { (rest / radix, rest % radix) };
        start -= 1;
        buffer[start] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[digit as usize];
    }
    &buffer[start - usize::from(negative)..]
}

fn long_text(value: Integer<'_>, radix: u32) -> String {
    let sign = if value.is_negative() { "-" } else { "" };
    let mut text = format!("{sign}{}", to_dashu(value.digits()).in_radix(radix as _));
    text.make_ascii_uppercase();
    text
}

#[inline]
pub fn digit_value(byte: u8, radix: u32) -> Option<u32> {
    char::from(byte).to_digit(radix)
}

/// Reads an optional sign and then digits, with nothing after them.
#[inline]
pub fn parse_integer<'h>(heap: &'h Heap, text: &[u8], radix: u32) -> Outcome<'h> {
    let (negative, text) = match text {
        [] | [b'-' | b'+'] => return Err(NumberError::Invalid),
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    };
    let mut magnitude = 0u64;
    for &byte in text {
        let digit = digit_value(byte, radix).ok_or(NumberError::Invalid)?;
        match magnitude.checked_mul(radix.into()).and_then(|sum| sum.checked_add(digit.into())) {
            Some(sum) => magnitude = sum,
            None => return parse_long(heap, negative, text, radix),
        }
    }
    Ok(from_u128(heap, negative, magnitude.into()))
}

fn parse_long<'h>(heap: &'h Heap, negative: bool, text: &[u8], radix: u32) -> Outcome<'h> {
    let text = str::from_utf8(text).map_err(|_| NumberError::Invalid)?.trim_start_matches('0');
    if (text.len() - 1) as f64 * f64::from(radix).log2() > (MAX_DIGITS * 64) as f64 {
        return Err(NumberError::TooLarge);
    }
    // dashu also accepts underscores.
    if !text.bytes().all(|byte| digit_value(byte, radix).is_some()) {
        return Err(NumberError::Invalid);
    }
    from_dashu(heap, negative, UBig::from_str_radix(text, radix).map_err(|_| NumberError::Invalid)?)
}
