//! Taking apart the requests that OTP sends to drivers. Numbers are big-endian.

use beamc_sys::errno::{Errno, Result};

/// Running out of bytes is `einval`.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or(Errno::INVAL)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| Errno::INVAL)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Bytes that follow their count, given in one byte.
    pub fn short_string(&mut self) -> Result<&'a [u8]> {
        let count = self.u8()?;
        self.bytes(count.into())
    }

    /// Bytes that follow their count, given in four bytes.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let count = self.u32()?;
        self.bytes(count as usize)
    }
}
