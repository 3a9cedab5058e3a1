//! Making many list cells at once, without going through the heap's cursor for each.
#![allow(unsafe_code)]

use crate::{Heap, Term, word};

impl Heap {
    #[inline]
    pub fn list_of_known_length<'h>(
        &'h self,
        items: impl ExactSizeIterator<Item = Term<'h>>,
        tail: Term<'h>,
    ) -> Term<'h> {
        let length = items.len();
        let first = self.allocate(2 * length);
        let mut cell = first;
        // SAFETY: at most `length` cells are written, and the last of them gets the tail.
        unsafe {
            for item in items.take(length) {
                cell.write(item.raw());
                cell.add(1).write(word::cons(cell.add(2)));
                cell = cell.add(2);
            }
            if cell == first {
                return tail;
            }
            cell.sub(1).write(tail.raw());
            Term::from_raw(word::cons(first))
        }
    }

    #[inline]
    pub fn byte_list<'h>(&'h self, bytes: &[u8], tail: Term<'h>) -> Term<'h> {
        self.list_of_known_length(bytes.iter().map(|&byte| Term::small(byte.into())), tail)
    }

    /// The elements of `list` in reverse before `tail`, and their number. `None` if it is improper.
    #[inline]
    pub fn reverse_list<'h>(
        &'h self,
        list: Term<'h>,
        mut tail: Term<'h>,
    ) -> Option<(Term<'h>, usize)> {
        let (mut cells, mut items, mut count) = (Cells::new(self), list.items(), 0);
        for item in items.by_ref() {
            tail = cells.cons(item, tail);
            count += 1;
        }
        items.rest().is_nil().then_some((tail, count))
    }

    /// The elements of `list` before `tail`, and their number. `None` if it is improper.
    #[inline]
    pub fn append_list<'h>(&'h self, list: Term<'h>, tail: Term<'h>) -> Option<(Term<'h>, usize)> {
        let (mut cells, mut items, mut count) = (Cells::new(self), list.items(), 0);
        let mut first = tail;
        let mut link = &raw mut first;
        for item in items.by_ref() {
            let cons = cells.cons(item, tail);
            // SAFETY: `link` is `first`, or the tail of a new cell that nobody else has seen.
            unsafe { link.write(cons) };
            link = word::cell(cons.raw()).wrapping_add(1).cast();
            count += 1;
        }
        items.rest().is_nil().then_some((first, count))
    }
}

/// Holds the heap's cursor in registers. Nothing else may allocate until it is dropped.
struct Cells<'h> {
    heap: &'h Heap,
    top: u64,
    limit: u64,
}

impl<'h> Cells<'h> {
    #[inline(always)]
    fn new(heap: &'h Heap) -> Cells<'h> {
        Cells { heap, top: heap.cursor.top.get(), limit: heap.cursor.limit.get() }
    }

    #[inline(always)]
    fn cons(&mut self, head: Term<'h>, tail: Term<'h>) -> Term<'h> {
        if self.top + 2 * word::BYTES > self.limit {
            self.heap.cursor.top.set(self.top);
            self.heap.make_room(2);
            (self.top, self.limit) = (self.heap.cursor.top.get(), self.heap.cursor.limit.get());
        }
        let cell = self.top as *mut u64;
        self.top += 2 * word::BYTES;
        // SAFETY: the two words were free.
        unsafe {
            cell.cast::<[Term; 2]>().write([head, tail]);
            Term::from_raw(word::cons(cell))
        }
    }
}

impl Drop for Cells<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.heap.cursor.top.set(self.top);
    }
}
