//! Uses types and known definitions to remove tests, take apart what was just built, and turn
//! calls of known funs into direct calls.

use beamc_etf::Value as Literal;

use crate::cfg::Cfg;
use crate::facts::Facts;
use crate::function::*;
use crate::module::Tables;
use crate::types::{FunTarget, Kinds, Type};

pub fn fold(function: &mut Function, tables: &mut Tables) {
    let cfg = Cfg::new(function);
    let mut folder = Folder {
        facts: Facts::new(function),
        replacements: vec![None; function.values.len()],
        definitions: vec![None; function.values.len()],
        function,
        tables,
        block: BlockId::ENTRY,
    };
    for &block in &cfg.order {
        if folder.facts.enter(folder.function, &cfg, folder.tables, block) {
            folder.visit(block);
        }
    }
}

struct Folder<'a> {
    function: &'a mut Function,
    tables: &'a mut Tables,
    facts: Facts,
    replacements: Vec<Option<Operand>>,
    /// Where each kept instruction now is.
    definitions: Vec<Option<(BlockId, u32)>>,
    block: BlockId,
}

impl Folder<'_> {
    fn visit(&mut self, block: BlockId) {
        self.block = block;
        for instruction in std::mem::take(&mut self.function[block].instructions) {
            self.add(instruction);
        }
        let mut exit = std::mem::take(&mut self.function[block].exit);
        self.resolve(&mut exit.args);
        self.fold_exit(&mut exit);
        self.function[block].exit = exit;
        self.facts.leave(self.function, self.tables, block);
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.facts.of(self.tables, operand)
    }

    fn resolve(&self, operands: &mut [Operand]) {
        for operand in operands {
            let replacement = operand.value().and_then(|value| self.replacements[value.index()]);
            *operand = replacement.unwrap_or(*operand);
            let known = self.type_of(*operand);
            if let (Kinds::INT, Some(constant)) = (known.kinds, known.range.constant()) {
                *operand = Operand::Int(constant);
            }
        }
    }

    fn definition(&self, operand: Operand) -> Option<(&Op, &[Operand])> {
        let (block, index) = self.definitions[operand.value()?.index()]?;
        let instruction = &self.function[block].instructions[index as usize];
        Some((&instruction.op, &instruction.args))
    }

    fn add(&mut self, mut instruction: Instruction) -> Operand {
        self.resolve(&mut instruction.args);
        self.rewrite(&mut instruction);
        let result = instruction.result;
        if let Some(known) = self.evaluate(&instruction.op, &instruction.args) {
            self.replacements[result.index()] = Some(known);
            return known;
        }
        self.facts.step(self.tables, &instruction);
        let instructions = &mut self.function[self.block].instructions;
        self.definitions[result.index()] = Some((self.block, instructions.len() as u32));
        instructions.push(instruction);
        result.into()
    }

    fn add_new(&mut self, op: Op, args: &[Operand]) -> Operand {
        let result = self.function.new_value(op.result_repr());
        self.replacements.push(None);
        self.definitions.push(None);
        self.add(Instruction { result, op, args: args.into() })
    }

    /// Replaces an operation by a simpler one.
    fn rewrite(&self, instruction: &mut Instruction) {
        let Instruction { op, args, .. } = instruction;
        match (&*op, &args[..]) {
            (Op::ElementAt, &[_, Operand::Word(index)]) if index <= u32::MAX.into() => {
                *op = Op::Element(index as u32);
                args.pop();
            }
            (Op::UpdateRecord { positions, size, .. }, &[record, ref updates @ ..]) => {
                if let Some((Op::MakeTuple, items)) = self.definition(record)
                    && items.len() == *size as usize
                {
                    let mut items = Operands::from(items);
                    positions.iter().zip(updates).for_each(|(at, new)| items[*at as usize] = *new);
                    (*op, *args) = (Op::MakeTuple, items);
                }
            }
            _ => {}
        }
    }

    /// The operand that an operation amounts to, if there is one.
    fn evaluate(&mut self, op: &Op, args: &[Operand]) -> Option<Operand> {
        let first = *args.first()?;
        match (op, self.definition(first), args) {
            (Op::Copy, ..) => Some(first),
            (Op::Assume(known), ..) => {
                let before = self.type_of(first);
                (first.value().is_none() || before.meet(*known) == before).then_some(Operand::Nil)
            }
            (&Op::Element(index), Some((Op::MakeTuple | Op::MakeRecord, parts)), _)
            | (&Op::Captured(index), Some((Op::MakeFun(_), parts)), _) => {
                parts.get(index as usize).copied()
            }
            (Op::Element(index), Some((Op::UpdateRecord { positions, .. }, parts)), _) => {
                positions.iter().position(|at| at == index).map(|update| parts[update + 1])
            }
            (Op::Head, Some((Op::MakeCons, &[part, _])), _)
            | (Op::Tail, Some((Op::MakeCons, &[_, part])), _)
            | (Op::UnboxFloat, Some((Op::BoxFloat, &[part])), _)
            | (Op::BoxFloat, Some((Op::UnboxFloat, &[part])), _) => Some(part),
            (Op::StartMatch, Some((Op::StartMatch, _)), _) => Some(first),
            (&Op::Element(index), _, [Operand::Literal(_)]) => match self.tables.literal(first)? {
                Literal::Tuple(items) => {
                    let item = items.get(index as usize)?.clone();
                    Some(self.tables.constant(&item))
                }
                _ => None,
            },
            (Op::UnboxFloat, ..) => match self.tables.literal(first)? {
                Literal::Float(value) => Some(Operand::Float(value.to_bits())),
                _ => None,
            },
            (Op::TupleSize, ..) => Some(Operand::Word(self.type_of(first).tuple_size?.into())),
            (Op::Untag, _, &[Operand::Int(value)]) => Some(Operand::Word(value as u64)),
            (Op::Tag, _, &[Operand::Word(word @ ..0x1_0000_0000)]) => {
                Some(Operand::Int(word as i64))
            }
            (Op::Word(WordOp::Subtract), _, &[Operand::Word(a), Operand::Word(b)]) => {
                Some(Operand::Word(a.wrapping_sub(b)))
            }
            (Op::Small(_), ..) => {
                self.facts.result_of(self.tables, op, args).range.constant().map(Operand::Int)
            }
            _ => None,
        }
    }

    fn fold_exit(&mut self, exit: &mut Exit) {
        let taken = match &mut exit.kind {
            ExitKind::Branch(test) => {
                let is_exact = |known: Type| known.is(Kinds::ATOM | Kinds::NIL | Kinds::BITS);
                let types = || exit.args.iter().map(|arg| self.type_of(*arg));
                if *test == Test::Equal
                    && (types().any(is_exact) || types().all(|known| known.is(Kinds::INT)))
                {
                    *test = Test::Exact;
                }
                let holds = self.facts.decide(self.tables, *test, &exit.args);
                holds.map(|holds| usize::from(!holds))
            }
            ExitKind::Switch(cases) => {
                let decide = |case: &Operand| {
                    self.facts.decide(self.tables, Test::Exact, &[exit.args[0], *case])
                };
                decided_case(cases.iter().map(decide))
            }
            ExitKind::SwitchArity(sizes) => {
                let decide =
                    |size: &u32| self.facts.decide(self.tables, Test::Tuple(*size), &exit.args);
                decided_case(sizes.iter().map(decide))
            }
            ExitKind::Check(checked) => {
                if let Some(result) = self.fold_check(checked, &exit.args) {
                    *exit = Exit::jump(exit.targets[0], [result]);
                } else if !self.can_fail(checked, &exit.args) {
                    exit.targets.truncate(1);
                }
                return;
            }
            _ => return self.bind_fun(exit),
        };
        if let Some(edge) = taken {
            *exit = Exit::jump(exit.targets[edge], []);
        }
    }

    fn fold_check(&mut self, checked: &Checked, args: &[Operand]) -> Option<Operand> {
        let first = self.type_of(*args.first()?);
        match *checked {
            Checked::Arithmetic(op) => {
                let second = self.type_of(args[1]);
                let result = self.facts.checked_result(self.tables, checked, args);
                let is_shift = matches!(op, Arithmetic::ShiftLeft | Arithmetic::ShiftRight);
                let is_plain = [first, second, result].iter().all(|known| known.is_small())
                    && !self.can_fail(checked, args)
                    && (!is_shift || (0 <= second.range.min && second.range.max < 62));
                is_plain.then(|| self.add_new(Op::Small(op), args))
            }
            Checked::ToFloat => match args[0] {
                Operand::Int(value) => Some(Operand::Float((value as f64).to_bits())),
                _ => first.is(Kinds::FLOAT).then(|| self.add_new(Op::UnboxFloat, args)),
            },
            Checked::MapGet => {
                let (Op::MakeMap, parts) = self.definition(args[0])? else { return None };
                let Literal::Tuple(keys) = self.tables.literal(parts[0])? else { return None };
                let wanted = self.tables.constant_value(args[1])?;
                keys.iter().position(|key| *key == wanted).map(|index| parts[index + 1])
            }
            _ => None,
        }
    }

    fn can_fail(&self, checked: &Checked, args: &[Operand]) -> bool {
        let all_small = args.iter().all(|arg| self.type_of(*arg).is_small());
        match checked {
            Checked::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) => {
                !all_small || self.type_of(args[1]).range.contains(0)
            }
            // Only the limit on the size of an integer stops these.
            Checked::Arithmetic(Arithmetic::ShiftLeft | Arithmetic::ShiftRight) => {
                let by = self.type_of(args[1]).range;
                !all_small || by.min < -1024 || by.max > 1024
            }
            Checked::Arithmetic(_) | Checked::ToFloat => !all_small,
            _ => true,
        }
    }

    fn bind_fun(&mut self, exit: &mut Exit) {
        let (Some(Callee::Fun), Some(&fun)) = (exit.callee(), exit.args.last()) else { return };
        let (body, captured) = match self.type_of(fun).known_fun() {
            Some(FunTarget::Lambda(id)) => {
                let lambda = self.tables.lambdas[id.index()];
                (lambda.body, lambda.captured)
            }
            Some(FunTarget::External(mfa)) => (mfa, 0),
            None => return,
        };
        if exit.args.len() - 1 + usize::from(captured) == body.arity.into() {
            exit.args.pop();
            for index in 0..captured {
                exit.args.push(self.add_new(Op::Captured(index.into()), &[fun]));
            }
            exit.set_callee(Callee::Direct(body.original()));
        }
    }
}

/// The edge that a switch takes, given whether each of its cases is known to match.
fn decided_case(cases: impl Iterator<Item = Option<bool>>) -> Option<usize> {
    let mut edge = Some(0);
    for (index, matches) in cases.enumerate() {
        match matches {
            Some(true) => return Some(index + 1),
            Some(false) => {}
            None => edge = None,
        }
    }
    edge
}
