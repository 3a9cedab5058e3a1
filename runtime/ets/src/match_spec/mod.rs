//! Match specifications: compiled to a tree that borrows its constants from the specification.

mod analysis;
mod compile;
mod effects;
mod functions;
mod machine;

use beamc_term::{OwnedTerm, Term};

pub use compile::{Dialect, Rejection};
pub use effects::{Effect, Tracee};
pub use machine::{Machine, TraceActions};

pub struct Program<'s> {
    clauses: Vec<Clause<'s>>,
    /// The most variables in any clause.
    slots: usize,
}

struct Clause<'s> {
    head: Pattern<'s>,
    guards: Vec<Expression<'s>>,
    body: Vec<Expression<'s>>,
}

/// Variables have slots in the order in which matching meets them.
enum Pattern<'s> {
    Any,
    Bind(usize),
    Same(usize),
    Constant(Term<'s>),
    Tuple {
        source: Term<'s>,
        elements: Vec<Pattern<'s>>,
    },
    /// The last of the parts is the tail.
    List {
        source: Term<'s>,
        parts: Vec<Pattern<'s>>,
    },
    Map(Vec<(Term<'s>, Pattern<'s>)>),
}

enum Expression<'s> {
    Constant(Term<'s>),
    Variable(usize),
    /// `'$_'`
    Object,
    Caller,
    Tuple(Vec<Expression<'s>>),
    /// The last is the tail.
    List(Vec<Expression<'s>>),
    Map(Vec<(Expression<'s>, Expression<'s>)>),
    Call(functions::Function, Vec<Expression<'s>>),
    /// `and` and `andalso` are decided by false, `or` and `orelse` by true.
    Connective {
        deciding: bool,
        lazy: bool,
        operands: Vec<Expression<'s>>,
    },
    Trace(Action, Vec<Expression<'s>>),
}

#[derive(Clone, Copy)]
enum Action {
    Message,
    ReturnTrace,
    ExceptionTrace,
    Display,
    Effect(Effect),
}

self_cell::self_cell! {
    /// A program that holds its own constants.
    pub struct Compiled {
        owner: OwnedTerm,
        #[covariant]
        dependent: Program,
    }
}

impl Compiled {
    pub fn compile(specification: Term<'_>) -> Result<Compiled, Rejection> {
        Compiled::in_dialect(specification, Dialect::Table)
    }

    pub fn in_dialect(specification: Term<'_>, dialect: Dialect) -> Result<Compiled, Rejection> {
        Compiled::try_new(OwnedTerm::lasting(specification), |owned| {
            Program::compile(owned.term(), dialect)
        })
    }

    pub fn source(&self) -> Term<'_> {
        self.borrow_owner().term()
    }

    pub fn program(&self) -> &Program<'_> {
        self.borrow_dependent()
    }
}
