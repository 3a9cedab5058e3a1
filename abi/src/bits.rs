//! The layout of bitstrings, and how compiled code describes one to build.
//!
//! A *bit address* is a byte address times eight plus a bit number, counted from the most
//! significant bit. Eight bytes may be read, but not written, from any byte of a bitstring.

/// Word of a `HEAP_BITS` that holds its size in bits.
pub const HEAP_SIZE: usize = 1;
/// Word of a `HEAP_BITS` at which its bytes start.
pub const HEAP_DATA: usize = 2;
/// A new bitstring of up to this many bytes lives on the heap.
pub const HEAP_LIMIT_BYTES: usize = 64;

/// Word of a `SLICE` that holds the bit address of its first bit.
pub const SLICE_START: usize = 1;
/// Word of a `SLICE` that holds the bit address after its last bit.
pub const SLICE_END: usize = 2;
/// Word of a `SLICE` that holds the `HEAP_BITS` or `BUFFER` term with the bytes. When a
/// `HEAP_BITS` moves, the collector shifts the slice's addresses with it.
pub const SLICE_OWNER: usize = 3;
/// Word of an appendable `SLICE` that holds the bit address up to which it may grow in place.
/// Only one slice of an owner has this right: an append hands it on by storing 0 here.
pub const SLICE_LIMIT: usize = 4;

use crate::term::{header, kind::SLICE};

pub const SLICE_HEADER: u64 = header(SLICE, 3, 0);
/// A match context: a slice whose start moves as it is matched. A saved position is the number of
/// bits that remain, as a small integer, so it survives a collection.
pub const CONTEXT_HEADER: u64 = header(SLICE, 3, 1);
/// A slice that stands for a NIF's resource, so it stays a slice however small it is.
pub const FOREIGN_HEADER: u64 = header(SLICE, 3, 2);
/// A slice with a limit. It starts on a byte boundary, and eight bytes may be written from any
/// byte between its end and its limit.
pub const APPENDABLE_HEADER: u64 = header(SLICE, 4, 0);

pub const FLAG_LITTLE: u64 = 1;
pub const FLAG_SIGNED: u64 = 2;

/// What one segment of a bitstring under construction holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum SegmentKind {
    Integer,
    Float,
    /// The first bits of a bitstring.
    Binary,
    WholeBinary,
    Utf8,
    Utf16,
    Utf32,
    /// A whole binary that the result may extend in place. Only ever first.
    Append,
    /// As `Append`, where nothing else refers to the binary.
    PrivateAppend,
}

/// The fixed part of a segment. A construction is passed as three terms for each segment: this as
/// a small integer, the value, and the size (`undefined` where the kind has none).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Segment {
    pub kind: SegmentKind,
    pub little: bool,
    pub unit: u16,
    /// The segment's position in the source, for error reports.
    pub number: u32,
}

impl Segment {
    pub const fn pack(self) -> i64 {
        self.kind as i64
            | (self.little as i64) << 4
            | (self.unit as i64) << 5
            | (self.number as i64) << 21
    }

    #[inline]
    pub const fn unpack(packed: i64) -> Segment {
        use SegmentKind::*;
        let kinds =
            [Integer, Float, Binary, WholeBinary, Utf8, Utf16, Utf32, Append, PrivateAppend];
        Segment {
            kind: kinds[packed as usize & 15],
            little: packed & 16 != 0,
            unit: (packed >> 5) as u16,
            number: (packed >> 21) as u32,
        }
    }
}
