//! Reading and updating small maps by constant keys.
//!
//! The maps that reach one place in the code mostly share their keys, so the place remembers the
//! index at which its key was last found. Threads may race on that hint, so it is checked each time.

use std::mem::offset_of;

use beamc_abi::context::HeapCursor;
use beamc_abi::instruction::InstructionNative;
use beamc_abi::symbol;
use beamc_abi::term::{self, kind};
use beamc_ir::function::Operand;
use inkwell::values::BasicValueEnum;

use super::natives::Failure;
use super::terms::field_offset;
use super::{Emitter, Pinned};
use crate::builder::{Block, Int, Region, built};

const MOST_KEYS_UPDATED_INLINE: usize = 6;
const KEYS: usize = 1;
const FIRST_VALUE: usize = 2;

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn map_get(
        &self,
        map: Operand,
        key: Operand,
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        let (b, is_constant) = (self.b, key.is_immediate());
        let (map, key) = (self.int(map), self.int(key));
        if !is_constant {
            return self
                .expect_value(b.call_c_for_word(symbol::MAP_GET, &[map, key]), failure)
                .into();
        }
        let (hint, search, mut found) = (b.new_byte(), b.new_block(), b.new_merge());
        let words = self.flat_words(map, search);
        let offset = self.hinted_offset(map, words, key, hint, search);
        b.give(&mut found, self.field(b.add(map, offset), FIRST_VALUE));

        b.enter(search);
        let value = b.call_c_for_word(symbol::MAP_GET_HINTED, &[map, key, b.narrow(hint)]);
        b.give(&mut found, self.expect_value(value, failure));
        b.merged(found)
    }

    /// For either native that puts pairs. They differ only where a key is missing.
    pub(super) fn map_put(
        &mut self,
        native: InstructionNative,
        args: &[Operand],
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        let (b, map, pairs) = (self.b, self.int(args[0]), args[2..].chunks(2));
        let mut result = b.new_merge();
        if pairs.len() <= MOST_KEYS_UPDATED_INLINE
            && pairs.clone().all(|pair| pair[0].is_immediate())
        {
            let (search, general) = (b.new_block(), b.new_block());
            let hinted: Vec<_> =
                pairs.clone().map(|pair| (self.int(pair[0]), b.new_byte())).collect();
            let words = self.flat_words(map, general);
            let offset = |&(key, hint): &(Int<'c>, Int<'c>)| {
                self.hinted_offset(map, words, key, hint, search)
            };
            let offsets: Vec<Int> = hinted.iter().map(offset).collect();
            let copy = self.copy_flat(map, words, general);
            for (offset, pair) in offsets.into_iter().zip(pairs) {
                self.set_field(b.add(copy, offset), FIRST_VALUE, self.int(pair[1]));
            }
            b.give(&mut result, copy);

            b.enter(search);
            for (key, hint) in hinted {
                self.call_aside(symbol::MAP_GET_HINTED, &[map, key, b.narrow(hint)]);
            }
            b.jump(general);
            b.enter(general);
        }
        let updated = self.instruction_native(native, &self.ints(args));
        b.give(&mut result, self.expect_value(updated, failure));
        b.merged(result)
    }

    /// The size of the body of a flat map.
    fn flat_words(&self, map: Int<'c>, otherwise: Block<'c>) -> Int<'c> {
        let header = self.field(map, 0);
        self.b.expect(self.b.has_bits(header, 0xFF, kind::FLAT_MAP.into()), otherwise);
        self.body_words(header)
    }

    /// How many bytes after the first value the key's value is.
    fn hinted_offset(
        &self,
        map: Int<'c>,
        words: Int<'c>,
        key: Int<'c>,
        hint: Int<'c>,
        wrong: Block<'c>,
    ) -> Int<'c> {
        let b = self.b;
        let index = b.load_as(b.context.i8_type(), Region::Image, hint, 0, 1).into_int_value();
        let index = built(b.raw.build_int_z_extend(index, b.word_type, ""));
        b.expect(b.below(b.add(index, 1), words), wrong);
        let offset = b.shift_left(index, 3);
        b.expect(b.eq(self.field(b.add(self.field(map, KEYS), offset), 1), key), wrong);
        offset
    }

    /// Stays within the heap's limit, so that the room known before is still there afterwards.
    fn copy_flat(&self, map: Int<'c>, words: Int<'c>, no_room: Block<'c>) -> Int<'c> {
        let (b, top) = (self.b, self.pinned(Pinned::HeapTop));
        let last = b.shift_left(words, 3);
        let new_top = b.add(b.add(top, last), 8);
        b.expect(
            b.not_above(new_top, self.load_heap_cursor(offset_of!(HeapCursor, limit))),
            no_room,
        );
        self.set_pinned(Pinned::HeapTop, new_top);

        // Two words at a time, and then the last word in case their number is odd.
        let (before, pairs) = (b.here(), b.new_block());
        b.jump(pairs);
        b.enter(pairs);
        let offset = built(b.raw.build_phi(b.word_type, ""));
        let at = offset.as_basic_value().into_int_value();
        let pair =
            b.load_as(b.word_type.vec_type(2), Region::Heap, b.add(map, at), field_offset(0), 8);
        b.store_as(Region::Heap, b.add(top, at), 0, pair, 8);
        let next = b.add(at, 16);
        offset.add_incoming(&[(&b.word(0), before), (&next, pairs)]);
        b.require(b.not_above(last, next), pairs);
        b.store(Region::Heap, b.add(top, last), 0, self.field(b.add(map, last), 0));
        b.add(top, term::BOXED_TAG)
    }
}
