//! Atoms: those in the executable's image, and those made at run time.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::fmt;
use std::sync::OnceLock;

use beamc_abi::atom::{FIRST_DYNAMIC, preferred_number};

use crate::{AtomTable, Term, dynamic_atoms};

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

static ON_TABLE_FULL: OnceLock<fn() -> !> = OnceLock::new();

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
        AtomTable::installed().name(self.0).expect("the atom is missing from the installed table")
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
        let room = Atom::limit().saturating_sub(AtomTable::installed().count());
        let index = dynamic_atoms::insert(name, room)
            .ok_or_else(|| ON_TABLE_FULL.get().map_or(AtomError::TableFull, |end| end()))?;
        Ok(Atom(FIRST_DYNAMIC + index))
    }

    /// Has `end` called in place of giving [`AtomError::TableFull`].
    pub fn on_table_full(end: fn() -> !) {
        ON_TABLE_FULL.get_or_init(|| end);
    }

    pub fn count() -> usize {
        AtomTable::installed().count() + dynamic_atoms::count()
    }

    /// Every atom, in no particular order.
    pub fn all() -> impl Iterator<Item = Atom> {
        let linked = AtomTable::installed().slots.iter().filter(|slot| slot.rank != 0);
        let dynamic = (FIRST_DYNAMIC..).take(dynamic_atoms::count());
        linked.map(|slot| slot.number).chain(dynamic).map(Atom)
    }

    /// The bytes that the names and their tables take.
    pub fn memory() -> usize {
        AtomTable::installed().bytes() + dynamic_atoms::memory()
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
            && let (Some(a), Some(b)) = (table.rank(self.0), table.rank(other.0))
        {
            return a.cmp(&b);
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
