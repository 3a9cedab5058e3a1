//! Finding a table by name or identifier.
//!
//! Each thread remembers the tables that it has used, and checks a remembered one against the
//! table's own name and deletion mark. Finding a table then takes no lock and writes nothing shared.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use beamc_term::{Atom, Pid, Reference, Term};
use parking_lot::RwLock;

use crate::{Error, Protection, Result, Sees, Table};

/// Set in a table's identifier, which tells a deleted table from some other reference. An
/// identifier is a plain reference, so it costs nothing to copy and survives the external format.
const ID_MARK: u64 = 1 << 62;
const CACHE_BITS: u32 = 9;

/// A name's atom number or an identifier's number, which never coincide.
type Handle = u64;

static TABLES: RwLock<BTreeMap<Handle, Arc<Table>>> = RwLock::new(BTreeMap::new());

thread_local! {
    static CACHE: [Cell<Option<Arc<Table>>>; 1 << CACHE_BITS] =
        const { [const { Cell::new(None) }; 1 << CACHE_BITS] };
}

#[derive(Clone, Copy)]
pub enum Access {
    Inspect,
    Read(Pid),
    Write(Pid),
}

/// Runs `work` on a table.
#[inline(always)]
pub fn with_table<T>(
    table: Term<'_>,
    access: Access,
    work: impl FnOnce(&Arc<Table>) -> Result<T>,
) -> Result<T> {
    with_part_of_table(table, access, Sees::Everything, work)
}

/// As [`with_table`], for work that need not wait for all of a table's deferred objects.
#[inline(always)]
pub fn with_part_of_table<T>(
    table: Term<'_>,
    access: Access,
    sees: Sees<'_>,
    work: impl FnOnce(&Arc<Table>) -> Result<T>,
) -> Result<T> {
    let handle = match table.as_atom() {
        Some(name) => name_handle(name),
        None => table
            .as_reference()
            .map(|id| id.id)
            .filter(|id| id & ID_MARK != 0)
            .ok_or(Error::NotATable)?,
    };
    // The table is taken out while it is used, so that `work` is not run inside a closure that the
    // optimiser would keep apart.
    let slot = (handle.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - CACHE_BITS)) as usize;
    let table = match CACHE.with(|cache| cache[slot].take()) {
        Some(table) if answers_to(&table, handle) => table,
        _ => find(handle)?,
    };
    let result = check(&table, access).and_then(|()| {
        table.reveal(sees);
        let result = work(&table);
        // A deletion may have emptied the table under `work`, which must not be seen.
        if table.is_deleted() { Err(Error::NoSuchTable) } else { result }
    });
    CACHE.with(|cache| cache[slot].set(Some(table)));
    result
}

#[inline]
fn answers_to(table: &Table, handle: Handle) -> bool {
    (table.id.id == handle || table.options.named && name_handle(table.name()) == handle)
        && !table.is_deleted()
}

#[inline]
fn check(table: &Table, access: Access) -> Result<()> {
    match (access, table.protection()) {
        (Access::Read(caller), Protection::Private)
        | (Access::Write(caller), Protection::Private | Protection::Protected)
            if caller != table.owner() =>
        {
            Err(Error::AccessDenied)
        }
        _ => Ok(()),
    }
}

#[cold]
fn find(handle: Handle) -> Result<Arc<Table>> {
    TABLES.read().get(&handle).cloned().ok_or(Error::NoSuchTable)
}

#[inline]
fn name_handle(name: Atom) -> Handle {
    name.number().into()
}

pub(crate) fn new_id() -> Reference {
    let unique = Reference::unique();
    Reference { id: unique.id | ID_MARK, ..unique }
}

pub(crate) fn add(table: &Arc<Table>) -> Result<()> {
    let mut tables = TABLES.write();
    if table.options.named {
        if tables.contains_key(&name_handle(table.name())) {
            return Err(Error::NameTaken);
        }
        tables.insert(name_handle(table.name()), table.clone());
    }
    tables.insert(table.id.id, table.clone());
    Ok(())
}

/// Says whether the table was still there.
pub(crate) fn remove(table: &Table) -> bool {
    let mut tables = TABLES.write();
    let present = tables.remove(&table.id.id).is_some();
    if present && table.options.named {
        tables.remove(&name_handle(table.name()));
    }
    table.mark_deleted();
    present
}

pub fn rename(table: &Arc<Table>, name: Atom) -> Result<()> {
    let mut tables = TABLES.write();
    if table.options.named && !table.is_deleted() {
        if tables.contains_key(&name_handle(name)) {
            return Err(Error::BadArgument);
        }
        tables.remove(&name_handle(table.name()));
        tables.insert(name_handle(name), table.clone());
    }
    table.set_name(name);
    Ok(())
}

pub fn all() -> Vec<Arc<Table>> {
    TABLES.read().range(ID_MARK..).map(|(_, table)| table.clone()).collect()
}

/// The bytes in all tables.
pub fn memory() -> usize {
    all().iter().map(|table| table.bytes()).sum()
}

pub fn count() -> usize {
    TABLES.read().range(ID_MARK..).count()
}
