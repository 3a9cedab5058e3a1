//! The layout of terms. A term is one 64-bit word, told apart by its low bits:
//!
//! | Bits   | Meaning |
//! |--------|---------|
//! | `00`   | small integer, 62 bits. Aligned addresses look like these, so the collector skips them |
//! | `01`   | pointer to a list cell: head, tail |
//! | `10`   | pointer to a boxed object: a header word, then its body |
//! | `0011` | atom |
//! | `0111` | other immediate; the low byte says which |
//! | `1011` | header of an object whose body is terms |
//! | `1111` | header of an object whose body is raw words |

pub const PRIMARY_MASK: u64 = 0b11;
pub const SMALL_TAG: u64 = 0b00;
pub const CONS_TAG: u64 = 0b01;
pub const BOXED_TAG: u64 = 0b10;

pub const SMALL_SHIFT: u32 = 2;
pub const SMALL_MIN: i64 = i64::MIN >> SMALL_SHIFT;
pub const SMALL_MAX: i64 = i64::MAX >> SMALL_SHIFT;

pub const SECONDARY_MASK: u64 = 0xF;
pub const ATOM_TAG: u64 = 0b0011;
pub const ATOM_SHIFT: u32 = 4;
pub const TERM_HEADER_TAG: u64 = 0b1011;
pub const RAW_HEADER_TAG: u64 = 0b1111;

pub const NIL: u64 = 0x07;
/// Low byte of a local pid. The 56 bits above it are the runtime's.
pub const PID_TAG: u64 = 0x17;
/// Low byte of a local port. The 56 bits above it are the runtime's.
pub const PORT_TAG: u64 = 0x27;
/// Not a term: "no value", "failed", or the head of a list cell that has moved.
pub const NONE: u64 = 0x37;

#[inline]
pub const fn small(value: i64) -> u64 {
    (value << SMALL_SHIFT) as u64
}

#[inline]
pub const fn fits_small(value: i64) -> bool {
    SMALL_MIN <= value && value <= SMALL_MAX
}

#[inline]
pub const fn atom(number: u32) -> u64 {
    (number as u64) << ATOM_SHIFT | ATOM_TAG
}

/// A header holds the kind in bits 0..8, the number of body words in bits 8..32, and whatever the
/// kind wants in bits 32..64.
#[inline]
pub const fn header(kind: u8, words: usize, extra: u32) -> u64 {
    (extra as u64) << EXTRA_SHIFT | (words as u64) << WORDS_SHIFT | kind as u64
}

pub const WORDS_SHIFT: u32 = 8;
pub const EXTRA_SHIFT: u32 = 32;
pub const MAX_BODY_WORDS: usize = (1 << 24) - 1;

/// Kinds of boxed object, each with its body. Word 0 is the header.
pub mod kind {
    /// The elements. Extra is 0.
    pub const TUPLE: u8 = 0x0B;
    /// A tuple of the keys, then one value for each. Up to [`super::FLAT_MAP_LIMIT`] keys, in the
    /// order of map keys, with atoms compared by their text. Extra is 0.
    pub const FLAT_MAP: u8 = 0x1B;
    /// The number of keys as a small integer, then what `beamc-term` needs.
    pub const HASH_MAP: u8 = 0x3B;
    /// An inner node of a large map. Not a term by itself.
    pub const MAP_NODE: u8 = 0x2B;
    /// The address of an [`crate::image::Entry`], then the captured values.
    /// Extra is the arity, plus [`super::FUN_EXTERNAL`].
    pub const FUN: u8 = 0x4B;
    /// A native record: see [`crate::record`]. Extra is 0.
    pub const RECORD: u8 = 0x5B;

    /// The IEEE 754 bits. Always finite.
    pub const FLOAT: u8 = 0x0F;
    /// The magnitude in 64-bit digits, least significant first. Extra is 1 if negative.
    /// Never holds a value that fits a small integer.
    pub const BIG: u8 = 0x1F;
    pub const EXTERNAL_PID: u8 = 0x2F;
    pub const EXTERNAL_PORT: u8 = 0x3F;
    /// A unique number, then the pid or port that it is an alias of, or 0.
    pub const REFERENCE: u8 = 0x4F;
    /// A reference that keeps a Rust value alive.
    pub const RESOURCE: u8 = 0x5F;
    pub const EXTERNAL_REFERENCE: u8 = 0x6F;
    /// The size in bits, then the bytes.
    pub const HEAP_BITS: u8 = 0x8F;
    /// Part of a `HEAP_BITS` or a `BUFFER`: see [`crate::bits`].
    pub const SLICE: u8 = 0x9F;
    /// Keeps shared bytes outside the heap alive. Not a term by itself.
    pub const BUFFER: u8 = 0xAF;

    /// Kinds that one masked comparison recognises: `kind & mask == value`.
    #[derive(Clone, Copy)]
    pub struct Family {
        pub mask: u8,
        pub value: u8,
    }

    impl Family {
        pub const MAPS: Family = Family { mask: 0xDF, value: FLAT_MAP };
        pub const NUMBERS: Family = Family { mask: 0xEF, value: FLOAT };
        pub const REFERENCES: Family = Family { mask: 0xCF, value: REFERENCE };
        pub const BITSTRINGS: Family = Family { mask: 0xEF, value: HEAP_BITS };

        #[inline]
        pub const fn only(kind: u8) -> Family {
            Family { mask: 0xFF, value: kind }
        }

        #[inline]
        pub const fn contains(self, kind: u8) -> bool {
            kind & self.mask == self.value
        }
    }
}

pub const FLAT_MAP_LIMIT: usize = 32;

/// In the extra field of a fun whose entry is an export.
pub const FUN_EXTERNAL: u32 = 1 << 8;
/// Selects the kind and arity in the header of a fun.
pub const FUN_ARITY_MASK: u64 = header(0xFF, 0, 0xFF);
