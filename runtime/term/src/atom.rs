//! Atoms: those in the executable's image, and those made at run time.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use beamc_abi::atom::{FIRST_DYNAMIC, next_number, preferred_number};
use beamc_abi::image::AtomRecord;

use crate::{Term, dynamic_atoms};

/// A constant [`Atom`]. Its name goes into the section from which the build numbers such atoms.
#[macro_export]
macro_rules! atom {
    ($name:expr) => {{
        #[used]
        #[allow(unsafe_code)]
        #[unsafe(link_section = "beamc_atoms")]
        static LISTED: [u8; $name.len() + 1] = $crate::Atom::section_entry($name);
        const { $crate::Atom::preferred($name) }
    }};
}

/// Ordered by text, as in Erlang.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Atom(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomError {
    /// More than [`Atom::MAX_CHARACTERS`].
    TooLong,
    /// There are [`Atom::limit`] atoms already.
    TableFull,
}

impl fmt::Display for AtomError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "an atom has more than {} characters", Atom::MAX_CHARACTERS),
            Self::TableFull => write!(f, "the atom table is full (limit {})", Atom::limit()),
        }
    }
}

impl std::error::Error for AtomError {}

/// The atoms known at build time, as `abi::image::Image` lays them out.
#[derive(Clone, Copy)]
pub struct AtomTable {
    pub records: &'static [AtomRecord],
    pub text: &'static str,
    pub count: usize,
}

static NO_ATOMS: AtomTable = AtomTable { records: &[], text: "", count: 0 };
static INSTALLED: AtomicPtr<AtomTable> = AtomicPtr::new((&raw const NO_ATOMS).cast_mut());
static ON_TABLE_FULL: OnceLock<fn() -> !> = OnceLock::new();

impl AtomTable {
    /// Call this before any atom is named or interned.
    pub fn install(self) {
        INSTALLED.store(Box::leak(Box::new(self)), Release);
    }

    #[inline]
    fn installed() -> &'static AtomTable {
        // SAFETY: it always points at a static or leaked table.
        unsafe { &*INSTALLED.load(Acquire) }
    }

    #[inline]
    fn record(&self, number: u32) -> Option<&'static AtomRecord> {
        let mask = self.records.len().wrapping_sub(1);
        let mut slot = number as usize;
        loop {
            let record = self.records.get(slot & mask).filter(|record| record.rank != 0)?;
            if record.number == number {
                return Some(record);
            }
            slot += 1;
        }
    }

    #[inline]
    fn name(&self, record: &AtomRecord) -> &'static str {
        &self.text[record.text_offset as usize..][..record.text_length as usize]
    }

    fn find(&self, name: &str, mut number: u32) -> Option<Atom> {
        while self.name(self.record(number)?) != name {
            number = next_number(number);
        }
        Some(Atom(number))
    }

    /// Installs a table of the running executable's [`atom!`] constants, for tests that have no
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
            let mut names: Vec<&str> = text.split_terminator('\0').collect();
            names.sort_unstable();
            names.dedup();
            let mut records = vec![AtomRecord::default(); (names.len() * 2).next_power_of_two()];
            for (name, rank) in names.iter().zip(1..) {
                let number = preferred_number(name.as_bytes());
                let mut probes = (number as usize..).map(|slot| slot % records.len());
                let slot = probes.find(|&slot| records[slot].rank == 0).expect("half is free");
                let text_offset = (name.as_ptr().addr() - start.addr()) as u32;
                records[slot] =
                    AtomRecord { number, rank, text_offset, text_length: name.len() as u32 };
            }
            AtomTable { records: records.leak(), text, count: names.len() }.install();
        });
    }
}

impl Atom {
    pub const MAX_CHARACTERS: usize = 255;
    pub const TRUE: Atom = atom!("true");
    pub const FALSE: Atom = atom!("false");

    /// Takes a number from the image, from an `Entry`, or from [`Atom::number`].
    #[inline]
    pub const fn from_number(number: u32) -> Atom {
        Atom(number)
    }

    #[inline]
    pub const fn number(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn term(self) -> Term<'static> {
        Term::immediate(beamc_abi::term::atom(self.0))
    }

    #[inline]
    pub fn name(self) -> &'static str {
        if self.0 >= FIRST_DYNAMIC {
            return dynamic_atoms::name(self.0 - FIRST_DYNAMIC);
        }
        let table = AtomTable::installed();
        table.name(table.record(self.0).expect("the atom is missing from the installed table"))
    }

    pub fn existing(name: &str) -> Option<Atom> {
        let hash = preferred_number(name.as_bytes());
        let dynamic = || Some(Atom(FIRST_DYNAMIC + dynamic_atoms::find(name, hash)?));
        AtomTable::installed().find(name, hash).or_else(dynamic)
    }

    pub fn intern(name: &str) -> Result<Atom, AtomError> {
        if let Some(atom) = Atom::existing(name) {
            return Ok(atom);
        }
        if name.chars().count() > Atom::MAX_CHARACTERS {
            return Err(AtomError::TooLong);
        }
        let room = Atom::limit().saturating_sub(AtomTable::installed().count);
        let index = dynamic_atoms::insert(name, room)
            .ok_or_else(|| ON_TABLE_FULL.get().map_or(AtomError::TableFull, |end| end()))?;
        Ok(Atom(FIRST_DYNAMIC + index))
    }

    /// Has `end` called in place of giving [`AtomError::TableFull`].
    pub fn on_table_full(end: fn() -> !) {
        ON_TABLE_FULL.get_or_init(|| end);
    }

    pub fn count() -> usize {
        AtomTable::installed().count + dynamic_atoms::count()
    }

    /// Every atom, in no particular order.
    pub fn all() -> impl Iterator<Item = Atom> {
        let linked = AtomTable::installed().records.iter().filter(|record| record.rank != 0);
        let dynamic = (FIRST_DYNAMIC..).take(dynamic_atoms::count());
        linked.map(|record| record.number).chain(dynamic).map(Atom)
    }

    /// The bytes that the names and their tables take.
    pub fn memory() -> usize {
        let table = AtomTable::installed();
        size_of_val(table.records) + table.text.len() + dynamic_atoms::memory()
    }

    pub fn limit() -> usize {
        dynamic_atoms::limit()
    }

    pub fn set_limit(limit: usize) {
        dynamic_atoms::set_limit(limit);
    }

    #[doc(hidden)]
    pub const fn preferred(name: &str) -> Atom {
        Atom(preferred_number(name.as_bytes()))
    }

    #[doc(hidden)]
    pub const fn section_entry<const N: usize>(name: &str) -> [u8; N] {
        let mut entry = [0; N];
        entry.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        entry
    }
}

impl Ord for Atom {
    #[inline]
    fn cmp(&self, other: &Atom) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        let table = AtomTable::installed();
        if (self.0 | other.0) < FIRST_DYNAMIC
            && let (Some(a), Some(b)) = (table.record(self.0), table.record(other.0))
        {
            return a.rank.cmp(&b.rank);
        }
        // Names are short, so a call of `memcmp` would cost more.
        self.name().bytes().cmp(other.name().bytes())
    }
}

impl PartialOrd for Atom {
    #[inline]
    fn partial_cmp(&self, other: &Atom) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<bool> for Atom {
    #[inline]
    fn from(value: bool) -> Atom {
        if value { Atom::TRUE } else { Atom::FALSE }
    }
}

impl From<Atom> for Term<'_> {
    #[inline]
    fn from(atom: Atom) -> Self {
        atom.term()
    }
}

impl fmt::Debug for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
