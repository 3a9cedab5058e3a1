//! Lists whose length is known beforehand, made with one allocation.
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
}
