//! Type tests and comparisons, with no more checks than the known types leave open.

use beamc_abi::symbol;
use beamc_abi::term::{self, kind, kind::Family};
use beamc_ir::Goal;
use beamc_ir::function::*;
use beamc_ir::types::Kinds;
use inkwell::FloatPredicate;

use super::Emitter;
use super::terms::tuple_header;
use crate::builder::{Block, Int, built};

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn branch_on(
        &mut self,
        test: Test,
        args: &[Operand],
        yes: Block<'c>,
        no: Block<'c>,
    ) {
        let (b, values) = (self.b, self.ints(args));
        let holds = match test {
            Test::MustPoll => return b.branch_likely(self.count_reduction(), no, yes),
            Test::Is(kinds) => self.is_of_kind(args[0], kinds, yes, no),
            Test::Small => return b.branch_likely(self.is_small(values[0]), yes, no),
            Test::Binary => {
                if !self.type_of(args[0]).is(Kinds::BITS) {
                    b.require(self.is_boxed_as(args[0], Family::BITSTRINGS, no), no);
                }
                b.has_bits(self.bit_size(values[0]), 7, 0)
            }
            Test::Tuple(size) => {
                self.require_boxed(args[0], no);
                b.eq(self.field(values[0], 0), tuple_header(size as usize))
            }
            Test::FunOfArity(arity) => {
                self.require_boxed(args[0], no);
                let wanted = term::header(kind::FUN, 0, arity.into());
                b.has_bits(self.field(values[0], 0), term::FUN_ARITY_MASK, wanted)
            }
            Test::Less => self.is_less(args, yes, no),
            Test::Exact if args.iter().any(|arg| self.type_of(*arg).is_immediate()) => {
                b.eq(values[0], values[1])
            }
            Test::Exact | Test::Equal => {
                b.require(b.ne(values[0], values[1]), yes);
                // Only a pointer can equal a different word. This leaves pointers of one kind, or
                // a pointer and a small integer.
                b.require(b.has_bits(b.add(b.or(values[0], values[1]), 1), 2, 2), no);
                match test {
                    Test::Exact => b.ne(self.compare_in_runtime(symbol::EXACTLY_EQUAL, args), 0),
                    _ => b.eq(self.compare_in_runtime(symbol::COMPARE, args), 0),
                }
            }
            Test::WordLess => b.below(values[0], values[1]),
            Test::WordEqual => b.eq(values[0], values[1]),
            Test::BitsEqual => self.bits_equal(args, no),
        };
        b.branch(holds, yes, no);
    }

    /// What is compared with an integer is nearly always a small one, and does not get this far.
    fn compare_in_runtime(&self, name: &str, args: &[Operand]) -> Int<'c> {
        let has_integer = args.iter().any(|arg| self.type_of(*arg).is(Kinds::INT));
        match has_integer || self.b.goal.get() == Goal::Size {
            true => self.call_aside(name, &self.ints(args)),
            false => self.b.call_c_for_word(name, &self.ints(args)),
        }
    }

    pub(super) fn is_small(&self, term: Int<'c>) -> Int<'c> {
        self.b.has_bits(term, term::PRIMARY_MASK, term::SMALL_TAG)
    }

    /// Goes on if all the operands are small integers, as they nearly always are.
    pub(super) fn expect_small(&self, operands: &[Operand], otherwise: Block<'c>) {
        let unknown = operands.iter().filter(|operand| !self.type_of(**operand).is_small());
        if let Some(all) = unknown.map(|operand| self.int(*operand)).reduce(|a, b| self.b.or(a, b))
        {
            self.b.expect(self.is_small(all), otherwise);
        }
    }

    pub(super) fn require_boxed(&self, operand: Operand, otherwise: Block<'c>) {
        if !self.type_of(operand).is(Kinds::BOXED) {
            let is_boxed = self.b.has_tag(self.int(operand), term::PRIMARY_MASK, term::BOXED_TAG);
            self.b.require(is_boxed, otherwise);
        }
    }

    pub(super) fn is_boxed_as(&self, operand: Operand, family: Family, no: Block<'c>) -> Int<'c> {
        self.require_boxed(operand, no);
        self.b.has_bits(self.field(self.int(operand), 0), family.mask.into(), family.value.into())
    }

    /// The last condition to test, after any that settle it early.
    fn is_of_kind(&self, operand: Operand, kinds: Kinds, yes: Block<'c>, no: Block<'c>) -> Int<'c> {
        let (b, value, known) = (self.b, self.int(operand), self.type_of(operand));
        let is_cons = || b.has_tag(value, term::PRIMARY_MASK, term::CONS_TAG);
        let (immediate, family) = match kinds {
            Kinds::ATOM => return b.has_tag(value, term::SECONDARY_MASK, term::ATOM_TAG),
            Kinds::NIL => return b.eq(value, term::NIL),
            Kinds::CONS => return is_cons(),
            Kinds::LIST => return b.or(is_cons(), b.eq(value, term::NIL)),
            Kinds::INT if !known.may_be_big() => return self.is_small(value),
            Kinds::INT => (Some(self.is_small(value)), Family::only(kind::BIG)),
            Kinds::NUMBER => (Some(self.is_small(value)), Family::NUMBERS),
            Kinds::PID => {
                (Some(b.has_bits(value, 0xFF, term::PID_TAG)), Family::only(kind::EXTERNAL_PID))
            }
            Kinds::PORT => {
                (Some(b.has_bits(value, 0xFF, term::PORT_TAG)), Family::only(kind::EXTERNAL_PORT))
            }
            Kinds::BITS => (None, Family::BITSTRINGS),
            Kinds::FLOAT => (None, Family::only(kind::FLOAT)),
            Kinds::FUN => (None, Family::only(kind::FUN)),
            Kinds::MAP => (None, Family::MAPS),
            Kinds::REFERENCE => (None, Family::REFERENCES),
            Kinds::RECORD => (None, Family::only(kind::RECORD)),
            Kinds::TUPLE => (None, Family::only(kind::TUPLE)),
            _ => unreachable!("no instruction tests for {kinds:?}"),
        };
        if let Some(immediate) = immediate {
            let boxed = b.new_block();
            b.branch_likely(immediate, yes, boxed);
            b.enter(boxed);
        }
        self.is_boxed_as(operand, family, no)
    }

    fn is_less(&self, args: &[Operand], yes: Block<'c>, no: Block<'c>) -> Int<'c> {
        let (b, values) = (self.b, self.ints(args));
        let types = [self.type_of(args[0]), self.type_of(args[1])];
        if types.iter().all(|known| known.is_small()) {
            return b.less(values[0], values[1]);
        }
        if types.iter().all(|known| known.is(Kinds::FLOAT)) {
            let [left, right] = [0, 1].map(|index| self.unbox_float(values[index]));
            return built(b.raw.build_float_compare(FloatPredicate::OLT, left, right, ""));
        }
        if types.iter().all(|known| known.may_be(Kinds::INT)) {
            let general = b.new_block();
            self.expect_small(args, general);
            b.branch(b.less(values[0], values[1]), yes, no);
            b.enter(general);
        }
        b.less(self.compare_in_runtime(symbol::COMPARE, args), 0)
    }
}
