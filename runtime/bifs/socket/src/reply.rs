//! The ways in which a call can end.

use beamc_ports::errno_atom;
use beamc_sys::errno::Errno;
use beamc_term::{Atom, Term, ToTerm, atom};
use beamc_vm::{Bif, Cx, Stop};

use crate::names::named;

/// A call's result when it has no value of its own.
#[derive(Clone, Copy)]
pub enum Failure {
    /// `{error, Reason}`
    Error(Atom),
    /// `{invalid, What}`, to which `prim_socket` adds the argument.
    Invalid(&'static str),
    /// `{error, {invalid, What}}`
    Refused(&'static str),
    /// Raises `{invalid, state}`.
    OutOfTurn,
    /// `select` or `timeout`, from a call that another process is ahead of.
    NotYet(Atom),
    Stop(Stop),
}

pub type Result<T> = std::result::Result<T, Failure>;

pub const CLOSED: Failure = Failure::Error(atom!("closed"));
pub const BADARG: Failure = Failure::Stop(Stop::BADARG);
pub const OK: Atom = atom!("ok");
pub const SELECT: Atom = atom!("select");

/// About what a system call takes.
const REDUCTIONS_PER_CALL: usize = 100;

impl From<Errno> for Failure {
    fn from(error: Errno) -> Failure {
        Failure::Error(errno_atom(error))
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Failure {
        Failure::Stop(stop)
    }
}

#[inline]
pub fn reply<'p, T: ToTerm<'p>>(cx: &Cx<'p>, call: impl FnOnce() -> Result<T>) -> Bif<Term<'p>> {
    cx.charge(REDUCTIONS_PER_CALL);
    match call() {
        Ok(value) => Ok(cx.make(value)),
        Err(failure) => explain(cx, failure),
    }
}

fn explain<'p>(cx: &Cx<'p>, failure: Failure) -> Bif<Term<'p>> {
    let invalid = |what| (atom!("invalid"), named(what));
    Ok(match failure {
        Failure::Error(reason) => cx.make((atom!("error"), reason)),
        Failure::Invalid(what) => cx.make(invalid(what)),
        Failure::Refused(what) => cx.make((atom!("error"), invalid(what))),
        Failure::NotYet(answer) => answer.term(),
        Failure::OutOfTurn => return Err(cx.error(invalid("state"))),
        Failure::Stop(stop) => return Err(stop),
    })
}

/// Raises `{invalid, {What, Value}}`.
pub fn raise_invalid<'p>(cx: &Cx<'p>, what: &str, value: impl ToTerm<'p>) -> Stop {
    cx.error((atom!("invalid"), (named(what), value)))
}

/// What OTP does for SCTP and for the calls of Windows, where it lacks them.
pub fn not_supported() -> Bif<Atom> {
    Err(Stop::error(atom!("notsup")))
}
