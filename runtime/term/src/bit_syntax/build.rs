//! `<<Segment, ...>>`. Checking segments, writing them, and saying what is wrong with them.

use beamc_abi::bits::{Segment, SegmentKind};
use smallvec::SmallVec;

use super::writer::{Base, Draft, Writer};
use crate::number::{self, Integer};
use crate::{Atom, Bits, Heap, Term, atom, saturating_usize};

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
            SegmentKind::Binary
            | SegmentKind::WholeBinary
            | SegmentKind::Append
            | SegmentKind::PrivateAppend => {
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

/// What a segment that has passed its checks adds.
#[derive(Clone, Copy)]
enum Piece<'h> {
    /// From 1 to 64 bits.
    Word {
        value: u64,
        count: usize,
        little: bool,
    },
    Integer {
        value: Integer<'h>,
        count: usize,
        little: bool,
    },
    Bits(Bits<'h>),
}

impl Piece<'_> {
    #[inline(always)]
    fn bit_len(self) -> usize {
        match self {
            Piece::Word { count, .. } | Piece::Integer { count, .. } => count,
            Piece::Bits(bits) => bits.bit_len(),
        }
    }

    /// `None` if there is no room.
    #[inline(always)]
    fn write(self, writer: &mut Writer) -> Option<()> {
        (self.bit_len() <= writer.room()).then_some(())?;
        match self {
            Piece::Word { value, count, little } => writer.field(value, count, little),
            Piece::Integer { value, count, little } => {
                writer.apart(|writer| write_long_integer(writer, value, count, little));
            }
            Piece::Bits(bits) => writer.bits(bits),
        }
        Some(())
    }
}

/// `segments` holds the three terms of each, as [`Segment`] describes.
#[inline]
pub fn build<'h>(heap: &'h Heap, segments: &[[Term<'h>; 3]]) -> Result<Term<'h>, BuildError<'h>> {
    try_build(heap, segments).ok_or_else(|| first_error(segments))
}

/// Writes into the room that is at hand, and measures the segments only if that runs out.
fn try_build<'h>(heap: &'h Heap, segments: &[[Term<'h>; 3]]) -> Option<Term<'h>> {
    let (base, added) = match segments.first().map(Field::new) {
        Some(first) if first.is_append() => {
            let private = first.segment.kind == SegmentKind::PrivateAppend;
            (Some(Base { term: first.value, bits: first.whole_binary()?, private }), &segments[1..])
        }
        _ => (None, segments),
    };
    let mut draft = Draft::at_hand(heap, base);
    loop {
        if let Some(mut draft) = draft {
            let mut fields = added.iter();
            loop {
                let Some(field) = fields.next() else { return Some(draft.finish()) };
                if Field::new(field).piece()?.write(&mut draft.writer).is_none() {
                    break;
                }
            }
        }
        draft = match (measure(base, added)?, base) {
            (0, Some(base)) => return Some(base.term),
            (bits, _) => Some(Draft::with_room(heap, base, bits)),
        };
    }
}

/// The bits that the segments add to the base.
#[inline(never)]
fn measure(base: Option<Base<'_>>, segments: &[[Term<'_>; 3]]) -> Option<usize> {
    let room = Bits::TOO_MANY - base.map_or(0, |base| base.bits.bit_len());
    segments.iter().try_fold(0, |total: usize, field| {
        total.checked_add(Field::new(field).piece()?.bit_len()).filter(|&total| total < room)
    })
}

/// As on BEAM, every size is looked at before any value, and before a binary to append to.
#[cold]
fn first_error<'h>(segments: &[[Term<'h>; 3]]) -> BuildError<'h> {
    let fields = || segments.iter().map(Field::new);
    let mut total = 0_usize;
    let bad_size = fields().find_map(|field| {
        let bits = field.bits().unwrap_or(if field.is_append() { 0 } else { Bits::TOO_MANY });
        total = total.saturating_add(bits);
        (total >= Bits::TOO_MANY).then(|| field.size_error())
    });
    let bad_value = || {
        fields().find_map(|field| match field.bits() {
            Some(bits) => field.piece().is_none().then(|| field.value_error(bits)),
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
        self.is_append() || self.segment.kind == SegmentKind::WholeBinary
    }

    #[inline(always)]
    fn character(self) -> Option<char> {
        char::from_u32(self.value.as_small()?.try_into().ok()?)
    }

    #[inline(always)]
    fn whole_binary(self) -> Option<Bits<'h>> {
        self.value.as_bits().filter(|bits| match self.segment.unit {
            8 => bits.is_binary(),
            0 | 1 => true,
            unit => bits.bit_len().is_multiple_of(unit.into()),
        })
    }

    /// The size times the unit.
    #[inline(always)]
    fn stated_bits(self) -> Option<usize> {
        let bits =
            saturating_usize(self.size.as_small()? as u64).checked_mul(self.segment.unit.into());
        bits.filter(|&bits| bits < Bits::TOO_MANY)
    }

    #[inline(always)]
    fn piece(self) -> Option<Piece<'h>> {
        let little = self.segment.little;
        let word = |value, count| Piece::Word { value, count, little };
        Some(match self.segment.kind {
            SegmentKind::Integer => match (self.value.as_small(), self.stated_bits()?) {
                (Some(value), count @ 1..=64) => word(value as u64, count),
                (_, count) => Piece::Integer { value: Integer::of(self.value)?, count, little },
            },
            SegmentKind::Binary => Piece::Bits(self.value.as_bits()?.part(0, self.stated_bits()?)?),
            SegmentKind::WholeBinary | SegmentKind::Append | SegmentKind::PrivateAppend => {
                Piece::Bits(self.whole_binary()?)
            }
            SegmentKind::Float => match (number::to_float(self.value)?, self.stated_bits()?) {
                (value, 64) => word(value.to_bits(), 64),
                (value, 32) => word((value as f32).to_bits().into(), 32),
                (value, 16) => word(half::f16::from_f64(value).to_bits().into(), 16),
                _ => return None,
            },
            SegmentKind::Utf8 => {
                let mut bytes = [0; 4];
                let count = self.character()?.encode_utf8(&mut bytes).len() * 8;
                let value = (u32::from_be_bytes(bytes) >> (32 - count)).into();
                Piece::Word { value, count, little: false }
            }
            SegmentKind::Utf16 => match *self.character()?.encode_utf16(&mut [0; 2]) {
                [first, second] if little => word(u64::from(second) << 16 | u64::from(first), 32),
                [first, second] => word(u64::from(first) << 16 | u64::from(second), 32),
                ref units => word(units[0].into(), 16),
            },
            SegmentKind::Utf32 => word(self.character()?.into(), 32),
        })
    }

    /// What the segment counts for before its value is looked at. `None` if that cannot be told.
    fn bits(self) -> Option<usize> {
        match self.segment.kind {
            _ if self.is_whole_binary() => Some(self.value.as_bits()?.bit_len()),
            SegmentKind::Utf8 => Some(self.piece()?.bit_len()),
            SegmentKind::Utf16 | SegmentKind::Utf32 => Some(32),
            _ => self.stated_bits(),
        }
    }

    fn size_error(self) -> BuildError<'h> {
        let (problem, value) = match Integer::of(self.size) {
            // The segment is sound, and one too many.
            _ if self.bits().is_some() => (Problem::HugeSize, self.size),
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
