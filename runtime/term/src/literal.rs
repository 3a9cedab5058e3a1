//! Literals: terms that every process shares, and that no collection copies or scans.
//!
//! They are in the executable, or in one reserved range of addresses, so an address tells them apart.
#![allow(unsafe_code)]

use beamc_abi::bits::SLICE_OWNER;
use beamc_abi::term::kind;

use crate::copy::{Destination, measure};
use crate::off_heap::{self, Handles};
use crate::{Term, literal_range, word};

/// A range of addresses.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: u64,
    pub bytes: u64,
}

impl Span {
    #[inline(always)]
    pub fn new(start: u64, end: u64) -> Span {
        Span { start, bytes: end - start }
    }

    /// A tagged pointer does as well as the address in it.
    #[inline(always)]
    pub fn contains(self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.bytes
    }

    #[inline(always)]
    pub fn words(self) -> usize {
        (self.bytes / word::BYTES) as usize
    }
}

#[inline(always)]
pub(crate) fn executable() -> Span {
    unsafe extern "C" {
        static __executable_start: u8;
        static _end: u8;
    }
    Span::new(&raw const __executable_start as u64, &raw const _end as u64)
}

/// The literals that a copy or a collection leaves where they are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Literals {
    permanent: Span,
    loaded: Span,
}

impl Literals {
    #[inline(always)]
    pub fn all() -> Literals {
        Literals { permanent: executable(), loaded: literal_range::span() }
    }

    #[inline(always)]
    pub fn permanent() -> Literals {
        Literals { permanent: executable(), loaded: Span::default() }
    }

    pub fn only_static_buffer() -> Literals {
        let permanent = Span { start: off_heap::static_buffer().raw(), bytes: 1 };
        Literals { permanent, loaded: Span::default() }
    }

    /// A copy that shares no literal shares no buffer either.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.permanent.bytes == 0
    }

    #[inline(always)]
    pub fn contains(&self, address: u64) -> bool {
        self.permanent.contains(address) | self.loaded.contains(address)
    }
}

impl Term<'_> {
    #[inline]
    pub fn is_literal(self) -> bool {
        !self.is_immediate() && Literals::all().contains(self.raw())
    }
}

/// The reserved range has no room, or could not be reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfLiteralMemory;

/// Moves `value` into the literal range for good. An `Entry` made at run time belongs there,
/// because it holds a fun.
pub fn leak_as_literal<T>(value: T) -> Result<&'static mut T, OutOfLiteralMemory> {
    const { assert!(align_of::<T>() <= 8) };
    let place = literal_range::allocate(size_of::<T>().div_ceil(8))?.start as *mut T;
    // SAFETY: the room is new, aligned and never freed.
    unsafe {
        place.write(value);
        Ok(&mut *place)
    }
}

/// A literal made at run time: a persistent term, or a tuple of the literals of a module. It refers
/// to no other area. Dropping it without [`LiteralArea::free`] keeps it for good.
pub struct LiteralArea {
    root: u64,
    pub(crate) span: Span,
    handles: std::mem::ManuallyDrop<Handles>,
}

// SAFETY: the area is immutable until `free` consumes it.
unsafe impl Send for LiteralArea {}
// SAFETY: as above.
unsafe impl Sync for LiteralArea {}

impl LiteralArea {
    pub fn new(term: Term<'_>) -> Result<LiteralArea, OutOfLiteralMemory> {
        let shared = Literals::permanent();
        let mut area =
            LiteralArea { root: term.raw(), span: Span::default(), handles: Default::default() };
        if let words @ 1.. = measure(term, &shared) {
            area.span = literal_range::allocate(words)?;
            let mut to = Destination::new(area.span.start as *mut u64, &area.handles);
            // SAFETY: the room is what was measured, and is freed after the handles.
            area.root = unsafe { to.copy(term, &shared) };
        }
        Ok(area)
    }

    /// Any process may keep the term without copying it, until the area is evacuated from it.
    #[inline]
    pub fn term(&self) -> Term<'static> {
        // SAFETY: only the unsafe `free` ends the area.
        unsafe { Term::from_raw(self.root) }
    }

    /// 0 if nothing had to be copied. Such an area needs no evacuating.
    pub fn words(&self) -> usize {
        self.span.words()
    }

    pub fn address(&self) -> u64 {
        self.span.start
    }

    /// Whether the term itself is in the area.
    #[inline]
    pub fn holds(&self, term: Term<'_>) -> bool {
        !term.is_immediate() && self.span.contains(term.raw())
    }

    /// # Safety
    /// Nothing refers to the area: it has been evacuated from every heap and every message.
    pub unsafe fn free(self) {
        drop(std::mem::ManuallyDrop::into_inner(self.handles));
        literal_range::free(self.span);
    }
}

/// Visits each word that points at a term, with the slice that it is the owner of, if any.
///
/// # Safety
/// `objects` is filled with whole objects.
pub(crate) unsafe fn for_each_pointer(
    objects: Span,
    mut visit: impl FnMut(*mut u64, Option<*mut u64>),
) {
    let mut index = 0;
    while index < objects.words() {
        // SAFETY: the headers say which words are raw.
        unsafe {
            let place = (objects.start as *mut u64).add(index);
            if word::is_pointer(*place) {
                visit(place, None);
            } else if word::is_raw_header(*place) {
                if *place as u8 == kind::SLICE {
                    visit(place.add(SLICE_OWNER), Some(place));
                }
                index += word::words(*place);
            }
        }
        index += 1;
    }
}
