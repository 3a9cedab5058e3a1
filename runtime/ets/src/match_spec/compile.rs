//! From a term to a program. The messages are those that `erlang:match_spec_test/3` gives on BEAM.

use beamc_term::{Atom, Term, View, atom};

use super::{Action, Clause, Effect, Expression, Pattern, Program, functions};

/// Compiling and running recurse. Only what has variables or calls in it counts.
const MAX_DEPTH: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Table,
    /// These are for tracing. They match a list, and have actions.
    Call,
    Send,
    Receive,
}

#[derive(Default)]
pub struct Rejection {
    pub messages: Vec<String>,
    pub too_deep: bool,
}

impl<'s> Program<'s> {
    pub fn compile(specification: Term<'s>, dialect: Dialect) -> Result<Program<'s>, Rejection> {
        let mut compiler = Compiler::new(dialect);
        let mut clauses = Vec::new();
        if !specification.is_cons() {
            compiler.reject("Match programs are not in a list.");
        } else if specification.list_length().is_none() {
            compiler.reject("Match programs are not in a proper list.");
        } else {
            clauses.extend(specification.items().filter_map(|clause| compiler.clause(clause)));
        }
        compiler.finish(clauses)
    }

    /// What `ets:match` runs, or with `whole` `ets:match_object`.
    pub fn from_pattern(pattern: Term<'s>, whole: bool) -> Result<Program<'s>, Rejection> {
        let mut compiler = Compiler::new(Dialect::Table);
        let head = compiler.pattern(pattern, 0);
        let body = vec![if whole { Expression::Object } else { compiler.all_variables() }];
        compiler.finish(vec![Clause { head, guards: Vec::new(), body }])
    }

    /// Matches nothing.
    pub fn empty() -> Program<'s> {
        Program { clauses: Vec::new(), slots: 0 }
    }
}

struct Compiler {
    dialect: Dialect,
    in_guard: bool,
    /// The number of the variable in each slot.
    variables: Vec<u32>,
    slots: usize,
    rejection: Rejection,
}

impl Compiler {
    fn new(dialect: Dialect) -> Compiler {
        Compiler {
            dialect,
            in_guard: false,
            variables: Vec::new(),
            slots: 0,
            rejection: Rejection::default(),
        }
    }

    fn finish<'s>(mut self, clauses: Vec<Clause<'s>>) -> Result<Program<'s>, Rejection> {
        self.rejection.messages.reverse();
        match self.rejection.messages.is_empty() {
            true => Ok(Program { clauses, slots: self.slots }),
            false => Err(self.rejection),
        }
    }

    /// Compiling goes on, to find more mistakes, with the result in place of the bad part.
    fn reject<'s>(&mut self, message: impl Into<String>) -> Expression<'s> {
        self.rejection.messages.push(message.into());
        Expression::Object
    }

    fn reject_depth<'s>(&mut self) -> Expression<'s> {
        self.rejection.too_deep = true;
        self.reject("Excessive nesting; system limit reached.")
    }

    fn clause<'s>(&mut self, clause: Term<'s>) -> Option<Clause<'s>> {
        let Some([head, guards, body]) = clause.as_array() else {
            self.reject("Match program part is not a tuple of arity 3.");
            return None;
        };
        if self.dialect == Dialect::Table && !body.is_cons() {
            self.reject("Body clause does not return anything.");
            return None;
        }
        self.variables.clear();
        let head = if self.dialect != Dialect::Table {
            self.arguments(head)
        } else {
            self.pattern(head, 0)
        };
        Some(Clause { head, guards: self.sequence(guards, true), body: self.sequence(body, false) })
    }

    fn arguments<'s>(&mut self, head: Term<'s>) -> Pattern<'s> {
        if let Some(elements) = head.as_tuple() {
            let mut parts = self.patterns(elements.iter().copied(), 1);
            parts.push(Pattern::Constant(Term::NIL));
            return Pattern::List { source: head, parts };
        }
        if head.is_cons() && head.list_length().is_none() {
            self.reject(format!("Match expression part {head} is not a proper list."));
        } else if !head.is_list() && !is_wildcard(head) {
            self.reject("Match head is invalid in this context.");
        }
        self.pattern(head, 0)
    }

    fn patterns<'s>(
        &mut self,
        sources: impl Iterator<Item = Term<'s>>,
        depth: usize,
    ) -> Vec<Pattern<'s>> {
        sources.map(|source| self.pattern(source, depth)).collect()
    }

    fn pattern<'s>(&mut self, source: Term<'s>, depth: usize) -> Pattern<'s> {
        if depth > MAX_DEPTH {
            if contains(source, |part| is_wildcard(part) || part.as_map().is_some()) {
                self.reject_depth();
            }
            return Pattern::Constant(source);
        }
        // The head itself stays in parts, so that its key can be found.
        let constant = |parts: &[Pattern]| {
            depth > 0 && parts.iter().all(|part| matches!(part, Pattern::Constant(_)))
        };
        match source.view() {
            View::Atom(name) if name == atom!("_") => Pattern::Any,
            View::Atom(name) => {
                variable_number(name).map_or(Pattern::Constant(source), |number| self.bind(number))
            }
            View::Tuple(elements) => match self.patterns(elements.iter().copied(), depth + 1) {
                elements if constant(&elements) => Pattern::Constant(source),
                elements => Pattern::Tuple { source, elements },
            },
            View::Cons(..) => match self.patterns(list_parts(source), depth + 1) {
                parts if constant(&parts) => Pattern::Constant(source),
                parts => Pattern::List { source, parts },
            },
            View::Map(map) => Pattern::Map(
                map.iter()
                    .map(|(key, value)| (self.map_key(key), self.pattern(value, depth + 1)))
                    .collect(),
            ),
            _ => Pattern::Constant(source),
        }
    }

    fn map_key<'s>(&mut self, key: Term<'s>) -> Term<'s> {
        if key == atom!("_") {
            self.reject("Underscore found in map key.");
        } else if is_wildcard(key) {
            self.reject("Variable found in map key.");
        }
        key
    }

    fn slot(&self, number: u32) -> Option<usize> {
        self.variables.iter().position(|&known| known == number)
    }

    fn bind<'s>(&mut self, number: u32) -> Pattern<'s> {
        if let Some(slot) = self.slot(number) {
            return Pattern::Same(slot);
        }
        self.variables.push(number);
        self.slots = self.slots.max(self.variables.len());
        Pattern::Bind(self.variables.len() - 1)
    }

    fn all_variables<'s>(&self) -> Expression<'s> {
        let mut slots: Vec<usize> = (0..self.variables.len()).collect();
        slots.sort_unstable_by_key(|&slot| self.variables[slot]);
        Expression::List(
            slots
                .into_iter()
                .map(Expression::Variable)
                .chain([Expression::Constant(Term::NIL)])
                .collect(),
        )
    }

    fn sequence<'s>(&mut self, sources: Term<'s>, in_guard: bool) -> Vec<Expression<'s>> {
        self.in_guard = in_guard;
        if !sources.is_list() {
            self.reject("Match expression is not a list.");
        } else if sources.list_length().is_none() {
            self.reject("Match expression is not a proper list.");
        }
        self.expressions(sources.items(), 0)
    }

    fn expressions<'s>(
        &mut self,
        sources: impl Iterator<Item = Term<'s>>,
        depth: usize,
    ) -> Vec<Expression<'s>> {
        sources.map(|source| self.expression(source, depth)).collect()
    }

    fn expression<'s>(&mut self, source: Term<'s>, depth: usize) -> Expression<'s> {
        if depth > MAX_DEPTH {
            let computed = |part: Term| {
                part.as_tuple().is_some()
                    || part.as_atom().is_some_and(|name| name.name().starts_with('$'))
            };
            return if contains(source, computed) {
                self.reject_depth()
            } else {
                Expression::Constant(source)
            };
        }
        match source.view() {
            View::Atom(name) if name == atom!("$_") => Expression::Object,
            View::Atom(name) if name == atom!("$$") => self.all_variables(),
            View::Atom(name) => match variable_number(name).map(|number| self.slot(number)) {
                Some(Some(slot)) => Expression::Variable(slot),
                Some(None) => self.reject(format!("Variable {} is unbound.", name.name())),
                None => Expression::Constant(source),
            },
            View::Cons(..) => match self.expressions(list_parts(source), depth + 1) {
                parts if parts.iter().zip(list_parts(source)).all(|(part, written)| is_verbatim(part, written)) => Expression::Constant(source),
                parts => Expression::List(parts),
            },
            View::Map(map) => Expression::Map(map.iter().map(|(key, value)| (self.expression(key, depth + 1), self.expression(value, depth + 1))).collect()),
            View::Tuple(elements) => match (elements, elements.first().map(|first| first.view())) {
                ([_], Some(View::Tuple(inner))) => Expression::Tuple(self.expressions(inner.iter().copied(), depth + 1)),
                ([_, arguments @ ..], Some(View::Atom(name))) if variable_number(name).is_none() => self.call(source, name, arguments, depth + 1),
                _ => self.reject(format!("{source} is neither a function call, nor a tuple (tuples are written {{{{ ... }}}}).")),
            },
            _ => Expression::Constant(source),
        }
    }

    fn call<'s>(
        &mut self,
        source: Term<'s>,
        name: Atom,
        arguments: &[Term<'s>],
        depth: usize,
    ) -> Expression<'s> {
        let (text, arity) = (name.name(), arguments.len());
        let misused = |how| format!("Special form '{text}' called {how} in {source}.");
        let operands =
            |compiler: &mut Compiler| compiler.expressions(arguments.iter().copied(), depth);
        match (text, arguments) {
            ("const", &[value]) => Expression::Constant(value),
            ("const", _) => self.reject(misused("with more than one argument")),
            ("self", []) => Expression::Caller,
            ("self", _) => self.reject(misused("with arguments")),
            ("and" | "or" | "andalso" | "andthen" | "orelse", []) => {
                self.reject(misused("without arguments"))
            }
            ("and" | "or" | "andalso" | "andthen" | "orelse", _) => Expression::Connective {
                deciding: text.starts_with("or"),
                lazy: !matches!(text, "and" | "or"),
                operands: operands(self),
            },
            ("get_tcw", []) | ("set_tcw", [_])
                if self.dialect == Dialect::Table || self.in_guard && arity == 1 =>
            {
                self.reject(format!("Function {text}/{arity} cannot be called in this context."))
            }
            _ => match (functions::find(text, arity), trace_form(text)) {
                (Some(function), _) => Expression::Call(function, operands(self)),
                (None, None) => self.reject(format!("Function {name:?}/{arity} does_not_exist.")),
                (None, Some(_)) if self.dialect == Dialect::Table => {
                    self.reject(format!("Special form '{text}' used in wrong dialect."))
                }
                (None, Some((_, Action::Effect(effect)))) if !effect.suits(self.dialect) => {
                    self.reject(format!("Special form '{text}' not allowed for this trace event."))
                }
                (None, Some(_)) if self.in_guard && !matches!(text, "is_seq_trace" | "get_tcw") => {
                    self.reject(format!("Special form '{text}' called in guard context."))
                }
                (None, Some((arities, _))) if !arities.contains(&arity) => {
                    self.reject(misused(if arities == [0] {
                        "with arguments"
                    } else {
                        "with wrong number of arguments"
                    }))
                }
                (None, Some((_, Action::Effect(Effect::Stacktrace))))
                    if arguments.iter().any(|depth| depth.as_int::<u32>().is_none()) =>
                {
                    self.reject(misused("with a depth that is not a natural number"))
                }
                (None, Some((_, action))) => Expression::Trace(action, operands(self)),
            },
        }
    }
}

/// With the numbers of arguments that it takes.
fn trace_form(name: &str) -> Option<(&'static [usize], Action)> {
    Some(match name {
        "message" => (&[1], Action::Message),
        "display" => (&[1], Action::Display),
        "return_trace" => (&[0], Action::ReturnTrace),
        "exception_trace" => (&[0], Action::ExceptionTrace),
        _ => Effect::named(name).map(|(arities, effect)| (arities, Action::Effect(effect)))?,
    })
}

fn variable_number(name: Atom) -> Option<u32> {
    let digits = name.name().strip_prefix('$')?;
    digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with(['0', '+']))
}

fn is_wildcard(term: Term<'_>) -> bool {
    term.as_atom().is_some_and(|name| name == atom!("_") || variable_number(name).is_some())
}

fn is_verbatim(expression: &Expression<'_>, source: Term<'_>) -> bool {
    matches!(expression, Expression::Constant(value) if value.raw() == source.raw())
}

/// The elements of a list, and then its tail.
fn list_parts(list: Term<'_>) -> impl Iterator<Item = Term<'_>> {
    std::iter::successors(Some(list), |rest| Some(rest.as_cons()?.1))
        .map(|rest| rest.as_cons().map_or(rest, |(head, _)| head))
}

fn contains(term: Term<'_>, wanted: impl Fn(Term<'_>) -> bool) -> bool {
    let mut pending = vec![term];
    while let Some(part) = pending.pop() {
        match part.view() {
            _ if wanted(part) => return true,
            View::Tuple(elements) => pending.extend(elements),
            View::Cons(head, tail) => pending.extend([tail, head]),
            View::Map(map) => pending.extend(map.iter().flat_map(|(key, value)| [key, value])),
            _ => {}
        }
    }
    false
}
