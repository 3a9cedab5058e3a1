//! From BEAM instructions to SSA form.
//!
//! Each register becomes a variable, and [`crate::ssa`] renames them afterwards. BEAM's own
//! bookkeeping (stack frames, heap checks, live counts) is dropped: the code generator does its own.

mod bifs;
mod bits;
mod calls;
mod instructions;
mod maps;
mod receive;
mod records;

use beamc_beam_file::{self as beam, Instruction as Beam, Label, Register, Source};
use beamc_etf::Value as Literal;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::function::*;
use crate::linkage::{Program, native_kind};
use crate::module::{Frame, FrameId, Lambda, LambdaId, Location, Mfa, Tables};
use crate::ssa;
use crate::types::{Kinds, Range, Type};

/// Each handler takes a Y register.
const MOST_HANDLERS: usize = 1024;
/// Far more than the shared error exits of real code come to.
const MOST_STACKS_PER_INSTRUCTION: usize = 8;

/// `None` if a loop changes the stack each time round, as only damaged code does.
pub fn lower(
    module: &beam::Module,
    source: &beam::Function,
    program: &dyn Program,
    tables: &mut Tables,
) -> Option<Function> {
    let mfa = mfa_of(module, source, tables);
    let locations = locations(module, source, tables);
    let header = source.code.iter().position(|instruction| *instruction == Beam::FuncInfo);
    let location = header.and_then(|header| locations[header]);
    let frame = tables.frame(Frame { mfa, location, point: 0, caller: None });
    let labels = source.code.iter().enumerate().filter_map(|(position, instruction)| {
        if let Beam::Label(label) = instruction { Some((*label, position)) } else { None }
    });
    let mut lowering = Lowering {
        module,
        code: &source.code,
        program,
        tables,
        function: Function::new(mfa.original(), frame, mfa.arity),
        locations,
        labels: labels.collect(),
        variables: FxHashMap::default(),
        blocks: FxHashMap::default(),
        pending: Vec::new(),
        block: Some(BlockId::ENTRY),
        position: 0,
        stack: Stack::default(),
    };
    let arguments: Vec<Operand> = lowering.function.arguments().iter().map(|&a| a.into()).collect();
    match native_kind(program, lowering.tables.spell(mfa)) {
        // The Erlang definition is only a stub.
        Some(_) => {
            lowering.end(Exit::new(ExitKind::TailCall(Callee::Native(mfa)), &arguments, &[]))
        }
        None => {
            if let Some(slot) = source.nif_slot {
                lowering.call_nif_if_loaded(slot, &arguments);
            }
            lowering.body(source.entry, &arguments)?
        }
    }
    Some(lowering.finish())
}

pub fn mfa_of(module: &beam::Module, function: &beam::Function, tables: &mut Tables) -> Mfa {
    tables.mfa(&module.name, module.atom(function.name), function.arity)
}

pub fn lambda_of(module: &beam::Module, index: usize, tables: &mut Tables) -> LambdaId {
    let lambda = module.lambdas[index];
    let body = mfa_of(module, &module.functions[lambda.function.index()], tables);
    tables.lambda(Lambda { body, captured: lambda.free_count, index: index as u32 })
}

/// An instruction has the location of the last `line` before it, however control got there.
fn locations(
    module: &beam::Module,
    source: &beam::Function,
    tables: &mut Tables,
) -> Vec<Option<Location>> {
    let mut current = None;
    let locate = |instruction: &Beam| {
        if let Beam::Line(location) = instruction {
            current = location.map(|beam::Location { file, line }| Location {
                file: tables.name(&module.files[file as usize]),
                line,
            });
        }
        current
    };
    source.code.iter().map(locate).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    X(u16),
    /// Counted from the far end of the frame, which `trim` does not move.
    Y(i32),
    Float(u16),
}

/// A label that is reached with different stacks, as shared error exits are, is lowered for each.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Stack {
    size: i32,
    handlers: SmallVec<[Handler; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Handler {
    label: Label,
    /// `catch` rather than `try`.
    gives_value: bool,
}

struct Lowering<'a> {
    module: &'a beam::Module,
    code: &'a [Beam],
    program: &'a dyn Program,
    tables: &'a mut Tables,
    function: Function,
    locations: Vec<Option<Location>>,
    labels: FxHashMap<Label, usize>,
    variables: FxHashMap<Variable, Value>,
    blocks: FxHashMap<(Label, Stack), BlockId>,
    pending: Vec<(BlockId, Label, Stack)>,
    /// Where code is being added. `None` once the block has its exit.
    block: Option<BlockId>,
    position: usize,
    stack: Stack,
}

impl Lowering<'_> {
    fn body(&mut self, entry: Label, arguments: &[Operand]) -> Option<()> {
        for (index, &argument) in arguments.iter().enumerate() {
            self.write(Register::X(index as u16), argument);
        }
        self.jump_to(entry);
        while let Some((block, label, stack)) = self.pending.pop() {
            if stack.handlers.len() > MOST_HANDLERS
                || self.blocks.len() > MOST_STACKS_PER_INSTRUCTION * self.code.len()
            {
                return None;
            }
            (self.block, self.stack, self.position) = (Some(block), stack, self.labels[&label]);
            while self.block.is_some() {
                self.position += 1;
                match self.code.get(self.position) {
                    Some(instruction) => self.instruction(instruction),
                    None => self.end(Exit::default()),
                }
            }
        }
        Some(())
    }

    fn finish(mut self) -> Function {
        let mut variables = vec![false; self.function.values.len()];
        self.variables.values().for_each(|variable| variables[variable.index()] = true);
        ssa::rebuild(&mut self.function, &variables);
        self.function
    }

    // Operands

    fn variable(&mut self, variable: Variable) -> Value {
        let repr = if matches!(variable, Variable::Float(_)) { Repr::Float } else { Repr::Term };
        *self.variables.entry(variable).or_insert_with(|| self.function.new_value(repr))
    }

    fn register(&mut self, register: Register) -> Value {
        self.variable(match register {
            Register::X(number) => Variable::X(number),
            Register::Y(number) => Variable::Y(self.stack.size - i32::from(number)),
        })
    }

    fn assign(&mut self, variable: Value, operand: Operand) {
        let block = self.current();
        let copy = Instruction { result: variable, op: Op::Copy, args: [operand][..].into() };
        self.function[block].instructions.push(copy);
    }

    fn write(&mut self, register: Register, operand: Operand) {
        let variable = self.register(register);
        self.assign(variable, operand);
    }

    /// A copy, which later writes to the register leave alone.
    fn read_register(&mut self, register: Register) -> Operand {
        let variable = self.register(register);
        self.op(Op::Copy, &[variable.into()])
    }

    fn read_arguments(&mut self, count: u16) -> Vec<Operand> {
        (0..count).map(|index| self.read_register(Register::X(index))).collect()
    }

    fn read(&mut self, source: Source) -> Operand {
        match source {
            Source::Register(register, known) => {
                let operand = self.read_register(register);
                if let Some(known) = known {
                    self.op(
                        Op::Assume(recorded_type(self.module.types[known.index()])),
                        &[operand],
                    );
                }
                operand
            }
            Source::Atom(atom) => self.atom(self.module.atom(atom)),
            Source::Integer(value) => self.tables.constant(&Literal::Int(value)),
            Source::Nil => Operand::Nil,
            Source::Literal(literal) => self.literal(&self.module.literals[literal.index()]),
        }
    }

    fn read_all(&mut self, sources: &[Source]) -> Vec<Operand> {
        sources.iter().map(|source| self.read(*source)).collect()
    }

    fn literal(&mut self, literal: &Literal) -> Operand {
        let operand = self.tables.constant(literal);
        if let (Operand::Literal(id), Literal::ExternalFun { module, function, arity }) =
            (operand, literal)
            && native_kind(self.program, (module, function, *arity)).is_none()
            && self.program.binds_directly(module, function, *arity)
        {
            let mfa = self.tables.mfa(module, function, *arity);
            self.tables.direct_funs.insert(id, mfa);
        }
        operand
    }

    fn atom(&mut self, name: &str) -> Operand {
        Operand::Atom(self.tables.name(name))
    }

    fn frame(&mut self) -> FrameId {
        let (mfa, location) = (self.function.name.mfa, self.locations[self.position]);
        self.tables.frame(Frame { mfa, location, point: self.position as u32, caller: None })
    }

    // Blocks

    fn current(&self) -> BlockId {
        self.block.expect("code is only added to an open block")
    }

    fn op(&mut self, op: Op, args: &[Operand]) -> Operand {
        self.function.append(self.current(), op, args)
    }

    fn end(&mut self, exit: Exit) {
        let block = self.current();
        self.function[block].exit = exit;
        self.block = None;
    }

    /// Ends the block with an exit whose first target is new, and goes on there.
    fn proceed(&mut self, kind: ExitKind, args: &[Operand], params: &[Repr], others: &[BlockId]) {
        let next = self.function.new_block(params);
        let mut exit = Exit::new(kind, args, &[next]);
        exit.targets.extend_from_slice(others);
        self.end(exit);
        self.block = Some(next);
    }

    fn param(&self, index: usize) -> Operand {
        self.function[self.current()].params[index].into()
    }

    fn label(&mut self, label: Label) -> BlockId {
        *self.blocks.entry((label, self.stack.clone())).or_insert_with(|| {
            let block = self.function.new_block(&[]);
            self.pending.push((block, label, self.stack.clone()));
            block
        })
    }

    fn jump_to(&mut self, label: Label) {
        let target = self.label(label);
        self.end(Exit::jump(target, []));
    }

    /// A block off the main path, filled by `build`.
    fn aside(&mut self, params: &[Repr], build: impl FnOnce(&mut Self)) -> BlockId {
        let block = self.function.new_block(params);
        let main = self.block.replace(block);
        build(self);
        self.block = main;
        block
    }

    /// Where failure goes: to the label, or without one into `raise`.
    fn failure(&mut self, fail: Option<Label>, raise: impl FnOnce(&mut Self)) -> BlockId {
        match fail {
            Some(label) => self.label(label),
            None => self.aside(&[], raise),
        }
    }

    /// Goes on if the test holds.
    fn require(&mut self, test: Test, args: &[Operand], otherwise: BlockId) {
        self.proceed(ExitKind::Branch(test), args, &[], &[otherwise]);
    }

    /// Goes on if the test does not hold.
    fn forbid(&mut self, test: Test, args: &[Operand], otherwise: BlockId) {
        let block = self.current();
        self.require(test, args, otherwise);
        self.function[block].exit.targets.reverse();
    }

    fn check(&mut self, checked: Checked, args: &[Operand], failure: BlockId) -> Operand {
        let repr = checked.result_repr();
        self.proceed(ExitKind::Check(checked), args, &[repr], &[failure]);
        self.param(0)
    }

    /// The value of `main`, or of `other` if `main` goes to the block that it is given.
    fn either(
        &mut self,
        main: impl FnOnce(&mut Self, BlockId) -> Operand,
        other: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let merge = self.function.new_block(&[Repr::Term]);
        let otherwise = self.aside(&[], |this| {
            let value = other(this);
            this.end(Exit::jump(merge, [value]));
        });
        let value = main(self, otherwise);
        self.end(Exit::jump(merge, [value]));
        self.block = Some(merge);
        self.param(0)
    }
}

fn recorded_type(recorded: beam::Type) -> Type {
    let bound = |bound: Option<i64>, missing| bound.map_or(missing, i128::from);
    Type {
        range: Range::new(bound(recorded.lower, i128::MIN), bound(recorded.upper, i128::MAX)),
        whole_bytes: recorded.unit.is_multiple_of(8),
        ..Type::of(Kinds::from_bits_truncate(recorded.kinds))
    }
}
