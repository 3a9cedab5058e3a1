//! Binaries, and the external term format.

use std::borrow::Cow;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;
use std::ptr;

use beamc_term::external::{self, Decoder, Encoding};
use beamc_term::{Heap, Term, iolist};

use crate::c::{Elements, Out, Unused};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::resource::PADDING;

/// The start of `ErlNifBinary`: the four words that it has in every version of the API.
#[repr(C)]
pub struct Binary {
    size: usize,
    data: *mut u8,
    /// The memory of a vector that the library may write to, or null if a term owns the bytes.
    allocation: *mut u8,
    capacity: usize,
}

impl Binary {
    fn borrowing(bytes: &[u8]) -> Binary {
        let data = bytes.as_ptr().cast_mut();
        Binary { size: bytes.len(), data, allocation: ptr::null_mut(), capacity: 0 }
    }

    /// The library is to fill what lies between the vector's length and `size`.
    fn owning(mut bytes: Vec<u8>, size: usize) -> Result<Binary, Vec<u8>> {
        bytes.truncate(size);
        let capacity = size.saturating_add(PADDING);
        if bytes.try_reserve_exact(capacity - bytes.len()).is_err() {
            return Err(bytes);
        }
        bytes.shrink_to(capacity);
        Ok(Binary::of_vector(bytes, size))
    }

    fn of_vector(bytes: Vec<u8>, size: usize) -> Binary {
        let mut bytes = ManuallyDrop::new(bytes);
        let data = bytes.as_mut_ptr();
        Binary { size, data, allocation: data, capacity: bytes.capacity() }
    }

    fn bytes(&self) -> &[u8] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: the library keeps `data` and `size` true.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }

    /// The vector, if there is one, with the bytes that the library has declared by `data` and `size`.
    fn take(&mut self) -> Option<Vec<u8>> {
        let allocation = std::mem::replace(&mut self.allocation, ptr::null_mut());
        // SAFETY: `of_vector` took these parts from a vector, and the library has filled its bytes.
        (!allocation.is_null()).then(|| unsafe {
            let size = self.size.min(self.capacity - PADDING);
            if self.data != allocation && size > 0 {
                allocation.copy_from(self.data, size);
            }
            Vec::from_raw_parts(allocation, size, self.capacity)
        })
    }

    /// Bytes that were allocated stay in place, and the library may go on reading them.
    pub fn give_to<'h>(&mut self, heap: &'h Heap) -> Term<'h> {
        match self.take() {
            Some(bytes) => {
                self.data = bytes.as_ptr().cast_mut();
                heap.binary_in_place(bytes)
            }
            None => heap.binary(self.bytes()),
        }
    }
}

/// Bytes that were gathered or shifted are kept as long as the environment's terms.
fn inspect(env: Option<&Env<'_>>, bytes: Cow<'_, [u8]>) -> Option<Binary> {
    let binary = Binary::borrowing(&bytes);
    if let Cow::Owned(bytes) = bytes {
        env?.keep(Box::new(bytes));
    }
    Some(binary)
}

#[unsafe(no_mangle)]
extern "C" fn enif_inspect_binary(
    env: Option<&Env<'_>>,
    term: NifTerm<'_>,
    out: Out<'_, Binary>,
) -> c_int {
    out.give(term.term().as_binary().and_then(|bytes| inspect(env, bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_inspect_iolist_as_binary(
    env: Option<&Env<'_>>,
    term: NifTerm<'_>,
    out: Out<'_, Binary>,
) -> c_int {
    out.give(iolist::bytes(term.term()).and_then(|bytes| inspect(env, bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_alloc_binary(size: usize, out: Out<'_, Binary>) -> c_int {
    out.give(Binary::owning(Vec::new(), size).ok())
}

#[unsafe(no_mangle)]
extern "C" fn enif_realloc_binary(binary: &mut Binary, size: usize) -> c_int {
    let old_size = binary.size;
    // A library may have written beyond a size that it has lowered.
    if !binary.allocation.is_null() && binary.data == binary.allocation {
        binary.size = binary.capacity;
    }
    let owned = binary.take();
    let was_owned = owned.is_some();
    let bytes = owned.unwrap_or_else(|| binary.bytes()[..size.min(old_size)].to_vec());
    match Binary::owning(bytes, size) {
        Ok(resized) => *binary = resized,
        Err(bytes) => {
            if was_owned {
                *binary = Binary::of_vector(bytes, old_size);
            }
            return 0;
        }
    }
    1
}

#[unsafe(no_mangle)]
extern "C" fn enif_release_binary(binary: &mut Binary) {
    binary.data = if binary.allocation.is_null() { binary.data } else { binary.allocation };
    binary.take();
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_binary<'e>(env: &Env<'e>, binary: &mut Binary) -> NifTerm<'e> {
    binary.give_to(env.heap()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_new_binary<'e>(
    env: &Env<'e>,
    size: usize,
    out: Out<'_, NifTerm<'e>>,
) -> *mut u8 {
    // A size that has no count of bits fails as any other that there is no memory for.
    let (term, data) = env.heap().uninitialized_bits(size.saturating_mul(8));
    out.set(term.into());
    data
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_sub_binary<'e>(
    env: &Env<'e>,
    binary: NifTerm<'e>,
    position: usize,
    size: usize,
) -> NifTerm<'e> {
    let part = binary.term().as_bits().and_then(|bits| bits.byte_part(position, size));
    part.map_or_else(|| env.badarg(), |part| env.make(part))
}

#[unsafe(no_mangle)]
extern "C" fn enif_term_to_binary(_: Unused, term: NifTerm<'_>, out: Out<'_, Binary>) -> c_int {
    let encoded = external::encode(term.term(), Encoding::default());
    out.give(encoded.and_then(|rope| Binary::owning(rope.to_vec(), rope.len()).ok()))
}

/// The number of bytes read, or 0.
#[unsafe(no_mangle)]
extern "C" fn enif_binary_to_term<'e>(
    env: &Env<'e>,
    data: Elements<'_, u8>,
    size: usize,
    out: Out<'_, NifTerm<'e>>,
    options: c_uint,
) -> usize {
    const SAFE: c_uint = 0x2000_0000;
    let mut decoder = Decoder::new(env.heap(), external::installed_funs());
    decoder.safe = options == SAFE;
    let decoded = matches!(options, 0 | SAFE).then(|| decoder.decode(data.take(size))).flatten();
    out.give(decoded.map(|(term, _)| env.handle(term)));
    decoded.map_or(0, |(_, used)| used)
}
