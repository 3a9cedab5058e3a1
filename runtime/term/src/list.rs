//! Walking and building lists.
#![allow(unsafe_code)]

use crate::{Heap, Term, ToTerm, word};

/// The elements of a list. It stops at the first tail that is not a cell: see [`Items::rest`].
#[derive(Clone)]
pub struct Items<'h>(Term<'h>);

impl<'h> Items<'h> {
    /// What has not been walked. At the end, this is `[]` unless the list is improper.
    #[inline]
    pub fn rest(&self) -> Term<'h> {
        self.0
    }
}

impl<'h> Iterator for Items<'h> {
    type Item = Term<'h>;

    #[inline]
    fn next(&mut self) -> Option<Term<'h>> {
        let (head, tail) = self.0.as_cons()?;
        self.0 = tail;
        Some(head)
    }
}

/// A list ended in something other than `[]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImproperList;

impl<'h> Term<'h> {
    #[inline]
    pub fn items(self) -> Items<'h> {
        Items(self)
    }

    /// The elements, and then one error if the list is improper or is no list.
    #[inline]
    pub fn try_items(self) -> impl Iterator<Item = Result<Term<'h>, ImproperList>> {
        let mut items = self.items();
        std::iter::from_fn(move || match items.next() {
            Some(item) => Some(Ok(item)),
            None => {
                let end = std::mem::replace(&mut items.0, Term::NIL);
                (!end.is_nil()).then_some(Err(ImproperList))
            }
        })
    }

    /// The length of a proper list.
    #[inline]
    pub fn list_length(self) -> Option<usize> {
        let mut items = self.items();
        let length = items.by_ref().count();
        items.rest().is_nil().then_some(length)
    }

    /// The elements of a proper list.
    pub fn to_vec(self) -> Option<Vec<Term<'h>>> {
        self.try_items().collect::<Result<_, _>>().ok()
    }
}

/// Builds a list from front to back.
pub struct ListBuilder<'h> {
    heap: &'h Heap,
    first: Term<'h>,
    /// The tail of the last cell, or null.
    last_tail: *mut Term<'h>,
}

impl<'h> ListBuilder<'h> {
    #[inline]
    pub fn push(&mut self, item: Term<'h>) {
        let cons = self.heap.cons(item, Term::NIL);
        self.link(cons);
        self.last_tail = word::cell(cons.raw()).wrapping_add(1).cast();
    }

    #[inline]
    pub fn finish(self) -> Term<'h> {
        self.first
    }

    #[inline]
    pub fn finish_with(mut self, tail: Term<'h>) -> Term<'h> {
        self.link(tail);
        self.first
    }

    #[inline]
    fn link(&mut self, tail: Term<'h>) {
        // SAFETY: the last cell is on the borrowed heap, and nobody else has seen it.
        *unsafe { self.last_tail.as_mut() }.unwrap_or(&mut self.first) = tail;
    }
}

impl Heap {
    #[inline]
    pub fn cons<'h>(&'h self, head: Term<'h>, tail: Term<'h>) -> Term<'h> {
        let cell = self.allocate(2);
        // SAFETY: the two words are ours.
        unsafe {
            cell.cast::<[Term; 2]>().write([head, tail]);
            Term::from_raw(word::cons(cell))
        }
    }

    #[inline]
    pub fn list_builder(&self) -> ListBuilder<'_> {
        ListBuilder { heap: self, first: Term::NIL, last_tail: std::ptr::null_mut() }
    }

    #[inline]
    pub fn list<'h>(&'h self, items: impl IntoIterator<Item: ToTerm<'h>>) -> Term<'h> {
        self.list_with_tail(items, Term::NIL)
    }

    #[inline]
    pub fn list_with_tail<'h>(
        &'h self,
        items: impl IntoIterator<Item: ToTerm<'h>>,
        tail: Term<'h>,
    ) -> Term<'h> {
        let mut list = self.list_builder();
        items.into_iter().for_each(|item| list.push(item.to_term(self)));
        list.finish_with(tail)
    }

    /// A list of code points.
    pub fn string(&self, text: &str) -> Term<'_> {
        self.list(text.chars())
    }
}
