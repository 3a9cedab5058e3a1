//! The words that constant operands point at.
#![allow(unsafe_code)]

use std::collections::HashMap;

use beamc_term::{Heap, LiteralArea, OutOfLiteralMemory, Term};

use crate::op::Operand;

const CHUNK_WORDS: usize = 64;

#[derive(Default)]
pub struct Constants {
    /// No chunk outgrows its first capacity, so the words never move.
    chunks: Vec<Vec<u64>>,
    known: HashMap<u64, Operand>,
}

impl Constants {
    /// The term must stay in place until [`Constants::settle`].
    pub fn operand(&mut self, term: Term<'_>) -> Operand {
        *self.known.entry(term.raw()).or_insert_with(|| {
            if self.chunks.last().is_none_or(|chunk| chunk.len() == CHUNK_WORDS) {
                self.chunks.push(Vec::with_capacity(CHUNK_WORDS));
            }
            let chunk = self.chunks.last_mut().expect("there is one with room");
            chunk.push(term.raw());
            Operand::constant(chunk.as_ptr().wrapping_add(chunk.len() - 1))
        })
    }

    /// Moves the terms from `heap`, where they were made, to an area of their own.
    pub fn settle(&mut self, heap: &Heap) -> Result<LiteralArea, OutOfLiteralMemory> {
        self.known = HashMap::new();
        // SAFETY: the words are the terms that `operand` was given.
        let terms = self.chunks.iter().flatten().map(|&word| unsafe { Term::from_raw(word) });
        let area = LiteralArea::new(heap.list(terms.filter(|term| !term.is_immediate())))?;
        // SAFETY: as above.
        let is_pointer = |word: &&mut u64| !unsafe { Term::from_raw(**word) }.is_immediate();
        for (word, literal) in
            self.chunks.iter_mut().flatten().filter(is_pointer).zip(area.term().items())
        {
            *word = literal.raw();
        }
        Ok(area)
    }
}
