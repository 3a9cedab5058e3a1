//! The table of the atoms that are known at build time.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use beamc_abi::atom::{next_number, preferred_number};
use beamc_abi::image::{AtomSlot, atom_home};

use crate::Atom;

/// As `abi::image::Image` lays it out.
#[derive(Clone, Copy)]
pub struct AtomTable {
    pub slots: &'static [AtomSlot],
    pub offsets: &'static [u32],
    pub text: &'static str,
}

static NO_ATOMS: AtomTable = AtomTable { slots: &[], offsets: &[0], text: "" };
static INSTALLED: AtomicPtr<AtomTable> = AtomicPtr::new((&raw const NO_ATOMS).cast_mut());

impl AtomTable {
    /// A table of these names and numbers, which is never freed. No two names may have one number.
    pub fn leak<'a>(atoms: impl IntoIterator<Item = (&'a str, u32)>) -> AtomTable {
        let atoms = BTreeMap::from_iter(atoms);
        let (mut slots, mut offsets, mut text) = (Vec::<AtomSlot>::new(), vec![0], String::new());
        for ((name, &number), rank) in atoms.iter().zip(1..) {
            let mut index = atom_home(number, atoms.len() + 1);
            while slots.get(index).is_some_and(|slot| slot.rank != 0) {
                index += 1;
            }
            slots.resize(slots.len().max(index + 1), AtomSlot::default());
            slots[index] = AtomSlot { number, rank };
            text.push_str(name);
            offsets.push(text.len() as u32);
        }
        AtomTable { slots: slots.leak(), offsets: offsets.leak(), text: text.leak() }
    }

    /// Call this before any atom is named or interned.
    pub fn install(self) {
        INSTALLED.store(Box::leak(Box::new(self)), Release);
    }

    #[inline]
    pub(crate) fn installed() -> &'static AtomTable {
        // SAFETY: it always points at a static or leaked table.
        unsafe { &*INSTALLED.load(Acquire) }
    }

    #[inline]
    pub(crate) fn rank(&self, number: u32) -> Option<usize> {
        let mut index = atom_home(number, self.offsets.len());
        loop {
            let slot = self.slots.get(index).filter(|slot| slot.rank != 0)?;
            if slot.number == number {
                return Some(slot.rank as usize);
            }
            index += 1;
        }
    }

    #[inline]
    pub(crate) fn name(&self, number: u32) -> Option<&'static str> {
        let rank = self.rank(number)?;
        Some(&self.text[self.offsets[rank - 1] as usize..self.offsets[rank] as usize])
    }

    /// Takes the name's preferred number.
    pub fn find(&self, name: &str, mut number: u32) -> Option<Atom> {
        while self.name(number)? != name {
            number = next_number(number);
        }
        Some(Atom::from_number(number))
    }

    pub(crate) fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.slots) + size_of_val(self.offsets) + self.text.len()
    }

    /// Installs a table of the running executable's [`crate::atom!`] constants, for tests that have no
    /// image. Only the first call does anything.
    pub fn install_constants() {
        unsafe extern "C" {
            static __start_beamc_atoms: u8;
            static __stop_beamc_atoms: u8;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            let (start, stop) = (&raw const __start_beamc_atoms, &raw const __stop_beamc_atoms);
            // SAFETY: the linker defines these around the section.
            let bytes = unsafe { std::slice::from_raw_parts(start, stop.addr() - start.addr()) };
            let text = str::from_utf8(bytes).expect("atom! lists strings");
            let names = text.split_terminator('\0');
            AtomTable::leak(names.map(|name| (name, preferred_number(name.as_bytes())))).install();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_atom_is_found_and_no_other() {
        let spread = |n: u32| n.wrapping_mul(0x0137_79b1) % beamc_abi::atom::FIRST_DYNAMIC;
        let crowded = |n: u32| beamc_abi::atom::FIRST_DYNAMIC - 1 - n;
        let cases: [(u32, &dyn Fn(u32) -> u32); 4] =
            [(0, &spread), (1, &spread), (50_000, &spread), (300, &crowded)];
        for (count, number) in cases {
            let names: Vec<String> = (0..count).map(|n| format!("{n:05}")).collect();
            let table = AtomTable::leak(names.iter().map(String::as_str).zip((0..).map(number)));
            for (name, n) in names.iter().zip(0..) {
                assert_eq!(table.name(number(n)), Some(&**name));
                assert_eq!(table.rank(number(n)), Some(n as usize + 1));
            }
            assert!((count..count + 100).all(|n| table.name(number(n)).is_none()));
            assert_eq!(table.name(u32::MAX), None);
        }
    }
}
