//! Recently compiled patterns. Programs give `re:run` a pattern's text, or import or compile it at
//! each use, as Elixir's `~r` does. With this, they too compile once and get machine code.

use std::cell::RefCell;
use std::sync::Arc;

use super::pcre::{CompileError, Regex, Syntax};

const SETS: usize = 64;
const WAYS: usize = 4;
const LONGEST_PATTERN: usize = 4096;

struct Entry {
    text: Box<[u8]>,
    syntax: Syntax,
    regex: Arc<Regex>,
}

thread_local! {
    /// In each set the most recently used comes first.
    static CACHE: RefCell<[Vec<Entry>; SETS]> = const { RefCell::new([const { Vec::new() }; SETS]) };
}

pub fn compile(text: &[u8], syntax: Syntax) -> Result<Arc<Regex>, CompileError> {
    if text.len() > LONGEST_PATTERN {
        return Regex::compile(text, syntax).map(Arc::new);
    }
    let hash =
        text.iter().fold(0usize, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    CACHE.with_borrow_mut(|sets| {
        let set = &mut sets[hash % SETS];
        match set.iter().position(|entry| entry.syntax == syntax && *entry.text == *text) {
            Some(at) => set.swap(0, at),
            None => {
                let regex = Arc::new(Regex::compile(text, syntax)?);
                set.truncate(WAYS - 1);
                set.insert(0, Entry { text: text.into(), syntax, regex });
            }
        }
        Ok(set[0].regex.clone())
    })
}
