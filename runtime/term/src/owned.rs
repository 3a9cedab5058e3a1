//! Terms that belong to no process: messages in transit, table objects, timer payloads.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use beamc_abi::bits::SLICE_HEADER;
use beamc_abi::term::PRIMARY_MASK;

use crate::block::Block;
use crate::copy::{Destination, measure};
use crate::literal::{LiteralArea, Literals, for_each_pointer};
use crate::off_heap::Handles;
use crate::{Bits, Heap, Term, ToTerm, word};

/// A term with its own memory, in one word: an immediate, a shared literal, or the root of a flat
/// copy that fills a block.
pub struct OwnedTerm(u64);

impl OwnedTerm {
    /// A copy that shares all literals. Whoever keeps it must answer for it when a
    /// [`LiteralArea`] is freed: see [`OwnedTerm::evacuate`].
    #[inline]
    pub fn new(term: Term<'_>) -> OwnedTerm {
        match term.is_immediate() {
            true => OwnedTerm(term.raw()),
            false => OwnedTerm::sharing(term, &Literals::all()),
        }
    }

    /// A copy that shares only the executable's literals, and so can be kept for any time.
    #[inline]
    pub fn lasting(term: Term<'_>) -> OwnedTerm {
        match term.is_immediate() {
            true => OwnedTerm(term.raw()),
            false => OwnedTerm::sharing(term, &Literals::permanent()),
        }
    }

    /// Builds a [`OwnedTerm::lasting`] term where there is no heap at hand.
    pub fn build(build: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) -> OwnedTerm {
        OwnedTerm::lasting(build(&Heap::new()))
    }

    /// As [`OwnedTerm::build`], from a value that borrows no term.
    pub fn make(value: impl for<'h> ToTerm<'h>) -> OwnedTerm {
        OwnedTerm::build(|heap| heap.make(value))
    }

    fn sharing(term: Term<'_>, shared: &Literals) -> OwnedTerm {
        match measure(term, shared) {
            0 => OwnedTerm(term.raw()),
            // SAFETY: the room is what was measured.
            words => OwnedTerm::fill(words, |to| unsafe { to.copy(term, shared) }),
        }
    }

    #[inline]
    fn fill(words: usize, copy: impl FnOnce(&mut Destination) -> u64) -> OwnedTerm {
        let block = ManuallyDrop::new(Block::new(words));
        // SAFETY: a null link is an empty list.
        let handles = unsafe { &*block.link::<Handles>() };
        OwnedTerm(copy(&mut Destination::new(block.start() as *mut u64, handles)))
    }

    #[inline]
    fn block(&self) -> Option<ManuallyDrop<Block>> {
        let has_block = word::is_pointer(self.0) && !Literals::all().contains(self.0);
        // SAFETY: the root is the first object of its block.
        has_block.then(|| ManuallyDrop::new(unsafe { Block::from_start(self.0 & !PRIMARY_MASK) }))
    }

    #[inline]
    pub fn term(&self) -> Term<'_> {
        // SAFETY: the block lives as long as `self`.
        unsafe { Term::from_raw(self.0) }
    }

    /// The size of the copy.
    #[inline]
    pub fn words(&self) -> usize {
        self.block().map_or(0, |block| block.words())
    }

    /// The size of its allocation.
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.block().map_or(0, |block| (block.words() + Block::OVERHEAD_WORDS) * 8)
    }

    pub fn buffers(&self) -> impl Iterator<Item = crate::BufferInfo> {
        // SAFETY: the link is the list of handles, which lives as long as `self`.
        let handles = self.block().map(|block| unsafe { &*block.link::<Handles>() });
        handles.into_iter().flat_map(Handles::buffers)
    }

    /// Replaces an immediate element of a tuple with another, in place. Returns false, and changes
    /// nothing, if either is not an immediate or the tuple is a shared literal.
    #[inline]
    pub fn set_immediate_element(&mut self, index: usize, value: Term<'_>) -> bool {
        let old = self.term().as_tuple().and_then(|elements| elements.get(index));
        let possible = old.is_some_and(|old| old.is_immediate() && value.is_immediate())
            && self.block().is_some();
        if possible {
            // SAFETY: the element exists, and `&mut self` rules out any other view of it.
            unsafe { word::object(self.0).add(1 + index).write(value.raw()) };
        }
        possible
    }

    /// Makes sure that the term no longer refers to `areas`, which are in order of address.
    pub fn evacuate(&mut self, areas: &[&LiteralArea]) {
        let is_inside = |pointer: u64| {
            let after = areas.partition_point(|area| area.address() <= pointer);
            areas[..after].last().is_some_and(|area| area.span.contains(pointer))
        };
        let mut refers = word::is_pointer(self.0) && is_inside(self.0);
        if let Some(block) = self.block() {
            let span = block.span();
            // SAFETY: the block is a flat copy.
            unsafe {
                for_each_pointer(span, |field, _| {
                    refers |= !span.contains(*field) && is_inside(*field)
                })
            };
        }
        if refers {
            *self = OwnedTerm::lasting(self.term());
        }
    }
}

/// The empty list.
impl Default for OwnedTerm {
    #[inline]
    fn default() -> OwnedTerm {
        OwnedTerm(Term::NIL.raw())
    }
}

impl Clone for OwnedTerm {
    fn clone(&self) -> OwnedTerm {
        let Some(block) = self.block() else { return OwnedTerm(self.0) };
        // SAFETY: the block is a flat copy, and the room is its size.
        OwnedTerm::fill(block.words(), |to| unsafe {
            self.0.wrapping_add(to.copy_flat(block.span()))
        })
    }
}

impl Drop for OwnedTerm {
    #[inline]
    fn drop(&mut self) {
        if let Some(block) = self.block() {
            // SAFETY: the link is the list of handles, and nothing uses it again.
            unsafe { block.link::<Handles>().drop_in_place() };
            drop(ManuallyDrop::into_inner(block));
        }
    }
}

impl From<Term<'_>> for OwnedTerm {
    #[inline]
    fn from(term: Term<'_>) -> OwnedTerm {
        OwnedTerm::lasting(term)
    }
}

impl From<crate::Atom> for OwnedTerm {
    #[inline]
    fn from(atom: crate::Atom) -> OwnedTerm {
        OwnedTerm(atom.term().raw())
    }
}

impl PartialEq for OwnedTerm {
    #[inline]
    fn eq(&self, other: &OwnedTerm) -> bool {
        self.term() == other.term()
    }
}

impl Eq for OwnedTerm {}

impl Heap {
    /// As [`Heap::copy`], but in one pass.
    #[inline]
    pub fn copy_owned<'h>(&'h self, owned: &OwnedTerm) -> Term<'h> {
        // SAFETY: a term with no block belongs to no heap. A block is a flat copy.
        unsafe {
            let Some(block) = owned.block() else { return Term::from_raw(owned.0) };
            let offset = self.fill(block.words(), |to| to.copy_flat(block.span()));
            Term::from_raw(owned.0.wrapping_add(offset))
        }
    }

    /// Makes the term's block part of the young generation. A tiny one is copied, which lets the
    /// allocator use its memory again while it is in the cache.
    #[inline]
    pub fn adopt(&self, owned: OwnedTerm) -> Term<'_> {
        const TINY_WORDS: usize = 24;
        let Some(block) = owned.block().filter(|block| block.words() > TINY_WORDS) else {
            return self.copy_owned(&owned);
        };
        let root = ManuallyDrop::new(owned).0;
        // SAFETY: the heap takes over the block, with its handles.
        unsafe {
            let handles = block.link::<Handles>().read();
            while let Some(handle) = handles.pop() {
                self.add_pressure(self.young.handles.push(handle));
            }
            self.join(ManuallyDrop::into_inner(block));
            Term::from_raw(root)
        }
    }
}

/// The bytes of a binary, kept apart from any heap. A large binary is shared rather than copied.
#[derive(Clone)]
pub struct OwnedBytes(OwnedTerm);

impl OwnedBytes {
    /// A last byte that is not whole is padded with zeros.
    pub fn new(bits: Bits<'_>) -> OwnedBytes {
        OwnedBytes(match bits.aligned_bytes() {
            Some(_) => {
                let slice = [SLICE_HEADER, bits.start, bits.end, bits.owner.raw()];
                // SAFETY: a whole slice, which lives until it has been copied.
                OwnedTerm::lasting(unsafe { Term::from_raw(word::boxed(slice.as_ptr())) })
            }
            None => OwnedTerm::build(|heap| heap.binary_from_vec(bits.bytes().into_owned())),
        })
    }

    #[inline]
    pub fn term(&self) -> Term<'_> {
        self.0.term()
    }
}

impl std::ops::Deref for OwnedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.term().as_bits().and_then(Bits::aligned_bytes).expect("made from whole bytes")
    }
}

impl<'h> ToTerm<'h> for &OwnedBytes {
    #[inline]
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.copy_owned(&self.0)
    }
}
