//! The inner loops of the collector: moving what is reachable, breadth first.
//!
//! A boxed object that has moved has the new term in place of its header. A list cell that has
//! moved has `NONE` as its head and the new term as its tail.
#![allow(unsafe_code)]

use beamc_abi::bits::{APPENDABLE_HEADER, SLICE_END, SLICE_HEADER};
use beamc_abi::bits::{SLICE_LIMIT, SLICE_OWNER, SLICE_START};
use beamc_abi::term::{NONE, kind};

use crate::literal::{Literals, Span};
use crate::{Term, word};

const LOOK_AHEAD_WORDS: usize = 32;

/// One pass over a heap. It is `Copy` so that the loops can keep it in registers.
#[derive(Clone, Copy)]
pub struct Tracer {
    pub literals: Literals,
    /// The old generation in a minor collection, which stays where it is.
    pub old: Span,
    /// What moves to `promoted_top`. It points at nothing younger.
    pub mature: Span,
    pub promoted_top: *mut u64,
    /// Where all else moves to.
    pub top: *mut u64,
    /// Words beyond the size of the originals that there is room for at `top`.
    pub spare_words: usize,
}

impl Tracer {
    /// # Safety
    /// The words are roots of the heap that this pass has not seen, and there is room at the tops
    /// for all that is not old.
    pub unsafe fn roots(&mut self, roots: &mut [u64]) {
        let mut tracer = *self;
        for root in roots {
            // SAFETY: as the caller promises.
            unsafe { tracer.update::<false>(root) };
        }
        *self = tracer;
    }

    /// Moves all that the roots lead to. Takes the tops as they were before the roots.
    ///
    /// # Safety
    /// As for [`Tracer::roots`].
    pub unsafe fn finish(&mut self, start: *mut u64, promoted_start: *mut u64) {
        // SAFETY: both runs hold whole objects whose fields have not been seen.
        unsafe {
            self.scan::<false>(start);
            self.scan::<true>(promoted_start);
        }
    }

    #[inline(never)]
    unsafe fn scan<const PROMOTED: bool>(&mut self, mut place: *mut u64) {
        let mut tracer = *self;
        // SAFETY: the headers say which words are raw. A header of terms looks like an immediate.
        // The word ahead is below the top, and may be raw: it serves only as a hint.
        unsafe {
            while place < if PROMOTED { tracer.promoted_top } else { tracer.top } {
                let top = if PROMOTED { tracer.promoted_top } else { tracer.top };
                // Most of the time would go on waiting for the objects that are to be moved.
                let ahead = *place.wrapping_add(LOOK_AHEAD_WORDS).min(top.sub(1));
                word::prefetch(if word::is_pointer(ahead) { ahead } else { place as u64 });
                if word::is_pointer(*place) {
                    tracer.update::<PROMOTED>(place);
                } else if word::is_raw_header(*place) {
                    place = place.add(word::words(*place));
                }
                place = place.add(1);
            }
        }
        *self = tracer;
    }

    /// Moves what `place` points at, if need be. `PROMOTED` says that it can only be mature or older.
    #[inline(always)]
    unsafe fn update<const PROMOTED: bool>(&mut self, place: *mut u64) {
        // SAFETY: `place` holds a term that this pass has not updated, so a pointer that does not stay
        // is into a block that is being emptied.
        unsafe {
            let term = *place;
            if !word::is_pointer(term) {
            } else if self.mature.contains(term) {
                *place = self.move_object::<true>(term);
            } else if !PROMOTED && !self.stays(term) {
                *place = self.move_object::<false>(term);
            }
        }
    }

    #[inline(always)]
    fn stays(&self, pointer: u64) -> bool {
        self.old.contains(pointer) | self.literals.contains(pointer)
    }

    #[inline(always)]
    fn take<const PROMOTE: bool>(&mut self, words: usize) -> *mut u64 {
        let top = if PROMOTE { &mut self.promoted_top } else { &mut self.top };
        std::mem::replace(top, top.wrapping_add(words))
    }

    #[inline(always)]
    unsafe fn move_object<const PROMOTE: bool>(&mut self, term: u64) -> u64 {
        // SAFETY: the term is in a block that is being emptied, and there is room for it.
        unsafe {
            if word::is_cons(term) {
                let cell = word::cell(term);
                let (head, tail) = (*cell, *cell.add(1));
                if head == NONE {
                    return tail;
                }
                let to = self.take::<PROMOTE>(2);
                (*to, *to.add(1)) = (head, tail);
                (*cell, *cell.add(1)) = (NONE, word::cons(to));
                return word::cons(to);
            }
            let object = word::object(term);
            if *object as u8 != kind::SLICE {
                return self.move_boxed::<PROMOTE>(object);
            }
            let mut tracer = *self;
            let moved = tracer.move_slice::<PROMOTE>(object);
            (self.top, self.promoted_top) = (tracer.top, tracer.promoted_top);
            self.spare_words = tracer.spare_words;
            moved
        }
    }

    #[inline(always)]
    unsafe fn move_boxed<const PROMOTE: bool>(&mut self, object: *mut u64) -> u64 {
        // SAFETY: as in `move_object`.
        unsafe {
            if !word::is_boxed(*object) {
                let words = 1 + word::words(*object);
                let to = self.take::<PROMOTE>(words);
                word::copy(object, to, words);
                *object = word::boxed(to);
            }
            *object
        }
    }

    #[inline(never)]
    unsafe fn move_slice<const PROMOTE: bool>(&mut self, slice: *mut u64) -> u64 {
        // SAFETY: as in `move_object`. The owner's bytes are intact even if it has moved, and
        // buffers are released only after the pass.
        unsafe {
            if !PROMOTE
                && *slice == SLICE_HEADER
                && let Some(bits) = Term::from_raw(word::boxed(slice)).as_bits()
                && bits.is_small()
                && let growth = bits.heap_words().saturating_sub(1 + word::words(SLICE_HEADER))
                && growth <= self.spare_words
            {
                self.spare_words -= growth;
                let to = self.take::<false>(bits.heap_words());
                bits.write_heap_bits(to);
                *slice = word::boxed(to);
                return *slice;
            }
            let moved = self.move_boxed::<PROMOTE>(slice);
            let owner = *slice.add(SLICE_OWNER);
            if self.mature.contains(owner) {
                set_owner(word::object(moved), self.move_boxed::<true>(word::object(owner)));
            } else if !self.stays(owner) {
                set_owner(word::object(moved), self.move_boxed::<false>(word::object(owner)));
            }
            moved
        }
    }
}

/// Points a slice at a copy of its owner.
///
/// # Safety
/// Both are live objects.
pub unsafe fn set_owner(slice: *mut u64, owner: u64) {
    // SAFETY: the layout is that of `abi::bits`.
    unsafe {
        let distance = owner.wrapping_sub(slice.add(SLICE_OWNER).replace(owner));
        if *word::object(owner) as u8 == kind::HEAP_BITS {
            let shift = |index| {
                let address: *mut u64 = slice.add(index);
                *address = (*address).wrapping_add(distance.wrapping_mul(8));
            };
            shift(SLICE_START);
            shift(SLICE_END);
            if *slice == APPENDABLE_HEADER && *slice.add(SLICE_LIMIT) != 0 {
                shift(SLICE_LIMIT);
            }
        }
    }
}
