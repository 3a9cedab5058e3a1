//! `<<Segment, ...>>`. One pass checks and measures the segments, and a second writes them.

use beamc_abi::bits::{Segment, SegmentKind};
use smallvec::SmallVec;

use super::Writer;
use crate::number::{self, Integer};
use crate::{Atom, Bits, Heap, Term, atom};

impl Bits<'_> {
    /// No bitstring has this many bits, which is more than an address space holds.
    pub const TOO_MANY: usize = 1 << 52;
}

/// What is wrong with a segment, as `erl_erts_errors:format_bs_fail/2` knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Type,
    Size,
    /// The size is beyond the system's limit.
    HugeSize,
    Unit,
    Short,
    /// No float has this size.
    Invalid,
    /// The integer is too large for a float.
    NoFloat,
}

#[derive(Clone, Copy, Debug)]
pub struct BuildError<'h> {
    pub segment: Segment,
    pub problem: Problem,
    pub value: Term<'h>,
}

impl<'h> BuildError<'h> {
    /// `badarg` or `system_limit`.
    pub fn reason(&self) -> Atom {
        if self.problem == Problem::HugeSize { atom!("system_limit") } else { atom!("badarg") }
    }

    /// The `cause` in the exception's `error_info`.
    pub fn cause(&self, heap: &'h Heap) -> Term<'h> {
        let kind = match self.segment.kind {
            SegmentKind::Integer => atom!("integer"),
            SegmentKind::Float => atom!("float"),
            SegmentKind::Utf8 => atom!("utf8"),
            SegmentKind::Utf16 => atom!("utf16"),
            SegmentKind::Utf32 => atom!("utf32"),
            SegmentKind::Binary | SegmentKind::Append | SegmentKind::PrivateAppend => {
                atom!("binary")
            }
        };
        let problem = match self.problem {
            Problem::Type => atom!("type"),
            Problem::Size | Problem::HugeSize => atom!("size"),
            Problem::Unit => atom!("unit"),
            Problem::Short => atom!("short"),
            Problem::Invalid => atom!("invalid"),
            Problem::NoFloat => atom!("no_float"),
        };
        heap.make((self.segment.number, kind, problem, self.value))
    }
}

/// A segment with its operands.
#[derive(Clone, Copy)]
struct Field<'h> {
    segment: Segment,
    value: Term<'h>,
    size: Term<'h>,
}

/// `segments` holds the three terms of each, as [`Segment`] describes.
pub fn build<'h>(heap: &'h Heap, segments: &[[Term<'h>; 3]]) -> Result<Term<'h>, BuildError<'h>> {
    let fields = || segments.iter().map(Field::new);
    let mut total = 0;
    for field in fields() {
        match field.bits().filter(|&bits| field.has_valid_value(bits)) {
            Some(bits) if total + bits < Bits::TOO_MANY => total += bits,
            _ => return Err(first_error(segments)),
        }
    }
    let write =
        |skip| move |writer: &mut Writer| fields().skip(skip).for_each(|field| field.write(writer));
    if let Some(Field { segment, value, .. }) = fields().next().filter(|first| first.is_append())
        && let Some(base) = value.as_bits()
    {
        let private = segment.kind == SegmentKind::PrivateAppend;
        return Ok(match total - base.bit_len() {
            0 => value,
            added => Writer::append(heap, (value, base), private, added, write(1)),
        });
    }
    Ok(Writer::new_bitstring(heap, total, write(0)))
}

/// As on BEAM, every size is looked at before any value, and before a binary to append to.
#[cold]
fn first_error<'h>(segments: &[[Term<'h>; 3]]) -> BuildError<'h> {
    let fields = || segments.iter().map(Field::new);
    let mut total = 0;
    let bad_size = fields().find_map(|field| {
        total += field.bits().unwrap_or(if field.is_append() { 0 } else { Bits::TOO_MANY });
        (total >= Bits::TOO_MANY).then(|| field.size_error())
    });
    let bad_value = || {
        fields().find_map(|field| match field.bits() {
            Some(bits) => (!field.has_valid_value(bits)).then(|| field.value_error(bits)),
            None => Some(field.size_error()),
        })
    };
    bad_size.or_else(bad_value).expect("a segment failed its check")
}

impl<'h> Field<'h> {
    #[inline(always)]
    fn new(&[segment, value, size]: &[Term<'h>; 3]) -> Field<'h> {
        Field { segment: Segment::unpack(segment.as_small().unwrap_or(0)), value, size }
    }

    #[inline(always)]
    fn is_append(self) -> bool {
        matches!(self.segment.kind, SegmentKind::Append | SegmentKind::PrivateAppend)
    }

    #[inline(always)]
    fn is_whole_binary(self) -> bool {
        self.is_append() || self.segment.kind == SegmentKind::Binary && self.size == atom!("all")
    }

    #[inline(always)]
    fn character(self) -> Option<char> {
        char::from_u32(self.value.as_small()?.try_into().ok()?)
    }

    /// The size, which is less than [`Bits::TOO_MANY`].
    #[inline(always)]
    fn bits(self) -> Option<usize> {
        match self.segment.kind {
            _ if self.is_whole_binary() => Some(self.value.as_bits()?.bit_len()),
            SegmentKind::Utf8 => Some(self.character()?.len_utf8() * 8),
            SegmentKind::Utf16 => Some(self.character().map_or(0, |code| code.len_utf16() * 16)),
            SegmentKind::Utf32 => Some(32),
            _ => (self.size.as_small()? as usize)
                .checked_mul(self.segment.unit.into())
                .filter(|&bits| bits < Bits::TOO_MANY),
        }
    }

    #[inline(always)]
    fn has_valid_value(self, bits: usize) -> bool {
        match self.segment.kind {
            _ if self.is_whole_binary() => match self.segment.unit {
                0 | 1 => true,
                8 => bits.is_multiple_of(8),
                unit => bits.is_multiple_of(unit.into()),
            },
            SegmentKind::Integer => self.value.is_integer(),
            SegmentKind::Float => {
                matches!(bits, 16 | 32 | 64) && number::to_float(self.value).is_some()
            }
            SegmentKind::Utf8 | SegmentKind::Utf16 | SegmentKind::Utf32 => {
                self.character().is_some()
            }
            _ => self.value.as_bits().is_some_and(|value| value.bit_len() >= bits),
        }
    }

    fn size_error(self) -> BuildError<'h> {
        let (problem, value) = match Integer::of(self.size) {
            _ if self.is_whole_binary() || self.segment.kind == SegmentKind::Utf8 => {
                (Problem::Type, self.value)
            }
            Some(size) if !size.is_negative() => (Problem::HugeSize, self.size),
            _ => (Problem::Size, self.size),
        };
        BuildError { segment: self.segment, problem, value }
    }

    fn value_error(self, bits: usize) -> BuildError<'h> {
        let (problem, value) = match self.segment.kind {
            _ if self.is_whole_binary() => (Problem::Unit, self.value),
            SegmentKind::Binary if self.value.as_bits().is_some() => (Problem::Short, self.value),
            SegmentKind::Float if !matches!(bits, 16 | 32 | 64) => {
                (Problem::Invalid, Term::small(bits as i64))
            }
            SegmentKind::Float if self.value.is_integer() => (Problem::NoFloat, self.value),
            _ => (Problem::Type, self.value),
        };
        BuildError { segment: self.segment, problem, value }
    }

    /// The field has passed its checks.
    #[inline(always)]
    fn write(self, writer: &mut Writer) {
        self.try_write(writer).expect("the segment was checked");
    }

    #[inline(always)]
    fn try_write(self, writer: &mut Writer) -> Option<()> {
        let (bits, little) = (self.bits()?, self.segment.little);
        match self.segment.kind {
            SegmentKind::Integer => match (self.value.as_small(), bits) {
                (_, 0) => {}
                (Some(value), ..=64) => writer.field(value as u64, bits, little),
                _ => write_long_integer(writer, Integer::of(self.value)?, bits, little),
            },
            SegmentKind::Float => {
                let value = number::to_float(self.value)?;
                let pattern = match bits {
                    16 => half::f16::from_f64(value).to_bits().into(),
                    32 => (value as f32).to_bits().into(),
                    _ => value.to_bits(),
                };
                writer.field(pattern, bits, little);
            }
            SegmentKind::Utf8 => {
                let mut bytes = [0; 4];
                self.character()?.encode_utf8(&mut bytes);
                writer.word((u32::from_be_bytes(bytes) >> (32 - bits)).into(), bits);
            }
            SegmentKind::Utf16 => {
                for &mut unit in self.character()?.encode_utf16(&mut [0; 2]) {
                    writer.field(unit.into(), 16, little);
                }
            }
            SegmentKind::Utf32 => writer.field(self.character()?.into(), 32, little),
            SegmentKind::Binary | SegmentKind::Append | SegmentKind::PrivateAppend => {
                writer.bits(self.value.as_bits()?.part(0, bits)?);
            }
        }
        Some(())
    }
}

fn write_long_integer(writer: &mut Writer, value: Integer<'_>, bits: usize, little: bool) {
    let length = bits.div_ceil(64);
    // One digit beyond the magnitude shows the sign, which all further digits repeat.
    let known = length.min(value.digits().len() + 1);
    let digits: SmallVec<[u64; 8]> = value.twos_complement().take(known).collect();
    for step in 0..length {
        let index = if little { step } else { length - 1 - step };
        writer.field(digits[index.min(known - 1)], (bits - index * 64).min(64), little);
    }
}
