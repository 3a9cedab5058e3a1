//! Funs.
#![allow(unsafe_code)]

use beamc_abi::image::Entry;
use beamc_abi::term::{FUN_EXTERNAL, kind};

use crate::{Atom, Heap, Term, word};

#[derive(Clone, Copy)]
pub struct Fun<'h> {
    pub entry: &'static Entry,
    pub captured: &'h [Term<'h>],
}

impl Fun<'_> {
    /// Whether it was written `fun Module:Function/Arity`.
    #[inline]
    pub fn is_external(self) -> bool {
        self.entry.checksum.address == 0
    }

    #[inline]
    pub fn module(self) -> Atom {
        Atom::from_number(self.entry.module)
    }

    #[inline]
    pub fn function(self) -> Atom {
        Atom::from_number(self.entry.function)
    }

    /// Without the captured values.
    #[inline]
    pub fn arity(self) -> usize {
        self.entry.arity.into()
    }

    /// The MD5 of the module that defines a local fun.
    pub fn checksum(self) -> Option<&'static [u8; 16]> {
        // SAFETY: the address is 0, or that of a checksum that is kept as long as the entry.
        unsafe { (self.entry.checksum.address as *const [u8; 16]).as_ref() }
    }
}

impl<'h> Term<'h> {
    #[inline]
    pub fn as_fun(self) -> Option<Fun<'h>> {
        let (&entry, captured) = self.body_of(kind::FUN)?.split_first()?;
        // SAFETY: a fun holds the address of an entry, which is never freed, and then terms.
        Some(unsafe {
            Fun { entry: &*(entry as *const Entry), captured: word::as_terms(captured) }
        })
    }
}

impl Heap {
    /// An external fun if `entry` is an export. `captured` has `entry.captured` values.
    #[inline]
    pub fn fun<'h>(&'h self, entry: &'static Entry, captured: &[Term<'h>]) -> Term<'h> {
        assert_eq!(captured.len(), usize::from(entry.captured));
        let external = if (Fun { entry, captured }).is_external() { FUN_EXTERNAL } else { 0 };
        let address = Term::immediate(std::ptr::from_ref(entry) as u64);
        self.object(kind::FUN, u32::from(entry.arity) | external, [&[address], captured])
    }
}
