//! Integer and float arithmetic. Small integers are handled inline, and the rest by the BIF.

use beamc_abi::symbol;
use beamc_abi::term::{self, kind, kind::Family};
use beamc_ir::function::*;
use beamc_ir::symbols;
use beamc_ir::types::{Kinds, Range};
use inkwell::FloatPredicate;
use inkwell::values::{BasicValueEnum, FloatValue};

use super::Emitter;
use super::natives::Failure;
use super::terms::field_offset;
use crate::builder::{Block, Int, Region, built};

/// The widest shift that is done inline.
const MOST_SHIFT: i64 = 61;

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn arithmetic(
        &self,
        op: Arithmetic,
        may_wrap: bool,
        args: &[Operand],
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        let (b, mut result) = (self.b, self.b.new_merge());
        let may_be_small = |arg: &Operand| {
            self.type_of(*arg).may_be(Kinds::INT) && !matches!(arg, Operand::Literal(_))
        };
        if args.iter().all(may_be_small) {
            let general = b.new_block();
            self.expect_small(args, general);
            b.give(&mut result, self.small_or_else(op, may_wrap, args, general));
            b.enter(general);
        }
        // Counters and offsets stay small.
        let is_seldom = matches!(op, Arithmetic::Add | Arithmetic::Subtract)
            && args.iter().all(may_be_small)
            && args.iter().any(|arg| self.type_of(*arg).is_small());
        let name = symbols::native("erlang", op.operator(), 2);
        let value = self.native_on_path(&name, &self.ints(args), is_seldom);
        b.give(&mut result, self.expect_value(value, failure));
        b.merged(result)
    }

    /// For small operands. Goes to `general` unless the result is small too.
    fn small_or_else(
        &self,
        op: Arithmetic,
        may_wrap: bool,
        args: &[Operand],
        general: Block<'c>,
    ) -> Int<'c> {
        let (b, left, right) = (self.b, self.int(args[0]), self.int(args[1]));
        let [left_range, right_range] =
            [0, 1].map(|index| self.type_of(args[index]).range.clamped());
        let fits = may_wrap || Range::after(op, left_range, right_range).is_small();
        let checked = |name, left: Int<'c>, right: Int<'c>| {
            let outcome = b.intrinsic(name, &[left.into(), right.into()]);
            b.expect(b.not(b.part(outcome, 1)), general);
            b.part(outcome, 0)
        };
        match op {
            Arithmetic::Add if !fits => return checked("llvm.sadd.with.overflow", left, right),
            Arithmetic::Subtract if !fits => {
                return checked("llvm.ssub.with.overflow", left, right);
            }
            Arithmetic::Multiply if !fits => {
                let (tagged, plain) = self.factors(args);
                return checked("llvm.smul.with.overflow", tagged, plain);
            }
            Arithmetic::Divide | Arithmetic::Remainder if right_range.min <= 0 => {
                b.expect(b.greater(right, 0), general);
            }
            Arithmetic::ShiftLeft | Arithmetic::ShiftRight
                if right_range.min < 0 || right_range.max > MOST_SHIFT =>
            {
                b.expect(b.not_above(right, term::small(MOST_SHIFT)), general);
            }
            _ => {}
        }
        let result = self.small_arithmetic(op, args);
        if op == Arithmetic::ShiftLeft && !fits {
            b.expect(b.eq(b.shift_right(result, self.untag(right)), left), general);
        }
        result
    }

    /// For small operands, where nothing can go wrong.
    pub(super) fn small_arithmetic(&self, op: Arithmetic, args: &[Operand]) -> Int<'c> {
        let (b, left, right) = (self.b, self.int(args[0]), self.int(args[1]));
        let is_unsigned = args.iter().all(|arg| self.type_of(*arg).range.min >= 0);
        match op {
            Arithmetic::Add => b.add(left, right),
            Arithmetic::Subtract => b.sub(left, right),
            Arithmetic::Multiply => {
                let (tagged, plain) = self.factors(args);
                b.mul(tagged, plain)
            }
            Arithmetic::Divide if is_unsigned => self.tag(b.unsigned_div(left, right)),
            Arithmetic::Divide => self.tag(b.div(left, right)),
            Arithmetic::Remainder if is_unsigned => b.unsigned_rem(left, right),
            Arithmetic::Remainder => b.rem(left, right),
            Arithmetic::And => b.and(left, right),
            Arithmetic::Or => b.or(left, right),
            Arithmetic::Xor => b.xor(left, right),
            Arithmetic::ShiftLeft => b.shift_left(left, self.untag(right)),
            Arithmetic::ShiftRight => {
                b.and(b.shift_right(left, self.untag(right)), !term::PRIMARY_MASK)
            }
        }
    }

    /// One factor tagged and the other, a constant if there is one, untagged.
    fn factors(&self, args: &[Operand]) -> (Int<'c>, Int<'c>) {
        let plain = usize::from(!args[0].is_immediate());
        (self.int(args[1 - plain]), self.untag(self.int(args[plain])))
    }

    pub(super) fn unbox_float(&self, boxed: Int<'c>) -> FloatValue<'c> {
        let float = self.b.context.f64_type();
        self.b.load_as(float, Region::Heap, boxed, field_offset(1), 8).into_float_value()
    }

    pub(super) fn float_arithmetic(
        &self,
        op: FloatOp,
        args: &[Operand],
        failure: Failure<'c>,
    ) -> FloatValue<'c> {
        let (raw, left, right) = (&self.b.raw, self.float(args[0]), || self.float(args[1]));
        let result = match op {
            FloatOp::Add => built(raw.build_float_add(left, right(), "")),
            FloatOp::Subtract => built(raw.build_float_sub(left, right(), "")),
            FloatOp::Multiply => built(raw.build_float_mul(left, right(), "")),
            FloatOp::Divide => built(raw.build_float_div(left, right(), "")),
            FloatOp::SquareRoot => self.b.intrinsic("llvm.sqrt", &[left.into()]).into_float_value(),
        };
        self.expect_finite(result, failure)
    }

    fn expect_finite(&self, value: FloatValue<'c>, failure: Failure<'c>) -> FloatValue<'c> {
        if let Some(failure) = failure {
            // Infinity less itself is not a number, and that is the cheapest thing to test for.
            let zero = built(self.b.raw.build_float_sub(value, value, ""));
            let is_finite = self.b.raw.build_float_compare(FloatPredicate::ORD, zero, zero, "");
            self.b.expect(built(is_finite), failure);
        }
        value
    }

    pub(super) fn convert_to_float(
        &self,
        number: Operand,
        failure: Failure<'c>,
    ) -> BasicValueEnum<'c> {
        let (b, value, known) = (self.b, self.int(number), self.type_of(number));
        let (float, mut result) = (b.context.f64_type(), b.new_merge());
        if known.may_be(Kinds::FLOAT) {
            let other = b.new_block();
            b.require(self.is_boxed_as(number, Family::only(kind::FLOAT), other), other);
            b.give(&mut result, self.unbox_float(value));
            b.enter(other);
        }
        let general = b.new_block();
        self.expect_small(&[number], general);
        b.give(&mut result, built(b.raw.build_signed_int_to_float(self.untag(value), float, "")));
        b.enter(general);
        let converted = b.call_c(symbol::TO_FLOAT, float, &[value]).into_float_value();
        b.give(&mut result, self.expect_finite(converted, failure));
        b.merged(result)
    }
}
