//! What a program says about the keys of the objects that it matches.

use std::cmp::Ordering;

use beamc_term::Term;

use super::{Clause, Expression, Pattern, Program, functions};

impl<'s> Program<'s> {
    /// The only keys that can match, if each clause names one.
    pub(crate) fn keys(&self, key_index: usize) -> Option<Vec<Term<'s>>> {
        let named = |clause: &Clause<'s>| match clause.key(key_index)? {
            Pattern::Constant(key) => Some(*key),
            _ => None,
        };
        self.clauses.iter().map(named).collect()
    }

    /// Whether `key` is on this `side` of all the keys that can match.
    #[inline]
    pub(crate) fn excludes(&self, key_index: usize, key: Term<'_>, side: Ordering) -> bool {
        self.clauses.iter().all(|clause| {
            clause.key(key_index).and_then(|pattern| pattern.locate(key)) == Some(side)
        })
    }

    /// Whether each result is plainly an object with the key of the one that matched.
    pub(crate) fn keeps_key(&self, key_index: usize) -> bool {
        self.clauses.iter().all(|clause| match (clause.body.as_slice(), clause.key(key_index)) {
            ([Expression::Object], _) => true,
            ([Expression::Constant(object)], Some(Pattern::Constant(key))) => {
                object.as_tuple().and_then(|elements| elements.get(key_index)) == Some(key)
            }
            ([Expression::Tuple(elements)], Some(key)) => elements
                .get(key_index)
                .is_some_and(|new| new.rebuilds(key) || new.is_element_of_object(key_index)),
            _ => false,
        })
    }
}

impl<'s> Clause<'s> {
    #[inline]
    fn key(&self, key_index: usize) -> Option<&Pattern<'s>> {
        match &self.head {
            Pattern::Tuple { elements, .. } => elements.get(key_index),
            _ => None,
        }
    }
}

impl Pattern<'_> {
    /// How `term` compares with the pattern, as far as the first place that it leaves open.
    fn locate(&self, term: Term<'_>) -> Option<Ordering> {
        let decided = |order: &Option<Ordering>| *order != Some(Ordering::Equal);
        match self {
            Pattern::Any | Pattern::Bind(_) | Pattern::Same(_) | Pattern::Map(_) => None,
            Pattern::Constant(constant) => Some(term.compare(*constant)),
            Pattern::Tuple { source, elements } => match term.as_tuple() {
                Some(found) if found.len() == elements.len() => elements
                    .iter()
                    .zip(found)
                    .map(|(element, found)| element.locate(*found))
                    .find(decided)?,
                // The type or the size decides.
                _ => Some(term.compare(*source)),
            },
            Pattern::List { source, parts } => {
                let (tail, heads) = parts.split_last()?;
                let mut rest = term;
                for head in heads {
                    let Some((found, next)) = rest.as_cons() else {
                        return Some(rest.compare(*source));
                    };
                    match head.locate(found) {
                        Some(Ordering::Equal) => rest = next,
                        order => return order,
                    }
                }
                tail.locate(rest)
            }
        }
    }
}

impl Expression<'_> {
    fn rebuilds(&self, pattern: &Pattern<'_>) -> bool {
        match (self, pattern) {
            (Expression::Variable(slot), Pattern::Bind(bound) | Pattern::Same(bound)) => {
                slot == bound
            }
            (_, Pattern::Constant(constant)) => self.always_gives(*constant),
            (Expression::Tuple(new), Pattern::Tuple { elements: old, .. })
            | (Expression::List(new), Pattern::List { parts: old, .. }) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| new.rebuilds(old))
            }
            _ => false,
        }
    }

    fn always_gives(&self, term: Term<'_>) -> bool {
        match self {
            Expression::Constant(constant) => *constant == term,
            Expression::Tuple(parts) => term.as_tuple().is_some_and(|elements| {
                parts.len() == elements.len()
                    && parts.iter().zip(elements).all(|(part, element)| part.always_gives(*element))
            }),
            Expression::List(parts) => parts.split_last().is_some_and(|(tail, heads)| {
                let mut items = term.items();
                heads.iter().all(|head| items.next().is_some_and(|item| head.always_gives(item)))
                    && tail.always_gives(items.rest())
            }),
            _ => false,
        }
    }

    fn is_element_of_object(&self, index: usize) -> bool {
        let Expression::Call(function, arguments) = self else { return false };
        std::ptr::fn_addr_eq(*function, functions::ELEMENT)
            && matches!(arguments.as_slice(), [Expression::Constant(position), Expression::Object] if position.as_int() == Some(index + 1))
    }
}
