//! `ErlNifEnv`: a heap to make terms on, and what the code that has it is running for.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use beamc_term::{Heap, OwnedTerm, Term, ToTerm, atom};
use beamc_vm::Cx;
use parking_lot::Mutex;

use crate::c::NifTerm;
use crate::call::Function;
use crate::library::Library;
use crate::load::Loading;

pub struct Env<'e> {
    owner: Owner<'e>,
    pub library: Option<&'e Arc<Library>>,
    /// Only in the `load` and `upgrade` callbacks.
    pub loading: Option<&'e Loading>,
    /// The reason that the NIF is to fail with, whatever it returns.
    pub exception: Cell<Option<Term<'e>>>,
    /// The function that is to go on with the call, and a tuple of its arguments.
    pub next: Cell<Option<(Function, Term<'e>)>>,
    /// Several threads may read the terms of one environment.
    loans: Mutex<Loans<'e>>,
}

enum Owner<'e> {
    Process(&'e Cx<'e>),
    Independent(Box<Heap>),
}

/// Memory that the library may point into for as long as the environment's terms last.
#[derive(Default)]
struct Loans<'e> {
    /// By content: a tuple of another environment may be gone, and its address used again.
    tuples: BTreeSet<Box<[NifTerm<'e>]>>,
    others: Vec<Box<dyn Any>>,
}

/// Beyond this many elements, looking for a 0 would change what reading a tuple costs.
const LONGEST_SEARCH: usize = 256;

impl<'e> Env<'e> {
    #[inline]
    fn new(owner: Owner<'e>, library: Option<&'e Arc<Library>>) -> Self {
        let (exception, next) = (Cell::new(None), Cell::new(None));
        Env { owner, library, loading: None, exception, next, loans: Mutex::default() }
    }

    #[inline]
    pub fn of_process(cx: &'e Cx<'e>, library: &'e Arc<Library>) -> Self {
        Env::new(Owner::Process(cx), Some(library))
    }

    pub fn independent(library: Option<&'e Arc<Library>>) -> Self {
        Env::new(Owner::Independent(Box::default()), library)
    }

    #[inline]
    pub fn cx(&self) -> Option<&'e Cx<'e>> {
        match self.owner {
            Owner::Process(cx) => Some(cx),
            Owner::Independent(_) => None,
        }
    }

    #[inline]
    pub fn heap(&self) -> &'e Heap {
        match &self.owner {
            Owner::Process(cx) => cx.heap(),
            // SAFETY: the heap never collects, and `'e` ends when the environment is cleared or freed.
            Owner::Independent(heap) => unsafe { &*std::ptr::from_ref(&**heap) },
        }
    }

    #[inline]
    pub fn make(&self, value: impl ToTerm<'e>) -> NifTerm<'e> {
        self.heap().make(value).into()
    }

    /// An independent heap is not told of purges, so it cannot share a module's literals.
    pub fn copy(&self, term: Term<'_>) -> Term<'e> {
        match self.owner {
            Owner::Process(_) => self.heap().copy(term),
            Owner::Independent(_) => self.heap().adopt(OwnedTerm::lasting(term)),
        }
    }

    pub fn raise(&self, reason: Term<'e>) -> NifTerm<'e> {
        self.exception.set(Some(reason));
        NifTerm::NONE
    }

    pub fn badarg(&self) -> NifTerm<'e> {
        self.raise(atom!("badarg").term())
    }

    /// The elements of a tuple or the arguments of a call, as an array for the library to read.
    #[inline]
    pub fn lend_terms(&self, terms: &[Term<'e>]) -> *const NifTerm<'e> {
        if terms.len() > LONGEST_SEARCH || terms.iter().all(|term| term.raw() != 0) {
            return NifTerm::in_place(terms).as_ptr();
        }
        let converted: Box<[_]> = terms.iter().copied().map(NifTerm::from).collect();
        let tuples = &mut self.loans.lock().tuples;
        let start = tuples.get(&converted).unwrap_or(&converted).as_ptr();
        // An equal one that is there stays.
        tuples.insert(converted);
        start
    }

    pub fn keep(&self, value: Box<dyn Any>) {
        self.loans.lock().others.push(value);
    }
}
