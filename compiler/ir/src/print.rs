//! The text form of the IR, for `--emit ir` and tests.

use std::fmt::{self, Display, Formatter};

use crate::function::*;
use crate::module::{FrameId, FunctionName, Mfa, Module, Tables, Variant};
use crate::types::{FunTarget, Kinds, Range, Type};

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut functions = self.functions.iter();
        functions.try_for_each(|function| writeln!(out, "{}", self.tables.listing(function)))
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Tables {
    pub fn show(&self, name: FunctionName) -> String {
        let variant = match name.variant {
            Variant::Original => String::new(),
            Variant::Closure => ".closure".into(),
            Variant::Specialised(number) => format!(".{number}"),
        };
        self.show_mfa(name.mfa) + &variant
    }

    pub fn listing(&self, function: &Function) -> String {
        let mut text = format!("fn {}\n", self.show(function.name));
        for (number, block) in function.blocks.iter().enumerate() {
            let params = list(block.params.iter().map(|param| format!("%{}", param.0)));
            text += &format!("b{number}({params}):\n");
            for Instruction { result, op, args } in &block.instructions {
                let args = self.show_operands(args);
                text += &match op {
                    Op::Assume(known) => format!("  assume {args} is {}\n", self.show_type(*known)),
                    _ => format!("  %{} = {op:?} {args}\n", result.0),
                };
            }
            text += &format!("  {}\n", self.show_exit(&block.exit));
        }
        text
    }

    fn show_exit(&self, exit: &Exit) -> String {
        let kind = match &exit.kind {
            ExitKind::Branch(Test::Is(kinds)) => format!("if {}", self.show_type(Type::of(*kinds))),
            ExitKind::Branch(test) => format!("if {test:?}"),
            ExitKind::Switch(cases) => format!("switch [{}]", self.show_operands(cases)),
            ExitKind::Check(Checked::Native { mfa, .. }) => {
                format!("check {}", self.show_mfa(*mfa))
            }
            ExitKind::Check(checked) => format!("check {checked:?}"),
            ExitKind::Call { callee, frame } => {
                format!("call {} [{}]", self.show_callee(*callee), self.show_frames(*frame))
            }
            ExitKind::TailCall(callee) => format!("tail call {}", self.show_callee(*callee)),
            other => format!("{other:?}").to_lowercase(),
        };
        let targets = list(exit.targets.iter().map(|target| format!("b{}", target.0)));
        let arrow = if targets.is_empty() { "" } else { "->" };
        let parts = [&kind, &self.show_operands(&exit.args), arrow, &targets];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn show_callee(&self, callee: Callee) -> String {
        match callee {
            Callee::Direct(name) => self.show(name),
            Callee::Export(mfa) => format!("export {}", self.show_mfa(mfa)),
            Callee::Native(mfa) => format!("native {}", self.show_mfa(mfa)),
            Callee::Failed(mfa) => format!("failed {}", self.show_mfa(mfa)),
            Callee::Suspend(request) => format!("{request:?}"),
            Callee::Fun | Callee::Recurse => format!("{callee:?}").to_lowercase(),
        }
    }

    fn show_frames(&self, innermost: Option<FrameId>) -> String {
        let at = |id: Option<FrameId>| id.map(|id| self.frames[id.index()]);
        list(std::iter::successors(at(innermost), |frame| at(frame.caller)).map(|frame| {
            let line = frame.location.map_or(0, |location| location.line);
            format!("{}:{line}", self.text(frame.mfa.function))
        }))
    }

    fn show_mfa(&self, mfa: Mfa) -> String {
        let (module, function, arity) = self.spell(mfa);
        format!("{module}:{function}/{arity}")
    }

    fn show_operands(&self, operands: &[Operand]) -> String {
        list(operands.iter().map(|&operand| match operand {
            Operand::Value(value) => format!("%{}", value.0),
            Operand::Fun(id) => format!("fun {}", self.show_mfa(self.lambdas[id.index()].body)),
            Operand::Word(word) => format!("#{word}"),
            Operand::Float(bits) => format!("#{:?}", f64::from_bits(bits)),
            constant => self.constant_value(constant).expect("the rest are terms").to_string(),
        }))
    }

    fn show_type(&self, known: Type) -> String {
        let kinds: Vec<_> = known.kinds.iter_names().map(|kind| kind.0.to_lowercase()).collect();
        let mut text = kinds.join("|");
        if known.may_be(Kinds::INT) && known.range != Range::ANY {
            let bound =
                |at: i64, missing| if at == missing { String::new() } else { at.to_string() };
            text += &format!(
                " {}..{}",
                bound(known.range.min, i64::MIN),
                bound(known.range.max, i64::MAX)
            );
        }
        match known.known_fun() {
            Some(FunTarget::Lambda(id)) => {
                text + " " + &self.show_mfa(self.lambdas[id.index()].body)
            }
            Some(FunTarget::External(mfa)) => text + " " + &self.show_mfa(mfa),
            None => text,
        }
    }
}
