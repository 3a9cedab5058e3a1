//! Runs a program.

use beamc_term::{Heap, Pid, Term, atom};

use super::{Action, Expression, Pattern, Program, Tracee};

/// Results may share parts of the object and of the program, so whoever keeps one copies it.
pub struct Machine<'a> {
    program: &'a Program<'a>,
    heap: &'a Heap,
    caller: Pid,
    object: Term<'a>,
    variables: Vec<Term<'a>>,
    /// A call that fails makes a guard fail, but in a body has the value `'EXIT'`.
    in_guard: bool,
    pub trace: TraceActions<'a>,
    pub tracee: Option<&'a dyn Tracee>,
}

/// What a program of the trace dialect has asked for.
#[derive(Default)]
pub struct TraceActions<'a> {
    pub message: Option<Term<'a>>,
    pub return_trace: bool,
    pub exception_trace: bool,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program<'a>, heap: &'a Heap, caller: Pid) -> Machine<'a> {
        let variables = vec![Term::NIL; program.slots];
        Machine {
            program,
            heap,
            caller,
            object: Term::NIL,
            variables,
            in_guard: false,
            trace: TraceActions::default(),
            tracee: None,
        }
    }

    /// The value of the first clause that matches.
    #[inline]
    pub fn run(&mut self, object: Term<'a>) -> Option<Term<'a>> {
        (self.object, self.in_guard) = (object, true);
        let clause = self.program.clauses.iter().find(|clause| {
            self.matches(&clause.head, object)
                && clause.guards.iter().all(|guard| self.value(guard) == Some(Term::TRUE))
        })?;
        self.in_guard = false;
        clause.body.iter().try_fold(Term::TRUE, |_, expression| self.value(expression))
    }

    /// Leaves are dealt with here, in the caller's loop.
    #[inline(always)]
    fn matches(&mut self, pattern: &Pattern<'a>, term: Term<'a>) -> bool {
        match pattern {
            Pattern::Any => true,
            Pattern::Bind(slot) => {
                self.variables[*slot] = term;
                true
            }
            Pattern::Same(slot) => self.variables[*slot] == term,
            Pattern::Constant(constant) => *constant == term,
            _ => self.matches_compound(pattern, term).is_some(),
        }
    }

    fn matches_compound(&mut self, pattern: &Pattern<'a>, term: Term<'a>) -> Option<()> {
        let matched = match pattern {
            Pattern::Tuple { elements, .. } => {
                let found = term.as_tuple()?;
                found.len() == elements.len()
                    && elements
                        .iter()
                        .zip(found)
                        .all(|(element, found)| self.matches(element, *found))
            }
            Pattern::List { parts, .. } => {
                let (tail, heads) = parts.split_last()?;
                let mut items = term.items();
                heads.iter().all(|head| items.next().is_some_and(|item| self.matches(head, item)))
                    && self.matches(tail, items.rest())
            }
            Pattern::Map(entries) => {
                let map = term.as_map()?;
                entries.iter().all(|(key, value)| {
                    map.get(*key).is_some_and(|found| self.matches(value, found))
                })
            }
            leaf => self.matches(leaf, term),
        };
        matched.then_some(())
    }

    #[inline(always)]
    fn value(&mut self, expression: &Expression<'a>) -> Option<Term<'a>> {
        match expression {
            Expression::Constant(constant) => Some(*constant),
            Expression::Variable(slot) => Some(self.variables[*slot]),
            _ => self
                .compute(expression)
                .or_else(|| (!self.in_guard).then_some(atom!("EXIT").term())),
        }
    }

    fn compute(&mut self, expression: &Expression<'a>) -> Option<Term<'a>> {
        let heap = self.heap;
        match expression {
            Expression::Constant(_) | Expression::Variable(_) => self.value(expression),
            Expression::Object => Some(self.object),
            Expression::Caller => Some(self.caller.term()),
            Expression::Tuple(elements) => {
                let mut failed = false;
                let tuple = heap.tuple_from_fn(elements.len(), |index| {
                    let element = self.value(&elements[index]);
                    failed |= element.is_none();
                    element.unwrap_or(Term::NIL)
                });
                (!failed).then_some(tuple)
            }
            Expression::List(parts) => {
                let (tail, heads) = parts.split_last()?;
                let mut list = heap.list_builder();
                for head in heads {
                    list.push(self.value(head)?);
                }
                Some(list.finish_with(self.value(tail)?))
            }
            Expression::Map(entries) => {
                let entries: Option<Vec<_>> = entries
                    .iter()
                    .map(|(key, value)| Some((self.value(key)?, self.value(value)?)))
                    .collect();
                Some(heap.map(entries?).term())
            }
            Expression::Call(function, arguments) => {
                let mut values = [Term::NIL; 3];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = self.value(argument)?;
                }
                function(heap, values)
            }
            Expression::Connective { deciding, lazy, operands } => {
                self.connect(*deciding, *lazy, operands)
            }
            Expression::Trace(action, arguments) => self.act(*action, arguments),
        }
    }

    #[cold]
    fn act(&mut self, action: Action, arguments: &[Expression<'a>]) -> Option<Term<'a>> {
        let arguments: Vec<_> =
            arguments.iter().map(|argument| self.value(argument)).collect::<Option<_>>()?;
        match (action, self.tracee) {
            (Action::Message, _) => self.trace.message = Some(arguments[0]),
            (Action::ReturnTrace, _) => self.trace.return_trace = true,
            (Action::ExceptionTrace, _) => self.trace.exception_trace = true,
            (Action::Display, _) => println!("{}", arguments[0]),
            (Action::Effect(effect), None) => return effect.rehearse(&arguments, self.heap),
            (Action::Effect(effect), Some(tracee)) => {
                return tracee.perform(effect, &arguments, self.heap);
            }
        }
        Some(Term::TRUE)
    }

    fn connect(
        &mut self,
        deciding: bool,
        lazy: bool,
        operands: &[Expression<'a>],
    ) -> Option<Term<'a>> {
        let (last, others) = operands.split_last()?;
        let mut decided = false;
        for operand in others {
            decided |= self.value(operand)?.as_bool()? == deciding;
            if decided && lazy {
                return Some(deciding.into());
            }
        }
        let last = self.value(last)?;
        if lazy {
            Some(last)
        } else {
            Some(Term::from((last.as_bool()? == deciding || decided) == deciding))
        }
    }
}
