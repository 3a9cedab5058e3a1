//! What is known about a term at compile time.

use beamc_abi::term::{SMALL_MAX, SMALL_MIN};

use crate::function::Arithmetic;
use crate::module::{LambdaId, Mfa};

bitflags::bitflags! {
    /// In the bit order of a .beam file's type chunk.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Kinds: u16 {
        const ATOM = 1 << 0;
        const BITS = 1 << 1;
        const CONS = 1 << 2;
        const FLOAT = 1 << 3;
        const FUN = 1 << 4;
        const INT = 1 << 5;
        const MAP = 1 << 6;
        const NIL = 1 << 7;
        const PID = 1 << 8;
        const PORT = 1 << 9;
        const REFERENCE = 1 << 10;
        const TUPLE = 1 << 11;
        const RECORD = 1 << 12;
    }
}

impl Kinds {
    pub const NUMBER: Kinds = Kinds::INT.union(Kinds::FLOAT);
    pub const LIST: Kinds = Kinds::CONS.union(Kinds::NIL);
    /// Never anything but a boxed pointer.
    pub const BOXED: Kinds = Kinds::BITS
        .union(Kinds::FLOAT)
        .union(Kinds::FUN)
        .union(Kinds::MAP)
        .union(Kinds::REFERENCE)
        .union(Kinds::TUPLE)
        .union(Kinds::RECORD);
}

/// Each field after `kinds` says what holds if the term is of the kind it concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kinds: Kinds,
    pub range: Range,
    pub tuple_size: Option<u32>,
    pub fun: Option<FunTarget>,
    pub whole_bytes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunTarget {
    Lambda(LambdaId),
    External(Mfa),
}

/// Inclusive. The extremes of `i64` stand for no bound at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Type {
    pub const ANY: Type = Type::of(Kinds::all());
    pub const NOTHING: Type = Type::of(Kinds::empty());

    pub const fn of(kinds: Kinds) -> Type {
        Type { kinds, range: Range::ANY, tuple_size: None, fun: None, whole_bytes: false }
    }

    pub const fn integer(range: Range) -> Type {
        Type { range, ..Type::of(Kinds::INT) }
    }

    pub const fn tuple(size: u32) -> Type {
        Type { tuple_size: Some(size), ..Type::of(Kinds::TUPLE) }
    }

    pub const fn fun(target: FunTarget) -> Type {
        Type { fun: Some(target), ..Type::of(Kinds::FUN) }
    }

    pub const fn bits(whole_bytes: bool) -> Type {
        Type { whole_bytes, ..Type::of(Kinds::BITS) }
    }

    pub fn is(self, kinds: Kinds) -> bool {
        kinds.contains(self.kinds)
    }

    pub fn may_be(self, kinds: Kinds) -> bool {
        self.kinds.intersects(kinds)
    }

    pub fn is_small(self) -> bool {
        self.is(Kinds::INT) && self.range.is_small()
    }

    pub fn may_be_big(self) -> bool {
        self.may_be(Kinds::INT) && !self.range.is_small()
    }

    /// The collector has nothing to do with it, and it equals only the same word.
    pub fn is_immediate(self) -> bool {
        self.is(Kinds::ATOM | Kinds::NIL | Kinds::INT) && !self.may_be_big()
    }

    pub fn known_fun(self) -> Option<FunTarget> {
        self.fun.filter(|_| self.kinds == Kinds::FUN)
    }

    pub fn without(self, kinds: Kinds) -> Type {
        Type { kinds: self.kinds - kinds, ..self }
    }

    /// What holds of a term that has one type or the other.
    pub fn join(self, other: Type) -> Type {
        let (left, right) = (self.kinds, other.kinds);
        fn pick<T>(kind: Kinds, (left, a): (Kinds, T), (right, b): (Kinds, T), both: T) -> T {
            match (left.contains(kind), right.contains(kind)) {
                (true, true) => both,
                (true, false) => a,
                (false, _) => b,
            }
        }
        let size = self.tuple_size.filter(|_| self.tuple_size == other.tuple_size);
        let fun = self.fun.filter(|_| self.fun == other.fun);
        let range = self.range.hull(other.range);
        let bytes = self.whole_bytes && other.whole_bytes;
        Type {
            kinds: left | right,
            range: pick(Kinds::INT, (left, self.range), (right, other.range), range),
            tuple_size: pick(
                Kinds::TUPLE,
                (left, self.tuple_size),
                (right, other.tuple_size),
                size,
            ),
            fun: pick(Kinds::FUN, (left, self.fun), (right, other.fun), fun),
            whole_bytes: pick(
                Kinds::BITS,
                (left, self.whole_bytes),
                (right, other.whole_bytes),
                bytes,
            ),
        }
    }

    /// What holds of a term that has both types.
    pub fn meet(self, other: Type) -> Type {
        let mut kinds = self.kinds & other.kinds;
        let mut range = Range {
            min: self.range.min.max(other.range.min),
            max: self.range.max.min(other.range.max),
        };
        if range.min > range.max {
            kinds -= Kinds::INT;
            range = Range::ANY;
        }
        if matches!((self.tuple_size, other.tuple_size), (Some(a), Some(b)) if a != b) {
            kinds -= Kinds::TUPLE;
        }
        Type {
            kinds,
            range,
            tuple_size: self.tuple_size.or(other.tuple_size),
            fun: self.fun.or(other.fun),
            whole_bytes: self.whole_bytes || other.whole_bytes,
        }
    }

    /// The result of an operation that has succeeded.
    pub fn after(op: Arithmetic, left: Type, right: Type) -> Type {
        let mut kinds = Kinds::INT;
        if op.on_floats().is_some() {
            kinds.set(Kinds::FLOAT, left.may_be(Kinds::FLOAT) || right.may_be(Kinds::FLOAT));
            kinds.set(Kinds::INT, left.may_be(Kinds::INT) && right.may_be(Kinds::INT));
        }
        Type { range: Range::after(op, left.range, right.range), ..Type::of(kinds) }
    }
}

impl Range {
    pub const ANY: Range = Range { min: i64::MIN, max: i64::MAX };
    pub const SMALL: Range = Range { min: SMALL_MIN, max: SMALL_MAX };
    /// Of anything counted in memory: elements, bytes or bits.
    pub const SIZE: Range = Range { min: 0, max: 1 << 56 };

    pub const fn exactly(value: i64) -> Range {
        Range { min: value, max: value }
    }

    /// Bounds beyond the small integers are dropped, which keeps the arithmetic below in `i128`.
    pub fn new(min: i128, max: i128) -> Range {
        let (low, high) = (i128::from(SMALL_MIN), i128::from(SMALL_MAX));
        Range {
            min: if min < low { i64::MIN } else { min.min(high + 1) as i64 },
            max: if max > high { i64::MAX } else { max.max(low - 1) as i64 },
        }
    }

    pub fn is_small(self) -> bool {
        SMALL_MIN <= self.min && self.max <= SMALL_MAX
    }

    pub fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max
    }

    pub fn constant(self) -> Option<i64> {
        (self.min == self.max && self.is_small()).then_some(self.min)
    }

    /// The part of it that is small.
    pub fn clamped(self) -> Range {
        Range { min: self.min.max(SMALL_MIN), max: self.max.min(SMALL_MAX) }
    }

    fn hull(self, other: Range) -> Range {
        Range { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The bounds, where a missing one is so far out that no small operand brings it back.
    fn wide(self) -> (i128, i128) {
        const FAR: i128 = 1 << 125;
        let min = if self.min == i64::MIN { -FAR } else { self.min.into() };
        (min, if self.max == i64::MAX { FAR } else { self.max.into() })
    }

    pub fn after(op: Arithmetic, left: Range, right: Range) -> Range {
        let ((a, b), (c, d)) = (left.wide(), right.wide());
        let corners = |apply: &dyn Fn(i128, i128) -> i128| {
            let all = [apply(a, c), apply(a, d), apply(b, c), apply(b, d)];
            let (min, max) = all.iter().fold((all[0], all[0]), |(l, h), v| (l.min(*v), h.max(*v)));
            Range::new(min, max)
        };
        if let (Some(_), Some(_)) = (left.constant(), right.constant()) {
            let exact = match op {
                Arithmetic::And => Some(a & c),
                Arithmetic::Or => Some(a | c),
                Arithmetic::Xor => Some(a ^ c),
                Arithmetic::Remainder => a.checked_rem(c),
                _ => None,
            };
            if let Some(value) = exact {
                return Range::new(value, value);
            }
        }
        let both_small = left.is_small() && right.is_small();
        match op {
            Arithmetic::Add => Range::new(a + c, b + d),
            Arithmetic::Subtract => Range::new(a - d, b - c),
            Arithmetic::Multiply => corners(&|x, y| x.saturating_mul(y)),
            Arithmetic::Divide if both_small && c > 0 => corners(&|x, y| x / y),
            Arithmetic::Divide if c >= 0 => Range::new(a.min(0), b.max(0)),
            Arithmetic::Divide => Range::new(a.min(-b), b.max(-a)),
            Arithmetic::Remainder => {
                let limit = (c.abs().max(d.abs()) - 1).max(0);
                Range::new(a.clamp(-limit, 0), b.clamp(0, limit))
            }
            Arithmetic::And if a >= 0 && c >= 0 => Range::new(0, b.min(d)),
            Arithmetic::And if a >= 0 => Range::new(0, b),
            Arithmetic::And if c >= 0 => Range::new(0, d),
            Arithmetic::Or | Arithmetic::Xor if a >= 0 && c >= 0 => {
                Range::new(0, (b.max(d) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            Arithmetic::And | Arithmetic::Or | Arithmetic::Xor if both_small => Range::SMALL,
            Arithmetic::ShiftLeft if both_small && c >= 0 && d < 62 => corners(&|x, y| x << y),
            Arithmetic::ShiftRight if both_small && c >= 0 => corners(&|x, y| x >> y.min(63)),
            Arithmetic::ShiftRight if c >= 0 => Range::new(a.min(0), b.max(0)),
            Arithmetic::ShiftLeft | Arithmetic::ShiftRight if a >= 0 => Range::new(0, i128::MAX),
            _ => Range::ANY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Arithmetic::*;

    fn apply(op: Arithmetic, a: i128, b: i128) -> Option<i128> {
        let shift = |a: i128, by: i128| match by {
            0..=60 => a.checked_mul(1 << by),
            ..0 => Some(a >> (-by).min(127)),
            _ => None,
        };
        match op {
            Add => Some(a + b),
            Subtract => Some(a - b),
            Multiply => a.checked_mul(b),
            Divide => a.checked_div(b),
            Remainder => a.checked_rem(b),
            And => Some(a & b),
            Or => Some(a | b),
            Xor => Some(a ^ b),
            ShiftLeft => shift(a, b),
            ShiftRight => shift(a, -b),
        }
    }

    #[test]
    fn a_result_lies_in_the_range_computed_for_it() {
        let (low, high) = (i128::from(SMALL_MIN), i128::from(SMALL_MAX));
        let points =
            [-1 << 70, low - 1, low, -256, -3, -1, 0, 1, 2, 7, 60, high, high + 1, 1 << 70];
        let mut operands = Vec::new();
        for &value in &points {
            for &min in points.iter().filter(|min| **min <= value).step_by(2) {
                for &max in points.iter().filter(|max| **max >= value).step_by(2) {
                    operands.push((value, Range::new(min, max)));
                }
            }
        }
        for op in [Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight]
        {
            for &(a, left) in &operands {
                for &(b, right) in &operands {
                    let Some(result) = apply(op, a, b) else { continue };
                    let range = Range::after(op, left, right);
                    let above = range.min == i64::MIN || i128::from(range.min) <= result;
                    let below = range.max == i64::MAX || result <= i128::from(range.max);
                    assert!(above && below, "{a} {op:?} {b}: {left:?}, {right:?} gave {range:?}");
                }
            }
        }
    }
}
