//! Native records. [`beamc_abi::record`] has their layout.

use beamc_abi::record::{FIELDS, IS_EXPORTED, MODULE, NAME};
use beamc_abi::term::kind;

use crate::{Atom, Heap, Term};

#[derive(Clone, Copy)]
pub struct Record<'h> {
    /// The definition, and then the values.
    body: &'h [Term<'h>],
}

/// What records of one kind have in common. Its names are all atoms.
#[derive(Clone, Copy)]
pub struct Definition<'h> {
    term: Term<'h>,
    elements: &'h [Term<'h>],
}

impl<'h> Term<'h> {
    #[inline]
    pub fn as_record(self) -> Option<Record<'h>> {
        let (header, body) = self.fields()?;
        (header as u8 == kind::RECORD).then_some(Record { body })
    }

    /// `is_record/3`, with a tag and a size or with a module and a name. `None` if it fails.
    pub fn is_record_of(self, first: Term<'_>, second: Term<'_>) -> Option<bool> {
        let (first, record) = (first.as_atom()?, self.as_record());
        if let Some(name) = second.as_atom() {
            return Some(record.is_some_and(|record| record.definition().is(first, name)));
        }
        let (size, elements) = (second.as_small()?, self.as_tuple().unwrap_or_default());
        Some(elements.len() as i64 == size && elements.first().is_some_and(|tag| *tag == first))
    }
}

impl<'h> Record<'h> {
    #[inline]
    pub fn definition(self) -> Definition<'h> {
        Definition::of(self.body[0]).expect("a record starts with its definition")
    }

    /// In the order of the fields.
    #[inline]
    pub fn values(self) -> &'h [Term<'h>] {
        &self.body[1..]
    }

    #[inline]
    pub fn get(self, field: Term<'_>) -> Option<Term<'h>> {
        Some(self.values()[self.definition().position(field)?])
    }

    /// The error is the first field that the record lacks.
    pub fn update(
        self,
        heap: &'h Heap,
        pairs: impl IntoIterator<Item = (Term<'h>, Term<'h>)>,
    ) -> Result<Term<'h>, Term<'h>> {
        let (definition, mut outcome) = (self.definition(), Ok(()));
        let updated = heap.edited_object(kind::RECORD, 0, self.body, |body| {
            outcome = pairs.into_iter().try_for_each(|(field, value)| {
                body[1 + definition.position(field).ok_or(field)?] = value;
                Ok(())
            });
        });
        outcome.map(|()| updated)
    }
}

impl<'h> Definition<'h> {
    pub const MAX_FIELDS: usize = Heap::MAX_TUPLE_ARITY - FIELDS;

    /// Takes at most [`Definition::MAX_FIELDS`] fields.
    pub fn new(heap: &'h Heap, module: Atom, name: Atom, exported: bool, fields: &[Atom]) -> Self {
        let head = [module, name, exported.into()];
        let element = |at: usize| at.checked_sub(FIELDS).map_or_else(|| head[at], |at| fields[at]);
        let term = heap.tuple_from_fn(FIELDS + fields.len(), |at| element(at).term());
        Definition::of(term).expect("it was just made")
    }

    #[inline]
    pub fn of(term: Term<'h>) -> Option<Self> {
        let elements = term.as_tuple().filter(|elements| elements.len() >= FIELDS)?;
        Some(Definition { term, elements })
    }

    #[inline]
    pub fn term(self) -> Term<'h> {
        self.term
    }

    #[inline]
    pub fn module(self) -> Term<'h> {
        self.elements[MODULE]
    }

    #[inline]
    pub fn name(self) -> Term<'h> {
        self.elements[NAME]
    }

    #[inline]
    pub fn is(self, module: Atom, name: Atom) -> bool {
        self.name() == name && self.module() == module
    }

    #[inline]
    pub fn is_exported(self) -> bool {
        self.elements[IS_EXPORTED] == Atom::TRUE
    }

    #[inline]
    pub fn fields(self) -> &'h [Term<'h>] {
        &self.elements[FIELDS..]
    }

    #[inline]
    pub fn position(self, field: Term<'_>) -> Option<usize> {
        self.fields().iter().position(|name| name.raw() == field.raw())
    }

    /// What records sort by before their values.
    pub(crate) fn order(self) -> impl Ord + use<'h> {
        (&self.elements[..FIELDS], self.fields().len(), self.fields())
    }

    /// A record of this kind. `value` is called with each position in turn.
    #[inline]
    pub fn instance(self, heap: &'h Heap, mut value: impl FnMut(usize) -> Term<'h>) -> Term<'h> {
        let field = |at: usize| at.checked_sub(1).map_or(self.term, &mut value);
        heap.object_from_fn(kind::RECORD, 1 + self.fields().len(), field)
    }
}
