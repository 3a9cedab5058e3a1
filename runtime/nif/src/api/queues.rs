//! I/O vectors and queues. They share large binaries and copy small ones.

use std::collections::VecDeque;
use std::ffi::c_int;

use beamc_term::{Bits, Heap, OwnedBytes, Term};
use libc::iovec;

use super::binaries::Binary;
use crate::c::Out;
use crate::env::Env;
use crate::handle::NifTerm;

/// `ErlNifIOQueue`, and what is behind an `ErlNifIOVec`.
#[derive(Default)]
struct Queue {
    /// None is empty.
    parts: VecDeque<OwnedBytes>,
    /// What is left of each part.
    slices: VecDeque<iovec>,
    size: usize,
}

impl Queue {
    fn push(&mut self, bits: Bits<'_>) {
        if bits.bit_len() > 0 {
            let part = OwnedBytes::new(bits);
            let iov_base = part.as_ptr().cast_mut().cast();
            self.slices.push_back(iovec { iov_base, iov_len: part.len() });
            self.size += part.len();
            self.parts.push_back(part);
        }
    }

    fn skip(&mut self, mut count: usize) -> Option<()> {
        self.size = self.size.checked_sub(count)?;
        while let Some(first) = self.slices.front_mut().filter(|_| count > 0) {
            let taken = count.min(first.iov_len);
            first.iov_base = first.iov_base.wrapping_byte_add(taken);
            first.iov_len -= taken;
            count -= taken;
            if first.iov_len == 0 {
                self.slices.pop_front();
                self.parts.pop_front();
            }
        }
        Some(())
    }

    fn slices(&mut self) -> (*mut iovec, c_int) {
        (self.slices.make_contiguous().as_mut_ptr(), self.slices.len() as c_int)
    }
}

/// The start of `ErlNifIOVec`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Vector {
    count: c_int,
    size: usize,
    slices: *mut iovec,
    storage: *mut Storage,
    /// 1 if the library is to free the storage, and 0 if an environment does.
    is_independent: c_int,
}

struct Storage {
    queue: Queue,
    /// For a library that has no room of its own for it.
    vector: Option<Vector>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_inspect_iovec<'e>(
    env: Option<&Env<'e>>,
    max_elements: usize,
    list: NifTerm<'e>,
    tail: Out<'_, NifTerm<'e>>,
    out: &mut *mut Vector,
) -> c_int {
    let (mut queue, mut items) = (Queue::default(), list.term().items());
    let push = |item: Term<'_>| {
        item.as_bits().filter(|bits| bits.is_binary()).map(|bits| queue.push(bits))
    };
    if items.by_ref().take(max_elements.max(1)).try_for_each(push).is_none()
        || !items.rest().is_list()
    {
        return 0;
    }
    tail.set(items.rest().into());
    let ((slices, count), size) = (queue.slices(), queue.size);
    let storage = Box::into_raw(Box::new(Storage { queue, vector: None }));
    let vector = Vector { count, size, slices, storage, is_independent: env.is_none().into() };
    // SAFETY: the storage is new, and `out` holds null or the address of the library's own vector.
    unsafe {
        match out.is_null() {
            true => *out = (*storage).vector.insert(vector),
            false => out.write(vector),
        }
        if let Some(env) = env {
            env.keep(Box::from_raw(storage));
        }
    }
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_free_iovec(vector: *const Vector) {
    // SAFETY: `enif_inspect_iovec` made it, and it is freed once.
    unsafe {
        let Vector { storage, is_independent, .. } = vector.read();
        if is_independent != 0 {
            drop(Box::from_raw(storage));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_create(options: c_int) -> Option<Box<Queue>> {
    const NORMAL: c_int = 1;
    (options == NORMAL).then(Box::default)
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_destroy(_: Option<Box<Queue>>) {}

impl Queue {
    /// Appends the binaries, less their first `skip` bytes.
    fn extend<'a>(&mut self, binaries: impl Iterator<Item = Term<'a>>, mut skip: usize) {
        for bits in binaries.filter_map(Term::as_bits) {
            let skipped = skip.min(bits.byte_len());
            skip -= skipped;
            bits.byte_part(skipped, bits.byte_len() - skipped)
                .into_iter()
                .for_each(|rest| self.push(rest));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_enq_binary(queue: &mut Queue, binary: &mut Binary, skip: usize) -> c_int {
    queue.extend(std::iter::once(binary.give_to(&Heap::new())), skip);
    1
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_enqv(queue: &mut Queue, vector: &Vector, skip: usize) -> c_int {
    // SAFETY: `enif_inspect_iovec` made the vector, and it has not been freed.
    let parts = unsafe { &(*vector.storage).queue.parts };
    (skip <= vector.size)
        .then(|| queue.extend(parts.iter().map(OwnedBytes::term), skip))
        .is_some()
        .into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_size(queue: &Queue) -> usize {
    queue.size
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_deq(queue: &mut Queue, count: usize, size: Out<'_, usize>) -> c_int {
    size.give(queue.skip(count).map(|()| queue.size))
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_peek(queue: &mut Queue, count: Out<'_, c_int>) -> *mut iovec {
    let (slices, length) = queue.slices();
    count.set(length);
    if length == 0 { std::ptr::null_mut() } else { slices }
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_peek_head<'e>(
    env: &Env<'e>,
    queue: &Queue,
    size: Out<'_, usize>,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    let head = || {
        let (part, left) = (queue.parts.front()?, queue.slices.front()?.iov_len);
        size.set(left);
        Some(env.make(env.heap().make(part).as_bits()?.byte_part(part.len() - left, left)?))
    };
    out.give(head())
}
