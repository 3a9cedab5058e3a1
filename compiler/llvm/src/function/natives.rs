//! Operations that may fail, and the plain C calls behind them.

use std::mem::offset_of;

use beamc_abi::context::HeapCursor;
use beamc_abi::instruction::{self, InstructionNative};
use beamc_abi::term;
use beamc_ir::function::*;
use beamc_ir::{Goal, symbols};
use inkwell::values::BasicValueEnum;

use super::{Emitter, Pinned};
use crate::builder::{Block, Int, Region};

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
            Checked::Nif { module, slot } => {
                let slots = self.b.symbol(&symbols::nif_slots(self.tables.text(module)));
                let fun = self.b.load(Region::Image, slots, i64::from(slot) * 8);
                // Another thread may load the library while this function loops.
                fun.as_instruction().expect("a load").set_volatile(true).expect("a load");
                let body = failure.expect("a slot may be empty");
                self.b.expect(self.b.ne(fun, 0u64), body);
                fun.into()
            }
            Checked::Runtime(native @ InstructionNative::MapUpdate) => {
                self.map_put(native, args, failure)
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
        self.native_on_path(symbol, args, false)
    }

    /// A call that is seldom made is compiled for size.
    pub(super) fn native_on_path(
        &self,
        symbol: &str,
        args: &[Int<'c>],
        is_seldom: bool,
    ) -> Int<'c> {
        let (b, scratch) = (self.b, self.flow.frame_size());
        args.iter().enumerate().for_each(|(index, arg)| self.store_root(scratch + index, *arg));
        let arguments = b.add(self.pinned(Pinned::Roots), scratch as u64 * 8);
        let process = b.narrow(self.pinned(Pinned::Process));
        let pinned = [process, self.pinned(Pinned::HeapTop), b.narrow(arguments)];
        // See `NativeResult`.
        if b.address_type != b.word_type {
            let value = b.call_c_for_word(symbol, &pinned);
            self.set_pinned(Pinned::HeapTop, self.load_heap_cursor(offset_of!(HeapCursor, top)));
            return value;
        }
        let pair = b.context.struct_type(&[b.word_type.into(); 2], false);
        let returned = match self.keeps_registers && (is_seldom || b.goal.get() == Goal::Size) {
            true => self.call_native_keeping(symbol, arguments),
            false => b.call_c(symbol, pair, &pinned),
        };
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
}
