//! Lowers calls, and the raising of exceptions, which are calls too.

use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use beamc_abi::natives::NativeKind;
use beamc_beam_file::{
    CallKind, CallTarget, FunKnowledge, ImportIndex, Instruction as Beam, Register, Source,
};

use super::{Lowering, lambda_of, mfa_of};
use crate::function::*;
use crate::linkage::native_kind;
use crate::module::{Frame, Mfa};
use crate::types::{FunTarget, Type};

impl Lowering<'_> {
    pub(super) fn call_instruction(&mut self, target: CallTarget, arity: u8, kind: CallKind) {
        let mut args = self.read_arguments(arity.into());
        let mut tail = kind != CallKind::Body;
        let callee = match target {
            CallTarget::Local(index) => {
                let mfa = mfa_of(self.module, &self.module.functions[index.index()], self.tables);
                if self.call_bif(mfa, &args, tail) {
                    return;
                }
                Callee::Direct(mfa.original())
            }
            CallTarget::Import(import) => {
                let mfa = self.import(import);
                if self.call_bif(mfa, &args, tail) {
                    return;
                }
                if tail && self.tables.spell(mfa) == ("erlang", "apply", 3) {
                    self.keep_frame_if_raising(mfa, &args);
                }
                let (module, function, arity) = self.tables.spell(mfa);
                match native_kind(self.program, (module, function, arity)) {
                    Some(NativeKind::Bif) => Callee::Native(mfa),
                    None if self.program.binds_directly(module, function, arity) => {
                        Callee::Direct(mfa.original())
                    }
                    _ => Callee::Export(mfa),
                }
            }
            CallTarget::Fun(fun, known) => {
                // No opcode stands for a tail call of a fun.
                let rest = &self.code[self.position + 1..];
                tail |= matches!(rest, [Beam::Deallocate { .. }, Beam::Return, ..]);
                self.push_fun(fun, known, tail, &mut args);
                Callee::Fun
            }
            CallTarget::Apply => {
                let fun = self.resolve(&args);
                args.push(fun);
                Callee::Fun
            }
        };
        if tail {
            self.end(Exit::new(ExitKind::TailCall(callee), &args, &[]));
        } else {
            let result = self.call(callee, &args);
            self.write(Register::X(0), result);
        }
    }

    /// Goes on unless `apply/3` would call a BIF that only raises, whose caller shows in the trace.
    fn keep_frame_if_raising(&mut self, apply: Mfa, args: &[Operand]) {
        let (erlang, ordinary) = (self.atom("erlang"), self.function.new_block(&[]));
        self.require(Test::Exact, &[args[0], erlang], ordinary);
        self.check(Checked::Runtime(InstructionNative::ApplyRaises), args, ordinary);
        self.raise(Callee::Native(apply), args);
        self.block = Some(ordinary);
    }

    /// Goes on only if no library has replaced the function.
    pub(super) fn call_nif_if_loaded(&mut self, slot: u32, arguments: &[Operand]) {
        let (module, body) = (self.function.name.mfa.module, self.function.new_block(&[]));
        let nif = self.check(Checked::Nif { module, slot }, &[], body);
        self.end(Exit::new(ExitKind::TailCall(Callee::Fun), &[arguments, &[nif]].concat(), &[]));
        self.block = Some(body);
    }

    pub(super) fn import(&mut self, import: ImportIndex) -> Mfa {
        let (module, import) = (self.module, self.module.imports[import.index()]);
        self.tables.mfa(module.atom(import.module), module.atom(import.function), import.arity)
    }

    /// Says whether `mfa` is a BIF, and if so lowers the call. As on BEAM it is never a tail call,
    /// so the caller shows in the trace of its error.
    fn call_bif(&mut self, mfa: Mfa, args: &[Operand], tail: bool) -> bool {
        let name = self.tables.spell(mfa);
        let result = match (native_kind(self.program, name), name) {
            (None | Some(NativeKind::Nif), _) => return false,
            (_, ("erlang", "apply", _) | ("erlang", "hibernate", 3)) => return false,
            (_, ("erlang", "error" | "nif_error", _) | ("erlang", "exit" | "throw", 1)) => {
                self.raise(Callee::Native(mfa), args);
                return true;
            }
            (Some(NativeKind::Guard | NativeKind::Leaf), _) => self.leaf_bif(mfa, args, None),
            (Some(NativeKind::Bif), _) => self.call(Callee::Native(mfa), args),
        };
        if tail {
            self.end(Exit::new(ExitKind::Return, &[result], &[]));
        } else {
            self.write(Register::X(0), result);
        }
        true
    }

    fn push_fun(&mut self, fun: Source, known: FunKnowledge, tail: bool, args: &mut Vec<Operand>) {
        let (fun, arity) = (self.read(fun), args.len() as u8);
        args.push(fun);
        match known {
            FunKnowledge::Nothing => {
                let bad =
                    self.aside(&[], |this| this.raise(Callee::Suspend(Request::BadCall), args));
                if !tail {
                    self.repeat_frame(bad);
                }
                self.require(Test::FunOfArity(arity), &[fun], bad);
            }
            FunKnowledge::RightArity => {}
            FunKnowledge::Lambda(lambda) => {
                let lambda = lambda_of(self.module, lambda.index(), self.tables);
                self.op(Op::Assume(Type::fun(FunTarget::Lambda(lambda))), &[fun]);
            }
        }
    }

    /// BEAM has pushed the return address by the time it finds that a fun is bad, so the caller
    /// shows twice.
    fn repeat_frame(&mut self, raising: BlockId) {
        if let ExitKind::Call { frame: Some(frame), .. } = &mut self.function[raising].exit.kind {
            let returned_to = self.tables.frames[frame.index()];
            *frame = self.tables.frame(Frame { point: 0, caller: Some(*frame), ..returned_to });
        }
    }

    /// The fun for the module and function in the two registers after the arguments.
    fn resolve(&mut self, args: &[Operand]) -> Operand {
        let arity = args.len() as u16;
        let module = self.read_register(Register::X(arity));
        let function = self.read_register(Register::X(arity + 1));
        let failure = self.aside(&[], |this| {
            let prepend = |tail, head: &Operand| this.op(Op::MakeCons, &[*head, tail]);
            let list = args.iter().rev().fold(Operand::Nil, prepend);
            let apply = this.tables.mfa("erlang", "apply", 3);
            this.raise(Callee::Native(apply), &[module, function, list]);
        });
        let names = [module, function, Operand::Int(arity.into())];
        self.check(Checked::Runtime(InstructionNative::Resolve), &names, failure)
    }

    pub(super) fn call(&mut self, callee: Callee, args: &[Operand]) -> Operand {
        let landing = self.landing().filter(|_| callee.can_raise());
        let kind = ExitKind::Call { callee, frame: Some(self.frame()) };
        self.proceed(kind, args, &[Repr::Term], landing.as_slice());
        self.param(0)
    }

    /// A call that does not return.
    pub(super) fn raise(&mut self, callee: Callee, args: &[Operand]) {
        self.call(callee, args);
        self.end(Exit::default());
    }

    /// A block that takes an exception to the innermost handler, if there is one.
    fn landing(&mut self) -> Option<BlockId> {
        let handler = *self.stack.handlers.last()?;
        Some(self.aside(&[Repr::Term; 3], |this| {
            let mut results = vec![this.param(0), this.param(1), this.param(2)];
            if handler.gives_value {
                results = vec![this.op(Op::Runtime(InstructionNative::CaughtValue), &results)];
            }
            for (index, result) in results.into_iter().enumerate() {
                this.write(Register::X(index as u16), result);
            }
            this.jump_to(handler.label);
        }))
    }
}
