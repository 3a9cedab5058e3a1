//! Measuring and copying terms so that a part that occurs twice counts once.

use std::collections::{HashMap, HashSet};

use crate::{Heap, Term, word};

fn children(term: Term<'_>) -> impl Iterator<Item = Term<'_>> {
    let cell = term.as_cons().into_iter().flat_map(<[Term; 2]>::from);
    cell.chain(term.fields().into_iter().flat_map(|(_, fields)| fields.iter().copied()))
}

impl Term<'_> {
    /// As [`Term::flat_size`], counting each object once.
    pub fn shared_size(self) -> usize {
        let (mut seen, mut pending, mut words) = (HashSet::new(), vec![self], 0);
        while let Some(term) = pending.pop() {
            if !term.is_immediate() && seen.insert(term.raw()) {
                words += match term.fields() {
                    Some((_, fields)) => 1 + fields.len(),
                    None if term.is_cons() => 2,
                    None => term.flat_size(),
                };
                pending.extend(children(term));
            }
        }
        words
    }
}

impl Heap {
    /// A copy in which the same parts are shared as in `root`. Literals stay where they are unless
    /// `copy_literals`, and then only those that hold no terms.
    pub fn copy_sharing<'h>(&'h self, root: Term<'h>, copy_literals: bool) -> Term<'h> {
        let mut copies = HashMap::<u64, Term<'h>>::new();
        let stays = |term: Term| term.is_immediate() || !copy_literals && term.is_literal();
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            let is_done = |term: Term| stays(term) || copies.contains_key(&term.raw());
            if is_done(term) {
                pending.pop();
                continue;
            }
            let depth = pending.len();
            pending.extend(children(term).filter(|&child| !is_done(child)));
            if pending.len() > depth {
                continue;
            }
            let moved = |child: Term<'h>| copies.get(&child.raw()).copied().unwrap_or(child);
            let copy = match (term.as_cons(), term.fields()) {
                (Some((head, tail)), _) => self.cons(moved(head), moved(tail)),
                (_, Some((header, fields))) => {
                    self.edited_object(header as u8, word::extra(header), fields, |fields| {
                        fields.iter_mut().for_each(|field| *field = moved(*field));
                    })
                }
                _ => self.copy(term),
            };
            copies.insert(term.raw(), copy);
        }
        copies.get(&root.raw()).copied().unwrap_or(root)
    }
}
