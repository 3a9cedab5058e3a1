//! Lowers one BEAM instruction, or hands it to the file for its family.

use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use beamc_beam_file::{
    Comparison, FloatOperator, FloatRegister, Instruction as Beam, Label, MatchError, Register,
    Source, TypeTest, UpdateHint,
};

use super::{Handler, Lowering, Variable, lambda_of};
use crate::function::*;
use crate::types::Kinds;

const X0: Register = Register::X(0);

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, instruction: &Beam) {
        match *instruction {
            Beam::Label(label) | Beam::Jump(label) => self.jump_to(label),
            Beam::Line(_) | Beam::Probe(_) | Beam::OnLoad | Beam::NifStart => {}
            Beam::TestHeap { .. } => {}

            Beam::Call { target, arity, kind } => self.call_instruction(target, arity, kind),
            Beam::Return => {
                let value = self.read_register(X0);
                self.end(Exit::new(ExitKind::Return, &[value], &[]));
            }
            Beam::Bif { import, ref args, dst, fail, .. } => {
                let (mfa, args) = (self.import(import), self.read_all(args));
                let value = self.leaf_bif(mfa, &args, fail);
                self.write(dst, value);
            }

            Beam::Allocate { stack, .. } => self.stack.size = stack.into(),
            Beam::Deallocate { .. } => self.stack.size = 0,
            Beam::Trim { count, .. } => self.stack.size -= i32::from(count),
            Beam::InitYRegs(ref registers) => {
                registers.iter().for_each(|register| self.write(*register, Operand::Nil));
            }
            Beam::Move { src, dst } => self.compute(Op::Copy, &[src], dst),
            Beam::Swap(first, second) => {
                let (a, b) = (self.read_register(first), self.read_register(second));
                self.write(first, b);
                self.write(second, a);
            }

            Beam::TypeTest { test, src, fail } => {
                let (term, fail) = (self.read(src), self.label(fail));
                if !(test == TypeTest::Tuple && self.next_tests_arity(src, fail)) {
                    self.require_type(test, term, fail);
                }
            }
            Beam::Compare { comparison, left, right, fail } => {
                let (args, fail) = (self.read_all(&[left, right]), self.label(fail));
                self.require_comparison(comparison, &args, fail);
            }
            Beam::TestArity { src, arity, fail } => {
                let (term, fail) = (self.read_untyped(src), self.label(fail));
                self.require(Test::Tuple(arity), &[term], fail);
            }
            Beam::IsTaggedTuple { src, arity, tag, fail } => {
                let (term, fail) = (self.read(src), self.label(fail));
                self.require(Test::Tuple(arity), &[term], fail);
                let args = [self.op(Op::Element(0), &[term]), self.read(Source::Atom(tag))];
                self.require(Test::Exact, &args, fail);
            }
            Beam::IsFunctionOfArity { src, arity, fail } => {
                let (args, fail) = (self.read_all(&[src, arity]), self.label(fail));
                self.require_fun_of_arity(&args, fail);
            }
            Beam::SelectVal { src, ref cases, default } => self.select(src, cases, default),
            Beam::SelectTupleArity { src, ref cases, default } => {
                let term = self.read_untyped(src);
                let labels = [default].into_iter().chain(cases.iter().map(|case| case.1));
                let targets: Vec<BlockId> = labels.map(|label| self.label(label)).collect();
                let sizes = cases.iter().map(|case| case.0).collect();
                self.end(Exit::new(ExitKind::SwitchArity(sizes), &[term], &targets));
            }

            Beam::GetList { src, head, tail } => {
                let list = self.read(src);
                for (op, dst) in [(Op::Head, head), (Op::Tail, tail)] {
                    if let Some(dst) = dst {
                        let part = self.op(op, &[list]);
                        self.write(dst, part);
                    }
                }
            }
            Beam::PutList { head, tail, dst } => self.compute(Op::MakeCons, &[head, tail], dst),
            Beam::GetTupleElement { src, index, dst } => {
                self.compute(Op::Element(index), &[src], dst)
            }
            Beam::SetTupleElement { tuple, index, value } => {
                if let Source::Register(dst, _) = tuple {
                    self.compute(Op::SetElement(index), &[tuple, value], dst);
                }
            }
            Beam::PutTuple { ref items, dst } => self.compute(Op::MakeTuple, items, dst),
            Beam::UpdateRecord { hint, arity, src, ref updates, dst } => {
                let positions = updates.iter().map(|update| update.0).collect();
                let in_place = hint == UpdateHint::InPlace;
                let sources = [src].into_iter().chain(updates.iter().map(|update| update.1));
                let op = Op::UpdateRecord { size: arity, positions, in_place };
                self.compute(op, &sources.collect::<Vec<_>>(), dst);
            }
            Beam::MakeFun { lambda, ref captured, dst } => {
                let lambda = lambda_of(self.module, lambda.index(), self.tables);
                if captured.is_empty() {
                    self.write(dst, Operand::Fun(lambda));
                } else {
                    self.compute(Op::MakeFun(lambda), captured, dst);
                }
            }

            Beam::PutMap { exact, src, ref pairs, dst, fail, .. } => {
                let map = self.put_map(exact, src, pairs, fail);
                self.write(dst, map);
            }
            Beam::HasMapFields { src, ref keys, fail } => {
                self.get_map_values(src, keys.iter().copied(), fail);
            }
            Beam::GetMapElements { src, ref pairs, fail } => {
                let values = self.get_map_values(src, pairs.iter().map(|pair| pair.0), fail);
                pairs.iter().zip(values).for_each(|(pair, value)| self.write(pair.1, value));
            }

            Beam::Record(ref instruction) => self.record_instruction(instruction),

            Beam::FloatLoad { src, dst } => {
                let term = self.read(src);
                let float = self.op(Op::UnboxFloat, &[term]);
                self.write_float(dst, float);
            }
            Beam::FloatStore { src, dst } => {
                let float = self.read_float(src);
                let term = self.op(Op::BoxFloat, &[float]);
                self.write(dst, term);
            }
            Beam::FloatMove { src, dst } => {
                let float = self.read_float(src);
                self.write_float(dst, float);
            }
            Beam::FloatConvert { src, dst } => {
                let term = self.read(src);
                self.float_operation(Checked::ToFloat, &[term], dst);
            }
            Beam::FloatArithmetic { operator, left, right, dst } => {
                let op = match operator {
                    FloatOperator::Add => FloatOp::Add,
                    FloatOperator::Subtract => FloatOp::Subtract,
                    FloatOperator::Multiply => FloatOp::Multiply,
                    FloatOperator::Divide => FloatOp::Divide,
                };
                let args = [self.read_float(left), self.read_float(right)];
                self.float_operation(Checked::Float(op), &args, dst);
            }
            Beam::FloatNegate { src, dst } => {
                let float = self.read_float(src);
                let negated = self.op(Op::NegateFloat, &[float]);
                self.write_float(dst, negated);
            }

            Beam::Try { handler, .. } => {
                self.stack.handlers.push(Handler { label: handler, gives_value: false })
            }
            Beam::Catch { handler, .. } => {
                self.stack.handlers.push(Handler { label: handler, gives_value: true })
            }
            Beam::TryEnd { .. } | Beam::TryCase { .. } | Beam::CatchEnd { .. } => {
                self.stack.handlers.pop();
            }
            Beam::FuncInfo => {
                let arguments = self.read_arguments(self.function.name.mfa.arity.into());
                self.raise(Callee::Suspend(Request::FunctionClause), &arguments);
            }
            Beam::Raise { trace, reason } => {
                let args = self.read_all(&[reason, trace]);
                self.raise(Callee::Suspend(Request::Reraise), &args);
            }
            Beam::RawRaise => {
                let args = self.read_arguments(3);
                let refusal = self.call(Callee::Suspend(Request::RawRaise), &args);
                self.write(X0, refusal);
            }
            Beam::BuildStacktrace => self.runtime_on_x0(InstructionNative::BuildStacktrace),
            Beam::MatchError { error, value } => {
                let request = match error {
                    MatchError::Badmatch => Request::BadMatch,
                    MatchError::CaseClause => Request::CaseClause,
                    MatchError::TryClause => Request::TryClause,
                    MatchError::Badrecord => Request::BadRecord,
                };
                let value = self.read(value);
                self.raise(Callee::Suspend(request), &[value]);
            }
            Beam::IfEnd => self.raise(Callee::Suspend(Request::IfClause), &[]),

            Beam::Send => {
                let (args, send) = (self.read_arguments(2), self.tables.mfa("erlang", "send", 2));
                let message = self.call(Callee::Native(send), &args);
                self.write(X0, message);
            }
            Beam::LoopRec { empty, dst } => self.peek_message(empty, dst),
            Beam::LoopRecEnd(retry) => self.skip_message(retry),
            Beam::RemoveMessage => self.runtime(InstructionNative::ReceiveRemove, &[]),
            Beam::Wait(retry) => self.wait(retry),
            Beam::WaitTimeout { retry, timeout } => self.wait_with_timeout(retry, timeout),
            Beam::Timeout => self.runtime(InstructionNative::ReceiveTimeout, &[]),
            Beam::RecvMarkerReserve { dst } => {
                self.compute(Op::Runtime(InstructionNative::MarkerReserve), &[], dst)
            }
            Beam::RecvMarkerBind { marker, reference } => {
                self.runtime(InstructionNative::MarkerBind, &[marker, reference])
            }
            Beam::RecvMarkerUse { reference } => {
                self.runtime(InstructionNative::MarkerUse, &[reference])
            }
            Beam::RecvMarkerClear { reference } => {
                self.runtime(InstructionNative::MarkerClear, &[reference])
            }

            Beam::BsStartMatch { src, dst, fail, resume, .. } => {
                let context = self.start_match(src, fail, resume);
                self.write(dst, context);
            }
            Beam::BsMatch { context, ref commands, fail } => {
                self.match_commands(context, commands, fail)
            }
            Beam::BsGet { context, field, flags, dst, fail, .. } => {
                self.match_field(context, field, flags, dst, fail)
            }
            Beam::BsMatchString { context, bits, string, fail } => {
                self.match_string(context, bits, string, fail)
            }
            Beam::BsGetTail { context, dst, .. } => self.get_tail(context, dst),
            Beam::BsGetPosition { context, dst, .. } => self.get_position(context, dst),
            Beam::BsSetPosition { context, position } => self.set_position(context, position),
            Beam::BsInitWritable => self.runtime_on_x0(InstructionNative::BitsWritable),
            Beam::BsCreateBin { ref segments, dst, fail, .. } => {
                let bits = self.build_bits(segments, fail);
                self.write(dst, bits);
            }
        }
    }

    fn compute(&mut self, op: Op, sources: &[Source], dst: Register) {
        let args = self.read_all(sources);
        let value = self.op(op, &args);
        self.write(dst, value);
    }

    fn runtime(&mut self, native: InstructionNative, sources: &[Source]) {
        let args = self.read_all(sources);
        self.op(Op::Runtime(native), &args);
    }

    fn runtime_on_x0(&mut self, native: InstructionNative) {
        self.compute(Op::Runtime(native), &[Source::Register(X0, None)], X0);
    }

    pub(super) fn read_untyped(&mut self, source: Source) -> Operand {
        match source {
            Source::Register(register, _) => self.read_register(register),
            _ => self.read(source),
        }
    }

    /// Our tests of a tuple's size take any term, so a test for a tuple just before one is idle.
    fn next_tests_arity(&mut self, tested: Source, failure: BlockId) -> bool {
        match (self.code.get(self.position + 1), tested) {
            (
                Some(
                    &Beam::TestArity { src: Source::Register(next, _), fail, .. }
                    | &Beam::SelectTupleArity {
                        src: Source::Register(next, _), default: fail, ..
                    },
                ),
                Source::Register(register, _),
            ) => next == register && self.label(fail) == failure,
            _ => false,
        }
    }

    pub(super) fn require_type(&mut self, test: TypeTest, term: Operand, failure: BlockId) {
        let test = match test {
            TypeTest::Atom => Test::Is(Kinds::ATOM),
            TypeTest::Binary => Test::Binary,
            TypeTest::Bitstring => Test::Is(Kinds::BITS),
            TypeTest::Float => Test::Is(Kinds::FLOAT),
            TypeTest::Function => Test::Is(Kinds::FUN),
            TypeTest::Integer => Test::Is(Kinds::INT),
            TypeTest::List => Test::Is(Kinds::LIST),
            TypeTest::Map => Test::Is(Kinds::MAP),
            TypeTest::Nil => Test::Is(Kinds::NIL),
            TypeTest::NonemptyList => Test::Is(Kinds::CONS),
            TypeTest::Number => Test::Is(Kinds::NUMBER),
            TypeTest::Pid => Test::Is(Kinds::PID),
            TypeTest::Port => Test::Is(Kinds::PORT),
            TypeTest::Reference => Test::Is(Kinds::REFERENCE),
            TypeTest::Tuple => Test::Is(Kinds::TUPLE),
            TypeTest::Record => Test::Is(Kinds::RECORD),
            TypeTest::Boolean => {
                let booleans = vec![self.atom("true"), self.atom("false")];
                let next = self.function.new_block(&[]);
                self.end(Exit::new(ExitKind::Switch(booleans), &[term], &[failure, next, next]));
                self.block = Some(next);
                return;
            }
        };
        self.require(test, &[term], failure);
    }

    pub(super) fn require_comparison(&mut self, how: Comparison, args: &[Operand], fail: BlockId) {
        match how {
            Comparison::Less => self.require(Test::Less, args, fail),
            Comparison::GreaterOrEqual => self.forbid(Test::Less, args, fail),
            Comparison::Equal => self.require(Test::Equal, args, fail),
            Comparison::NotEqual => self.forbid(Test::Equal, args, fail),
            Comparison::ExactlyEqual => self.require(Test::Exact, args, fail),
            Comparison::ExactlyNotEqual => self.forbid(Test::Exact, args, fail),
        }
    }

    fn require_fun_of_arity(&mut self, args: &[Operand], failure: BlockId) {
        if let Operand::Int(arity @ 0..=255) = args[1] {
            return self.require(Test::FunOfArity(arity as u8), &args[..1], failure);
        }
        let mfa = self.tables.mfa("erlang", "is_function", 2);
        let answer = [self.native(mfa, args, failure), self.atom("true")];
        self.require(Test::Exact, &answer, failure);
    }

    fn select(&mut self, src: Source, cases: &[(Source, Label)], default: Label) {
        let term = self.read(src);
        let cases = cases.iter().map(|&(value, label)| (self.read(value), self.label(label)));
        let (immediate, boxed): (Vec<_>, Vec<_>) = cases.partition(|case| case.0.is_immediate());
        let (values, targets): (Vec<_>, Vec<_>) = immediate.into_iter().unzip();
        self.proceed(ExitKind::Switch(values), &[term], &[], &targets);
        for (value, target) in boxed {
            self.forbid(Test::Exact, &[term, value], target);
        }
        self.jump_to(default);
    }

    fn read_float(&mut self, register: FloatRegister) -> Operand {
        self.variable(Variable::Float(register.0)).into()
    }

    fn write_float(&mut self, register: FloatRegister, float: Operand) {
        let variable = self.variable(Variable::Float(register.0));
        self.assign(variable, float);
    }

    fn float_operation(&mut self, checked: Checked, args: &[Operand], dst: FloatRegister) {
        let failure = self.aside(&[], |this| {
            let (error, reason) = (this.tables.mfa("erlang", "error", 1), this.atom("badarith"));
            this.raise(Callee::Native(error), &[reason]);
        });
        let float = self.check(checked, args, failure);
        self.write_float(dst, float);
    }
}
