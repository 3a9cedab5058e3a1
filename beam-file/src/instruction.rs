//! BEAM instructions, one variant per meaning.
//!
//! A `fail` label is where a test goes when it does not hold. Where it is optional, `None` means
//! that failure raises (for BIFs and construction) or cannot happen (for matching). `live` counts
//! the X registers that a collection must keep. Tuple indices start at zero.

use crate::RecordInstruction;
use crate::operand::*;

#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    Label(Label),
    /// The source position of what follows; `None` where there is none.
    Line(Option<Location>),
    /// A counter for coverage or a possible breakpoint. It has no effect on the program.
    Probe(Option<Location>),
    /// Raises `function_clause` for this function, whose arguments are in the X registers.
    FuncInfo,
    /// Marks this function as the module's `on_load` function.
    OnLoad,
    /// Marks this function as one that a NIF may replace.
    NifStart,

    /// Arguments are in X registers from 0, and the result arrives in X0.
    Call {
        target: CallTarget,
        arity: u8,
        kind: CallKind,
    },
    Return,
    /// Calls an `erlang` function that needs no frame. `live` is present for those that may allocate.
    Bif {
        import: ImportIndex,
        args: Box<[Source]>,
        dst: Register,
        fail: Option<Label>,
        live: Option<u16>,
    },

    Allocate {
        stack: u16,
        heap: HeapNeed,
        live: u16,
    },
    Deallocate {
        stack: u16,
    },
    /// Drops the `count` lowest Y registers and renumbers the rest.
    Trim {
        count: u16,
        remaining: u16,
    },
    /// Sets Y registers to `[]`.
    InitYRegs(Box<[Register]>),
    TestHeap {
        heap: HeapNeed,
        live: u16,
    },
    Move {
        src: Source,
        dst: Register,
    },
    Swap(Register, Register),

    Jump(Label),
    TypeTest {
        test: TypeTest,
        src: Source,
        fail: Label,
    },
    Compare {
        comparison: Comparison,
        left: Source,
        right: Source,
        fail: Label,
    },
    /// `src` is known to be a tuple.
    TestArity {
        src: Source,
        arity: u32,
        fail: Label,
    },
    IsTaggedTuple {
        src: Source,
        arity: u32,
        tag: AtomIndex,
        fail: Label,
    },
    IsFunctionOfArity {
        src: Source,
        arity: Source,
        fail: Label,
    },
    /// The values are constants.
    SelectVal {
        src: Source,
        cases: Box<[(Source, Label)]>,
        default: Label,
    },
    /// `src` is known to be a tuple.
    SelectTupleArity {
        src: Source,
        cases: Box<[(u32, Label)]>,
        default: Label,
    },

    /// `src` is read before either destination is written.
    GetList {
        src: Source,
        head: Option<Register>,
        tail: Option<Register>,
    },
    PutList {
        head: Source,
        tail: Source,
        dst: Register,
    },
    GetTupleElement {
        src: Source,
        index: u32,
        dst: Register,
    },
    /// Overwrites an element of a tuple that was just built.
    SetTupleElement {
        tuple: Source,
        index: u32,
        value: Source,
    },
    PutTuple {
        items: Box<[Source]>,
        dst: Register,
    },
    UpdateRecord {
        hint: UpdateHint,
        arity: u32,
        src: Source,
        updates: Box<[(u32, Source)]>,
        dst: Register,
    },
    MakeFun {
        lambda: LambdaIndex,
        captured: Box<[Source]>,
        dst: Register,
    },

    /// `src` is known to be a map. With `exact`, every key must be present already.
    PutMap {
        exact: bool,
        src: Source,
        pairs: Box<[(Source, Source)]>,
        dst: Register,
        fail: Option<Label>,
        live: u16,
    },
    HasMapFields {
        src: Source,
        keys: Box<[Source]>,
        fail: Label,
    },
    GetMapElements {
        src: Source,
        pairs: Box<[(Source, Register)]>,
        fail: Label,
    },

    /// On native records. Those that are tuples have no instruction but `UpdateRecord`.
    Record(RecordInstruction),

    /// Unboxes a term known to be a float.
    FloatLoad {
        src: Source,
        dst: FloatRegister,
    },
    FloatStore {
        src: FloatRegister,
        dst: Register,
    },
    FloatMove {
        src: FloatRegister,
        dst: FloatRegister,
    },
    /// Converts any number, and raises `badarith` otherwise.
    FloatConvert {
        src: Source,
        dst: FloatRegister,
    },
    /// Raises `badarith` unless the result is finite.
    FloatArithmetic {
        operator: FloatOperator,
        left: FloatRegister,
        right: FloatRegister,
        dst: FloatRegister,
    },
    FloatNegate {
        src: FloatRegister,
        dst: FloatRegister,
    },

    Try {
        tag: Register,
        handler: Label,
    },
    TryEnd {
        tag: Register,
    },
    /// Starts a handler: X0 is the class, X1 the reason and X2 the raw stack trace.
    TryCase {
        tag: Register,
    },
    Catch {
        tag: Register,
        handler: Label,
    },
    /// Reached both normally and by an exception, and leaves the value of the `catch` in X0.
    CatchEnd {
        tag: Register,
    },
    /// Raises a caught exception again, with the class that its raw trace records.
    Raise {
        trace: Source,
        reason: Source,
    },
    /// `erlang:raise(X0, X1, X2)` with a raw trace. A bad class puts `badarg` in X0 and continues.
    RawRaise,
    /// Turns the raw trace in X0 into a list.
    BuildStacktrace,
    /// Raises `{Tag, Value}`.
    MatchError {
        error: MatchError,
        value: Source,
    },
    IfEnd,

    /// Sends X1 to X0, and leaves the message in X0.
    Send,
    LoopRec {
        empty: Label,
        dst: Register,
    },
    LoopRecEnd(Label),
    RemoveMessage,
    Wait(Label),
    /// Goes to `retry` when a message arrives, and falls through on timeout.
    WaitTimeout {
        retry: Label,
        timeout: Source,
    },
    Timeout,
    RecvMarkerReserve {
        dst: Register,
    },
    RecvMarkerBind {
        marker: Source,
        reference: Source,
    },
    RecvMarkerUse {
        reference: Source,
    },
    RecvMarkerClear {
        reference: Source,
    },

    /// `src` is a bitstring or a match context. With `resume` it is known to be a context.
    BsStartMatch {
        src: Source,
        dst: Register,
        fail: Option<Label>,
        resume: bool,
        live: u16,
    },
    BsMatch {
        context: Source,
        commands: Box<[MatchCommand]>,
        fail: Option<Label>,
    },
    /// Matches one segment whose size may vary, and skips it if there is no `dst`.
    BsGet {
        context: Source,
        field: Field,
        flags: BitFlags,
        dst: Option<Register>,
        fail: Option<Label>,
        live: Option<u16>,
    },
    BsMatchString {
        context: Source,
        bits: u32,
        string: StringRef,
        fail: Label,
    },
    /// The rest of the input. The position does not move.
    BsGetTail {
        context: Source,
        dst: Register,
        live: u16,
    },
    BsGetPosition {
        context: Source,
        dst: Register,
        live: u16,
    },
    BsSetPosition {
        context: Source,
        position: Source,
    },
    /// Replaces the size hint in X0 with an empty binary that can be appended to.
    BsInitWritable,
    /// `extra_words` is heap space for the instructions that follow.
    BsCreateBin {
        segments: Box<[Segment]>,
        dst: Register,
        fail: Option<Label>,
        extra_words: HeapNeed,
        unit: u16,
        live: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTarget {
    Local(FunctionIndex),
    Import(ImportIndex),
    Fun(Source, FunKnowledge),
    /// The module and the function are in the two X registers after the arguments.
    Apply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunKnowledge {
    /// It may be any term.
    Nothing,
    /// It is a fun of the right arity.
    RightArity,
    Lambda(LambdaIndex),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Body,
    /// A tail call, which first drops the frame of this many Y registers if there is one.
    Tail {
        deallocate: Option<u16>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeTest {
    Atom,
    Binary,
    Bitstring,
    Boolean,
    Float,
    Function,
    Integer,
    List,
    Map,
    Nil,
    NonemptyList,
    Number,
    Pid,
    Port,
    Reference,
    Tuple,
    /// A native record.
    Record,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    GreaterOrEqual,
    Equal,
    NotEqual,
    ExactlyEqual,
    ExactlyNotEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatchError {
    Badmatch,
    CaseClause,
    TryClause,
    Badrecord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateHint {
    /// The new values may well equal the old, in which case the source can be the result.
    Reuse,
    Copy,
    /// Nothing else refers to the source, though it may be a literal.
    InPlace,
}

/// A step of [`Instruction::BsMatch`]. Steps that read rely on an earlier `Ensure` step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchCommand {
    /// At least `bits` remain, and what remains after those is a multiple of `unit`.
    EnsureAtLeast {
        bits: u64,
        unit: u16,
    },
    EnsureExactly {
        bits: u64,
    },
    Integer {
        bits: u64,
        flags: BitFlags,
        dst: Register,
        live: u16,
    },
    Binary {
        bits: u64,
        dst: Register,
        live: u16,
    },
    /// The rest of the input. The position does not move.
    GetTail {
        dst: Register,
        live: u16,
    },
    Skip {
        bits: u64,
    },
    /// The next `bits` (at most 64), read as big-endian and unsigned, must equal `value`.
    Equal {
        bits: u64,
        value: u64,
    },
}

/// The type and size of a segment. Its length in bits is `size` times `unit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Integer {
        size: Source,
        unit: u16,
    },
    Float {
        size: Source,
        unit: u16,
    },
    Binary {
        size: Source,
        unit: u16,
    },
    /// A bitstring of any length that is a multiple of `unit`.
    All {
        unit: u16,
    },
    Utf8,
    Utf16,
    Utf32,
}

/// A part of [`Instruction::BsCreateBin`]. `number` counts segments in the source, for error reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    Value {
        value: Source,
        field: Field,
        flags: BitFlags,
        number: u32,
    },
    /// A leading bitstring that is worth extending in place. If `private`, nothing else refers to it.
    Append {
        value: Source,
        unit: u16,
        private: bool,
        number: u32,
    },
    String(StringRef),
}
