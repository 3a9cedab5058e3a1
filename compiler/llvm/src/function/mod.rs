//! Translates functions block by block. The files beside this one each handle a family of operations.

mod arithmetic;
mod bits_build;
mod bits_match;
mod calls;
mod conditions;
mod keeping;
mod maps;
mod natives;
mod recursion;
mod requests;
mod roots;
mod terms;

use std::collections::HashMap;
use std::mem::offset_of;

use beamc_abi::context::{ARGUMENT_REGISTERS, HEAP_CURSOR_OFFSET};
use beamc_abi::image::Entry;
use beamc_abi::term;
use beamc_ir::cfg::Cfg;
use beamc_ir::facts::Facts;
use beamc_ir::function::*;
use beamc_ir::liveness::Liveness;
use beamc_ir::types::Type;
use beamc_ir::{FrameId, Goal, LambdaId, Name, Tables, symbols};
use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::debug_info::{DIFile, DISubprogram};
use inkwell::values::{BasicValueEnum, FloatValue, FunctionValue};

use crate::builder::{Block, Builder, Int, Region, Variable};
use crate::convention::{Convention, PINNED, flag};
use crate::lines::Lines;
use crate::{FunctionCode, Placement, Site};
use recursion::Recursion;
use roots::Flow;

/// LLVM makes no jump table for fewer cases.
const FEWEST_IN_TABLE: usize = 4;

/// In a module that is compiled for size, the short functions have little to save, and include the
/// few that are called often, such as `application_controller:get_env/2`.
const LONGEST_ALWAYS_FAST: usize = 24;

pub fn define_all<'c>(
    context: &'c Context,
    llvm: &inkwell::module::Module<'c>,
    module: &beamc_ir::Module,
    placement: &Placement,
) -> Result<(Vec<FunctionCode>, Vec<Site>), String> {
    let builder = Builder::new(context, llvm, placement.target);
    let mut unit = Unit {
        b: &builder,
        tables: &module.tables,
        placement,
        convention: Convention::new(&builder, placement.target),
        lines: Lines::new(context, llvm, &symbols::escape(placement.module)),
        files: HashMap::new(),
        sites: Vec::new(),
        shared: Vec::new(),
        too_many_roots: false,
    };
    let describe = |function: &Function| FunctionCode {
        symbol: symbols::variant(&module.tables, placement.module, function.name),
        frame: function.frame,
        recursion_frame: recursion::frame(function),
    };
    let functions: Vec<FunctionCode> = module.functions.iter().map(describe).collect();
    // Declared first, so that the code is laid out in the module's order.
    let declared: Vec<_> = functions.iter().map(|code| unit.declare(&code.symbol)).collect();
    for ((function, code), llvm) in module.functions.iter().zip(&functions).zip(declared) {
        let is_short = function.size() <= LONGEST_ALWAYS_FAST;
        builder.goal.set(if is_short { Goal::Speed } else { module.goal });
        Emitter::new(&mut unit, function, llvm).body();
        if unit.too_many_roots {
            return Err(format!("{} has over 65,535 values live at once", code.symbol));
        }
    }
    unit.define_shared();
    unit.lines.finish();
    Ok((functions, unit.sites))
}

/// What the functions of a module share.
struct Unit<'c, 'm> {
    b: &'m Builder<'c, 'm>,
    tables: &'m Tables,
    placement: &'m Placement<'m>,
    convention: Convention<'c>,
    lines: Lines<'c>,
    files: HashMap<Option<Name>, DIFile<'c>>,
    sites: Vec<Site>,
    /// Declared, and to be defined last.
    shared: Vec<(FunctionValue<'c>, requests::Shared)>,
    too_many_roots: bool,
}

impl<'c> Unit<'c, '_> {
    /// A function with Erlang's calling convention.
    fn declare(&self, symbol: &str) -> FunctionValue<'c> {
        self.b.module.get_function(symbol).unwrap_or_else(|| {
            let function = self.b.module.add_function(symbol, self.convention.signature, None);
            function.set_call_conventions(self.convention.id);
            function.as_global_value().set_visibility(GlobalVisibility::Hidden);
            // Without `uwtable`, the unwind table that gives the build each frame's size is written
            // as debug information, which `strip` removes.
            for attribute in &self.convention.attributes {
                function.add_attribute(AttributeLoc::Function, *attribute);
            }
            function
        })
    }

    fn source_line(&mut self, frame: FrameId) -> (DIFile<'c>, u32) {
        let location = self.tables.frames[frame.index()].location;
        let file = self.files.entry(location.map(|at| at.file)).or_insert_with_key(|file| {
            let name = file.map_or(self.placement.module, |file| self.tables.text(file));
            self.lines.file(&name.replace('\0', ""))
        });
        (*file, location.map_or(0, |at| at.line))
    }
}

#[derive(Clone, Copy)]
enum Home<'c> {
    NotYetDefined,
    Fixed(BasicValueEnum<'c>),
    /// A parameter, or a term that is read back from the root stack after a call.
    Variable(Variable<'c>),
}

#[derive(Clone, Copy)]
enum Pinned {
    Process,
    HeapTop,
    /// The start of this function's roots.
    Roots,
    Reductions,
}

struct Emitter<'c, 'm, 'f> {
    b: &'m Builder<'c, 'm>,
    tables: &'m Tables,
    unit: &'f mut Unit<'c, 'm>,
    function: &'f Function,
    llvm: FunctionValue<'c>,
    scope: DISubprogram<'c>,
    cfg: Cfg,
    liveness: Liveness,
    facts: Facts,
    pinned: [Variable<'c>; PINNED],
    homes: Vec<Home<'c>>,
    blocks: Vec<Block<'c>>,
    /// What holds now, and what holds on all edges so far into each block.
    flow: Flow,
    flows: Vec<Option<Flow>>,
    recursion: Option<Recursion<'c>>,
    /// See [`keeping`].
    keeps_registers: bool,
}

impl<'c, 'm, 'f> Emitter<'c, 'm, 'f> {
    fn new(unit: &'f mut Unit<'c, 'm>, function: &'f Function, llvm: FunctionValue<'c>) -> Self {
        let b = unit.b;
        let (file, line) = unit.source_line(function.frame);
        let scope = unit.lines.describe(llvm, file, line);
        b.enter(b.context.append_basic_block(llvm, ""));
        unit.lines.locate(&b.raw, scope, (file, line), 0);
        let keeps_registers = keeping::suits(unit.placement.target, function);
        if keeps_registers {
            // LLVM cannot see that the assembly calls, and so writes below the stack pointer and
            // loses vector registers.
            for name in ["noredzone", "noimplicitfloat"] {
                llvm.add_attribute(AttributeLoc::Function, flag(b.context, name));
            }
        }
        let cfg = Cfg::new(function);
        // Only what repeats gains from being aligned, or from copies of blocks that save a jump.
        let is_own = |callee| callee == Callee::Recurse || callee == Callee::Direct(function.name);
        let repeats =
            function.callees().any(is_own) || cfg.order.iter().any(|&id| cfg.is_loop_header(id));
        if !repeats || b.goal.get() == Goal::Size {
            llvm.add_attribute(AttributeLoc::Function, flag(b.context, "optsize"));
        }
        if b.goal.get() == Goal::Speed {
            let attribute = b.context.create_string_attribute("nooutline", "");
            llvm.add_attribute(AttributeLoc::Function, attribute);
        }
        Emitter {
            b,
            tables: unit.tables,
            unit,
            function,
            llvm,
            scope,
            liveness: Liveness::new(function, &cfg),
            cfg,
            facts: Facts::new(function),
            pinned: std::array::from_fn(|_| b.variable(b.address_type)),
            homes: vec![Home::NotYetDefined; function.values.len()],
            blocks: function.block_ids().map(|_| b.context.append_basic_block(llvm, "")).collect(),
            flow: Flow::default(),
            flows: vec![None; function.blocks.len()],
            recursion: None,
            keeps_registers,
        }
    }

    fn body(mut self) {
        self.make_variables();
        self.recursion = recursion::frame(self.function).map(|_| Recursion::new(self.b));
        self.take_parameters();
        self.b.jump(self.blocks[0]);
        for id in self.cfg.order.clone() {
            self.b.enter(self.blocks[id.index()]);
            self.facts.enter(self.function, &self.cfg, self.tables, id);
            let arriving = self.flows[id.index()].take().filter(|_| !self.cfg.is_loop_header(id));
            self.flow = arriving.unwrap_or_default();
            if id == BlockId::ENTRY {
                self.count_entry();
            }
            for instruction in &self.function[id].instructions {
                if let Some(result) = self.operation(&instruction.op, &instruction.args) {
                    self.define(instruction.result, result);
                }
                self.facts.step(self.tables, instruction);
            }
            self.exit(id);
            self.facts.leave(self.function, self.tables, id);
        }
    }

    fn make_variables(&mut self) {
        let mut changing = self.function.arguments().to_vec();
        for id in self.function.block_ids() {
            let exit = &self.function[id].exit;
            match exit.kind {
                ExitKind::Jump => changing.extend(&self.function[exit.targets[0]].params),
                ExitKind::Call { .. } => changing.extend(self.liveness.after(self.function, id)),
                _ => {}
            }
        }
        for value in changing {
            if let Home::NotYetDefined = self.homes[value.index()] {
                self.homes[value.index()] =
                    Home::Variable(match self.function.values[value.index()] {
                        Repr::Float => self.b.variable(self.b.context.f64_type()),
                        Repr::Term | Repr::Word => self.b.variable(self.b.word_type),
                    });
            }
        }
    }

    fn take_parameters(&mut self) {
        let llvm = self.llvm;
        let parameter = |position| llvm.get_nth_param(position).expect("the one signature");
        for (variable, position) in self.pinned.iter().zip(self.unit.convention.first_pinned..) {
            self.b.set(*variable, parameter(position));
        }
        for (index, &argument) in self.function.arguments().iter().enumerate() {
            let value = match index {
                ..ARGUMENT_REGISTERS => {
                    self.b.cast(parameter(self.unit.convention.arguments[index]), self.b.word_type)
                }
                _ => self.load_root(index).into(),
            };
            self.define(argument, value);
        }
    }

    fn exit(&mut self, id: BlockId) {
        let (b, Exit { kind, args, targets }) = (self.b, &self.function[id].exit);
        match kind {
            ExitKind::Jump => self.jump(targets[0], args),
            ExitKind::Branch(test) => {
                let (yes, no) = (self.edge(targets[0]), self.edge(targets[1]));
                self.branch_on(*test, args, yes, no);
            }
            ExitKind::Switch(cases)
                if cases.len() >= FEWEST_IN_TABLE
                    && cases.iter().all(|case| matches!(case, Operand::Int(_))) =>
            {
                // Tagged integers would use a quarter of a jump table. Rotating keeps other terms apart.
                let shift = u64::from(term::SMALL_SHIFT);
                let cases = cases.iter().map(|case| b.unsigned_shift_right(self.int(*case), shift));
                let (cases, value) = (cases.collect(), self.int(args[0]).into());
                let rotated = b.intrinsic("llvm.fshr", &[value, value, b.word(shift).into()]);
                self.switch(rotated.into_int_value(), cases, targets);
            }
            ExitKind::Switch(cases) => {
                let cases = cases.iter().map(|case| self.int(*case)).collect();
                self.switch(self.int(args[0]), cases, targets);
            }
            ExitKind::SwitchArity(sizes) => {
                let default = self.edge(targets[0]);
                self.require_boxed(args[0], default);
                let headers = sizes.iter().map(|size| b.word(terms::tuple_header(*size as usize)));
                self.switch(self.field(self.int(args[0]), 0), headers.collect(), targets);
            }
            ExitKind::Check(checked) => {
                // Whatever heap the operation takes, failure assumes that none is left.
                let room = std::mem::take(&mut self.flow.room);
                let failure = targets.get(1).map(|target| self.edge(*target));
                self.flow.room = room;
                let result = self.checked(checked, args, failure);
                self.continue_with(targets[0], &[result]);
            }
            ExitKind::Call { callee: Callee::Recurse, .. } => self.recurse(id),
            ExitKind::Call { callee, frame } => self.call_exit(id, *callee, *frame),
            ExitKind::TailCall(callee) => self.tail_call(*callee, args),
            ExitKind::Return => self.give_back(&self.ints(args)),
            ExitKind::Unreachable => b.unreachable(),
        }
    }

    fn jump(&mut self, target: BlockId, args: &[Operand]) {
        let values: Vec<_> = args.iter().map(|arg| self.value(*arg)).collect();
        self.continue_with(target, &values);
    }

    fn continue_with(&mut self, target: BlockId, values: &[BasicValueEnum<'c>]) {
        for (param, value) in self.function[target].params.iter().zip(values) {
            self.define(*param, *value);
        }
        self.b.jump(self.edge(target));
    }

    fn switch(&mut self, value: Int<'c>, cases: Vec<Int<'c>>, targets: &[BlockId]) {
        let blocks: Vec<Block> = targets.iter().map(|target| self.edge(*target)).collect();
        let cases: Vec<_> = cases.into_iter().zip(blocks[1..].iter().copied()).collect();
        self.b.switch(value, blocks[0], &cases);
    }

    /// The block for a target, which control is about to reach in the present state.
    fn edge(&mut self, target: BlockId) -> Block<'c> {
        match &mut self.flows[target.index()] {
            Some(known) => known.intersect(&self.flow),
            unknown => *unknown = Some(self.flow.clone()),
        }
        self.blocks[target.index()]
    }

    // Values

    fn define(&mut self, value: Value, definition: BasicValueEnum<'c>) {
        match self.homes[value.index()] {
            Home::Variable(variable) => self.b.set(variable, definition),
            _ => self.homes[value.index()] = Home::Fixed(definition),
        }
    }

    fn value(&self, operand: Operand) -> BasicValueEnum<'c> {
        let (b, placement) = (self.b, self.unit.placement);
        let word = match operand {
            Operand::Value(value) => match self.homes[value.index()] {
                Home::Fixed(fixed) => return fixed,
                Home::Variable(variable) => return b.get(variable),
                Home::NotYetDefined => unreachable!("the verifier has checked the definitions"),
            },
            Operand::Float(bits) => {
                return b.context.f64_type().const_float(f64::from_bits(bits)).into();
            }
            Operand::Int(value) => b.word(term::small(value)),
            Operand::Atom(name) => {
                b.word(term::atom((placement.atom_number)(self.tables.text(name))))
            }
            Operand::Nil => b.word(term::NIL),
            Operand::Word(word) => b.word(word),
            Operand::Literal(literal) => {
                let literals = b.symbol(&symbols::literals(placement.module));
                b.add(literals, (placement.literal_offset)(literal))
            }
            Operand::Fun(lambda) => self.fun_in(self.lambda_entry(lambda)),
        };
        word.into()
    }

    fn int(&self, operand: Operand) -> Int<'c> {
        self.value(operand).into_int_value()
    }

    fn ints(&self, operands: &[Operand]) -> Vec<Int<'c>> {
        operands.iter().map(|operand| self.int(*operand)).collect()
    }

    fn float(&self, operand: Operand) -> FloatValue<'c> {
        self.value(operand).into_float_value()
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.facts.of(self.tables, operand)
    }

    fn lambda_entry(&self, id: LambdaId) -> Int<'c> {
        let lambda = self.tables.lambdas[id.index()];
        let entries = self.b.symbol(&symbols::funs(self.tables.text(lambda.body.module)));
        self.b.add(entries, u64::from(lambda.index) * size_of::<Entry>() as u64)
    }

    /// The fun without captured values that an entry holds.
    fn fun_in(&self, entry: Int<'c>) -> Int<'c> {
        self.b.add(entry, offset_of!(Entry, fun) as u64 + term::BOXED_TAG)
    }

    // The process

    fn pinned(&self, which: Pinned) -> Int<'c> {
        self.b.widen(self.b.get(self.pinned[which as usize]).into_int_value())
    }

    fn set_pinned(&self, which: Pinned, value: Int<'c>) {
        self.b.set(self.pinned[which as usize], self.b.narrow(value));
    }

    fn load_context(&self, offset: usize) -> Int<'c> {
        self.b.load(Region::Process, self.pinned(Pinned::Process), offset as i64)
    }

    fn store_context(&self, offset: usize, value: Int<'c>) {
        self.b.store(Region::Process, self.pinned(Pinned::Process), offset as i64, value);
    }

    fn load_heap_cursor(&self, offset: usize) -> Int<'c> {
        self.load_context(HEAP_CURSOR_OFFSET + offset)
    }
}
