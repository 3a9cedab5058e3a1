//! A compiled module, and the tables that its functions refer to.

use beamc_abi::term::fits_small;
use beamc_etf::Value as Literal;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::function::{Function, Operand};
use crate::linkage::Goal;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use indices;

indices! {
    /// An index into [`Tables::names`]: an atom or a file name.
    Name,
    LiteralId,
    FrameId,
    LambdaId,
}

pub struct Module {
    pub tables: Tables,
    pub functions: Vec<Function>,
    /// Without BIFs. Each is implemented by the function of the same name, unless that is trimmed.
    pub exports: Vec<Mfa>,
    /// The module's own funs, in the order of its fun table, each with the function to enter.
    pub funs: Vec<(LambdaId, FunctionName)>,
    pub on_load: Option<FunctionName>,
    pub goal: Goal,
}

/// These may hold more than the finished code uses.
#[derive(Default)]
pub struct Tables {
    pub names: IndexSet<String>,
    pub literals: IndexSet<Literal>,
    pub frames: IndexSet<Frame>,
    pub lambdas: IndexSet<Lambda>,
    /// The literal funs that name a function of a sealed module.
    pub direct_funs: FxHashMap<LiteralId, Mfa>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mfa {
    pub module: Name,
    pub function: Name,
    pub arity: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionName {
    pub mfa: Mfa,
    pub variant: Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    Original,
    /// Unpacks a fun's captured values and goes on to the original.
    Closure,
    /// A copy that only this module calls, compiled for what it knows of the arguments.
    Specialised(u32),
}

/// A fun expression, of this module or of a library whose code was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lambda {
    /// Takes the arguments and then the captured values.
    pub body: Mfa,
    pub captured: u8,
    /// Its position in its module's fun table.
    pub index: u32,
}

/// One line of a stack trace: see [`beamc_abi::frame_table::Frame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub mfa: Mfa,
    pub location: Option<Location>,
    pub point: u32,
    pub caller: Option<FrameId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: Name,
    pub line: u32,
}

impl Module {
    pub fn used_literals(&self) -> Vec<LiteralId> {
        let blocks = self.functions.iter().flat_map(|function| &function.blocks);
        let literals =
            blocks.flat_map(|block| block.operands()).filter_map(|operand| match operand {
                Operand::Literal(literal) => Some(*literal),
                _ => None,
            });
        literals.collect::<IndexSet<_>>().into_iter().collect()
    }
}

impl Mfa {
    pub fn original(self) -> FunctionName {
        FunctionName { mfa: self, variant: Variant::Original }
    }
}

impl Lambda {
    pub fn arity(self) -> u8 {
        self.body.arity - self.captured
    }
}

impl Tables {
    pub fn text(&self, name: Name) -> &str {
        &self.names[name.index()]
    }

    pub fn name(&mut self, text: &str) -> Name {
        let known = self.names.get_index_of(text);
        Name(known.unwrap_or_else(|| self.names.insert_full(text.to_owned()).0) as u32)
    }

    pub fn mfa(&mut self, module: &str, function: &str, arity: u8) -> Mfa {
        Mfa { module: self.name(module), function: self.name(function), arity }
    }

    pub fn spell(&self, mfa: Mfa) -> (&str, &str, u8) {
        (self.text(mfa.module), self.text(mfa.function), mfa.arity)
    }

    pub fn constant(&mut self, literal: &Literal) -> Operand {
        match literal {
            Literal::Int(value) if fits_small(*value) => Operand::Int(*value),
            Literal::Atom(name) => Operand::Atom(self.name(name)),
            Literal::Nil => Operand::Nil,
            _ => {
                let known = self.literals.get_index_of(literal);
                let index = known.unwrap_or_else(|| self.literals.insert_full(literal.clone()).0);
                Operand::Literal(LiteralId(index as u32))
            }
        }
    }

    pub fn literal(&self, operand: Operand) -> Option<&Literal> {
        match operand {
            Operand::Literal(literal) => Some(&self.literals[literal.index()]),
            _ => None,
        }
    }

    /// The term that a constant operand stands for.
    pub fn constant_value(&self, operand: Operand) -> Option<Literal> {
        match operand {
            Operand::Int(value) => Some(Literal::Int(value)),
            Operand::Atom(name) => Some(Literal::atom(self.text(name))),
            Operand::Nil => Some(Literal::Nil),
            _ => self.literal(operand).cloned(),
        }
    }

    pub fn frame(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.insert_full(frame).0 as u32)
    }

    pub fn lambda(&mut self, lambda: Lambda) -> LambdaId {
        LambdaId(self.lambdas.insert_full(lambda).0 as u32)
    }
}
