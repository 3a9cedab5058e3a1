//! Building bitstrings. A few whole bytes of fixed size, alone or appended to a binary with room
//! for them, are written inline. Everything else, errors included, is the runtime's.

use beamc_abi::bits::*;
use beamc_abi::instruction::InstructionNative;
use beamc_abi::term::{self, header, kind};
use beamc_etf::Value as Literal;
use beamc_ir::function::Operand;
use beamc_ir::types::Kinds;
use inkwell::values::BasicValueEnum;

use super::Emitter;
use super::bits_match::big_endian;
use super::natives::Failure;
use crate::builder::{Block, Int, Region};

/// Up to 64 bits of the result.
#[derive(Clone, Copy)]
struct Piece {
    bits: u64,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Constant(u64),
    Integer { value: Operand, little: bool },
    Ascii(Operand),
}

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn build_bits(
        &mut self,
        segments: &[Segment],
        args: &[Operand],
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        let (b, mut result) = (self.b, self.b.new_merge());
        let appends = |first: &&Segment| {
            matches!(first.kind, SegmentKind::Append | SegmentKind::PrivateAppend)
                && 8 % first.unit.max(1) == 0
        };
        let append = segments.first().filter(appends);
        let skipped = usize::from(append.is_some());
        if let Some(pieces) = self.pieces(&segments[skipped..], &args[2 * skipped..]) {
            let (general, room) = (b.new_block(), self.flow.room);
            let bits = pieces.iter().map(|piece| piece.bits).sum();
            let words = self.pack(&pieces, general);
            let built = match append {
                Some(segment) => self.append(args[0], segment.kind, &words, bits, general),
                None => {
                    let header = header(kind::HEAP_BITS, 1 + words.len(), 0);
                    self.boxed(header, [vec![b.word(bits)], words].concat())
                }
            };
            b.give(&mut result, built);
            b.enter(general);
            self.flow.room = self.flow.room.min(room);
        }
        let mut described = vec![b.word(term::small(segments.len() as i64))];
        for (segment, operands) in segments.iter().zip(args.chunks(2)) {
            described.push(b.word(term::small(segment.pack())));
            described.extend(self.ints(operands));
        }
        let built = self.instruction_native(InstructionNative::BitsBuild, &described);
        b.give(&mut result, self.expect_value(built, failure));
        b.merged(result)
    }

    /// `None` unless the segments come to a few whole bytes.
    fn pieces(&self, segments: &[Segment], args: &[Operand]) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (segment, operands) in segments.iter().zip(args.chunks(2)) {
            let (value, little) = (operands[0], segment.little);
            let may_be_integer = self.type_of(value).may_be(Kinds::INT);
            match (segment.kind, operands[1], self.tables.literal(value)) {
                (SegmentKind::Integer, Operand::Int(size @ 1..=64), None) if may_be_integer => {
                    let bits = size as u64 * u64::from(segment.unit);
                    if !(1..=64).contains(&bits) || (little && !bits.is_multiple_of(8)) {
                        return None;
                    }
                    pieces.push(Piece { bits, source: Source::Integer { value, little } });
                }
                (SegmentKind::Utf8, _, None) => {
                    pieces.push(Piece { bits: 8, source: Source::Ascii(value) })
                }
                (SegmentKind::WholeBinary, _, Some(Literal::Bits { bytes, bit_len }))
                    if segment.unit == 8 && bit_len % 8 == 0 =>
                {
                    pieces.extend(bytes.chunks(8).map(|chunk| Piece {
                        bits: chunk.len() as u64 * 8,
                        source: Source::Constant(big_endian(chunk)),
                    }));
                }
                _ => return None,
            }
        }
        let bits: u64 = pieces.iter().map(|piece| piece.bits).sum();
        (bits.is_multiple_of(8) && (1..=HEAP_LIMIT_BYTES as u64).contains(&(bits / 8)))
            .then_some(pieces)
    }

    /// The words to store, with zeros after the last piece.
    fn pack(&self, pieces: &[Piece], general: Block<'c>) -> Vec<Int<'c>> {
        let b = self.b;
        let (mut words, mut used) = (Vec::new(), 0);
        for piece in pieces {
            let left = self.aligned_left(*piece, general);
            let offset = used % 64;
            match words.last_mut() {
                Some(last) if offset > 0 => {
                    *last = b.or(*last, b.unsigned_shift_right(left, offset))
                }
                _ => words.push(left),
            }
            if offset + piece.bits > 64 {
                words.push(b.shift_left(left, 64 - offset));
            }
            used += piece.bits;
        }
        words.into_iter().map(|word| b.swap_bytes(word)).collect()
    }

    /// The piece at the top of a word that is otherwise zero.
    fn aligned_left(&self, Piece { bits, source }: Piece, general: Block<'c>) -> Int<'c> {
        let b = self.b;
        let value = match source {
            Source::Constant(value) => b.word(value),
            Source::Integer { value, little } => {
                self.expect_small(&[value], general);
                let value = self.untag(self.int(value));
                if little { b.unsigned_shift_right(b.swap_bytes(value), 64 - bits) } else { value }
            }
            Source::Ascii(character) => {
                let character = self.int(character);
                b.expect(b.has_bits(character, !term::small(0x7F), 0), general);
                self.untag(character)
            }
        };
        b.shift_left(value, 64 - bits)
    }

    fn append(
        &mut self,
        base: Operand,
        kind: SegmentKind,
        words: &[Int<'c>],
        bits: u64,
        general: Block<'c>,
    ) -> Int<'c> {
        let (b, slice) = (self.b, self.int(base));
        self.require_boxed(base, general);
        b.expect(b.eq(self.field(slice, 0), APPENDABLE_HEADER), general);
        let (end, limit) = (self.field(slice, SLICE_END), self.field(slice, SLICE_LIMIT));
        let new_end = b.add(end, bits);
        b.expect(b.has_bits(end, 7, 0), general);
        b.expect(b.not_above(new_end, limit), general);
        for (index, word) in words.iter().enumerate() {
            b.store_as(Region::Heap, b.unsigned_shift_right(end, 3), index as i64 * 8, *word, 1);
        }
        if kind == SegmentKind::PrivateAppend {
            self.set_field(slice, SLICE_END, new_end);
            return slice;
        }
        self.set_field(slice, SLICE_LIMIT, b.word(0));
        let body =
            vec![self.field(slice, SLICE_START), new_end, self.field(slice, SLICE_OWNER), limit];
        self.boxed(APPENDABLE_HEADER, body)
    }
}
