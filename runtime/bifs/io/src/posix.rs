//! Results in the style of the `file` module.

use beamc_ports::errno_atom;
use beamc_sys::errno::Result;
use beamc_term::{Heap, Term, ToTerm, atom};

/// The value, or `{error, Reason}`.
pub struct Posix<T>(pub Result<T>);

impl<'h, T: ToTerm<'h>> ToTerm<'h> for Posix<T> {
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        match self.0 {
            Ok(value) => heap.make(value),
            Err(error) => heap.make((atom!("error"), errno_atom(error))),
        }
    }
}

/// `ok` or `{error, Reason}`.
pub type Status = Posix<beamc_term::Atom>;
/// `{ok, Value}` or `{error, Reason}`.
pub type Answer<T> = Posix<(beamc_term::Atom, T)>;

pub fn status(result: Result<()>) -> Status {
    Posix(result.map(|()| atom!("ok")))
}

pub fn answer<T>(result: Result<T>) -> Answer<T> {
    Posix(result.map(|value| (atom!("ok"), value)))
}
