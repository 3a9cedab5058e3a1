//! `EVP_MAC`.

use std::ffi::CStr;
use std::ptr;

use openssl_sys as ffi;

use super::parameters::{List, Parameter};
use super::{Result, check, non_null};

pub struct Mac {
    context: *mut ffi::EVP_MAC_CTX,
    /// Finishing wipes the state of Poly1305, with the addresses of the code that it would call.
    finishes_once: bool,
    is_wiped: bool,
}

// SAFETY: a context is tied to no thread.
unsafe impl Send for Mac {}

impl Mac {
    pub fn new(algorithm: &CStr, key: &[u8], parameters: &[Parameter<'_>]) -> Result<Mac> {
        super::start()?;
        let (parameters, finishes_once) = (List::new(parameters)?, algorithm == c"POLY1305");
        // SAFETY: the context takes its own reference to the algorithm, and copies the key.
        unsafe {
            let algorithm =
                non_null(ffi::EVP_MAC_fetch(ptr::null_mut(), algorithm.as_ptr(), ptr::null()))?;
            let context = ffi::EVP_MAC_CTX_new(algorithm);
            ffi::EVP_MAC_free(algorithm);
            let mac = Mac { context: non_null(context)?, finishes_once, is_wiped: false };
            check(ffi::EVP_MAC_init(mac.context, key.as_ptr(), key.len(), parameters.as_ptr()))?;
            Ok(mac)
        }
    }

    pub fn size(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { ffi::EVP_MAC_CTX_get_mac_size(self.context) }
    }

    pub fn update(&mut self, bytes: &[u8]) -> Result<()> {
        check((!self.is_wiped).into())?;
        // SAFETY: the state is whole, and no more than the slice is read.
        check(unsafe { ffi::EVP_MAC_update(self.context, bytes.as_ptr(), bytes.len()) })
    }

    /// Fails if `code` is shorter than [`Mac::size`].
    pub fn finish(&mut self, code: &mut [u8]) -> Result<()> {
        check((!self.is_wiped).into())?;
        self.is_wiped = self.finishes_once;
        // SAFETY: the state is whole, and no more than the slice is written.
        check(unsafe { ffi::EVP_MAC_final(self.context, code.as_mut_ptr(), &mut 0, code.len()) })
    }
}

impl Drop for Mac {
    fn drop(&mut self) {
        // SAFETY: the context is ours.
        unsafe { ffi::EVP_MAC_CTX_free(self.context) }
    }
}
