//! The type of each value at each point of a function.
//!
//! A user visits the blocks in [`Cfg::order`], calling `enter`, `step` for each instruction, and
//! `leave`. What a test or an assumption shows holds in the blocks that it dominates.

use beamc_abi::instruction::InstructionNative;
use beamc_etf::Value as Literal;

use crate::cfg::Cfg;
use crate::function::*;
use crate::module::Tables;
use crate::types::{FunTarget, Kinds, Range, Type};

pub struct Facts {
    types: Vec<Type>,
    /// The earlier types of narrowed values, to restore on leaving the part of the dominator tree.
    trail: Vec<(Value, Type)>,
    trail_at_end: Vec<usize>,
    reached: Vec<bool>,
}

impl Facts {
    pub fn new(function: &Function) -> Facts {
        let mut reached = vec![false; function.blocks.len()];
        reached[BlockId::ENTRY.index()] = true;
        Facts {
            types: vec![Type::ANY; function.values.len()],
            trail: Vec::new(),
            trail_at_end: vec![0; function.blocks.len()],
            reached,
        }
    }

    /// Says whether any edge that was left in place leads to the block.
    pub fn enter(&mut self, function: &Function, cfg: &Cfg, tables: &Tables, id: BlockId) -> bool {
        if !self.reached[id.index()] {
            return false;
        }
        let keep = self.trail_at_end[cfg.dominator(id).index()];
        for (value, earlier) in self.trail.drain(keep..).rev() {
            self.types[value.index()] = earlier;
        }
        if cfg.is_loop_header(id) {
            function[id].params.iter().for_each(|param| self.types[param.index()] = Type::ANY);
        }
        if let &[from] = cfg.predecessors(id) {
            let exit = &function[from].exit;
            if let Some(edge) = exit.targets.iter().position(|target| *target == id) {
                self.take_edge(tables, exit, edge);
            }
        }
        true
    }

    pub fn step(&mut self, tables: &Tables, instruction: &Instruction) {
        let Instruction { result, op, args } = instruction;
        match op {
            Op::Assume(known) => self.narrow(args[0], *known),
            Op::UnboxFloat => self.narrow(args[0], Type::of(Kinds::FLOAT)),
            // What is left of a context changes as it moves.
            Op::SetCursor => self.update(args[0], |context| Type { whole_bytes: false, ..context }),
            _ => {}
        }
        let known = self.result_of(tables, op, args);
        if self.types.len() <= result.index() {
            self.types.resize(result.index() + 1, Type::ANY);
        }
        self.types[result.index()] = known;
    }

    pub fn leave(&mut self, function: &Function, tables: &Tables, id: BlockId) {
        self.trail_at_end[id.index()] = self.trail.len();
        let exit = &function[id].exit;
        match &exit.kind {
            ExitKind::Jump => {
                let target = exit.targets[0];
                let incoming: Vec<Type> =
                    exit.args.iter().map(|arg| self.of(tables, *arg)).collect();
                let is_first = !self.reached[target.index()];
                for (param, incoming) in function[target].params.iter().zip(incoming) {
                    let known = &mut self.types[param.index()];
                    *known = if is_first { incoming } else { known.join(incoming) };
                }
            }
            ExitKind::Check(checked) => {
                let result = function[exit.targets[0]].params[0];
                self.types[result.index()] = self.checked_result(tables, checked, &exit.args);
            }
            _ => {}
        }
        exit.targets.iter().for_each(|target| self.reached[target.index()] = true);
    }

    /// Visits a whole block, for a user that only looks at its exit.
    pub fn advance(&mut self, function: &Function, cfg: &Cfg, tables: &Tables, id: BlockId) {
        self.enter(function, cfg, tables, id);
        function[id].instructions.iter().for_each(|instruction| self.step(tables, instruction));
        self.leave(function, tables, id);
    }

    pub fn of(&self, tables: &Tables, operand: Operand) -> Type {
        match operand {
            Operand::Value(value) => self.types[value.index()],
            Operand::Int(value) => Type::integer(Range::exactly(value)),
            Operand::Atom(_) => Type::of(Kinds::ATOM),
            Operand::Nil => Type::of(Kinds::NIL),
            Operand::Fun(lambda) => Type::fun(FunTarget::Lambda(lambda)),
            Operand::Literal(id) => match tables.direct_funs.get(&id) {
                Some(&mfa) => Type::fun(FunTarget::External(mfa)),
                None => literal_type(&tables.literals[id.index()]),
            },
            Operand::Word(_) | Operand::Float(_) => Type::ANY,
        }
    }

    /// Whether a test holds, if that is known.
    pub fn decide(&self, tables: &Tables, test: Test, args: &[Operand]) -> Option<bool> {
        let known = |holds: bool, fails: bool| (holds || fails).then_some(holds);
        let first = self.of(tables, *args.first()?);
        match (test, args) {
            (Test::Is(kinds), _) => known(first.is(kinds), !first.may_be(kinds)),
            (Test::Small, _) => known(first.is_small(), !first.may_be(Kinds::INT)),
            (Test::Binary, _) => {
                known(first.is(Kinds::BITS) && first.whole_bytes, !first.may_be(Kinds::BITS))
            }
            (Test::Tuple(size), _) => known(
                first.is(Kinds::TUPLE) && first.tuple_size == Some(size),
                first.meet(Type::tuple(size)).kinds.is_empty(),
            ),
            (Test::FunOfArity(arity), _) => match first.known_fun() {
                Some(FunTarget::Lambda(id)) => Some(tables.lambdas[id.index()].arity() == arity),
                Some(FunTarget::External(mfa)) => Some(mfa.arity == arity),
                None => known(false, !first.may_be(Kinds::FUN)),
            },
            (Test::Less, &[_, right]) => {
                let second = self.of(tables, right);
                let (left, right) = (first.range, second.range);
                let integers = first.is(Kinds::INT) && second.is(Kinds::INT);
                known(left.max < right.min, left.min >= right.max).filter(|_| integers)
            }
            (Test::Exact, &[left, right]) => known(
                left == right,
                first.meet(self.of(tables, right)).kinds.is_empty()
                    || (left.is_immediate() && right.is_immediate()),
            ),
            (Test::WordLess, &[Operand::Word(left), Operand::Word(right)]) => Some(left < right),
            (Test::WordLess, &[_, Operand::Word(0)]) => Some(false),
            _ => None,
        }
    }

    fn take_edge(&mut self, tables: &Tables, exit: &Exit, edge: usize) {
        let args = &exit.args;
        match (&exit.kind, edge) {
            (ExitKind::Branch(test), _) => self.take_branch(tables, *test, args, edge == 0),
            (ExitKind::Switch(cases), 1..) => {
                self.narrow(args[0], self.of(tables, cases[edge - 1]))
            }
            (ExitKind::SwitchArity(sizes), 1..) => {
                self.narrow(args[0], Type::tuple(sizes[edge - 1]))
            }
            (ExitKind::Check(Checked::Arithmetic(op) | Checked::Wrapping(op)), 0) => {
                let kinds = if op.on_floats().is_some() { Kinds::NUMBER } else { Kinds::INT };
                args.iter().for_each(|arg| self.narrow(*arg, Type::of(kinds)));
            }
            (ExitKind::Check(Checked::ToFloat), 0) => self.narrow(args[0], Type::of(Kinds::NUMBER)),
            _ => {}
        }
    }

    fn take_branch(&mut self, tables: &Tables, test: Test, args: &[Operand], holds: bool) {
        match (test, holds) {
            (Test::Is(kinds), true) => self.narrow(args[0], Type::of(kinds)),
            (Test::Is(kinds), false) => self.update(args[0], |known| known.without(kinds)),
            (Test::Small, true) => self.narrow(args[0], Type::integer(Range::SMALL)),
            (Test::Binary, true) => self.narrow(args[0], Type::bits(true)),
            (Test::Tuple(size), true) => self.narrow(args[0], Type::tuple(size)),
            (Test::FunOfArity(_), true) => self.narrow(args[0], Type::of(Kinds::FUN)),
            (Test::Less, true) => self.order(tables, args[0], args[1], 1),
            (Test::Less, false) => self.order(tables, args[1], args[0], 0),
            (Test::Exact, true) => {
                // Equal funs need not come from the same version of a module.
                let shared = self.of(tables, args[0]).meet(self.of(tables, args[1]));
                args.iter().for_each(|arg| self.narrow(*arg, Type { fun: None, ..shared }));
            }
            (Test::Exact, false) if args[1] == Operand::Nil => {
                self.update(args[0], |known| known.without(Kinds::NIL));
            }
            _ => {}
        }
    }

    /// Notes that `low + gap <= high`, which bounds either one if the other is an integer.
    fn order(&mut self, tables: &Tables, low: Operand, high: Operand, gap: i128) {
        let (below, above) = (self.of(tables, low), self.of(tables, high));
        if above.is(Kinds::INT) && above.range.max != i64::MAX {
            let range = Range::new(i128::MIN, i128::from(above.range.max) - gap);
            // Every other kind of term is greater than any number.
            self.narrow(low, Type { range, ..Type::of(Kinds::NUMBER) });
        }
        if below.is(Kinds::INT) && below.range.min != i64::MIN {
            let range = Range::new(i128::from(below.range.min) + gap, i128::MAX);
            self.narrow(high, Type { range, ..Type::ANY });
        }
    }

    fn narrow(&mut self, operand: Operand, also: Type) {
        self.update(operand, |known| known.meet(also));
    }

    fn update(&mut self, operand: Operand, change: impl FnOnce(Type) -> Type) {
        if let Operand::Value(value) = operand {
            let known = &mut self.types[value.index()];
            self.trail.push((value, *known));
            *known = change(*known);
        }
    }

    pub fn result_of(&self, tables: &Tables, op: &Op, args: &[Operand]) -> Type {
        match *op {
            Op::Copy | Op::SetElement(_) => self.of(tables, args[0]),
            Op::MakeTuple => Type::tuple(args.len() as u32),
            Op::UpdateRecord { size, .. } => Type::tuple(size),
            Op::MakeRecord => Type::of(Kinds::RECORD),
            Op::MakeCons => Type::of(Kinds::CONS),
            Op::MakeFun(lambda) => Type::fun(FunTarget::Lambda(lambda)),
            Op::MakeMap | Op::Runtime(InstructionNative::MapAssociate) => Type::of(Kinds::MAP),
            Op::Small(op) => {
                let known = Type::after(op, self.of(tables, args[0]), self.of(tables, args[1]));
                known.meet(Type::integer(Range::SMALL))
            }
            Op::BoxFloat => Type::of(Kinds::FLOAT),
            Op::SelfPid => Type::of(Kinds::PID),
            Op::Tag => Type::integer(Range::SIZE),
            Op::StartMatch | Op::Slice => Type::of(Kinds::BITS),
            Op::ReadInteger { bits, signed, .. } => {
                let min = if signed { -(1 << (bits - 1)) } else { 0 };
                Type::integer(Range::new(min, min + (1 << bits) - 1))
            }
            _ => Type::ANY,
        }
    }

    pub fn checked_result(&self, tables: &Tables, checked: &Checked, args: &[Operand]) -> Type {
        match *checked {
            Checked::Arithmetic(op) => {
                Type::after(op, self.of(tables, args[0]), self.of(tables, args[1]))
            }
            Checked::Wrapping(op) => {
                Type::of(self.checked_result(tables, &Checked::Arithmetic(op), args).kinds)
            }
            Checked::Native { result, .. } => result,
            Checked::BuildBits(_) => Type::of(Kinds::BITS),
            Checked::Runtime(InstructionNative::MapUpdate) => Type::of(Kinds::MAP),
            Checked::Runtime(InstructionNative::BitsInteger) => Type::of(Kinds::INT),
            Checked::Runtime(InstructionNative::BitsFloat) => Type::of(Kinds::FLOAT),
            _ => Type::ANY,
        }
    }
}

fn literal_type(literal: &Literal) -> Type {
    match literal {
        Literal::Int(value) => Type::integer(Range::new((*value).into(), (*value).into())),
        Literal::Big { negative, .. } => {
            let far = if *negative { i128::MIN } else { i128::MAX };
            Type::integer(Range::new(far, far))
        }
        Literal::Float(_) => Type::of(Kinds::FLOAT),
        Literal::List(..) => Type::of(Kinds::CONS),
        Literal::Tuple(items) => Type::tuple(items.len() as u32),
        Literal::Map(_) => Type::of(Kinds::MAP),
        Literal::Bits { bit_len, .. } => Type::bits(bit_len % 8 == 0),
        Literal::ExternalFun { .. } => Type::of(Kinds::FUN),
        Literal::Atom(_) | Literal::Nil | Literal::Opaque(..) => Type::ANY,
    }
}
