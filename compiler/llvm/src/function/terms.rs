//! Operations that cannot fail: building terms and taking them apart.

use std::mem::offset_of;

use beamc_abi::bits;
use beamc_abi::context::{Context, HEAP_SLACK_WORDS, HeapCursor};
use beamc_abi::instruction::InstructionNative;
use beamc_abi::term::{self, header, kind};
use beamc_ir::function::*;
use inkwell::values::BasicValueEnum;

use super::{Emitter, Pinned};
use crate::builder::{Int, Region, built};

pub fn tuple_header(size: usize) -> u64 {
    header(kind::TUPLE, size, 0)
}

/// A record longer than this is copied two words at a time. That is shorter code, but a wide load
/// stalls on words that were only just stored.
const LONGEST_COPIED_BY_WORD: usize = 8;

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn operation(&mut self, op: &Op, args: &[Operand]) -> Option<BasicValueEnum<'c>> {
        let b = self.b;
        let first = || self.int(args[0]);
        let cell = |word: i64| b.load(Region::Heap, first(), word * 8 - term::CONS_TAG as i64);
        let word = match *op {
            Op::Assume(_) => return None,
            Op::Copy => return Some(self.value(args[0])),
            Op::UnboxFloat => return Some(self.unbox_float(first()).into()),
            Op::NegateFloat => {
                return Some(built(b.raw.build_float_neg(self.float(args[0]), "")).into());
            }
            Op::BoxFloat => {
                let object = self.allocate(2);
                b.store(Region::Heap, object, 0, header(kind::FLOAT, 1, 0));
                b.store_as(Region::Heap, object, 8, self.float(args[0]), 8);
                b.add(object, term::BOXED_TAG)
            }

            Op::Element(index) => self.field(first(), 1 + index as usize),
            Op::ElementAt => self.field(b.add(first(), b.shift_left(self.int(args[1]), 3)), 1),
            Op::Captured(index) => self.field(first(), 2 + index as usize),
            Op::Head => cell(0),
            Op::Tail => cell(1),
            Op::TupleSize => self.body_words(self.field(first(), 0)),
            Op::MapSize => {
                let (header, count) = (self.field(first(), 0), self.field(first(), 1));
                let is_flat = b.has_bits(header, 0xFF, kind::FLAT_MAP.into());
                b.select(is_flat, b.sub(self.body_words(header), 1), self.untag(count))
            }

            Op::MakeCons => self.build(&self.ints(args), term::CONS_TAG),
            Op::MakeTuple => self.boxed(tuple_header(args.len()), self.ints(args)),
            Op::MakeMap => self.boxed(header(kind::FLAT_MAP, args.len(), 0), self.ints(args)),
            Op::MakeRecord => self.boxed(header(kind::RECORD, args.len(), 0), self.ints(args)),
            Op::MakeFun(lambda) => {
                let arity = self.tables.lambdas[lambda.index()].arity();
                let body = [vec![self.lambda_entry(lambda)], self.ints(args)].concat();
                self.boxed(header(kind::FUN, body.len(), arity.into()), body)
            }
            Op::UpdateRecord { size, ref positions, in_place } => {
                return Some(self.update_record(size as usize, positions, in_place, args));
            }
            Op::SetElement(index) => {
                self.set_field(first(), 1 + index as usize, self.int(args[1]));
                first()
            }

            Op::SelfPid => self.load_context(offset_of!(Context, pid)),
            Op::Callee => self.load_context(offset_of!(Context, callee)),
            Op::Runtime(native @ InstructionNative::MapAssociate) => {
                return Some(self.map_put(native, args, None));
            }
            Op::Runtime(native) => self.instruction_native(native, &self.ints(args)),
            Op::Small(op) => self.small_arithmetic(op, args),
            Op::Tag => self.tag(first()),
            Op::Untag => self.untag(first()),
            Op::Word(op) => {
                let (left, right) = (first(), self.int(args[1]));
                match op {
                    WordOp::Add => b.add(left, right),
                    WordOp::Subtract => b.sub(left, right),
                    WordOp::Multiply => b.mul(left, right),
                    WordOp::Remainder => b.unsigned_rem(left, right),
                    WordOp::ShiftRight => b.unsigned_shift_right(left, right),
                }
            }

            Op::BitSize => self.bit_size(first()),
            Op::StartMatch => return Some(self.start_match(self.int(args[0]))),
            Op::Cursor => self.field(first(), bits::SLICE_START),
            Op::MatchEnd => self.field(first(), bits::SLICE_END),
            Op::SetCursor => {
                self.set_field(first(), bits::SLICE_START, self.int(args[1]));
                return None;
            }
            Op::Slice => {
                let owner = self.field(first(), bits::SLICE_OWNER);
                self.boxed(bits::SLICE_HEADER, vec![self.int(args[1]), self.int(args[2]), owner])
            }
            Op::ReadInteger { bits, little, signed } => {
                self.read_integer(first(), bits.into(), little, signed)
            }
        };
        Some(word.into())
    }

    pub(super) fn tag(&self, word: Int<'c>) -> Int<'c> {
        self.b.shift_left(word, u64::from(term::SMALL_SHIFT))
    }

    pub(super) fn untag(&self, small: Int<'c>) -> Int<'c> {
        self.b.shift_right(small, u64::from(term::SMALL_SHIFT))
    }

    /// A word of a boxed object, counting its header as 0.
    pub(super) fn field(&self, boxed: Int<'c>, index: usize) -> Int<'c> {
        self.b.load(Region::Heap, boxed, field_offset(index))
    }

    pub(super) fn set_field(&self, boxed: Int<'c>, index: usize, value: Int<'c>) {
        self.b.store(Region::Heap, boxed, field_offset(index), value);
    }

    /// For a header whose extra field is 0.
    pub(super) fn body_words(&self, header: Int<'c>) -> Int<'c> {
        self.b.unsigned_shift_right(header, u64::from(term::WORDS_SHIFT))
    }

    /// Makes sure of room for `words`. One check serves several small allocations.
    pub(super) fn reserve(&mut self, words: usize) {
        if self.flow.room >= words {
            return;
        }
        let (b, top) = (self.b, self.pinned(Pinned::HeapTop));
        let (grow, ready) = (b.new_block(), b.new_block());
        let reach = b.add(top, words.saturating_sub(HEAP_SLACK_WORDS) as u64 * 8);
        b.branch_likely(
            b.not_above(reach, self.load_heap_cursor(offset_of!(HeapCursor, limit))),
            ready,
            grow,
        );
        b.enter(grow);
        self.set_pinned(Pinned::HeapTop, self.grow_heap(words));
        b.jump(ready);
        b.enter(ready);
        self.flow.room = words.max(HEAP_SLACK_WORDS);
    }

    /// The address of new words. Where only one of several paths allocates, reserve before they part.
    pub(super) fn allocate(&mut self, words: usize) -> Int<'c> {
        self.reserve(words);
        self.take_reserved(words)
    }

    fn take_reserved(&mut self, words: usize) -> Int<'c> {
        self.flow.room -= words;
        let address = self.pinned(Pinned::HeapTop);
        self.set_pinned(Pinned::HeapTop, self.b.add(address, words as u64 * 8));
        address
    }

    /// The heap top moves last, so that its old and new values need not both be in registers.
    fn build(&mut self, words: &[Int<'c>], tag: u64) -> Int<'c> {
        self.reserve(words.len());
        let address = self.pinned(Pinned::HeapTop);
        for (index, word) in words.iter().enumerate() {
            self.b.store(Region::Heap, address, index as i64 * 8, *word);
        }
        let tagged = self.b.add(address, tag);
        self.take_reserved(words.len());
        tagged
    }

    pub(super) fn boxed(&mut self, header: u64, mut body: Vec<Int<'c>>) -> Int<'c> {
        body.insert(0, self.b.word(header));
        self.build(&body, term::BOXED_TAG)
    }

    fn update_record(
        &mut self,
        size: usize,
        positions: &[u32],
        in_place: bool,
        args: &[Operand],
    ) -> BasicValueEnum<'c> {
        let (b, record) = (self.b, self.int(args[0]));
        let mut words = vec![None; size + 1];
        for (position, update) in positions.iter().zip(&args[1..]) {
            words[1 + *position as usize] = Some(self.int(*update));
        }
        if !in_place {
            return self.copy_record(record, words).into();
        }
        // An older tuple must not point at younger terms, and a literal must not change at all.
        let (copy, mut updated, room) = (b.new_block(), b.new_merge(), self.flow.room);
        let fresh = self.load_heap_cursor(offset_of!(HeapCursor, fresh));
        b.expect(b.below(b.sub(record, fresh), b.sub(self.pinned(Pinned::HeapTop), fresh)), copy);
        for (index, word) in words.iter().enumerate() {
            word.inspect(|word| self.set_field(record, index, *word));
        }
        b.give(&mut updated, record);
        b.enter(copy);
        let copied = self.copy_record(record, words);
        b.give(&mut updated, copied);
        self.flow.room = self.flow.room.min(room);
        b.merged(updated)
    }

    /// `words` holds what differs from the record.
    fn copy_record(&mut self, record: Int<'c>, mut words: Vec<Option<Int<'c>>>) -> Int<'c> {
        let b = self.b;
        words[0] = Some(b.word(tuple_header(words.len() - 1)));
        let copy = self.allocate(words.len());
        let mut index = 0;
        while index < words.len() {
            let offset = index as i64 * 8;
            if words.len() > LONGEST_COPIED_BY_WORD + 1 && words[index..].starts_with(&[None, None])
            {
                let pair = b.load_as(
                    b.word_type.vec_type(2),
                    Region::Heap,
                    record,
                    field_offset(index),
                    8,
                );
                b.store_as(Region::Heap, copy, offset, pair, 8);
                index += 2;
            } else {
                b.store(
                    Region::Heap,
                    copy,
                    offset,
                    words[index].unwrap_or_else(|| self.field(record, index)),
                );
                index += 1;
            }
        }
        b.add(copy, term::BOXED_TAG)
    }
}

pub fn field_offset(index: usize) -> i64 {
    index as i64 * 8 - term::BOXED_TAG as i64
}
