//! The translation of calls, including those of BIFs.

use std::collections::HashMap;
use std::sync::LazyLock;

use beamc_abi::context::Request;
use beamc_abi::image::{ENTRY_BIF, ENTRY_NIF, Entry};
use beamc_abi::natives::NativeKind;
use beamc_beam_file::{CallTarget, Source};
use beamc_term::{Atom, Term, atom};
use beamc_vm::code;

use crate::op::{Jump, Op, Operand};
use crate::translate::{Translator, jump};

fn names(entry: &Entry) -> (&'static str, &'static str, u8) {
    (Atom::from_number(entry.module).name(), Atom::from_number(entry.function).name(), entry.arity)
}

/// Whether the BIF can be called as a plain function.
fn is_leaf(entry: &Entry) -> bool {
    static KINDS: LazyLock<HashMap<(&str, &str, u8), NativeKind>> = LazyLock::new(|| {
        beamc_abi::natives::all().map(|n| ((n.module, n.function, n.arity), n.kind)).collect()
    });
    matches!(KINDS.get(&names(entry)), Some(NativeKind::Guard | NativeKind::Leaf))
}

impl Translator<'_, '_> {
    pub fn call(&mut self, target: CallTarget, arity: u8, tail: Option<u16>) {
        let op = match target {
            CallTarget::Import(import) => {
                return self.export(self.linkage.imports[import.index()], tail);
            }
            CallTarget::Local(index) => {
                let function = self.module.function(index);
                let (module, name) =
                    (self.linkage.atoms[0], self.linkage.atoms[function.name.index()]);
                let built_in = ENTRY_BIF | if self.linkage.has_nifs { ENTRY_NIF } else { 0 };
                if let Some(native) = code::export(module, name, arity)
                    && native.flags & built_in != 0
                {
                    return self.export(native, tail);
                }
                let to = jump(function.entry);
                tail.map_or(Op::Call { arity, drop: 0, to }, |drop| Op::TailCall {
                    arity,
                    drop,
                    to,
                })
            }
            CallTarget::Fun(fun, _) => Op::CallFun { arity, fun: self.source(fun), tail },
            CallTarget::Apply => Op::Apply { arity, tail },
        };
        self.emit(op);
    }

    /// As on BEAM, a BIF is never a tail call, so that its caller shows in the trace of its error.
    fn export(&mut self, entry: &'static Entry, tail: Option<u16>) {
        if let (("erlang", "apply", 3), Some(drop)) = (names(entry), tail) {
            return self.emit(Op::TailApply { entry, drop });
        }
        if entry.flags & ENTRY_BIF == 0
            || matches!(names(entry), ("erlang", "apply", _) | ("erlang", "hibernate", 3))
        {
            return self.emit(Op::CallExport { entry, tail });
        }
        self.emit(match is_leaf(entry) {
            true => Op::CallLeaf { entry },
            false => Op::CallExport { entry, tail: None },
        });
        if let Some(drop) = tail {
            self.emit(Op::Return { drop });
        }
    }

    pub fn bif(&mut self, entry: &'static Entry, args: &[Source], dst: Operand, to: Jump) -> Op {
        let small = args.get(1).and_then(|&right| self.small(right));
        let args: Vec<_> = self.sources(args);
        if let (("erlang", operator, 2), Some(word)) = (names(entry), small) {
            let (a, is_power_of_two) = (args[0], word as i64 > 0 && word.is_power_of_two());
            match operator {
                "+" => return Op::AddSmall { to, a, word, dst },
                "-" => return Op::SubtractSmall { to, a, word, dst },
                "div" if is_power_of_two => return Op::QuotientByShift { to, a, word, dst },
                "rem" if is_power_of_two => return Op::RemainderByMask { to, a, word, dst },
                _ => {}
            }
        }
        match (names(entry), &args[..]) {
            (("erlang", "+", _), &[a, b]) => Op::Add { to, a, b, dst },
            (("erlang", "-", _), &[a, b]) => Op::Subtract { to, a, b, dst },
            (("erlang", "*", _), &[a, b]) => Op::Multiply { to, a, b, dst },
            (("erlang", "div", _), &[a, b]) => Op::Quotient { to, a, b, dst },
            (("erlang", "rem", _), &[a, b]) => Op::Remainder { to, a, b, dst },
            (("erlang", "band", _), &[a, b]) => Op::And { to, a, b, dst },
            (("erlang", "bor", _), &[a, b]) => Op::Or { to, a, b, dst },
            (("erlang", "bxor", _), &[a, b]) => Op::Xor { to, a, b, dst },
            (("erlang", "bsl", _), &[a, b]) => Op::ShiftLeft { to, a, b, dst },
            (("erlang", "bsr", _), &[a, b]) => Op::ShiftRight { to, a, b, dst },
            (("erlang", "element", _), &[a, b]) => Op::Element { to, a, b, dst },
            _ if is_leaf(entry) => Op::Guard { to, entry, args: Box::new(args), dst },
            // Only hand-written code can name such a function here.
            _ => Op::Request {
                request: Request::RawRaise as u8,
                args: [atom!("error").term(), atom!("undef").term(), Term::NIL]
                    .map(|term| self.constant(term))
                    .into(),
            },
        }
    }
}
