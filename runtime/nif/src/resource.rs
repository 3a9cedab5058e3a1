//! Resource objects: a library's own bytes, behind a header of ours.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use beamc_term::{Heap, Reference, Term};
use beamc_vm::Watch;
use parking_lot::Mutex;

use crate::callbacks;
use crate::resource_type::ResourceType;

/// The address of the library's bytes. The header stays readable until the destructor has returned.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(NonNull<u8>);

// SAFETY: the header is shared safely, and the bytes are the library's business.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

#[repr(align(16))]
pub struct Header {
    pub resource_type: Arc<ResourceType>,
    pub size: usize,
    /// By the id of each `ErlNifMonitor`.
    pub monitors: Mutex<BTreeMap<u64, Watch>>,
    pub owner: Weak<Resource>,
    reference: Reference,
}

/// What terms hold. Each `enif_keep_resource` holds one more count of it.
pub struct Resource(pub Object);

/// A binary may be made of an object's last bytes, and eight may be read from any byte of a binary.
pub const PADDING: usize = 8;

fn layout(size: usize) -> Layout {
    let whole = size.saturating_add(size_of::<Header>() + PADDING);
    Layout::from_size_align(whole, align_of::<Header>())
        .unwrap_or_else(|_| beamc_vm::halt::crash("A NIF resource is larger than memory"))
}

impl Object {
    /// The caller holds one count.
    pub fn new(resource_type: Arc<ResourceType>, size: usize) -> Object {
        let resource = Arc::new_cyclic(|owner| {
            let (owner, reference) = (Weak::clone(owner), Reference::unique());
            let header =
                Header { resource_type, size, monitors: Mutex::default(), owner, reference };
            // SAFETY: the layout is not empty, and starts with room for the header.
            unsafe {
                let start = NonNull::new(alloc::alloc(layout(size)).cast::<Header>())
                    .unwrap_or_else(|| alloc::handle_alloc_error(layout(size)));
                start.write(header);
                Resource(Object(start.add(1).cast()))
            }
        });
        std::mem::ManuallyDrop::new(resource).0
    }

    /// The object behind a resource term or a resource binary.
    #[inline]
    pub fn of(term: Term<'_>) -> Option<Object> {
        let resource = term.as_resource::<Resource>().or_else(|| term.as_bits()?.foreign_owner());
        resource.map(|resource| resource.0)
    }

    #[inline]
    pub fn address(self) -> *mut u8 {
        self.0.as_ptr()
    }

    #[inline]
    pub fn header(&self) -> &Header {
        // SAFETY: a library passes only objects that are alive or being destroyed.
        unsafe { self.0.cast::<Header>().sub(1).as_ref() }
    }

    /// `None` once it is on its way to the destructor.
    #[inline]
    pub fn resource(self) -> Option<Arc<Resource>> {
        self.header().owner.upgrade()
    }

    /// # Safety
    /// The caller gives up a count that it holds.
    pub unsafe fn release(self) {
        // SAFETY: that count keeps the value alive.
        unsafe { Arc::decrement_strong_count(self.header().owner.as_ptr()) };
    }

    /// All the terms of one object are equal.
    pub fn term(self, heap: &Heap) -> Term<'_> {
        let reference = self.header().reference;
        match self.resource() {
            Some(resource) => heap.resource_as(reference, resource),
            None => heap.reference(reference),
        }
    }

    fn destroy(self) {
        let header = self.header();
        if header.resource_type.callbacks().destructor.is_some() {
            header.resource_type.call_back(|callbacks, env| {
                callbacks.destructor.into_iter().for_each(|destructor| destructor(env, self));
            });
        }
        let monitors = std::mem::take(&mut *header.monitors.lock());
        monitors.into_values().for_each(Watch::cancel);
        let layout = layout(header.size);
        // SAFETY: `new` allocated it so, and nothing refers to it any more.
        unsafe {
            let start = self.0.cast::<Header>().sub(1);
            start.drop_in_place();
            alloc::dealloc(start.as_ptr().cast(), layout);
        }
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        let object = self.0;
        callbacks::defer(move || object.destroy());
    }
}
