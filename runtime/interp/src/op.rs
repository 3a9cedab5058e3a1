//! The interpreter's instructions: BEAM's, decoded once, with common pairs joined into one.

use std::sync::atomic::AtomicU8;

use beamc_abi::image::Entry;
use beamc_beam_file::{BitFlags, FloatOperator, TypeTest};
use beamc_term::bit_syntax::UtfForm;

/// A register or a constant. The low bits pick one of three base addresses, to which the whole word
/// is added, so that reading any operand takes no branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand(pub u64);

impl Operand {
    pub const SPACE_MASK: u64 = 0b11;
    pub const X_SPACE: u64 = 0;
    pub const Y_SPACE: u64 = 1;
    pub const CONSTANT_SPACE: u64 = 2;

    pub const fn x(number: u16) -> Operand {
        Operand(number as u64 * 8 + Operand::X_SPACE)
    }

    /// Y registers count down from the top of the frames.
    pub const fn y(number: u16) -> Operand {
        Operand(((number as u64 + 1) * 8).wrapping_neg() + Operand::Y_SPACE)
    }

    pub fn constant(address: *const u64) -> Operand {
        Operand(address as u64 + Operand::CONSTANT_SPACE)
    }
}

/// A move between two registers, in a form small enough to share an instruction.
#[derive(Clone, Copy)]
pub struct RegisterMove([i16; 2]);

impl RegisterMove {
    pub fn new(src: Operand, dst: Operand) -> Option<RegisterMove> {
        let short = |operand: Operand| i16::try_from(operand.0 as i64).ok();
        Some(RegisterMove([short(src)?, short(dst)?]))
    }

    /// The source and the destination.
    #[inline(always)]
    pub fn operands(self) -> [Operand; 2] {
        self.0.map(|short| Operand(i64::from(short) as u64))
    }
}

/// The distance in instructions from the one that holds it. While a module is being translated, the
/// number of a label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Jump(pub i32);

impl Jump {
    /// In place of a failure label: raise the error.
    pub const RAISE: Jump = Jump(i32::MIN);
}

/// A test goes `to` its label when it does not hold. A call or return first drops `drop` Y registers.
#[rustfmt::skip]
#[expect(clippy::box_collection, reason = "a thin pointer keeps every instruction small")]
pub enum Op {
    /// Leaves the interpreter with the outcome that the machine holds.
    Leave,
    /// Where the first interpreted function of a run returns to.
    Finish,
    /// Runs the hook, if there is one. See [`crate::probe`].
    Probe { arity: u8, hook: std::sync::atomic::AtomicPtr<crate::probe::Hook> },
    EndProbe { has_raised: bool },

    Move { src: Operand, dst: Operand },
    TwoMoves { first: RegisterMove, src: Operand, dst: Operand },
    TwoMovesEndingShort { src: Operand, dst: Operand, last: RegisterMove },
    ThreeMoves { first: [RegisterMove; 2], src: Operand, dst: Operand },
    Swap { a: Operand, b: Operand },
    Allocate { count: u16 },
    AllocateMove { count: u16, src: Operand, dst: Operand },
    AllocateTwoMoves { count: u16, first: RegisterMove, src: Operand, dst: Operand },
    AllocateThreeMoves { count: u16, first: [RegisterMove; 2], src: Operand, dst: Operand },
    Deallocate { count: u16 },
    /// Uses up reductions, for the next call to notice.
    Charge { reductions: u16 },

    Jump { to: Jump },
    Call { arity: u8, drop: u16, to: Jump },
    MoveCall { arity: u8, drop: u16, to: Jump, src: Operand, dst: Operand },
    TwoMovesCall { arity: u8, drop: u16, to: Jump, first: RegisterMove, src: Operand, dst: Operand },
    TailCall { arity: u8, drop: u16, to: Jump },
    MoveTailCall { arity: u8, drop: u16, to: Jump, src: Operand, dst: Operand },
    TwoMovesTailCall { arity: u8, drop: u16, to: Jump, first: RegisterMove, src: Operand, dst: Operand },
    ThreeMovesCall { arity: u8, drop: u16, to: Jump, moves: [RegisterMove; 3] },
    ThreeMovesTailCall { arity: u8, drop: u16, to: Jump, moves: [RegisterMove; 3] },
    CallExport { entry: &'static Entry, tail: Option<u16> },
    CallFun { arity: u8, fun: Operand, tail: Option<u16> },
    Apply { arity: u8, tail: Option<u16> },
    /// A tail call of `erlang:apply/3`, whose entry this is.
    TailApply { entry: &'static Entry, drop: u16 },
    /// A BIF that only returns or fails, with its arguments in the X registers.
    CallLeaf { entry: &'static Entry },
    Return { drop: u16 },
    MoveReturn { drop: u16, src: Operand },

    IsNil { to: Jump, src: Operand },
    IsCons { to: Jump, src: Operand },
    IsInteger { to: Jump, src: Operand },
    IsTuple { to: Jump, src: Operand },
    IsType { test: TypeTest, to: Jump, src: Operand },
    IsTupleOfArity { to: Jump, src: Operand, arity: u32 },
    IsRecord { to: Jump, src: Operand, arity: u32, tag: u64 },
    IsFunOfArity { to: Jump, src: Operand, arity: Operand },
    IsWord { to: Jump, src: Operand, word: u64 },
    IsNotWord { to: Jump, src: Operand, word: u64 },
    IsExact { wanted: bool, to: Jump, a: Operand, b: Operand },
    IsEqual { wanted: bool, to: Jump, a: Operand, b: Operand },
    IsLess { to: Jump, a: Operand, b: Operand },
    IsNotLess { to: Jump, a: Operand, b: Operand },
    /// These compare with the word of a small integer.
    IsBelow { to: Jump, src: Operand, word: u64 },
    IsAtMost { to: Jump, src: Operand, word: u64 },
    IsAbove { to: Jump, src: Operand, word: u64 },
    IsAtLeast { to: Jump, src: Operand, word: u64 },
    /// The cases are immediates, in the order of their words.
    SelectWord { to: Jump, src: Operand, cases: Box<[(u64, Jump)]> },
    /// The cases are for the small integers from `first` on.
    SelectDense { to: Jump, src: Operand, table: Box<DenseCases> },
    SelectTerm { to: Jump, src: Operand, cases: Box<[(Operand, Jump)]> },
    /// The cases are in order. Anything but a tuple goes `to` the default.
    SelectArity { to: Jump, src: Operand, cases: Box<[(u64, Jump)]> },

    GetList { src: Operand, head: Operand, tail: Operand },
    MatchList { to: Jump, src: Operand, head: Operand, tail: Operand },
    PutList { head: Operand, tail: Operand, dst: Operand },
    GetElement { index: u32, src: Operand, dst: Operand },
    /// As two of `GetElement`, where the first does not overwrite the tuple.
    GetTwoElements { indices: [u16; 2], src: Operand, first: Operand, second: Operand },
    ElementIsWord { index: u16, to: Jump, src: Operand, dst: Operand, word: u64 },
    SetElement { index: u32, tuple: Operand, value: Operand },
    PutPair { a: Operand, b: Operand, dst: Operand },
    PutTuple { items: Box<[Operand]>, dst: Operand },
    UpdateRecord { src: Operand, dst: Operand, updates: Box<RecordUpdates> },
    MakeFun { entry: &'static Entry, captured: Box<Vec<Operand>>, dst: Operand },
    PutMap { exact: bool, to: Jump, src: Operand, dst: Operand, fields: Box<Vec<MapField>> },
    GetMapElements { to: Jump, src: Operand, fields: Box<[MapField]> },

    Add { to: Jump, a: Operand, b: Operand, dst: Operand },
    Subtract { to: Jump, a: Operand, b: Operand, dst: Operand },
    Multiply { to: Jump, a: Operand, b: Operand, dst: Operand },
    Quotient { to: Jump, a: Operand, b: Operand, dst: Operand },
    Remainder { to: Jump, a: Operand, b: Operand, dst: Operand },
    And { to: Jump, a: Operand, b: Operand, dst: Operand },
    Or { to: Jump, a: Operand, b: Operand, dst: Operand },
    Xor { to: Jump, a: Operand, b: Operand, dst: Operand },
    ShiftLeft { to: Jump, a: Operand, b: Operand, dst: Operand },
    ShiftRight { to: Jump, a: Operand, b: Operand, dst: Operand },
    /// The right operand of these is the word of a small integer.
    AddSmall { to: Jump, a: Operand, word: u64, dst: Operand },
    SubtractSmall { to: Jump, a: Operand, word: u64, dst: Operand },
    /// And of these, that of a power of two.
    QuotientByShift { to: Jump, a: Operand, word: u64, dst: Operand },
    RemainderByMask { to: Jump, a: Operand, word: u64, dst: Operand },
    Element { to: Jump, a: Operand, b: Operand, dst: Operand },
    Guard { to: Jump, entry: &'static Entry, args: Box<Vec<Operand>>, dst: Operand },

    /// Raises `badarith` unless the source is a number that a float can hold.
    FloatLoad { src: Operand, dst: u16 },
    FloatStore { src: u16, dst: Operand },
    FloatMove { src: u16, dst: u16 },
    FloatNegate { src: u16, dst: u16 },
    FloatArithmetic { operator: FloatOperator, a: u16, b: u16, dst: u16 },

    /// `gives_value` is for `catch`, whose handler takes one value rather than an exception.
    Try { gives_value: bool, to: Jump, tag: Operand },
    /// Makes a request that raises, or that gives a value for X0.
    Request { request: u8, args: Box<[Operand]> },
    /// Runs an instruction native, and raises its error if it fails with no label to go to.
    Runtime { to: Jump, call: Box<RuntimeCall>, dst: Operand },
    /// Goes `to` the label, after a poll if one is due.
    Retry { to: Jump },
    /// Keeps so many X registers.
    Wait { to: Jump, live: u16 },

    StartMatch { to: Jump, src: Operand, dst: Operand },
    Match { to: Jump, context: Operand, steps: Box<[MatchStep]> },
    GetPosition { context: Operand, dst: Operand },
    SetPosition { context: Operand, position: Operand },
}

const _: () = assert!(size_of::<Op>() <= 32);

pub struct DenseCases {
    pub first: i64,
    pub cases: Box<[Jump]>,
}

pub struct RecordUpdates {
    /// If nothing changes, the source is the result.
    pub may_reuse: bool,
    pub fields: Box<[(u32, Operand)]>,
}

pub struct MapField {
    pub key: Operand,
    /// Where the value comes from or goes to.
    pub value: Operand,
    pub hint: AtomicU8,
}

impl MapField {
    pub fn new(key: Operand, value: Operand) -> MapField {
        MapField { key, value, hint: AtomicU8::new(0) }
    }
}

pub struct RuntimeCall {
    pub native: beamc_abi::context::Native,
    pub args: Box<[Operand]>,
}

/// The size of a segment in bits.
#[derive(Clone, Copy)]
pub enum Size {
    Fixed(u64),
    Scaled {
        size: Operand,
        unit: u16,
    },
    /// All that is left, if that is a multiple of the unit.
    Rest {
        unit: u16,
    },
}

/// A part of a bitstring match. Each step fails if too few bits are left.
pub enum MatchStep {
    AtLeast {
        bits: u64,
        unit: u16,
    },
    Exactly {
        bits: u64,
    },
    Skip {
        size: Size,
    },
    Integer {
        size: Size,
        flags: BitFlags,
        dst: Operand,
    },
    Float {
        size: Size,
        little: bool,
        dst: Operand,
    },
    Bits {
        size: Size,
        dst: Operand,
    },
    Character {
        form: UtfForm,
        little: bool,
        dst: Operand,
    },
    /// All that is left, without moving on.
    Tail {
        dst: Operand,
    },
    Equal {
        bits: u64,
        value: u64,
    },
    String {
        text: Operand,
    },
}

impl Op {
    pub fn for_each_jump(&mut self, mut visit: impl FnMut(&mut Jump)) {
        use Op::*;
        match self {
            SelectWord { cases, .. } | SelectArity { cases, .. } => {
                cases.iter_mut().for_each(|case| visit(&mut case.1));
            }
            SelectTerm { cases, .. } => cases.iter_mut().for_each(|case| visit(&mut case.1)),
            SelectDense { table, .. } => table.cases.iter_mut().for_each(&mut visit),
            _ => {}
        }
        #[rustfmt::skip]
        let (Jump { to } | Call { to, .. } | MoveCall { to, .. } | TailCall { to, .. }
            | TwoMovesCall { to, .. } | TwoMovesTailCall { to, .. } | ElementIsWord { to, .. }
            | MoveTailCall { to, .. } | IsNil { to, .. } | IsCons { to, .. } | IsInteger { to, .. }
            | IsTuple { to, .. } | IsType { to, .. } | IsTupleOfArity { to, .. }
            | IsRecord { to, .. } | IsFunOfArity { to, .. } | IsWord { to, .. }
            | IsNotWord { to, .. } | IsExact { to, .. } | IsEqual { to, .. } | IsLess { to, .. }
            | IsNotLess { to, .. } | SelectWord { to, .. } | SelectDense { to, .. }
            | SelectTerm { to, .. } | SelectArity { to, .. } | MatchList { to, .. }
            | PutMap { to, .. } | GetMapElements { to, .. } | Add { to, .. } | Subtract { to, .. }
            | Multiply { to, .. } | Quotient { to, .. } | Remainder { to, .. } | And { to, .. }
            | Or { to, .. } | Xor { to, .. } | ShiftLeft { to, .. } | ShiftRight { to, .. }
            | Element { to, .. } | Guard { to, .. } | Try { to, .. } | Runtime { to, .. }
            | IsBelow { to, .. } | IsAtMost { to, .. } | IsAbove { to, .. } | IsAtLeast { to, .. }
            | AddSmall { to, .. } | SubtractSmall { to, .. } | QuotientByShift { to, .. }
            | RemainderByMask { to, .. } | ThreeMovesCall { to, .. } | ThreeMovesTailCall { to, .. }
            | Retry { to } | Wait { to, .. } | StartMatch { to, .. } | Match { to, .. }) = self
        else {
            return;
        };
        visit(to);
    }
}
