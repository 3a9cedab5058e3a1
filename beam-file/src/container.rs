//! The IFF container: finds chunks and computes a module's MD5.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use flate2::bufread::GzDecoder;
use md5::{Digest, Md5};

use crate::Error;
use crate::cursor::Cursor;
use crate::error::Problem;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A gzipped file or a literal table that holds more is read as one that was cut short.
pub(crate) const MOST_INFLATED_BYTES: u64 = 512 << 20;
const LAMBDA_ENTRY_LEN: usize = 24;

/// The name of each chunk, and where its contents are.
type Index = Vec<([u8; 4], Range<usize>)>;

pub struct Container<'a> {
    bytes: Cow<'a, [u8]>,
    chunks: Index,
}

impl<'a> Container<'a> {
    /// Accepts a .beam file, gzipped or not.
    pub fn open(file: &'a [u8]) -> Result<Self, Error> {
        let mut bytes = Cow::Borrowed(file);
        if file.starts_with(&GZIP_MAGIC) {
            let mut inflated = Vec::new();
            let mut stream = GzDecoder::new(file).take(MOST_INFLATED_BYTES);
            stream.read_to_end(&mut inflated).map_err(|_| Error::NotBeam)?;
            bytes = Cow::Owned(inflated);
        }
        if !bytes.starts_with(b"FOR1") || bytes.get(8..12) != Some(b"BEAM") {
            return Err(Error::NotBeam);
        }
        let chunks = index(&bytes).map_err(Error::in_chunk("FOR1"))?;
        // OTP 20 replaced this table of Latin-1 atoms.
        if chunks.iter().any(|(name, _)| name == b"Atom") {
            return Err(Error::TooOld { opcode: None });
        }
        Ok(Container { bytes, chunks })
    }

    /// A .beam file of these chunks.
    pub fn write(chunks: impl IntoIterator<Item = ([u8; 4], impl AsRef<[u8]>)>) -> Vec<u8> {
        let mut file = b"FOR1\0\0\0\0BEAM".to_vec();
        for (name, contents) in chunks {
            file.extend(name);
            file.extend((contents.as_ref().len() as u32).to_be_bytes());
            file.extend(contents.as_ref());
            file.resize(file.len().next_multiple_of(4), 0);
        }
        let form_len = file.len() as u32 - 8;
        file[4..8].copy_from_slice(&form_len.to_be_bytes());
        file
    }

    /// The whole file, uncompressed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The contents of the chunk with this four-letter name.
    pub fn chunk(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.chunks().find(|(id, _)| id == name.as_ref()).map(|(_, contents)| contents)
    }

    pub fn chunks(&self) -> impl Iterator<Item = ([u8; 4], &[u8])> {
        self.chunks.iter().map(|(id, range)| (*id, &self.bytes[range.clone()]))
    }

    pub(crate) fn required(&self, name: &'static str) -> Result<&[u8], Error> {
        self.chunk(name).ok_or(Error::MissingChunk(name))
    }

    /// What `Module:module_info(md5)` returns.
    pub fn md5(&self) -> Result<[u8; 16], Error> {
        let mut md5 = Md5::new();
        for name in ["AtU8", "Code", "StrT", "ImpT", "ExpT"] {
            md5.update(self.required(name)?);
        }
        if let Some((count, entries)) =
            self.chunk("FunT").and_then(|table| table.split_at_checked(4))
        {
            md5.update(count);
            // Each entry ends in a field derived from this very digest, which counts as zero.
            for entry in entries.chunks_exact(LAMBDA_ENTRY_LEN) {
                md5.update(&entry[..LAMBDA_ENTRY_LEN - 4]);
                md5.update([0; 4]);
            }
        }
        for name in ["LitT", "Meta", "Recs"] {
            md5.update(self.chunk(name).unwrap_or_default());
        }
        Ok(md5.finalize().into())
    }
}

fn index(bytes: &[u8]) -> Result<Index, Problem> {
    let mut file = Cursor(&bytes[4..]);
    let form_len = file.u32()? as usize;
    let mut form = Cursor(file.take(form_len)?);
    form.take(4)?;
    let mut chunks = Vec::new();
    while !form.0.is_empty() {
        let (id, len) = (form.array()?, form.u32()? as usize);
        let start = 8 + form_len - form.0.len();
        form.take(len)?;
        form.take((len.next_multiple_of(4) - len).min(form.0.len()))?;
        chunks.push((id, start..start + len));
    }
    Ok(chunks)
}
