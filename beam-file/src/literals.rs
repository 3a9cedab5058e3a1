//! The literal table, still in the external term format.

use std::io::Read;
use std::ops::Range;

use flate2::bufread::ZlibDecoder;

use crate::container::MOST_INFLATED_BYTES;
use crate::cursor::Cursor;
use crate::error::Problem;

#[derive(Clone, Debug, Default)]
pub(crate) struct EncodedLiterals {
    bytes: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl EncodedLiterals {
    pub fn read(chunk: &mut Cursor<'_>) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        // A size of zero means that the table is not compressed.
        match chunk.u32()? {
            0 => bytes.extend_from_slice(chunk.0),
            size => {
                ZlibDecoder::new(chunk.0)
                    .take(MOST_INFLATED_BYTES.min(size.into()))
                    .read_to_end(&mut bytes)
                    .map_err(|_| "bad compressed data")?;
            }
        }
        let ranges = Cursor(&bytes).table(|entry| {
            let len = entry.u32()? as usize;
            let start = bytes.len() - entry.0.len();
            entry.take(len)?;
            Ok(start..start + len)
        })?;
        Ok(EncodedLiterals { bytes, ranges })
    }

    pub fn push(&mut self, encoded: &[u8]) {
        self.ranges.push(self.bytes.len()..self.bytes.len() + encoded.len());
        self.bytes.extend_from_slice(encoded);
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.ranges[index].clone()]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ranges.len()).map(|index| self.get(index))
    }
}
