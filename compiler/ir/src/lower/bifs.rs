//! Lowers the BIFs that only return or fail. The common ones become tests and plain operations.

use beamc_beam_file::{Comparison, Label, TypeTest};

use super::Lowering;
use crate::function::*;
use crate::module::Mfa;
use crate::types::{Kinds, Range, Type};

impl Lowering<'_> {
    pub(super) fn leaf_bif(&mut self, mfa: Mfa, args: &[Operand], fail: Option<Label>) -> Operand {
        let (module, function, _) = self.tables.spell(mfa);
        let name = (module.to_owned(), function.to_owned());
        // What is inlined has no effects, so the BIF itself can be left to raise the error.
        let failure = self.failure(fail, |this| this.raise(Callee::Native(mfa), args));
        let inlined = match name.0.as_str() {
            "erlang" => self.erlang_bif(mfa, &name.1, args, failure),
            module => self.library_bif(module, &name.1, args, failure),
        };
        inlined.unwrap_or_else(|| {
            let failure = self.failure(fail, |this| this.raise(Callee::Failed(mfa), args));
            self.native(mfa, args, failure)
        })
    }

    pub(super) fn native(&mut self, mfa: Mfa, args: &[Operand], failure: BlockId) -> Operand {
        let result = match self.tables.spell(mfa) {
            ("erlang", "length" | "size" | "iolist_size", _) => Type::integer(Range::SIZE),
            ("erlang", "round" | "trunc" | "ceil" | "floor", _) => Type::of(Kinds::INT),
            ("erlang", "abs" | "-" | "+", _) => Type::of(Kinds::NUMBER),
            ("math", ..) => Type::of(Kinds::FLOAT),
            _ => Type::ANY,
        };
        self.check(Checked::Native { mfa, result }, args, failure)
    }

    fn erlang_bif(
        &mut self,
        mfa: Mfa,
        name: &str,
        args: &[Operand],
        failure: BlockId,
    ) -> Option<Operand> {
        if let (Some(op), [_, _]) = (Arithmetic::from_operator(name), args) {
            return Some(self.check(Checked::Arithmetic(op), args, failure));
        }
        if let Some(test) = type_test(name).filter(|_| args.len() == 1) {
            return Some(self.boolean(|this, no| this.require_type(test, args[0], no)));
        }
        if let Some((comparison, swapped)) = comparison(name) {
            let args = if swapped { [args[1], args[0]] } else { [args[0], args[1]] };
            return Some(self.boolean(|this, no| this.require_comparison(comparison, &args, no)));
        }
        Some(match (name, args) {
            ("self", []) => self.op(Op::SelfPid, &[]),
            ("bnot", &[x]) => {
                self.check(Checked::Arithmetic(Arithmetic::Xor), &[x, Operand::Int(-1)], failure)
            }
            ("-" | "abs", &[x]) => self.either(
                |this, not_small| {
                    this.require(Test::Small, args, not_small);
                    if name == "-" { this.negate(x, failure) } else { this.magnitude(x, failure) }
                },
                |this| this.native(mfa, args, failure),
            ),
            ("/", [_, _]) => self.on_floats(FloatOp::Divide, args, failure),
            ("float", [_]) => {
                let float = self.check(Checked::ToFloat, args, failure);
                self.op(Op::BoxFloat, &[float])
            }
            ("max", &[a, b]) => self.choose(Test::Less, &[a, b], b, a),
            ("min", &[a, b]) => self.choose(Test::Less, &[b, a], b, a),
            ("not" | "and" | "or" | "xor", _) => self.logic(name, args, failure),
            ("hd" | "tl", [_]) => {
                self.require(Test::Is(Kinds::CONS), args, failure);
                self.op(if name == "hd" { Op::Head } else { Op::Tail }, args)
            }
            ("element", &[position, tuple]) => {
                self.require(Test::Small, &[position], failure);
                let size = self.measure(Kinds::TUPLE, Op::TupleSize, tuple, failure);
                let position = self.op(Op::Untag, &[position]);
                let index = self.word(WordOp::Subtract, position, Operand::Word(1));
                self.require(Test::WordLess, &[index, size], failure);
                self.op(Op::ElementAt, &[tuple, index])
            }
            ("tuple_size" | "map_size" | "bit_size", &[term]) => {
                let size = match name {
                    "tuple_size" => self.measure(Kinds::TUPLE, Op::TupleSize, term, failure),
                    "map_size" => self.measure(Kinds::MAP, Op::MapSize, term, failure),
                    _ => self.measure(Kinds::BITS, Op::BitSize, term, failure),
                };
                self.op(Op::Tag, &[size])
            }
            ("byte_size", &[bits]) => {
                let bits = self.measure(Kinds::BITS, Op::BitSize, bits, failure);
                let rounded = self.word(WordOp::Add, bits, Operand::Word(7));
                let bytes = self.word(WordOp::ShiftRight, rounded, Operand::Word(3));
                self.op(Op::Tag, &[bytes])
            }
            ("is_function", &[fun, Operand::Int(arity @ 0..=255)]) => {
                self.boolean(|this, no| this.require(Test::FunOfArity(arity as u8), &[fun], no))
            }
            ("map_get", _) => return self.library_bif("maps", "get", args, failure),
            ("is_map_key", _) => return self.library_bif("maps", "is_key", args, failure),
            _ => return None,
        })
    }

    fn library_bif(
        &mut self,
        module: &str,
        name: &str,
        args: &[Operand],
        failure: BlockId,
    ) -> Option<Operand> {
        if let ("math", "sqrt") = (module, name) {
            return Some(self.on_floats(FloatOp::SquareRoot, args, failure));
        }
        let ("maps", "get" | "is_key" | "find", &[key, map]) = (module, name, args) else {
            return None;
        };
        self.require(Test::Is(Kinds::MAP), &[map], failure);
        let get = |this: &mut Self, missing| this.check(Checked::MapGet, &[map, key], missing);
        Some(match name {
            "get" => get(self, failure),
            "is_key" => self.boolean(|this, missing| _ = get(this, missing)),
            _ => self.either(
                |this, missing| {
                    let found = [this.atom("ok"), get(this, missing)];
                    this.op(Op::MakeTuple, &found)
                },
                |this| this.atom("error"),
            ),
        })
    }

    pub(super) fn word(&mut self, op: WordOp, left: Operand, right: Operand) -> Operand {
        self.op(Op::Word(op), &[left, right])
    }

    fn measure(&mut self, kind: Kinds, size: Op, term: Operand, failure: BlockId) -> Operand {
        self.require(Test::Is(kind), &[term], failure);
        self.op(size, &[term])
    }

    fn negate(&mut self, small: Operand, failure: BlockId) -> Operand {
        self.check(Checked::Arithmetic(Arithmetic::Subtract), &[Operand::Int(0), small], failure)
    }

    fn magnitude(&mut self, small: Operand, failure: BlockId) -> Operand {
        let unless_negative = |this: &mut Self, negative| {
            this.forbid(Test::Less, &[small, Operand::Int(0)], negative);
            small
        };
        self.either(unless_negative, |this| this.negate(small, failure))
    }

    fn on_floats(&mut self, op: FloatOp, args: &[Operand], failure: BlockId) -> Operand {
        let convert = |arg: &Operand| self.check(Checked::ToFloat, &[*arg], failure);
        let floats: Vec<Operand> = args.iter().map(convert).collect();
        let result = self.check(Checked::Float(op), &floats, failure);
        self.op(Op::BoxFloat, &[result])
    }

    fn choose(&mut self, test: Test, args: &[Operand], yes: Operand, no: Operand) -> Operand {
        let when_it_holds = |this: &mut Self, otherwise| {
            this.require(test, args, otherwise);
            yes
        };
        self.either(when_it_holds, |_| no)
    }

    /// `true`, or `false` if `test` goes to the block that it is given.
    fn boolean(&mut self, test: impl FnOnce(&mut Self, BlockId)) -> Operand {
        let when_it_holds = |this: &mut Self, otherwise| {
            test(this, otherwise);
            this.atom("true")
        };
        self.either(when_it_holds, |this| this.atom("false"))
    }

    fn logic(&mut self, name: &str, args: &[Operand], failure: BlockId) -> Operand {
        args.iter().for_each(|arg| self.require_type(TypeTest::Boolean, *arg, failure));
        let (yes, no) = (self.atom("true"), self.atom("false"));
        match name {
            "not" => self.choose(Test::Exact, &[args[0], yes], no, yes),
            "and" => self.choose(Test::Exact, &[args[0], yes], args[1], no),
            "or" => self.choose(Test::Exact, &[args[0], yes], yes, args[1]),
            _ => self.choose(Test::Exact, args, no, yes),
        }
    }
}

fn type_test(name: &str) -> Option<TypeTest> {
    Some(match name {
        "is_atom" => TypeTest::Atom,
        "is_binary" => TypeTest::Binary,
        "is_bitstring" => TypeTest::Bitstring,
        "is_boolean" => TypeTest::Boolean,
        "is_float" => TypeTest::Float,
        "is_function" => TypeTest::Function,
        "is_integer" => TypeTest::Integer,
        "is_list" => TypeTest::List,
        "is_map" => TypeTest::Map,
        "is_number" => TypeTest::Number,
        "is_pid" => TypeTest::Pid,
        "is_port" => TypeTest::Port,
        "is_record" => TypeTest::Record,
        "is_reference" => TypeTest::Reference,
        "is_tuple" => TypeTest::Tuple,
        _ => return None,
    })
}

/// The comparison for an operator, and whether it takes the operands the other way round.
fn comparison(name: &str) -> Option<(Comparison, bool)> {
    Some(match name {
        "<" => (Comparison::Less, false),
        ">" => (Comparison::Less, true),
        ">=" => (Comparison::GreaterOrEqual, false),
        "=<" => (Comparison::GreaterOrEqual, true),
        "==" => (Comparison::Equal, false),
        "/=" => (Comparison::NotEqual, false),
        "=:=" => (Comparison::ExactlyEqual, false),
        "=/=" => (Comparison::ExactlyNotEqual, false),
        _ => return None,
    })
}
