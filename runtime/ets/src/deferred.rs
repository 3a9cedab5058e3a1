//! Objects that a table holds from its creation, but that are built only when someone could see them.
//!
//! `code_server` has one for each loaded module. Most programs never look, and would otherwise pay
//! at start-up for every module in the executable.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};

use beamc_term::{Atom, Heap, Term};
use parking_lot::Mutex;

use crate::Table;

/// The initial objects of any named set with this name. Their keys are atoms.
pub struct Deferred {
    pub table: Atom,
    pub keys: fn() -> Vec<Atom>,
    pub object: for<'h> fn(&'h Heap, Atom) -> Option<Term<'h>>,
}

/// The objects whose presence an operation depends on.
#[derive(Clone, Copy)]
pub enum Sees<'a> {
    /// As an insertion, which takes the place of a deferred object with the same key.
    Nothing,
    /// Only for reading: a deferred object would come back after a deletion.
    Key(Term<'a>),
    Everything,
}

static DEFERRED: OnceLock<Deferred> = OnceLock::new();

/// Only the first call has an effect.
pub fn defer(objects: Deferred) {
    DEFERRED.get_or_init(|| objects);
}

pub(crate) fn applies_to(name: Atom) -> bool {
    DEFERRED.get().is_some_and(|deferred| deferred.table == name)
}

impl Table {
    #[inline]
    pub(crate) fn reveal(&self, sees: Sees<'_>) {
        if self.has_deferred.load(Acquire) {
            self.build_deferred(sees);
        }
    }

    #[cold]
    fn build_deferred(&self, sees: Sees<'_>) {
        static BUILDING: Mutex<()> = Mutex::new(());
        let _building = BUILDING.lock();
        let Some(deferred) = DEFERRED.get().filter(|_| self.has_deferred.load(Acquire)) else {
            return;
        };
        let build = |key| {
            if let Some(object) = (deferred.object)(&Heap::new(), key) {
                // It fails only if the table's key position is beyond the object.
                let _ = self.insert_new(object);
            }
        };
        match sees {
            Sees::Nothing => {}
            Sees::Key(key) => key.as_atom().into_iter().for_each(build),
            Sees::Everything => {
                (deferred.keys)().into_iter().for_each(build);
                self.has_deferred.store(false, Release);
            }
        }
    }
}
