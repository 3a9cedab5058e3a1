//! iodata: a binary, or a nested list of bytes and binaries whose tails may be binaries.

use std::borrow::Cow;

use beamc_abi::term::SMALL_SHIFT;
use smallvec::SmallVec;

use crate::bit_syntax::Writer;
use crate::{Bits, Heap, Rope, Sink, Term};

/// Receives the pieces of a list in order.
trait Visitor<'h> {
    fn byte(&mut self, byte: u8);

    /// Any bitstring. `None` refuses it.
    fn bits(&mut self, bits: Bits<'h>) -> Option<()>;
}

/// `None` if the term has another shape, or if the visitor refuses a piece.
#[inline(always)]
fn walk<'h>(mut rest: Term<'h>, visitor: &mut impl Visitor<'h>) -> Option<()> {
    let mut tails = SmallVec::<[Term; 32]>::new();
    loop {
        while let Some((head, tail)) = rest.as_cons() {
            rest = tail;
            if let Some(byte) = head.as_byte() {
                visitor.byte(byte);
            } else if head.is_cons() {
                // Most inner lists are plain strings, which need no place on the stack.
                let mut inner = head;
                while let Some((head, tail)) = inner.as_cons()
                    && let Some(byte) = head.as_byte()
                {
                    visitor.byte(byte);
                    inner = tail;
                }
                if !inner.is_nil() {
                    if !tail.is_nil() {
                        tails.push(tail);
                    }
                    rest = inner;
                }
            } else if !head.is_nil() {
                visitor.bits(head.as_bits()?)?;
            }
        }
        if !rest.is_nil() {
            visitor.bits(rest.as_bits()?)?;
        }
        let Some(tail) = tails.pop() else { return Some(()) };
        rest = tail;
    }
}

impl Term<'_> {
    /// An integer from 0 to 255.
    #[inline(always)]
    pub const fn as_byte(self) -> Option<u8> {
        if self.raw() & !(0xFF << SMALL_SHIFT) == 0 {
            Some((self.raw() >> SMALL_SHIFT) as u8)
        } else {
            None
        }
    }
}

#[derive(Default)]
struct Measure {
    /// Shared parts can make this larger than any memory.
    bits: u128,
    /// The elements that are integers.
    bytes: u64,
    has_odd_bits: bool,
}

impl Measure {
    #[inline]
    fn of(list: Term<'_>) -> Option<Measure> {
        let mut measure = Measure::default();
        walk(list, &mut measure).map(|()| measure)
    }

    fn total_bits(&self) -> u128 {
        self.bits + u128::from(self.bytes) * 8
    }
}

impl Visitor<'_> for Measure {
    #[inline(always)]
    fn byte(&mut self, _: u8) {
        self.bytes += 1;
    }

    #[inline(always)]
    fn bits(&mut self, bits: Bits<'_>) -> Option<()> {
        self.bits += bits.bit_len() as u128;
        self.has_odd_bits |= !bits.is_binary();
        Some(())
    }
}

impl<'h> Visitor<'h> for Sink<'_, 'h> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.put([byte]);
    }

    #[inline(always)]
    fn bits(&mut self, bits: Bits<'h>) -> Option<()> {
        Sink::bits(self, bits.is_binary().then_some(bits)?);
        Some(())
    }
}

impl Visitor<'_> for Writer {
    fn byte(&mut self, byte: u8) {
        self.word(byte.into(), 8);
    }

    fn bits(&mut self, bits: Bits<'_>) -> Option<()> {
        Writer::bits(self, bits);
        Some(())
    }
}

/// The number of bytes.
pub fn size(iodata: Term<'_>) -> Option<u128> {
    Some(Measure::of(iodata).filter(|measure| !measure.has_odd_bits)?.total_bits() / 8)
}

/// Whether the term is a list of bytes and bitstrings that come to more than one bitstring holds.
#[cold]
pub fn is_too_large(list: Term<'_>) -> bool {
    Measure::of(list).is_some_and(|measure| measure.total_bits() >= Bits::TOO_MANY as u128)
}

/// The bytes, with large binaries left where they are.
#[inline]
pub fn gather(iodata: Term<'_>) -> Option<Rope<'_>> {
    let mut rope = Rope::default();
    gather_into(iodata, &mut rope)?;
    Some(rope)
}

/// After a failure, `rope` may have gained some of the bytes.
pub fn gather_into<'h>(iodata: Term<'h>, rope: &mut Rope<'h>) -> Option<()> {
    walk(iodata, &mut Sink::new(rope))
}

/// Appends all the bytes.
pub fn append(iodata: Term<'_>, out: &mut Vec<u8>) -> Option<()> {
    let rope = gather(iodata)?;
    out.reserve(rope.len());
    rope.chunks().for_each(|chunk| out.extend_from_slice(chunk.bytes()));
    Some(())
}

/// All the bytes in one run. Those of a lone binary are not copied.
#[inline]
pub fn bytes(iodata: Term<'_>) -> Option<Cow<'_, [u8]>> {
    match lone_binary(iodata) {
        Some(binary) => binary.as_binary(),
        None => Some(Cow::Owned(gather(iodata)?.to_vec())),
    }
}

/// `None` also if the result would be too large.
#[inline]
pub fn to_binary<'h>(heap: &'h Heap, iodata: Term<'h>) -> Option<Term<'h>> {
    lone_binary(iodata).or_else(|| {
        let mut rope = Rope::default();
        gather_into(iodata, &mut rope)?;
        (rope.len() <= Bits::MOST_BYTES).then(|| rope.take_binary(heap))
    })
}

/// As [`to_binary`], where the binaries may be any bitstrings.
pub fn to_bitstring<'h>(heap: &'h Heap, list: Term<'h>) -> Option<Term<'h>> {
    let bits =
        Measure::of(list)?.total_bits().try_into().ok().filter(|&bits| bits < Bits::TOO_MANY)?;
    Some(Writer::new_bitstring(heap, bits, |writer| _ = walk(list, writer)))
}

/// `Binary` or `[Binary]`.
#[inline]
fn lone_binary(iodata: Term<'_>) -> Option<Term<'_>> {
    let only = iodata.as_cons().filter(|(_, tail)| tail.is_nil()).map_or(iodata, |(head, _)| head);
    only.is_binary().then_some(only)
}
