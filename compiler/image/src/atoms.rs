//! Numbers a program's atoms by the rules of `abi::atom`.

use beamc_abi::atom::{next_number, preferred_number};
use beamc_abi::image::AtomRecord;
use beamc_term::AtomTable;
use rustc_hash::FxHashMap;

use crate::Error;

pub struct Atoms {
    names: FxHashMap<u32, &'static str>,
    table: AtomTable,
}

impl Atoms {
    /// Where names collide, the earlier one keeps its preferred number. The runtime's all must.
    ///
    /// This also makes the table that of `beamc-term` in this process, which builds the literals. So
    /// a process works on one program at a time, and the table is never freed.
    pub fn install<'a>(
        runtime: impl IntoIterator<Item = &'a str>,
        others: impl IntoIterator<Item = &'a str>,
    ) -> Result<Atoms, Error> {
        let mut names = FxHashMap::default();
        for name in runtime {
            if let Some(other) =
                names.insert(preferred_number(name.as_bytes()), name).filter(|&other| other != name)
            {
                return Err(Error::RuntimeAtomsCollide(other.to_owned(), name.to_owned()));
            }
        }
        for name in others {
            let mut number = preferred_number(name.as_bytes());
            while *names.entry(number).or_insert(name) != name {
                number = next_number(number);
            }
        }
        let table = lay_out(names);
        table.install();
        let named = |record: &AtomRecord| {
            (
                record.number,
                &table.text[record.text_offset as usize..][..record.text_length as usize],
            )
        };
        Ok(Atoms {
            names: table.records.iter().filter(|record| record.rank != 0).map(named).collect(),
            table,
        })
    }

    pub fn number(&self, name: &str) -> Result<u32, Error> {
        let mut number = preferred_number(name.as_bytes());
        while *self.names.get(&number).ok_or_else(|| Error::UnnumberedAtom(name.to_owned()))?
            != name
        {
            number = next_number(number);
        }
        Ok(number)
    }

    /// The atom's number, if another took the one that its name alone would give it. Code that uses
    /// such an atom fits only programs that number it alike.
    pub fn displaced(&self, name: &str) -> Option<u32> {
        self.number(name).ok().filter(|&number| number != preferred_number(name.as_bytes()))
    }

    pub(crate) fn table(&self) -> AtomTable {
        self.table
    }
}

fn lay_out(names: FxHashMap<u32, &str>) -> AtomTable {
    let mut sorted: Vec<(&str, u32)> =
        names.into_iter().map(|(number, name)| (name, number)).collect();
    sorted.sort_unstable();
    let mut records = vec![AtomRecord::default(); table_length(sorted.len())];
    let mut text = String::new();
    for (&(name, number), rank) in sorted.iter().zip(1..) {
        let record = AtomRecord {
            number,
            rank,
            text_offset: text.len() as u32,
            text_length: name.len() as u32,
        };
        *free_slot(&mut records, number as usize, |slot| slot.rank == 0) = record;
        text.push_str(name);
    }
    AtomTable { records: records.leak(), text: text.leak(), count: sorted.len() }
}

/// The length of an open-addressed table for `count` items: at most two thirds full.
pub(crate) fn table_length(count: usize) -> usize {
    (count + count / 2 + 1).next_power_of_two()
}

pub(crate) fn free_slot<T>(table: &mut [T], hash: usize, is_free: impl Fn(&T) -> bool) -> &mut T {
    let mask = table.len() - 1;
    let mut slot = hash & mask;
    while !is_free(&table[slot]) {
        slot = (slot + 1) & mask;
    }
    &mut table[slot]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn colliding_names() -> (String, String) {
        let mut seen = FxHashMap::default();
        let mut names = (0..).map(|n| format!("atom_{n}"));
        names
            .find_map(|name| {
                seen.insert(preferred_number(name.as_bytes()), name.clone()).zip(Some(name))
            })
            .unwrap()
    }

    #[test]
    fn the_later_of_two_colliding_atoms_is_displaced() {
        let (first, second) = colliding_names();
        let atoms = Atoms::install(["true"], [&*first, &*second, &*first]).unwrap();
        assert_eq!(atoms.displaced(&first), None);
        assert_eq!(atoms.displaced(&second), Some(next_number(atoms.number(&first).unwrap())));
        assert_eq!(
            beamc_term::Atom::existing(&second).unwrap().number(),
            atoms.number(&second).unwrap()
        );
        assert!(atoms.number("absent").is_err());
        assert!(matches!(
            Atoms::install([&*first, &*second], []),
            Err(Error::RuntimeAtomsCollide(..))
        ));
    }
}
