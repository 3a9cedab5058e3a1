//! `ERL_NIF_TERM`, which is as wide as an address, while terms have 64 bits everywhere.
//!
//! A handle is the word of its term, with these exceptions:
//!
//! | Term | Handle |
//! |---|---|
//! | The integer 0 | [`ZERO`]. No term is the word 0 on BEAM, so libraries use that for "no term". |
//! | With 32 bits, a local pid or port | Its number and a tag. Libraries keep these for ever. |
//! | With 32 bits, an integer of over 30 | The address of a copy that an environment lends, and a tag. |

use std::marker::PhantomData;

use beamc_abi::term::{NONE, SECONDARY_MASK, TERM_HEADER_TAG};
use beamc_term::{Atom, Pid, Port, Term};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct NifTerm<'e>(usize, PhantomData<Term<'e>>);

const IS_NARROW: bool = usize::BITS < u64::BITS;

/// An immediate that no term has.
const ZERO: usize = 0xF7;
/// No term has a header's tag.
const PID_TAG: usize = TERM_HEADER_TAG as usize;
const PORT_TAG: usize = PID_TAG | 1 << 4;
const NUMBER_SHIFT: u32 = 5;
/// The immediates that end in these bits and fit a handle are all below any address.
const LENT_TAG: usize = 0b111;

impl<'e> NifTerm<'e> {
    /// What a NIF returns when it has raised an exception or scheduled another function.
    pub const NONE: Self = NifTerm(NONE as usize, PhantomData);

    /// `None` if the term has to be [lent](Self::lent).
    #[inline]
    pub fn direct(term: Term<'e>) -> Option<Self> {
        let numbered =
            |number: u64, tag| usize::try_from(number << NUMBER_SHIFT).ok().map(|bits| bits | tag);
        let word = match (term.raw(), term.as_pid(), term.as_port()) {
            (0, ..) => ZERO,
            (word, ..) if !IS_NARROW => word as usize,
            (_, Some(pid), _) => numbered(pid.number(), PID_TAG)?,
            (_, _, Some(port)) => numbered(port.number(), PORT_TAG)?,
            (word, ..) if term.is_small() => isize::try_from(word as i64).ok()? as usize,
            (word, ..) => word as usize,
        };
        Some(NifTerm(word, PhantomData))
    }

    pub fn word(self) -> usize {
        self.0
    }

    /// The handle is good for as long as the word stays where it is.
    pub fn lent(word: &u64) -> Self {
        NifTerm(std::ptr::from_ref(word) as usize | LENT_TAG, PhantomData)
    }

    #[inline]
    pub fn term(self) -> Term<'e> {
        let number = (self.0 >> NUMBER_SHIFT) as u64;
        // SAFETY: a library passes only terms that it was given, while their environment lasts.
        unsafe {
            Term::from_raw(match self.0 {
                ZERO => 0,
                word if !IS_NARROW => word as u64,
                word if word & 3 == 0 => word as isize as u64,
                word if word as u64 & SECONDARY_MASK == TERM_HEADER_TAG => match word & 0x1F {
                    PID_TAG => Pid::new(number).term().raw(),
                    _ => Port::new(number).term().raw(),
                },
                word @ 0x100.. if word & LENT_TAG == LENT_TAG => *((word - LENT_TAG) as *const u64),
                word => word as u64,
            })
        }
    }

    /// The terms as they are, if handles are words. A 0 among them looks like "no term".
    #[inline]
    pub fn in_place(terms: &[Term<'e>]) -> Option<*const Self> {
        (!IS_NARROW).then_some(terms.as_ptr().cast())
    }
}

/// For terms that are not integers. [`crate::loans::handle`] takes any.
impl<'e> From<Term<'e>> for NifTerm<'e> {
    #[inline]
    fn from(term: Term<'e>) -> Self {
        crate::loans::handle(None, term)
    }
}

impl From<Atom> for NifTerm<'_> {
    #[inline]
    fn from(atom: Atom) -> Self {
        atom.term().into()
    }
}
