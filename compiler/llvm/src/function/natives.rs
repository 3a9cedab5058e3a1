//! Operations that may fail, and the plain C calls behind them.

use beamc_abi::instruction::{self, InstructionNative};
use beamc_abi::symbol;
use beamc_abi::term::{self, kind};
use beamc_ir::function::*;
use beamc_ir::symbols;
use inkwell::values::BasicValueEnum;

use super::{Emitter, Pinned};
use crate::builder::{Block, Int, Region, built};

/// Where a failure goes. `None` if there can be none.
pub type Failure<'c> = Option<Block<'c>>;

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn checked(
        &mut self,
        checked: &Checked,
        args: &[Operand],
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        match *checked {
            Checked::Arithmetic(op) => self.arithmetic(op, false, args, failure),
            Checked::Wrapping(op) => self.arithmetic(op, true, args, failure),
            Checked::Float(op) => self.float_arithmetic(op, args, failure).into(),
            Checked::ToFloat => self.convert_to_float(args[0], failure),
            Checked::MapGet => self.map_get(args[0], args[1], failure),
            Checked::DecodeUtf { form, little } => self.decode_utf(form, little, args, failure),
            Checked::BuildBits(ref segments) => self.build_bits(segments, args, failure),
            Checked::Native { mfa, .. } => {
                let (module, function, arity) = self.tables.spell(mfa);
                let result =
                    self.native(&symbols::native(module, function, arity), &self.ints(args));
                self.expect_value(result, failure).into()
            }
            Checked::Runtime(native) => {
                let result = self.instruction_native(native, &self.ints(args));
                self.expect_value(result, failure).into()
            }
        }
    }

    pub(super) fn expect_value(&self, result: Int<'c>, failure: Failure<'c>) -> Int<'c> {
        if let Some(failure) = failure {
            self.b.require(self.b.ne(result, term::NONE), failure);
        }
        result
    }

    /// No term moves during the call, and it leaves the heap with no less room than was known.
    pub(super) fn native(&self, symbol: &str, args: &[Int<'c>]) -> Int<'c> {
        let (b, scratch) = (self.b, self.flow.frame_size());
        args.iter().enumerate().for_each(|(index, arg)| self.store_root(scratch + index, *arg));
        let arguments = b.add(self.pinned(Pinned::Roots), scratch as u64 * 8);
        let pair = b.context.struct_type(&[b.word_type.into(); 2], false);
        let pinned = [self.pinned(Pinned::Process), self.pinned(Pinned::HeapTop), arguments];
        let returned = b.call_c(symbol, pair, &pinned);
        self.set_pinned(Pinned::HeapTop, b.part(returned, 1));
        b.part(returned, 0)
    }

    pub(super) fn instruction_native(
        &self,
        native: InstructionNative,
        args: &[Int<'c>],
    ) -> Int<'c> {
        self.native(&symbols::native(instruction::MODULE, native.name(), 0), args)
    }

    /// The maps that reach one place mostly share their keys, so the place remembers where its key
    /// was last found. Threads may race on that hint: it is checked before it is believed.
    fn map_get(&self, map: Operand, key: Operand, failure: Failure<'c>) -> BasicValueEnum<'c> {
        let (b, is_constant) = (self.b, key.is_immediate());
        let (map, key) = (self.int(map), self.int(key));
        if !is_constant {
            return self
                .expect_value(b.call_c_for_word(symbol::MAP_GET, &[map, key]), failure)
                .into();
        }
        let (hint, search, mut found) = (b.new_byte(), b.new_block(), b.new_merge());
        let index = b.load_as(b.context.i8_type(), Region::Image, hint, 0, 1).into_int_value();
        let index = built(b.raw.build_int_z_extend(index, b.word_type, ""));
        let header = self.field(map, 0);
        b.expect(b.has_bits(header, 0xFF, kind::FLAT_MAP.into()), search);
        b.expect(
            b.below(b.add(index, 1), b.unsigned_shift_right(header, term::WORDS_SHIFT as u64)),
            search,
        );
        let offset = b.shift_left(index, 3);
        b.expect(b.eq(self.field(b.add(self.field(map, 1), offset), 1), key), search);
        b.give(&mut found, self.field(b.add(map, offset), 2));

        b.enter(search);
        let value = b.call_c_for_word(symbol::MAP_GET_HINTED, &[map, key, hint]);
        b.give(&mut found, self.expect_value(value, failure));
        b.merged(found)
    }
}
