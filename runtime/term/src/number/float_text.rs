//! Floats to and from text, in the forms of `float_to_list/2` and `list_to_float/1`.

use std::fmt::{self, Write};

/// The longest text of a float. BEAM refuses options that would give more.
const CAPACITY: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    /// The fewest digits that read back as the same float.
    Short,
    /// C's `%.*e`.
    Scientific { decimals: usize },
    /// With `compact`, trailing zeros are dropped.
    Fixed { decimals: usize, compact: bool },
}

/// A formatted float.
pub struct FloatText {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl FloatText {
    /// Lends the text of `value`. `None` if it would be too long.
    #[inline]
    pub fn with<R>(value: f64, format: FloatFormat, read: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let magnitude = value.abs();
        let mut shortest = zmij::Buffer::new();
        let shortest =
            if format == FloatFormat::Short { shortest.format_finite(value) } else { "" };
        // Between these bounds, and without zeros to drop, both notations choose plain decimals.
        let is_plain =
            value == 0.0 || (0.001..1e15).contains(&magnitude) && !shortest.ends_with("00.0");
        if format == FloatFormat::Short && is_plain {
            return Some(read(shortest.as_bytes()));
        }
        let mut text = FloatText { bytes: [0; CAPACITY], length: 0 };
        if value.is_sign_negative() {
            text.push(b"-").ok()?;
        }
        match format {
            FloatFormat::Short => text.short(magnitude, shortest.trim_start_matches('-')),
            FloatFormat::Scientific { decimals } => text.scientific(magnitude, decimals),
            FloatFormat::Fixed { decimals, compact } => text.fixed(magnitude, decimals, compact),
        }
        .ok()?;
        Some(read(text.as_bytes()))
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) -> fmt::Result {
        let end = self.length + bytes.len();
        self.bytes.get_mut(self.length..end).ok_or(fmt::Error)?.copy_from_slice(bytes);
        self.length = end;
        Ok(())
    }

    fn zeros(&mut self, count: usize) -> fmt::Result {
        (0..count).try_for_each(|_| self.push(b"0"))
    }

    /// Lays out the digits of `printed` as Erlang does.
    fn short(&mut self, value: f64, printed: &str) -> fmt::Result {
        let (mantissa, exponent) = printed.split_once('e').unwrap_or((printed, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut all = [0; 24];
        let all = &mut all[..whole.len() + fraction.len()];
        all.iter_mut().zip(whole.bytes().chain(fraction.bytes())).for_each(|(out, d)| *out = d);
        let first = all.iter().position(|&digit| digit != b'0').ok_or(fmt::Error)?;
        let last = all.iter().rposition(|&digit| digit != b'0').ok_or(fmt::Error)?;
        let digits = &all[first..=last];
        let count = digits.len() as i32;
        // The number of digits before the decimal point.
        let point =
            exponent.parse::<i32>().map_err(|_| fmt::Error)? + whole.len() as i32 - first as i32;

        let mut exponent = itoa::Buffer::new();
        let exponent = exponent.format(point - 1);
        let scientific_length = count.max(2) + 2 + exponent.len() as i32;
        let plain_length = if point <= 0 { 2 - point + count } else { count.max(point + 1) + 1 };
        // Past 2^53 plain notation would suggest digits that the float does not have.
        if plain_length > scientific_length || value >= (1u64 << 53) as f64 {
            self.push(&[digits[0], b'.'])?;
            self.push(if count == 1 { b"0" } else { &digits[1..] })?;
            self.push(b"e")?;
            self.push(exponent.as_bytes())
        } else if point <= 0 {
            self.push(b"0.")?;
            self.zeros(-point as usize)?;
            self.push(digits)
        } else if point >= count {
            self.push(digits)?;
            self.zeros((point - count) as usize)?;
            self.push(b".0")
        } else {
            self.push(&digits[..point as usize])?;
            self.push(b".")?;
            self.push(&digits[point as usize..])
        }
    }

    fn scientific(&mut self, value: f64, decimals: usize) -> fmt::Result {
        if decimals > CAPACITY {
            return Err(fmt::Error);
        }
        if let Some((digits, exponent)) = rounded_digits(value, decimals) {
            let mut buffer = itoa::Buffer::new();
            let (first, rest) = buffer.format(digits).as_bytes().split_at(1);
            self.push(&[first[0], b'.'])?;
            self.push(rest)?;
            let size = exponent.unsigned_abs() as u8;
            return self.push(&[
                b'e',
                if exponent < 0 { b'-' } else { b'+' },
                b'0' + size / 10,
                b'0' + size % 10,
            ]);
        }
        write!(self, "{value:.decimals$e}")?;
        let mark = self.as_bytes().iter().rposition(|&byte| byte == b'e').ok_or(fmt::Error)?;
        let exponent = str::from_utf8(&self.as_bytes()[mark + 1..]).map_err(|_| fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        self.length = mark;
        write!(self, "e{exponent:+03}")
    }

    fn fixed(&mut self, value: f64, decimals: usize, compact: bool) -> fmt::Result {
        if decimals > CAPACITY {
            return Err(fmt::Error);
        }
        if value > (1u64 << 53) as f64 || decimals > 18 {
            write!(self, "{value:.decimals$}")?;
        } else {
            // In this range BEAM rounds the scaled fraction, half away from zero, and not the exact
            // decimal expansion. The two differ in the last digit.
            let scale = 10u64.pow(decimals as u32);
            let fraction = (value.fract() * scale as f64).round() as u64;
            let (whole, fraction) = (value as u64 + fraction / scale, fraction % scale);
            let mut buffer = itoa::Buffer::new();
            self.push(buffer.format(whole).as_bytes())?;
            if decimals > 0 {
                let digits = buffer.format(fraction);
                self.push(b".")?;
                self.zeros(decimals - digits.len())?;
                self.push(digits.as_bytes())?;
            }
        }
        while compact
            && decimals > 0
            && matches!(self.as_bytes(), [.., before, b'0'] if *before != b'.')
        {
            self.length -= 1;
        }
        Ok(())
    }
}

/// Exactly `decimals + 1` digits, rounded half to even, and the exponent of the first. `None` if
/// 128 bits are too few to work them out, as the general method is many times slower.
fn rounded_digits(value: f64, decimals: usize) -> Option<(u128, i32)> {
    const FRACTION_BITS: i32 = 52;
    let least =
        10u128.checked_pow(decimals as u32).filter(|_| value.is_normal() && decimals > 0)?;
    let mantissa = u128::from(value.to_bits() & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS);
    let binary_exponent = (value.to_bits() >> FRACTION_BITS) as i32 - (f64::MAX_EXP - 1);
    // The decimal exponent is this or one more.
    let estimate = (f64::from(binary_exponent) * std::f64::consts::LOG10_2).floor() as i32;
    (estimate..estimate + 2).find_map(|exponent| {
        let scale = u32::try_from(decimals as i32 - exponent).ok()?;
        let scaled = mantissa.checked_mul(5u128.checked_pow(scale)?)?;
        let digits = match FRACTION_BITS - binary_exponent - scale as i32 {
            dropped @ 1..128 => {
                let (kept, rest) = (scaled >> dropped, scaled << (128 - dropped));
                (kept >= least).then_some(kept + u128::from(rest | kept & 1 > 1 << 127))?
            }
            added => scaled.checked_mul(1u128.checked_shl(u32::try_from(-added).ok()?)?)?,
        };
        (least..least.checked_mul(10)?).contains(&digits).then_some((digits, exponent))
    })
}

impl Write for FloatText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes())
    }
}

/// The length of the float that `text` starts with: digits, a point, digits, and perhaps a sign
/// and an exponent. A comma may stand for the point.
pub fn float_prefix(text: &[u8]) -> Option<usize> {
    let digits = |start: usize| {
        let count = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    };
    let signed =
        |start: usize| digits(start + matches!(text.get(start), Some(b'+' | b'-')) as usize);
    let point = signed(0).filter(|&end| matches!(text.get(end), Some(b'.' | b',')))?;
    let end = digits(point + 1)?;
    match text.get(end) {
        Some(b'e' | b'E') => Some(signed(end + 1).unwrap_or(end)),
        _ => Some(end),
    }
}

/// `None` if `text` is not exactly one float, or if that is too large. As on BEAM, a NUL ends the text.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let (text, [] | [0, ..]) = text.split_at(float_prefix(text)?) else { return None };
    let text = str::from_utf8(text).ok()?;
    let value: f64 = text.parse().or_else(|_| text.replace(',', ".").parse()).ok()?;
    value.is_finite().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::rounded_digits;

    #[test]
    fn rounded_digits_agree_with_the_general_method() {
        let spread = (1..3000u64).map(|n| {
            f64::from_bits(0x3c00 << 48 | n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 6) * 1e9
        });
        let halves = (1..2000).map(|n| f64::from(n) / 16.0);
        let edges = (-12..24).flat_map(|power| [10f64.powi(power), 10f64.powi(power).next_down()]);
        let mut checked = 0;
        for value in spread.chain(halves).chain(edges) {
            for decimals in [1, 2, 6, 15, 20, 37] {
                let Some((digits, exponent)) = rounded_digits(value, decimals) else { continue };
                assert_eq!(
                    format!("{digits}e{exponent}"),
                    format!("{value:.decimals$e}").replace('.', "")
                );
                checked += 1;
            }
        }
        assert!(checked > 10_000);
    }
}
