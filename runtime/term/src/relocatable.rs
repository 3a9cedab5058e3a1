//! Literals for the build: terms from decoded values, and terms as words that a linker can place.
#![allow(unsafe_code)]

use beamc_abi::image::Entry;
use beamc_abi::term::kind;
use beamc_etf::Value;

use crate::copy::{Destination, measure};
use crate::literal::Literals;
use crate::off_heap::Handles;
use crate::{Atom, AtomError, Heap, Term, word};

/// Why a value cannot be a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralError {
    Atom(AtomError),
    /// It holds a pid, a port, a reference, a local fun or a native record.
    NotConstant,
    /// A tuple, an integer or a bitstring takes 128 MB or more.
    TooLarge,
}

impl std::fmt::Display for LiteralError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Atom(error) => error.fmt(f),
            Self::NotConstant => {
                f.write_str("a literal holds a pid, port, reference, local fun or native record")
            }
            Self::TooLarge => f.write_str("a literal holds an object of 128 MB or more"),
        }
    }
}

impl std::error::Error for LiteralError {}

impl Heap {
    /// `export` gives the entry for a module, a function and an arity.
    pub fn from_value<'h>(
        &'h self,
        value: &Value,
        export: &mut dyn FnMut(Atom, Atom, u8) -> &'static Entry,
    ) -> Result<Term<'h>, LiteralError> {
        let intern = |name: &str| Atom::intern(name).map_err(LiteralError::Atom);
        let fits = |words: usize| match words < Heap::MAX_TUPLE_ARITY {
            true => Ok(()),
            false => Err(LiteralError::TooLarge),
        };
        // Parents come before their children here, so going backwards makes the children first.
        let (mut order, mut pending) = (Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            order.push(value);
            match value {
                Value::List(items, tail) => pending.extend(items.iter().chain([&**tail])),
                Value::Tuple(items) => pending.extend(items),
                Value::Map(pairs) => pending.extend(pairs.iter().flat_map(|(k, v)| [k, v])),
                _ => {}
            }
        }
        let mut made: Vec<Term<'h>> = Vec::new();
        for value in order.into_iter().rev() {
            let mut take = |count: usize| made.split_off(made.len() - count);
            let term = match value {
                Value::Int(value) => self.integer(*value),
                Value::Big { negative, magnitude } => {
                    fits(magnitude.len()).map(|()| self.big(*negative, magnitude))?
                }
                Value::Float(value) => self.float(*value),
                Value::Atom(name) => intern(name)?.term(),
                Value::Nil => Term::NIL,
                Value::List(items, _) => {
                    let tail = take(1)[0];
                    self.list_with_tail(take(items.len()), tail)
                }
                Value::Tuple(items) => {
                    fits(items.len()).map(|()| self.tuple(&take(items.len())))?
                }
                Value::Map(pairs) => {
                    self.map(take(2 * pairs.len()).chunks(2).map(|pair| (pair[0], pair[1]))).term()
                }
                Value::Bits { bytes, bit_len } => {
                    fits(bytes.len() / 8 + 1).map(|()| self.bitstring(bytes, *bit_len as usize))?
                }
                Value::ExternalFun { module, function, arity } => {
                    self.fun(export(intern(module)?, intern(function)?, *arity), &[])
                }
                Value::Opaque(..) => return Err(LiteralError::NotConstant),
            };
            made.push(term);
        }
        Ok(made[0])
    }
}

/// A term that refers to nothing outside itself but entries. Every bitstring is a `HEAP_BITS`, so
/// whoever places the words must leave a readable word after them.
pub struct Relocatable {
    pub root: Word,
    pub words: Vec<Word>,
}

#[derive(Clone, Copy)]
pub enum Word {
    Plain(u64),
    /// The address of the first word plus this many bytes, which include the tag.
    Pointer(u64),
    Entry(&'static Entry),
}

impl Relocatable {
    /// Takes a term that [`Heap::from_value`] could make.
    pub fn new(term: Term<'_>) -> Relocatable {
        let shared = Literals::default();
        let mut flat = vec![0; measure(term, &shared)];
        if flat.is_empty() {
            return Relocatable { root: Word::Plain(term.raw()), words: Vec::new() };
        }
        let (start, handles) = (flat.as_mut_ptr(), Handles::default());
        // SAFETY: the room is what was measured, and outlives the handles.
        let root = unsafe { Destination::new(start, &handles).copy(term, &shared) };
        let pointer = |field: u64| Word::Pointer(field - start as u64);
        let mut words = Vec::with_capacity(flat.len());
        while let Some(&field) = flat.get(words.len()) {
            words.push(if word::is_pointer(field) { pointer(field) } else { Word::Plain(field) });
            if word::is_raw_header(field) {
                let body = &flat[words.len()..][..word::words(field)];
                words.extend(body.iter().copied().map(Word::Plain));
            } else if field as u8 == kind::FUN {
                // SAFETY: a fun's first word is the address of its entry.
                words.push(Word::Entry(unsafe { &*(flat[words.len()] as *const Entry) }));
            }
        }
        Relocatable { root: pointer(root), words }
    }
}
