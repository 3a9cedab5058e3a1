//! Reads big-endian fields and the compact tagged numbers that chunks are made of.

use crate::error::Problem;

const TRUNCATED: Problem = "unexpected end of data";

/// The low three bits of a compact number.
pub mod tag {
    pub const UNSIGNED: u8 = 0;
    pub const INTEGER: u8 = 1;
    pub const ATOM: u8 = 2;
    pub const X: u8 = 3;
    pub const Y: u8 = 4;
    pub const LABEL: u8 = 5;
    pub const CHARACTER: u8 = 6;
    pub const EXTENDED: u8 = 7;
}

#[derive(Clone, Copy)]
pub enum Number<'a> {
    Word(i64),
    /// More than eight bytes of big-endian two's complement.
    Wide(&'a [u8]),
}

impl Number<'_> {
    /// Saturates: sizes too large for any real bitstring are legal in patterns.
    #[inline]
    pub fn unsigned(self) -> Result<u64, Problem> {
        match self {
            Number::Word(value) => value.try_into().map_err(|_| "a negative number"),
            Number::Wide([0, low @ ..]) if low.len() == 8 => {
                Ok(low.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
            }
            Number::Wide(_) => Ok(u64::MAX),
        }
    }

    #[inline]
    pub fn narrow<T: TryFrom<u64>>(self) -> Result<T, Problem> {
        self.unsigned()?.try_into().map_err(|_| "a number out of range")
    }
}

/// Writes a compact number in its shortest form.
#[inline]
pub fn put_compact(bytes: &mut Vec<u8>, tag: u8, number: u32) {
    match number {
        ..0x10 => bytes.push((number as u8) << 4 | tag),
        0x10..0x800 => bytes.extend([((number >> 8) as u8) << 5 | 0x08 | tag, number as u8]),
        _ => {
            // The highest bit is the sign.
            let length = (number.ilog2() + 1) / 8 + 1;
            bytes.push((length as u8 - 2) << 5 | 0x18 | tag);
            bytes.extend(&u64::from(number).to_be_bytes()[8 - length as usize..]);
        }
    }
}

#[derive(Clone)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Problem> {
        self.0.split_off(..len).ok_or(TRUNCATED)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Problem> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Problem> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, Problem> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Problem> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn text(&mut self, len: usize) -> Result<&'a str, Problem> {
        str::from_utf8(self.take(len)?).map_err(|_| "text that is not UTF-8")
    }

    /// Reads `count` items, each of at least one byte.
    pub fn repeat<T>(
        &mut self,
        count: u32,
        mut item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut items = Vec::with_capacity(self.0.len().min(count as usize));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a count and that many items.
    pub fn table<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let count = self.u32()?;
        self.repeat(count, item)
    }

    #[inline]
    pub fn compact(&mut self) -> Result<(u8, Number<'a>), Problem> {
        let first = self.u8()?;
        let number = if first & 0x08 == 0 {
            Number::Word((first >> 4).into())
        } else if first & 0x10 == 0 {
            Number::Word(i64::from(first >> 5) << 8 | i64::from(self.u8()?))
        } else {
            self.long_number(first >> 5)?
        };
        Ok((first & 7, number))
    }

    fn long_number(&mut self, size_code: u8) -> Result<Number<'a>, Problem> {
        if size_code < 7 {
            let bytes = self.take(usize::from(size_code) + 2)?;
            let sign = i64::from(bytes[0] as i8 >> 7);
            return Ok(Number::Word(
                bytes.iter().fold(sign, |sum, &byte| sum << 8 | i64::from(byte)),
            ));
        }
        // The length is itself a compact number, and refusing a second escape bounds the recursion.
        if self.0.first().is_some_and(|&byte| byte >= 0xf8) {
            return Err("a number out of range");
        }
        let extra: u32 = self.unsigned()?;
        Ok(Number::Wide(self.take((extra as usize).saturating_add(9))?))
    }

    #[inline]
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T, Problem> {
        match self.compact()? {
            (tag::UNSIGNED, number) => number.narrow(),
            _ => Err("an operand that should be a plain number"),
        }
    }
}
