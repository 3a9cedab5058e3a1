//! Reading bitstrings. See [`beamc_abi::bits`] for their layout.

use beamc_abi::bits::*;
use beamc_abi::instruction::InstructionNative;
use beamc_abi::symbol;
use beamc_abi::term::{self, kind};
use beamc_etf::Value as Literal;
use beamc_ir::function::Operand;
use inkwell::values::BasicValueEnum;

use super::Emitter;
use super::natives::Failure;
use super::terms::field_offset;
use crate::builder::{Block, Int, Region};

/// One load gives this many bits from any bit address.
const ONE_LOAD: u64 = 56;
const LONGEST_INLINE_STRING_BITS: u64 = 4 * ONE_LOAD;

impl<'c> Emitter<'c, '_, '_> {
    fn is_on_heap(&self, header: Int<'c>) -> Int<'c> {
        self.b.has_bits(header, 0xFF, kind::HEAP_BITS.into())
    }

    /// The bit address of the data in a `HEAP_BITS`.
    fn heap_data(&self, bits: Int<'c>) -> Int<'c> {
        self.b.shift_left(self.b.add(bits, field_offset(HEAP_DATA) as u64), 3)
    }

    /// Reads both layouts and picks one, which costs less than a branch that cannot be predicted.
    pub(super) fn bit_size(&self, bits: Int<'c>) -> Int<'c> {
        let of_slice = self.b.sub(self.field(bits, SLICE_END), self.field(bits, SLICE_START));
        self.b.select(self.is_on_heap(self.field(bits, 0)), self.field(bits, HEAP_SIZE), of_slice)
    }

    pub(super) fn start_match(&mut self, bits: Int<'c>) -> BasicValueEnum<'c> {
        let (b, room) = (self.b, self.flow.room);
        let (fresh, of_slice, mut context) = (b.new_block(), b.new_block(), b.new_merge());
        let header = self.field(bits, 0);
        b.require(b.eq(header, CONTEXT_HEADER), fresh);
        b.give(&mut context, bits);

        b.enter(fresh);
        let made = self.boxed(CONTEXT_HEADER, Vec::from([b.word_type.get_poison(); 3]));
        let mut fill = |this: &Self, words: [Int<'c>; 3]| {
            for (index, word) in [SLICE_START, SLICE_END, SLICE_OWNER].into_iter().zip(words) {
                this.set_field(made, index, word);
            }
            b.give(&mut context, made);
        };
        b.require(self.is_on_heap(header), of_slice);
        let start = self.heap_data(bits);
        fill(self, [start, b.add(start, self.field(bits, HEAP_SIZE)), bits]);
        b.enter(of_slice);
        fill(self, [SLICE_START, SLICE_END, SLICE_OWNER].map(|index| self.field(bits, index)));
        self.flow.room = self.flow.room.min(room);
        b.merged(context)
    }

    /// Up to 64 bits, at the top of the word. What is below them is junk.
    fn read_aligned_left(&self, at: Int<'c>, bits: u64) -> Int<'c> {
        let b = self.b;
        if bits > ONE_LOAD {
            let high = b.and(self.read_aligned_left(at, 32), u64::MAX << 32);
            return b
                .or(high, b.unsigned_shift_right(self.read_aligned_left(b.add(at, 32), 32), 32));
        }
        let bytes = b.load_as(b.word_type, Region::Heap, b.unsigned_shift_right(at, 3), 0, 1);
        b.shift_left(b.swap_bytes(bytes.into_int_value()), b.and(at, 7))
    }

    fn read_unsigned(&self, at: Int<'c>, bits: u64) -> Int<'c> {
        self.b.unsigned_shift_right(self.read_aligned_left(at, bits), 64 - bits)
    }

    pub(super) fn read_integer(
        &self,
        at: Int<'c>,
        bits: u64,
        little: bool,
        signed: bool,
    ) -> Int<'c> {
        let b = self.b;
        let mut left = self.read_aligned_left(at, bits);
        if little {
            left = b.shift_left(b.swap_bytes(left), 64 - bits);
        }
        let value = match signed {
            true => b.shift_right(left, 64 - bits),
            false => b.unsigned_shift_right(left, 64 - bits),
        };
        if bits < 62 {
            return self.tag(value);
        }
        let (big, mut integer) = (b.new_block(), b.new_merge());
        let fits = match signed {
            true => b.eq(self.untag(self.tag(value)), value),
            false => b.not_above(value, term::SMALL_MAX as u64),
        };
        b.require(fits, big);
        b.give(&mut integer, self.tag(value));
        b.enter(big);
        let flags = u64::from(little) * FLAG_LITTLE + u64::from(signed) * FLAG_SIGNED;
        let args = [at, b.word(bits), b.word(flags)].map(|word| self.tag(word));
        b.give(&mut integer, self.instruction_native(InstructionNative::BitsInteger, &args));
        b.merged(integer).into_int_value()
    }

    /// The last condition to test for `Test::BitsEqual`.
    pub(super) fn bits_equal(&self, args: &[Operand], no: Block<'c>) -> Int<'c> {
        let (b, at) = (self.b, self.int(args[0]));
        let (
            Some(Literal::Bits { bytes, .. }),
            Operand::Word(bits @ ..=LONGEST_INLINE_STRING_BITS),
        ) = (self.tables.literal(args[1]), args[2])
        else {
            let runs = [at, self.heap_data(self.int(args[1])), self.int(args[2])];
            return b.ne(b.call_c_for_word(symbol::BITS_EQUAL, &runs), 0);
        };
        let mut equal = b.context.bool_type().const_all_ones();
        for (offset, piece) in (0..bits).step_by(ONE_LOAD as usize).zip(bytes.chunks(7)) {
            let length = ONE_LOAD.min(bits - offset);
            b.require(equal, no);
            let wanted = big_endian(piece) >> (piece.len() as u64 * 8 - length);
            equal = b.eq(self.read_unsigned(b.add(at, offset), length), wanted);
        }
        equal
    }

    pub(super) fn decode_utf(
        &self,
        form: u8,
        little: bool,
        args: &[Operand],
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        let (b, at, end) = (self.b, self.int(args[0]), self.int(args[1]));
        let mut decoded = b.new_merge();
        if form == 8 {
            let general = b.new_block();
            b.expect(b.not_above(b.add(at, 8), end), general);
            let byte = self.read_unsigned(at, 8);
            b.expect(b.below(byte, 0x80), general);
            b.give(&mut decoded, b.or(b.shift_left(byte, 8), 8));
            b.enter(general);
        }
        let flags = b.word(u64::from(little) * FLAG_LITTLE);
        let result =
            b.call_c_for_word(symbol::DECODE_UTF, &[at, end, b.word(u64::from(form)), flags]);
        failure.inspect(|failure| b.require(b.ne(result, 0), *failure));
        b.give(&mut decoded, result);
        b.merged(decoded)
    }
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte))
}
