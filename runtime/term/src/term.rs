//! [`Term`], and the ways to look inside one.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use beamc_abi::term::{self as layout, kind};

use crate::{Atom, Bits, ExternalPid, ExternalPort, ExternalReference, Fun, Map};
use crate::{Pid, Port, Record, Reference, word};

/// An Erlang term that is valid for `'h`, the borrow of the heap that holds it.
/// `==` is Erlang's `=:=`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Term<'h>(u64, PhantomData<&'h ()>);

/// A term, by type. A resource shows as its [`View::Reference`].
#[derive(Clone, Copy)]
pub enum View<'h> {
    Small(i64),
    Big(Big<'h>),
    Float(f64),
    Atom(Atom),
    Reference(Reference),
    ExternalReference(ExternalReference<'h>),
    Fun(Fun<'h>),
    Port(Port),
    ExternalPort(ExternalPort),
    Pid(Pid),
    ExternalPid(ExternalPid),
    Tuple(&'h [Term<'h>]),
    Record(Record<'h>),
    Map(Map<'h>),
    Nil,
    Cons(Term<'h>, Term<'h>),
    Bits(Bits<'h>),
}

/// An integer that does not fit a small one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Big<'h> {
    pub negative: bool,
    /// Least significant first. The last is not 0.
    pub digits: &'h [u64],
}

/// An index or a size that is about to be checked. Unlike `as`, this does not bring a large one
/// into range on a 32-bit machine.
#[inline(always)]
pub fn saturating_usize(value: u64) -> usize {
    usize::try_from(value).unwrap_or(usize::MAX)
}

impl Term<'static> {
    pub const NIL: Self = Term::immediate(layout::NIL);
    pub const TRUE: Self = Atom::TRUE.term();
    pub const FALSE: Self = Atom::FALSE.term();

    /// `value` must fit in 62 bits. [`crate::Heap::integer`] takes any.
    #[inline]
    pub const fn small(value: i64) -> Self {
        debug_assert!(layout::fits_small(value));
        Term::immediate(layout::small(value))
    }

    #[inline]
    pub const fn try_small(value: i64) -> Option<Self> {
        if layout::fits_small(value) { Some(Term::small(value)) } else { None }
    }

    #[inline]
    pub const fn boolean(value: bool) -> Self {
        if value { Term::TRUE } else { Term::FALSE }
    }

    #[inline]
    pub(crate) const fn immediate(raw: u64) -> Self {
        Term(raw, PhantomData)
    }
}

impl<'h> Term<'h> {
    /// # Safety
    /// `raw` is a term, and all that it refers to stays in place for `'h`.
    #[inline]
    pub const unsafe fn from_raw(raw: u64) -> Self {
        Term(raw, PhantomData)
    }

    /// Two terms with the same word are equal, but equal terms can have different words.
    #[inline]
    pub const fn raw(self) -> u64 {
        self.0
    }

    #[inline]
    pub const fn is_immediate(self) -> bool {
        !word::is_pointer(self.0)
    }

    /// An immediate belongs to no heap.
    #[inline]
    pub const fn as_immediate(self) -> Option<Term<'static>> {
        if self.is_immediate() { Some(Term::immediate(self.0)) } else { None }
    }

    /// The `abi::term::kind` of a boxed term.
    #[inline]
    pub fn kind(self) -> Option<u8> {
        // SAFETY: a boxed term points at a header.
        word::is_boxed(self.0).then(|| unsafe { *self.object() } as u8)
    }

    /// The address of the header, if the term is boxed.
    #[inline]
    pub(crate) fn object(self) -> *mut u64 {
        word::object(self.0)
    }

    /// The header and body of a boxed term whose kind is in `family`.
    #[inline]
    pub(crate) fn body_in(self, family: kind::Family) -> Option<(u64, &'h [u64])> {
        if !family.contains(self.kind()?) {
            return None;
        }
        // SAFETY: the term is boxed, and its header counts the words that follow.
        unsafe {
            let header = *self.object();
            Some((header, std::slice::from_raw_parts(self.object().add(1), word::words(header))))
        }
    }

    #[inline]
    pub(crate) fn body_of(self, kind: u8) -> Option<&'h [u64]> {
        Some(self.body_in(kind::Family::only(kind))?.1)
    }

    /// The header and body of a boxed object whose body is terms.
    #[inline]
    pub(crate) fn fields(self) -> Option<(u64, &'h [Term<'h>])> {
        let holds_terms = kind::Family { mask: 0xF, value: layout::TERM_HEADER_TAG as u8 };
        let (header, body) = self.body_in(holds_terms)?;
        // SAFETY: such a body holds terms, and addresses that look like small integers.
        Some((header, unsafe { word::as_terms(body) }))
    }

    #[inline]
    pub fn view(self) -> View<'h> {
        if let Some(value) = self.as_small() {
            View::Small(value)
        } else if let Some((head, tail)) = self.as_cons() {
            View::Cons(head, tail)
        } else if let Some(atom) = self.as_atom() {
            View::Atom(atom)
        } else if let Some(elements) = self.as_tuple() {
            View::Tuple(elements)
        } else if self.is_nil() {
            View::Nil
        } else {
            self.rarer_view().expect("not a term")
        }
    }

    fn rarer_view(self) -> Option<View<'h>> {
        match self.kind() {
            None => self.as_pid().map(View::Pid).or(self.as_port().map(View::Port)),
            Some(kind::FLAT_MAP | kind::HASH_MAP) => self.as_map().map(View::Map),
            Some(kind::FUN) => self.as_fun().map(View::Fun),
            Some(kind::RECORD) => self.as_record().map(View::Record),
            Some(kind::FLOAT) => self.as_float().map(View::Float),
            Some(kind::BIG) => self.as_big().map(View::Big),
            Some(kind::EXTERNAL_PID) => self.as_external_pid().map(View::ExternalPid),
            Some(kind::EXTERNAL_PORT) => self.as_external_port().map(View::ExternalPort),
            Some(kind::REFERENCE | kind::RESOURCE) => self.as_reference().map(View::Reference),
            Some(kind::EXTERNAL_REFERENCE) => {
                self.as_external_reference().map(View::ExternalReference)
            }
            Some(_) => self.as_bits().map(View::Bits),
        }
    }

    #[inline]
    pub const fn as_small(self) -> Option<i64> {
        if self.is_small() { Some(self.0 as i64 >> layout::SMALL_SHIFT) } else { None }
    }

    /// An integer, small or not, that fits `T`.
    #[inline]
    pub fn as_int<T: TryFrom<i64> + TryFrom<i128>>(self) -> Option<T> {
        if let Some(value) = self.as_small() {
            return T::try_from(value).ok();
        }
        let Big { negative, digits } = self.as_big()?;
        let magnitude = match *digits {
            [low] => u128::from(low),
            [low, high] => u128::from(high) << 64 | u128::from(low),
            _ => return None,
        };
        let value = match negative {
            true => 0i128.checked_sub_unsigned(magnitude)?,
            false => i128::try_from(magnitude).ok()?,
        };
        T::try_from(value).ok()
    }

    #[inline]
    pub fn as_big(self) -> Option<Big<'h>> {
        let (header, digits) = self.body_in(kind::Family::only(kind::BIG))?;
        Some(Big { negative: word::extra(header) != 0, digits })
    }

    #[inline]
    pub fn as_float(self) -> Option<f64> {
        // SAFETY: a float has one word after its header.
        (self.kind()? == kind::FLOAT).then(|| f64::from_bits(unsafe { *self.object().add(1) }))
    }

    #[inline]
    pub const fn as_atom(self) -> Option<Atom> {
        if self.is_atom() {
            Some(Atom::from_number((self.0 >> layout::ATOM_SHIFT) as u32))
        } else {
            None
        }
    }

    #[inline]
    pub const fn as_bool(self) -> Option<bool> {
        match self.0 {
            beamc_abi::atom::TRUE => Some(true),
            beamc_abi::atom::FALSE => Some(false),
            _ => None,
        }
    }

    #[inline]
    pub fn as_tuple(self) -> Option<&'h [Term<'h>]> {
        // SAFETY: the body of a tuple is its elements.
        Some(unsafe { word::as_terms(self.body_of(kind::TUPLE)?) })
    }

    /// The elements of a tuple of exactly `N`.
    #[inline]
    pub fn as_array<const N: usize>(self) -> Option<[Term<'h>; N]> {
        self.as_tuple()?.try_into().ok()
    }

    /// The head and the tail.
    #[inline]
    pub fn as_cons(self) -> Option<(Term<'h>, Term<'h>)> {
        self.is_cons().then(|| {
            let cell = word::cell(self.0);
            // SAFETY: a list cell is two terms.
            unsafe { (Term::from_raw(*cell), Term::from_raw(*cell.add(1))) }
        })
    }

    /// The head and the tail, in place.
    #[inline]
    pub(crate) fn as_cell(self) -> Option<&'h [Term<'h>]> {
        // SAFETY: a list cell is two terms.
        self.is_cons().then(|| unsafe { std::slice::from_raw_parts(word::cell(self.0).cast(), 2) })
    }

    #[inline]
    pub const fn is_small(self) -> bool {
        self.0 & layout::PRIMARY_MASK == layout::SMALL_TAG
    }

    #[inline]
    pub const fn is_atom(self) -> bool {
        self.0 & layout::SECONDARY_MASK == layout::ATOM_TAG
    }

    #[inline]
    pub const fn is_nil(self) -> bool {
        self.0 == layout::NIL
    }

    #[inline]
    pub const fn is_cons(self) -> bool {
        word::is_cons(self.0)
    }

    /// As the guard: only the first cell is looked at.
    #[inline]
    pub const fn is_list(self) -> bool {
        self.is_cons() || self.is_nil()
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self.is_small() || self.kind() == Some(kind::BIG)
    }

    #[inline]
    pub fn is_number(self) -> bool {
        self.is_small() || self.body_in(kind::Family::NUMBERS).is_some()
    }

    /// Local or external.
    #[inline]
    pub fn is_pid(self) -> bool {
        self.as_pid().is_some() || self.kind() == Some(kind::EXTERNAL_PID)
    }

    /// Local or external.
    #[inline]
    pub fn is_port(self) -> bool {
        self.as_port().is_some() || self.kind() == Some(kind::EXTERNAL_PORT)
    }

    /// Local or external.
    #[inline]
    pub fn is_reference(self) -> bool {
        self.body_in(kind::Family::REFERENCES).is_some()
    }
}

impl PartialEq<Atom> for Term<'_> {
    #[inline]
    fn eq(&self, atom: &Atom) -> bool {
        self.0 == atom.term().0
    }
}

impl From<bool> for Term<'_> {
    #[inline]
    fn from(value: bool) -> Self {
        Term::boolean(value)
    }
}
