//! Functions in SSA form.
//!
//! Blocks take parameters in place of phi nodes. Only a jump passes arguments; the block after a
//! call or a checked operation gets the result as its parameter and has no other predecessor.
//! Nothing here mentions the collector: terms move only during calls, and the code generator saves
//! those that are live across one.

use beamc_abi::bits::Segment;
use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use smallvec::{SmallVec, smallvec};

use crate::module::{FrameId, FunctionName, LambdaId, LiteralId, Mfa, Name, indices};
use crate::types::{Kinds, Type};

indices! {
    Value,
    BlockId,
}

impl BlockId {
    /// Its parameters are the function's arguments. Nothing jumps to it.
    pub const ENTRY: BlockId = BlockId(0);
}

/// How many values a private function can return, in registers on every target.
pub const MOST_RESULTS: usize = 4;

#[derive(Clone)]
pub struct Function {
    pub name: FunctionName,
    /// Names the function and its first line.
    pub frame: FrameId,
    pub blocks: Vec<Block>,
    pub values: Vec<Repr>,
    /// It returns the elements of its tuple, and its callers build the tuple.
    pub unpacks_result: bool,
    pub on_entry: OnEntry,
}

/// What a function does about reductions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnEntry {
    Nothing,
    Count,
    /// Counts one, and polls if the slice is over or the heap wants a collection.
    Poll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repr {
    Term,
    Float,
    /// A raw integer. One that is a bit address never lives across a call.
    Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    /// Always small.
    Int(i64),
    Atom(Name),
    Nil,
    Literal(LiteralId),
    /// A fun that captures nothing.
    Fun(LambdaId),
    Word(u64),
    /// The bits of an unboxed float.
    Float(u64),
}

pub type Operands = SmallVec<[Operand; 2]>;

#[derive(Clone, Default)]
pub struct Block {
    pub params: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
}

#[derive(Clone)]
pub struct Instruction {
    pub result: Value,
    pub op: Op,
    pub args: Operands,
}

/// Operations that cannot fail. Their operands are known to have the right types.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Copy,
    /// From here on the operand has this type.
    Assume(Type),
    /// Counts from 0. The elements of a native record are its definition and its values.
    Element(u32),
    /// `(tuple, word index from 0)`.
    ElementAt,
    Head,
    Tail,
    Captured(u32),
    MakeTuple,
    MakeCons,
    MakeFun(LambdaId),
    /// `(keys tuple, values...)`.
    MakeMap,
    /// `(definition, values...)`: a native record.
    MakeRecord,
    /// `(tuple, new elements...)`. With `in_place`, nothing else refers to the tuple.
    UpdateRecord {
        size: u32,
        positions: Box<[u32]>,
        in_place: bool,
    },
    /// `(tuple, element)`: overwrites an element of a tuple that was only just made.
    SetElement(u32),
    /// On small integers, where the result is known to be small too.
    Small(Arithmetic),
    BoxFloat,
    UnboxFloat,
    NegateFloat,
    SelfPid,
    /// The fun that was called to get here.
    Callee,
    TupleSize,
    MapSize,
    BitSize,
    /// A word as a small integer, and back.
    Tag,
    Untag,
    Word(WordOp),
    /// A match context at the start of a bitstring, or the operand if it is one.
    StartMatch,
    /// The bit addresses at which a context stands and ends.
    Cursor,
    MatchEnd,
    /// `(context, bit address)`.
    SetCursor,
    /// `(context, from, to)`.
    Slice,
    /// `(bit address)`. At most 64 bits; whole bytes if little-endian.
    ReadInteger {
        bits: u8,
        little: bool,
        signed: bool,
    },
    Runtime(InstructionNative),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordOp {
    Add,
    Subtract,
    Multiply,
    Remainder,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
}

/// Operations that give a value or fail.
#[derive(Clone, Debug, PartialEq)]
pub enum Checked {
    Arithmetic(Arithmetic),
    /// As `Arithmetic`, but an integer result need be right only in the bits of a small integer.
    Wrapping(Arithmetic),
    /// On unboxed floats. Fails unless the result is finite.
    Float(FloatOp),
    /// A number as an unboxed float.
    ToFloat,
    /// `(map, key)`.
    MapGet,
    /// `(from, to)`: the word `character << 8 | bits used`.
    DecodeUtf {
        form: u8,
        little: bool,
    },
    /// A value and a size for each segment.
    BuildBits(Box<[Segment]>),
    /// A guard or leaf BIF.
    Native {
        mfa: Mfa,
        result: Type,
    },
    Runtime(InstructionNative),
    /// The fun in a slot of a module, if a third-party NIF has replaced the function.
    Nif {
        module: crate::module::Name,
        slot: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Is(Kinds),
    Small,
    Binary,
    Tuple(u32),
    FunOfArity(u8),
    Less,
    Equal,
    Exact,
    /// Unsigned.
    WordLess,
    WordEqual,
    /// `(bit address, literal bitstring, bits)`.
    BitsEqual,
    /// Counts a reduction, and holds if the process has used up its slice.
    MustPoll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(FunctionName),
    /// Through the export's entry, so that the module can be replaced.
    Export(Mfa),
    /// A BIF or built-in NIF.
    Native(Mfa),
    /// The last operand, which is a fun of the right arity.
    Fun,
    /// The scheduler. For `BadCall`, the last operand is what was called.
    Suspend(Request),
    /// Raises the error with which a leaf BIF just failed.
    Failed(Mfa),
    /// The function itself, with no native frame: its live values go on the root stack, and
    /// every return goes on from here until they are used up.
    Recurse,
}

#[derive(Clone, Default)]
pub struct Exit {
    pub kind: ExitKind,
    pub args: Operands,
    pub targets: SmallVec<[BlockId; 2]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ExitKind {
    Jump,
    /// Targets: if it holds, if not.
    Branch(Test),
    /// On immediates. Targets: the default, then one for each case.
    Switch(Vec<Operand>),
    /// On the size of a tuple; anything else takes the default. Targets as for `Switch`.
    SwitchArity(Vec<u32>),
    /// Targets: on success, and on failure unless it is known to succeed.
    Check(Checked),
    /// Targets: on return, and inside a `try` a block that takes class, reason and raw trace.
    Call {
        callee: Callee,
        frame: Option<FrameId>,
    },
    TailCall(Callee),
    Return,
    #[default]
    Unreachable,
}

impl Operand {
    pub fn value(self) -> Option<Value> {
        match self {
            Operand::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_immediate(self) -> bool {
        matches!(self, Operand::Int(_) | Operand::Atom(_) | Operand::Nil)
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand::Value(value)
    }
}

impl Op {
    pub fn result_repr(&self) -> Repr {
        match self {
            Op::UnboxFloat | Op::NegateFloat => Repr::Float,
            Op::TupleSize | Op::MapSize | Op::BitSize | Op::Untag | Op::Word(_) => Repr::Word,
            Op::Cursor | Op::MatchEnd => Repr::Word,
            _ => Repr::Term,
        }
    }

    pub fn is_assumption(&self) -> bool {
        matches!(self, Op::Assume(_))
    }

    /// Whether it must run even if its result is not used.
    pub fn has_effect(&self) -> bool {
        use InstructionNative::*;
        match self {
            Op::SetCursor | Op::SetElement(_) => true,
            Op::Runtime(native) => !matches!(
                native,
                MapAssociate | BitsInteger | BitsWritable | BuildStacktrace | CaughtValue
            ),
            _ => false,
        }
    }
}

impl Checked {
    pub fn result_repr(&self) -> Repr {
        match self {
            Checked::Float(_) | Checked::ToFloat => Repr::Float,
            Checked::DecodeUtf { .. } => Repr::Word,
            _ => Repr::Term,
        }
    }
}

impl Arithmetic {
    const OPERATORS: [(Arithmetic, &str); 10] = [
        (Arithmetic::Add, "+"),
        (Arithmetic::Subtract, "-"),
        (Arithmetic::Multiply, "*"),
        (Arithmetic::Divide, "div"),
        (Arithmetic::Remainder, "rem"),
        (Arithmetic::And, "band"),
        (Arithmetic::Or, "bor"),
        (Arithmetic::Xor, "bxor"),
        (Arithmetic::ShiftLeft, "bsl"),
        (Arithmetic::ShiftRight, "bsr"),
    ];

    pub fn from_operator(name: &str) -> Option<Arithmetic> {
        Self::OPERATORS.iter().find(|(_, operator)| *operator == name).map(|(op, _)| *op)
    }

    pub fn operator(self) -> &'static str {
        Self::OPERATORS[self as usize].1
    }

    pub fn on_floats(self) -> Option<FloatOp> {
        match self {
            Arithmetic::Add => Some(FloatOp::Add),
            Arithmetic::Subtract => Some(FloatOp::Subtract),
            Arithmetic::Multiply => Some(FloatOp::Multiply),
            _ => None,
        }
    }
}

impl Callee {
    pub fn can_raise(self) -> bool {
        !matches!(self, Callee::Suspend(Request::Yield | Request::Wait))
    }
}

impl Exit {
    pub fn new(kind: ExitKind, args: &[Operand], targets: &[BlockId]) -> Exit {
        Exit { kind, args: args.into(), targets: targets.into() }
    }

    pub fn jump(target: BlockId, args: impl IntoIterator<Item = Operand>) -> Exit {
        Exit { kind: ExitKind::Jump, args: args.into_iter().collect(), targets: smallvec![target] }
    }

    pub fn callee(&self) -> Option<Callee> {
        match self.kind {
            ExitKind::Call { callee, .. } | ExitKind::TailCall(callee) => Some(callee),
            _ => None,
        }
    }

    pub fn set_callee(&mut self, new: Callee) {
        if let ExitKind::Call { callee, .. } | ExitKind::TailCall(callee) = &mut self.kind {
            *callee = new;
        }
    }
}

impl Block {
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.instructions.iter().flat_map(|instruction| &instruction.args).chain(&self.exit.args)
    }

    /// The values that its code reads.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let real = self.instructions.iter().filter(|instruction| !instruction.op.is_assumption());
        let operands = real.flat_map(|instruction| &instruction.args).chain(&self.exit.args);
        operands.filter_map(|operand| operand.value())
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let instructions = self.instructions.iter_mut();
        instructions.flat_map(|instruction| &mut instruction.args).chain(&mut self.exit.args)
    }

    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        let results = self.instructions.iter().map(|instruction| instruction.result);
        self.params.iter().copied().chain(results)
    }

    pub fn rename(&mut self, value: impl Fn(Value) -> Value, block: impl Fn(BlockId) -> BlockId) {
        let results = self.instructions.iter_mut().map(|instruction| &mut instruction.result);
        self.params.iter_mut().chain(results).for_each(|defined| *defined = value(*defined));
        for operand in self.operands_mut() {
            if let Operand::Value(used) = operand {
                *used = value(*used);
            }
        }
        self.exit.targets.iter_mut().for_each(|target| *target = block(*target));
    }

    pub fn is_unreachable(&self) -> bool {
        self.exit.kind == ExitKind::Unreachable
    }
}

impl Function {
    /// With an entry block that takes `arity` arguments.
    pub fn new(name: FunctionName, frame: FrameId, arity: u8) -> Function {
        let mut function = Function {
            name,
            frame,
            blocks: Vec::new(),
            values: Vec::new(),
            unpacks_result: false,
            on_entry: OnEntry::Poll,
        };
        function.new_block(&vec![Repr::Term; arity.into()]);
        function
    }

    pub fn arguments(&self) -> &[Value] {
        &self[BlockId::ENTRY].params
    }

    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn new_value(&mut self, repr: Repr) -> Value {
        self.values.push(repr);
        Value(self.values.len() as u32 - 1)
    }

    pub fn new_block(&mut self, params: &[Repr]) -> BlockId {
        let params = params.iter().map(|repr| self.new_value(*repr)).collect();
        self.add_block(Block { params, ..Block::default() })
    }

    pub fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Adds an instruction to the end of a block.
    pub fn append(&mut self, block: BlockId, op: Op, args: &[Operand]) -> Operand {
        let result = self.new_value(op.result_repr());
        self[block].instructions.push(Instruction { result, op, args: args.into() });
        result.into()
    }

    /// Whether a block ends in a call that only raises.
    pub fn raises(&self, block: &Block) -> bool {
        matches!(block.exit.kind, ExitKind::Call { .. })
            && self[block.exit.targets[0]].is_unreachable()
    }

    /// The callees of the calls that can return.
    pub fn callees(&self) -> impl Iterator<Item = Callee> {
        let blocks = self.blocks.iter().filter(|block| !self.raises(block));
        blocks.filter_map(|block| block.exit.callee())
    }

    /// A measure of the machine code it will take.
    pub fn size(&self) -> usize {
        let size = |block: &Block| {
            let real = |instruction: &&Instruction| !instruction.op.is_assumption();
            let exit = match &block.exit.kind {
                ExitKind::Jump | ExitKind::Return | ExitKind::Unreachable => 0,
                ExitKind::Call { .. } if self.raises(block) => 1,
                ExitKind::Call { .. } | ExitKind::Check(_) => 3,
                _ => block.exit.targets.len().max(2) - 1,
            };
            let instructions = block.instructions.iter().filter(real);
            exit + instructions.map(|instruction| 1 + instruction.args.len() / 3).sum::<usize>()
        };
        self.blocks.iter().map(size).sum()
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl std::ops::IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}
