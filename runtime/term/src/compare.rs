//! The order of terms.
use crate::{Atom, Fun};

/// What tells the code of two funs apart, in the order that funs sort by.
pub(crate) fn fun_identity(fun: Fun<'_>) -> (bool, Atom, Option<Atom>, u32, u64) {
    match fun.is_external() {
        true => (true, fun.module(), Some(fun.function()), fun.entry.arity.into(), 0),
        false => (false, fun.module(), None, fun.entry.index, fun.entry.old_unique),
    }
}
