//! Numbers a program's atoms by the rules of `abi::atom`.

use beamc_abi::atom::{next_number, preferred_number};
use beamc_term::{Atom, AtomTable};
use rustc_hash::FxHashMap;

use crate::Error;

pub struct Atoms {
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
        let table = AtomTable::leak(names.into_iter().map(|(number, name)| (name, number)));
        table.install();
        Ok(Atoms { table })
    }

    pub fn number(&self, name: &str) -> Result<u32, Error> {
        let atom = self.table.find(name, preferred_number(name.as_bytes()));
        atom.map(Atom::number).ok_or_else(|| Error::UnnumberedAtom(name.to_owned()))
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
        assert_eq!(Atom::existing(&second).unwrap().number(), atoms.number(&second).unwrap());
        assert!(atoms.number("absent").is_err());
        assert!(matches!(
            Atoms::install([&*first, &*second], []),
            Err(Error::RuntimeAtomsCollide(..))
        ));
    }
}
