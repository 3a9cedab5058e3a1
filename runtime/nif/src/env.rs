//! `ErlNifEnv`: a heap to make terms on, and what the code that has it is running for.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;

use beamc_term::{Heap, OwnedTerm, Term, ToTerm, atom};
use beamc_vm::Cx;
use parking_lot::Mutex;

use crate::call::Function;
use crate::handle::NifTerm;
use crate::library::Library;
use crate::load::Loading;
use crate::loans::{self, Loans};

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
    pub loans: Mutex<Loans>,
    kept: Mutex<Vec<Box<dyn Any>>>,
}

enum Owner<'e> {
    Process(&'e Cx<'e>),
    Independent(Box<Heap>),
}

impl<'e> Env<'e> {
    #[inline]
    fn new(owner: Owner<'e>, library: Option<&'e Arc<Library>>) -> Self {
        let (exception, next) = (Cell::new(None), Cell::new(None));
        Env {
            owner,
            library,
            loading: None,
            exception,
            next,
            loans: Mutex::default(),
            kept: Mutex::default(),
        }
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
        self.handle(self.heap().make(value))
    }

    #[inline]
    pub fn handle(&self, term: Term<'e>) -> NifTerm<'e> {
        loans::handle(Some(self), term)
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

    pub fn keep(&self, value: Box<dyn Any>) {
        self.kept.lock().push(value);
    }
}
