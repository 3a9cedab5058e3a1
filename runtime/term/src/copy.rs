//! Measuring and copying terms. Sharing inside a term is not kept, as on BEAM.
//!
//! A copy is *flat*: its objects lie side by side with the root first, and point only at each
//! other and at shared literals. No slice in it has a `HEAP_BITS` of the copy as its owner.
#![allow(unsafe_code)]

use beamc_abi::bits::{FOREIGN_HEADER, SLICE_HEADER, SLICE_OWNER};
use beamc_abi::term::kind;
use smallvec::SmallVec;

use crate::literal::{Literals, Span};
use crate::off_heap::{HANDLE_WORDS, Handles, is_handle};
use crate::{Bits, Heap, Term, word};

/// How a slice is copied.
enum SliceCopy {
    ToHeapBits,
    SharingOwner,
    WithBuffer,
}

#[inline]
fn slice_copy(header: u64, bits: Bits<'_>, shared: &Literals) -> SliceCopy {
    if (bits.is_small() && header != FOREIGN_HEADER) || shared.is_empty() {
        SliceCopy::ToHeapBits
    } else if shared.contains(bits.owner.raw()) {
        SliceCopy::SharingOwner
    } else if bits.owner.kind() == Some(kind::BUFFER) {
        SliceCopy::WithBuffer
    } else {
        SliceCopy::ToHeapBits
    }
}

/// The words in a copy of `term` that leaves the `shared` literals where they are.
pub fn measure(mut term: Term<'_>, shared: &Literals) -> usize {
    let needs_copy = |term: Term| !term.is_immediate() && !shared.contains(term.raw());
    if !needs_copy(term) {
        return 0;
    }
    let mut pending = SmallVec::<[Term; 32]>::new();
    // A shared part counts each time that it occurs, so 32 bits are not enough.
    let mut words = 0_u64;
    loop {
        let mut next = None;
        let mut visit = |child| {
            if needs_copy(child)
                && let Some(later) = next.replace(child)
            {
                pending.push(later);
            }
        };
        if let Some((head, tail)) = term.as_cons() {
            words += 2;
            visit(tail);
            visit(head);
        } else if let Some((_, fields)) = term.fields() {
            words += 1 + fields.len() as u64;
            fields.iter().copied().for_each(visit);
        } else {
            words += measure_raw(term, shared) as u64;
        }
        match next.or_else(|| pending.pop()) {
            Some(next) => term = next,
            None if usize::BITS == 64 => return words as usize,
            // More than can be allocated, with room to add to it.
            None => return words.min(isize::MAX as u64) as usize,
        }
    }
}

#[inline]
fn measure_raw(term: Term<'_>, shared: &Literals) -> usize {
    // SAFETY: the caller has ruled out all but boxed terms.
    let header = unsafe { *term.object() };
    match term.as_bits().filter(|_| header as u8 == kind::SLICE) {
        None => 1 + word::words(header),
        Some(bits) => match slice_copy(header, bits, shared) {
            SliceCopy::ToHeapBits => bits.heap_words(),
            SliceCopy::SharingOwner => 1 + word::words(SLICE_HEADER),
            SliceCopy::WithBuffer => 1 + word::words(SLICE_HEADER) + HANDLE_WORDS,
        },
    }
}

/// Where a copy goes.
pub struct Destination<'a> {
    pub top: *mut u64,
    pub handles: &'a Handles,
    /// Grows by the size of each buffer that the copy refers to.
    pub buffer_bytes: usize,
}

impl<'a> Destination<'a> {
    #[inline]
    pub fn new(top: *mut u64, handles: &'a Handles) -> Self {
        Destination { top, handles, buffer_bytes: 0 }
    }

    /// # Safety
    /// There is room for what [`measure`] gave, which was not 0, and the room outlives `handles`.
    #[inline]
    pub unsafe fn copy(&mut self, term: Term<'_>, shared: &Literals) -> u64 {
        // SAFETY: `scan..top` holds whole objects, whose fields still point at the original.
        unsafe {
            let mut scan = self.top;
            let root = self.copy_object(term.raw(), shared);
            while scan < self.top {
                let field = *scan;
                if word::is_pointer(field) {
                    if !shared.contains(field) {
                        *scan = self.copy_object(field, shared);
                    }
                } else if word::is_raw_header(field) {
                    scan = scan.add(word::words(field));
                }
                scan = scan.add(1);
            }
            root
        }
    }

    /// Copies one object, but not what its fields point at.
    #[inline(always)]
    unsafe fn copy_object(&mut self, pointer: u64, shared: &Literals) -> u64 {
        let to = self.top;
        // SAFETY: `pointer` is a live term, and there is room.
        unsafe {
            if word::is_cons(pointer) {
                self.append(word::cell(pointer), 2);
                return word::cons(to);
            }
            let object = word::object(pointer);
            if matches!(*object as u8, kind::SLICE | kind::RESOURCE) {
                self.copy_slice_or_resource(Term::from_raw(pointer), shared);
            } else {
                self.append(object, 1 + word::words(*object));
            }
        }
        word::boxed(to)
    }

    #[inline(always)]
    unsafe fn append(&mut self, from: *const u64, words: usize) {
        // SAFETY: there is room.
        unsafe {
            word::copy(from, self.top, words);
            self.top = self.top.add(words);
        }
    }

    unsafe fn append_handle(&mut self, handle: Term<'_>) {
        let to = self.top;
        // SAFETY: there is room, and the original is alive.
        unsafe {
            self.append(handle.object(), HANDLE_WORDS);
            self.add_handle(to);
        }
    }

    /// # Safety
    /// `handle` is in this destination, and is a bitwise copy of a live handle.
    #[inline]
    unsafe fn add_handle(&mut self, handle: *mut u64) {
        // SAFETY: as the caller promises.
        let bytes = unsafe { self.handles.push_copy(handle.cast()) };
        // A buffer counts once for each handle, so the total can be more than the address space.
        self.buffer_bytes = self.buffer_bytes.saturating_add(bytes);
    }

    unsafe fn copy_slice_or_resource(&mut self, term: Term<'_>, shared: &Literals) {
        // SAFETY: each case writes what `measure_raw` counted for it. A copied slice is a plain
        // one: it is not matched in place, and has no right to append.
        unsafe {
            let Some(bits) = term.as_bits() else { return self.append_handle(term) };
            let header =
                if *term.object() == FOREIGN_HEADER { FOREIGN_HEADER } else { SLICE_HEADER };
            let mut slice = [header, bits.start, bits.end, bits.owner.raw()];
            match slice_copy(header, bits, shared) {
                SliceCopy::ToHeapBits => {
                    bits.write_heap_bits(self.top);
                    self.top = self.top.add(bits.heap_words());
                }
                SliceCopy::SharingOwner => self.append(slice.as_ptr(), slice.len()),
                SliceCopy::WithBuffer => {
                    slice[SLICE_OWNER] = word::boxed(self.top.add(slice.len()));
                    self.append(slice.as_ptr(), slice.len());
                    self.append_handle(bits.owner);
                }
            }
        }
    }

    /// Copies the flat term in `from` in one pass, and returns the distance that it moved.
    ///
    /// # Safety
    /// `from` is a live flat copy, and there is room for it that outlives `handles`.
    #[inline]
    pub unsafe fn copy_flat(&mut self, from: Span) -> u64 {
        let (source, to) = (from.start as *const u64, self.top);
        let offset = (to as u64).wrapping_sub(from.start);
        let moved = |field: u64| match word::is_pointer(field) & from.contains(field) {
            true => field.wrapping_add(offset),
            false => field,
        };
        let mut index = 0;
        // SAFETY: the headers say which words are raw.
        unsafe {
            while index < from.words() {
                let (field, object) = (*source.add(index), to.add(index));
                *object = moved(field);
                index += 1;
                if word::is_raw_header(field) {
                    word::copy(source.add(index), object.add(1), word::words(field));
                    index += word::words(field);
                    if field as u8 == kind::SLICE {
                        *object.add(SLICE_OWNER) = moved(*object.add(SLICE_OWNER));
                    } else if is_handle(field) {
                        self.add_handle(object);
                    }
                }
            }
            self.top = to.add(index);
        }
        offset
    }
}

impl Term<'_> {
    /// The words that a copy takes in a message, where literals are shared.
    pub fn copy_size(self) -> usize {
        measure(self, &Literals::all())
    }

    /// The words that a copy would take if literals were copied too, as `erts_debug:flat_size/1`.
    pub fn flat_size(self) -> usize {
        measure(self, &Literals::only_static_buffer())
    }
}

impl Heap {
    /// Copies a term from anywhere. Literals are shared.
    #[inline]
    pub fn copy<'h>(&'h self, term: Term<'_>) -> Term<'h> {
        term.as_immediate().unwrap_or_else(|| self.copy_pointer(term))
    }

    fn copy_pointer<'h>(&'h self, term: Term<'_>) -> Term<'h> {
        let shared = Literals::all();
        // SAFETY: a term that needs no words is a literal. Any other gets the room that it needs.
        unsafe {
            Term::from_raw(match measure(term, &shared) {
                0 => term.raw(),
                words => self.fill(words, |to| to.copy(term, &shared)),
            })
        }
    }

    /// Gives `copy` room for `words`, and accounts for the buffers that it adds.
    #[inline]
    pub(crate) fn fill(&self, words: usize, copy: impl FnOnce(&mut Destination) -> u64) -> u64 {
        let mut to = Destination::new(self.allocate(words), &self.young.handles);
        let result = copy(&mut to);
        if to.buffer_bytes != 0 {
            self.add_pressure(to.buffer_bytes);
        }
        result
    }
}
