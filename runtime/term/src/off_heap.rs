//! Buffers and resources: counted Rust values that objects on heaps keep alive.
//!
//! A `BUFFER` and a `RESOURCE` have one layout, [`Handle`]. Each holds one count, and is on the
//! [`Handles`] list of its heap or block, which drops the count when the object dies.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use beamc_abi::term::{header, kind};

use crate::{Heap, Reference, Term, word};

/// Eight bytes may be read from the last byte of a bitstring, or written at its limit.
const PADDING: usize = 8;
/// What a resource counts for in the pressure to collect, as its true size is unknown.
const RESOURCE_BYTES: usize = 256;

static BUFFER_MEMORY: AtomicUsize = AtomicUsize::new(0);

/// The bytes in all buffers.
pub fn buffer_memory() -> usize {
    BUFFER_MEMORY.load(Ordering::Relaxed)
}

struct Counted {
    count: AtomicUsize,
    bytes: usize,
    content: Content,
}

enum Content {
    /// The bytes follow the `Counted` in its allocation.
    Trailing,
    Vector(#[expect(dead_code, reason = "slices point into it")] Vec<u8>),
    Resource(Arc<dyn Any + Send + Sync>),
    /// Bytes that a resource keeps, unless they had to be copied into the vector.
    Foreign(Arc<dyn Any + Send + Sync>, #[expect(dead_code, reason = "as above")] Vec<u8>),
}

impl Counted {
    fn layout(bytes: usize, content: &Content) -> Layout {
        let trailing = if let Content::Trailing = content { bytes + PADDING } else { 0 };
        Layout::from_size_align(size_of::<Counted>() + trailing, align_of::<Counted>())
            .expect("a binary is larger than the address space")
    }

    fn create(bytes: usize, content: Content) -> *mut Counted {
        let layout = Counted::layout(bytes, &content);
        if !matches!(content, Content::Resource(_)) {
            BUFFER_MEMORY.fetch_add(bytes, Ordering::Relaxed);
        }
        // SAFETY: the layout is not empty, and starts with room for a `Counted`.
        unsafe {
            let counted = alloc::alloc(layout).cast::<Counted>();
            if counted.is_null() {
                alloc::handle_alloc_error(layout);
            }
            counted.write(Counted { count: AtomicUsize::new(1), bytes, content });
            counted
        }
    }

    /// # Safety
    /// The caller gives up a count that it holds.
    unsafe fn release(counted: *mut Counted) {
        // SAFETY: the value is alive until its last count goes, and is then ours alone.
        unsafe {
            if (*counted).count.fetch_sub(1, Ordering::Release) == 1 {
                fence(Ordering::Acquire);
                let Counted { bytes, content, .. } = counted.read();
                if !matches!(content, Content::Resource(_)) {
                    BUFFER_MEMORY.fetch_sub(bytes, Ordering::Relaxed);
                }
                alloc::dealloc(counted.cast(), Counted::layout(bytes, &content));
            }
        }
    }
}

#[repr(C)]
pub struct Handle {
    /// Once the collector has moved the object, the term for the new one.
    pub header: u64,
    /// Of a resource, the id of its reference.
    id: u64,
    counted: *mut Counted,
    /// Gives each pointer a word of its own on a 32-bit machine too.
    _next_word: [u64; 0],
    next: *mut Handle,
}

pub const HANDLE_WORDS: usize = size_of::<Handle>() / 8;

#[inline]
pub fn is_handle(header: u64) -> bool {
    matches!(header as u8, kind::BUFFER | kind::RESOURCE)
}

/// The owner of slices of the executable's own bytes. As a literal, it is on no list.
pub fn static_buffer() -> Term<'static> {
    static BUFFER: [u64; HANDLE_WORDS] = [header(kind::BUFFER, HANDLE_WORDS - 1, 0), 0, 0, 0];
    // SAFETY: a static object in the executable.
    unsafe { Term::from_raw(word::boxed(BUFFER.as_ptr())) }
}

/// The size of the bytes that a `BUFFER` keeps alive.
pub fn buffer_bytes(buffer: Term<'_>) -> usize {
    assert_eq!(buffer.kind(), Some(kind::BUFFER));
    // SAFETY: a buffer is a handle, which holds a count unless it is the static one.
    unsafe { (*buffer.object().cast::<Handle>()).counted.as_ref() }.map_or(0, |c| c.bytes)
}

/// A buffer that a heap refers to, for `process_info(Pid, binary)`.
pub struct BufferInfo {
    pub address: usize,
    pub bytes: usize,
    pub count: usize,
}

/// A list of handles, which owns their counts. It must be dropped before their memory is.
#[derive(Default)]
#[repr(transparent)]
pub struct Handles(Cell<*mut Handle>);

impl Handles {
    /// Returns the bytes that the handle keeps alive.
    ///
    /// # Safety
    /// `handle` holds a count, is on no other list, and outlives its place on this one.
    #[inline]
    pub unsafe fn push(&self, handle: *mut Handle) -> usize {
        // SAFETY: as the caller promises.
        unsafe {
            (*handle).next = self.0.replace(handle);
            (*(*handle).counted).bytes
        }
    }

    /// As [`Handles::push`], for a bitwise copy of a live handle, which needs a count of its own.
    ///
    /// # Safety
    /// As there.
    #[inline]
    pub unsafe fn push_copy(&self, handle: *mut Handle) -> usize {
        // SAFETY: the original keeps the value alive.
        unsafe {
            (*(*handle).counted).count.fetch_add(1, Ordering::Relaxed);
            self.push(handle)
        }
    }

    /// The caller becomes responsible for the handle's count.
    #[inline]
    pub fn pop(&self) -> Option<*mut Handle> {
        // SAFETY: handles outlive their place on the list.
        let next = unsafe { self.0.get().as_ref() }?.next;
        Some(self.0.replace(next))
    }

    /// # Safety
    /// `handle` came from [`Handles::pop`] and is dead.
    #[inline]
    pub unsafe fn release(handle: *mut Handle) {
        // SAFETY: it holds a count.
        unsafe { Counted::release((*handle).counted) }
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferInfo> {
        // SAFETY: handles outlive their place on the list.
        let follow = |handle: *mut Handle| unsafe { handle.as_ref() };
        let handles = std::iter::successors(follow(self.0.get()), move |h| follow(h.next));
        handles.filter(|handle| handle.header as u8 == kind::BUFFER).map(|handle| {
            // SAFETY: the handle holds a count.
            let counted = unsafe { &*handle.counted };
            let count = counted.count.load(Ordering::Relaxed);
            BufferInfo { address: handle.counted.addr(), bytes: counted.bytes, count }
        })
    }
}

impl Drop for Handles {
    #[inline]
    fn drop(&mut self) {
        while let Some(handle) = self.pop() {
            // SAFETY: the objects die with their list.
            unsafe { Handles::release(handle) };
        }
    }
}

impl Heap {
    fn handle(&self, kind: u8, id: u64, counted: *mut Counted) -> Term<'_> {
        let term = self.raw_object(kind, 0, &[id, counted as u64, 0]);
        // SAFETY: the new object takes over the first count.
        self.add_pressure(unsafe { self.young.handles.push(term.object().cast()) });
        term
    }

    /// A `BUFFER` with room for `bytes` and eight more, and the first of them, all uninitialized.
    pub(crate) fn buffer(&self, bytes: usize) -> (Term<'_>, *mut u8) {
        let counted = Counted::create(bytes, Content::Trailing);
        (self.handle(kind::BUFFER, 0, counted), counted.wrapping_add(1).cast())
    }

    pub(crate) fn buffer_from_vec(&self, mut bytes: Vec<u8>) -> (Term<'_>, *mut u8) {
        let length = bytes.len();
        bytes.reserve_exact(PADDING);
        if bytes.capacity() > length + length / 4 {
            bytes.shrink_to(length + PADDING);
        }
        let data = bytes.as_mut_ptr();
        (self.handle(kind::BUFFER, 0, Counted::create(length, Content::Vector(bytes))), data)
    }

    /// As [`Heap::binary_from_vec`], but bytes with room for eight more after them stay where they are.
    pub fn binary_in_place(&self, mut bytes: Vec<u8>) -> Term<'_> {
        bytes.reserve_exact(PADDING);
        let (length, data) = (bytes.len(), bytes.as_ptr());
        let owner = self.handle(kind::BUFFER, 0, Counted::create(length, Content::Vector(bytes)));
        self.slice_of_bytes(owner, data, length * 8)
    }

    /// A binary that keeps `owner` alive. The bytes are copied unless they are padded.
    ///
    /// # Safety
    /// They last as long as `owner`, and if `is_padded`, eight more can be read after them.
    pub unsafe fn foreign_binary(
        &self,
        owner: Arc<dyn Any + Send + Sync>,
        bytes: &[u8],
        is_padded: bool,
    ) -> Term<'_> {
        let copy = if is_padded { Vec::new() } else { [bytes, &[0; PADDING]].concat() };
        let data = if is_padded { bytes.as_ptr() } else { copy.as_ptr() };
        let counted = Counted::create(RESOURCE_BYTES + copy.len(), Content::Foreign(owner, copy));
        let slice =
            self.slice_of_bytes(self.handle(kind::BUFFER, 0, counted), data, bytes.len() * 8);
        // SAFETY: nobody else has seen the slice, and both headers give it the same layout.
        unsafe { slice.object().write(beamc_abi::bits::FOREIGN_HEADER) };
        slice
    }

    /// A new reference that keeps `value` alive.
    pub fn resource(&self, value: Arc<dyn Any + Send + Sync>) -> Term<'_> {
        self.resource_as(Reference::unique(), value)
    }

    /// A resource that is equal to `reference`, for a value that hands out its own term again.
    pub fn resource_as(&self, reference: Reference, value: Arc<dyn Any + Send + Sync>) -> Term<'_> {
        let counted = Counted::create(RESOURCE_BYTES, Content::Resource(value));
        self.handle(kind::RESOURCE, reference.id, counted)
    }
}

impl<'h> Term<'h> {
    #[inline]
    pub fn as_any_resource(self) -> Option<&'h Arc<dyn Any + Send + Sync>> {
        self.body_of(kind::RESOURCE)?;
        // SAFETY: a resource is a handle, whose count keeps the value for `'h`.
        match unsafe { &(*(*self.object().cast::<Handle>()).counted).content } {
            Content::Resource(value) => Some(value),
            _ => None,
        }
    }

    #[inline]
    pub fn as_resource<T: Any>(self) -> Option<&'h T> {
        self.as_any_resource()?.downcast_ref()
    }

    pub fn as_resource_arc<T: Any + Send + Sync>(self) -> Option<Arc<T>> {
        Arc::clone(self.as_any_resource()?).downcast().ok()
    }
}

impl<'h> crate::Bits<'h> {
    /// What [`Heap::foreign_binary`] was given, if it is a `T`.
    pub fn foreign_owner<T: Any>(self) -> Option<&'h T> {
        self.owner.body_of(kind::BUFFER)?;
        // SAFETY: a buffer is a handle, which holds a count for `'h` unless it is the static one.
        match &unsafe { (*self.owner.object().cast::<Handle>()).counted.as_ref() }?.content {
            Content::Foreign(owner, _) => owner.downcast_ref(),
            _ => None,
        }
    }
}
