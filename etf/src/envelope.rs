//! What surrounds a term: the version byte and optional compression.

use std::borrow::Cow;
use std::io::{Read, Write};

use flate2::bufread::ZlibDecoder;
use flate2::{Compression, write::ZlibEncoder};

use crate::{Error, Reader, tag};

/// The version byte, the compression tag and the uncompressed size.
const COMPRESSED_HEADER_LEN: usize = 6;

/// An encoded term, as `term_to_binary` returns it, made ready for reading.
pub struct Envelope<'a> {
    body: Cow<'a, [u8]>,
    /// The length of the whole input, or of its compressed term.
    extent: usize,
}

impl<'a> Envelope<'a> {
    /// Checks the version byte, and inflates the term if it is compressed.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        match bytes {
            [tag::VERSION, tag::COMPRESSED, rest @ ..] => Self::inflate(rest),
            [tag::VERSION, body @ ..] => {
                Ok(Envelope { body: Cow::Borrowed(body), extent: bytes.len() })
            }
            [other, ..] => Err(Error::BadVersion(*other)),
            [] => Err(Error::Truncated),
        }
    }

    fn inflate(bytes: &[u8]) -> Result<Self, Error> {
        let (size, stream) = bytes.split_first_chunk().ok_or(Error::Truncated)?;
        let size = u64::from(u32::from_be_bytes(*size));
        let mut decoder = ZlibDecoder::new(stream);
        // The buffer grows with the real output, whatever size is claimed.
        let mut body = Vec::new();
        match decoder.by_ref().take(size + 1).read_to_end(&mut body) {
            Ok(len) if len as u64 == size => Ok(Envelope {
                body: Cow::Owned(body),
                extent: COMPRESSED_HEADER_LEN + decoder.total_in() as usize,
            }),
            _ => Err(Error::Invalid("compressed term")),
        }
    }

    /// The uncompressed bytes from the term's tag on.
    #[inline]
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    #[inline]
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.body)
    }

    /// Whether [`body`](Self::body) is an inflated copy rather than part of the input.
    pub fn was_compressed(&self) -> bool {
        matches!(self.body, Cow::Owned(_))
    }

    /// How many bytes of the input the term took, given the reader that has read it.
    pub fn used(&self, finished: &Reader<'_>) -> usize {
        if self.was_compressed() { self.extent } else { self.extent - finished.rest().len() }
    }
}

/// Compresses an encoded term (version byte included) at `level` 1 to 9. As on BEAM, the result is
/// `None` when that would not make it smaller.
pub fn compress(encoded: &[u8], level: u32) -> Option<Vec<u8>> {
    let body = encoded.get(1..)?;
    let mut header = vec![tag::VERSION, tag::COMPRESSED];
    header.extend(u32::try_from(body.len()).ok()?.to_be_bytes());
    let mut encoder = ZlibEncoder::new(header, Compression::new(level));
    encoder.write_all(body).ok()?;
    encoder.finish().ok().filter(|compressed| compressed.len() <= encoded.len())
}
