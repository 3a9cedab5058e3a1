//! The life of a table: creation, change of owner, and deletion.

use std::collections::BTreeMap;
use std::sync::Arc;

use beamc_term::{Atom, Heap, Pid, Term, atom};
use beamc_vm::Process;
use parking_lot::Mutex;

use crate::{Error, Heir, Options, Protection, Result, Table, registry};

/// The tables of each process that has ever had one, by identifier. A process has an entry from
/// when it first gets one until its exit is dealt with. Owners change only under this lock.
static ESTATES: Mutex<BTreeMap<u64, Estate>> = Mutex::new(BTreeMap::new());

type Estate = BTreeMap<u64, Arc<Table>>;

pub fn create(
    name: Atom,
    owner: &Process,
    protection: Protection,
    heir: Option<Heir>,
    options: Options,
) -> Result<Arc<Table>> {
    let table = Arc::new(Table::new(registry::new_id(), name, owner.pid(), protection, options));
    table.set_heir(heir);
    registry::add(&table)?;
    if add_to_estate(&table, owner.pid()) {
        settle_on_exit(owner);
    }
    Ok(table)
}

pub fn delete(table: &Table) -> Result<()> {
    if !registry::remove(table) {
        return Err(Error::NoSuchTable);
    }
    if let Some(estate) = ESTATES.lock().get_mut(&table.owner().number()) {
        estate.remove(&table.id.id);
    }
    // Threads may remember the table for long, so it must hold nothing.
    table.clear();
    table.set_heir(None);
    *table.last_slot.lock() = None;
    Ok(())
}

pub fn give_away(table: &Arc<Table>, from: Pid, to: Pid, gift: Term<'_>) -> Result<()> {
    if !beamc_vm::is_alive(to) {
        Err(Error::BadArgument)
    } else if table.owner() != from {
        Err(Error::NotOwner)
    } else if to == from {
        Err(Error::AlreadyOwner)
    } else {
        hand_over(table, to);
        announce(table, from, to, gift);
        Ok(())
    }
}

fn hand_over(table: &Arc<Table>, to: Pid) {
    if add_to_estate(table, to) {
        beamc_vm::visit(to, move |process| match process {
            Some(process) => settle_on_exit(process),
            None => settle_estate(to),
        });
    }
}

/// Says whether the estate is a new one, which the caller must see settled.
fn add_to_estate(table: &Arc<Table>, owner: Pid) -> bool {
    let mut estates = ESTATES.lock();
    if let Some(estate) = estates.get_mut(&table.owner().number()) {
        estate.remove(&table.id.id);
    }
    if table.is_deleted() {
        return false;
    }
    table.set_owner(owner);
    let is_new = !estates.contains_key(&owner.number());
    estates.entry(owner.number()).or_default().insert(table.id.id, table.clone());
    is_new
}

fn settle_on_exit(owner: &Process) {
    let pid = owner.pid();
    owner.on_exit(Box::new(move || settle_estate(pid)));
}

fn announce(table: &Table, from: Pid, to: Pid, data: Term<'_>) {
    let heap = Heap::new();
    beamc_vm::send(to, heap.make((atom!("ETS-TRANSFER"), table.handle(&heap), from, data)));
}

fn settle_estate(deceased: Pid) {
    let estate = ESTATES.lock().remove(&deceased.number()).unwrap_or_default();
    for table in estate.values() {
        let heir = table.heir.lock().clone();
        match heir.filter(|heir| heir.pid != deceased && beamc_vm::is_alive(heir.pid)) {
            Some(heir) if !table.is_deleted() => {
                hand_over(table, heir.pid);
                if let Some(data) = heir.data {
                    announce(table, deceased, heir.pid, data.term());
                }
            }
            // Another process may have deleted a public table first.
            _ => drop(delete(table)),
        }
    }
}
