//! The C types that cross the API in both directions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A parameter that is not read. Libraries often pass null for an environment that BEAM ignores.
pub type Unused = *const c_void;

/// Where a result goes. It may be null.
#[repr(transparent)]
pub struct Out<'a, T>(Option<&'a mut MaybeUninit<T>>);

impl<T> Out<'_, T> {
    #[inline]
    pub fn set(self, value: T) {
        if let Some(place) = self.0 {
            place.write(value);
        }
    }

    /// Stores the value if there is one, and says as C does whether there was.
    #[inline]
    pub fn give(self, value: Option<impl Into<T>>) -> c_int {
        value.map(|value| self.set(value.into())).is_some().into()
    }
}

/// The start of an array whose length is another parameter. It may be null if that is 0.
#[repr(transparent)]
pub struct Elements<'a, T>(*const T, PhantomData<&'a [T]>);

impl<'a, T> Elements<'a, T> {
    #[inline]
    pub fn take(self, length: usize) -> &'a [T] {
        if length == 0 {
            return &[];
        }
        // SAFETY: only libraries make these, and pass the true length along.
        unsafe { std::slice::from_raw_parts(self.0, length) }
    }
}

/// Room for text, whose size is another parameter.
#[repr(transparent)]
pub struct Buffer(*mut u8);

impl Buffer {
    /// Writes `text` and a NUL, if both fit in `size` bytes. Returns how many bytes that took.
    pub fn fill(&self, size: usize, text: &[u8]) -> Option<usize> {
        (text.len() < size).then(|| {
            // SAFETY: only libraries make these, and pass the true size along.
            unsafe {
                self.0.copy_from_nonoverlapping(text.as_ptr(), text.len());
                self.0.add(text.len()).write(0);
            }
            text.len() + 1
        })
    }
}

/// A string that ends in NUL. Null reads as empty.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn c_str(self) -> &'a CStr {
        // SAFETY: only libraries make these.
        if self.0.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0) } }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.c_str().to_bytes()
    }

    pub fn latin1(self) -> String {
        self.bytes().iter().copied().map(char::from).collect()
    }
}
