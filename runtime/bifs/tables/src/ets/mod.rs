//! The `ets` module.

mod info;
mod lifecycle;
mod objects;
mod select;

use std::sync::Arc;

use beamc_ets::{Access, Error, Sees, Table, with_part_of_table};
use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, Stop};

const END_OF_TABLE: Term<'static> = atom!("$end_of_table").term();

#[inline(always)]
fn reading<T>(
    cx: &Cx<'_>,
    table: Term<'_>,
    work: impl FnOnce(&Arc<Table>) -> beamc_ets::Result<T>,
) -> Bif<T> {
    in_part(cx, table, Access::Read(cx.pid()), Sees::Everything, work)
}

#[inline(always)]
fn writing<T>(
    cx: &Cx<'_>,
    table: Term<'_>,
    work: impl FnOnce(&Arc<Table>) -> beamc_ets::Result<T>,
) -> Bif<T> {
    in_part(cx, table, Access::Write(cx.pid()), Sees::Everything, work)
}

#[inline(always)]
fn in_part<T>(
    cx: &Cx<'_>,
    table: Term<'_>,
    access: Access,
    sees: Sees<'_>,
    work: impl FnOnce(&Arc<Table>) -> beamc_ets::Result<T>,
) -> Bif<T> {
    with_part_of_table(table, access, sees, work).map_err(|error| raise(cx, error))
}

/// The causes are those that `erl_stdlib_errors` explains.
#[cold]
fn raise(cx: &Cx<'_>, error: Error) -> Stop {
    cx.badarg_because(match error {
        Error::BadArgument => return Stop::BADARG,
        Error::SystemLimit => return Stop::SYSTEM_LIMIT,
        Error::NotATable => atom!("type"),
        Error::NoSuchTable => atom!("id"),
        Error::AccessDenied => atom!("access"),
        Error::WrongKind => atom!("table_type"),
        Error::NoSuchKey => atom!("badkey"),
        Error::KeyPosition => atom!("keypos"),
        Error::BadPosition => atom!("position"),
        Error::BadDefault => atom!("default"),
        Error::AlreadyOwner => atom!("owner"),
        Error::NotOwner => atom!("not_owner"),
        Error::NameTaken => atom!("already_exists"),
    })
}

/// Where an option may be given alone or in a list.
fn one_or_many(term: Term<'_>) -> impl Iterator<Item = beamc_ets::Result<Term<'_>>> + Clone {
    let mut rest = Some(term);
    std::iter::from_fn(move || {
        let list = rest.take().filter(|list| !list.is_nil())?;
        let Some((head, tail)) = list.as_cons() else {
            return Some(if list.raw() == term.raw() { Ok(term) } else { Err(Error::BadArgument) });
        };
        rest = Some(tail);
        Some(Ok(head))
    })
}
