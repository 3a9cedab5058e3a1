//! Safe forms of the libcrypto functions that the `openssl` crate does not wrap.
#![allow(unsafe_code)]

mod keys;
mod mac;
mod parameters;

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::cipher::CipherRef;
use openssl::cipher_ctx::CipherCtx;
use openssl::error::ErrorStack;
use openssl::md_ctx::MdCtx;
use openssl::provider::Provider;
use openssl_sys as ffi;

pub use keys::{Key, curve, decapsulate, encapsulate, is_curve_name};
pub use mac::Mac;
pub use parameters::{Parameter, Value};

type Result<T> = std::result::Result<T, ErrorStack>;

unsafe extern "C" {
    fn EVP_CIPHER_get_type(cipher: *const ffi::EVP_CIPHER) -> c_int;
}

/// The `openssl` crate calls this of libssl, which is not linked. libcrypto initialises itself.
#[unsafe(no_mangle)]
extern "C" fn OPENSSL_init_ssl(_options: u64, _settings: *const c_void) -> c_int {
    1
}

/// Adds the older algorithms, such as DES, RC4 and MD4, to the default ones. Both are linked in.
pub fn start() -> Result<()> {
    static LEGACY: LazyLock<Result<Provider>> =
        LazyLock::new(|| Provider::try_load(None, "legacy", true));
    LEGACY.as_ref().map(drop).map_err(Clone::clone)
}

fn check(status: c_int) -> Result<()> {
    if status > 0 { Ok(()) } else { Err(ErrorStack::get()) }
}

fn non_null<T>(pointer: *mut T) -> Result<*mut T> {
    check((!pointer.is_null()).into()).map(|()| pointer)
}

pub fn copy_digest(original: &MdCtx) -> Result<MdCtx> {
    let copy = MdCtx::new()?;
    // SAFETY: both contexts are live, and the original is only read.
    check(unsafe { ffi::EVP_MD_CTX_copy_ex(copy.as_ptr(), original.as_ptr()) })?;
    Ok(copy)
}

/// The number of the cipher's ASN.1 identifier, if it has one.
pub fn cipher_type(cipher: &CipherRef) -> Option<i32> {
    // SAFETY: the cipher is live.
    Some(unsafe { EVP_CIPHER_get_type(cipher.as_ptr()) }).filter(|&nid| nid != ffi::NID_undef)
}

/// RC2 otherwise cuts the strength of a key to 128 bits.
pub fn use_whole_rc2_key(context: &mut CipherCtx) -> Result<()> {
    const SET_RC2_KEY_BITS: c_int = 3;
    let bits = c_int::try_from(context.key_length() as u64 * 8).unwrap_or(c_int::MAX);
    // SAFETY: the context is live, and this command takes no pointer.
    check(unsafe {
        ffi::EVP_CIPHER_CTX_ctrl(context.as_ptr(), SET_RC2_KEY_BITS, bits, ptr::null_mut())
    })
}

pub fn add_to_random_state(seed: &[u8]) {
    let length = c_int::try_from(seed.len()).unwrap_or(c_int::MAX);
    // SAFETY: no more than the slice is read.
    unsafe { ffi::RAND_add(seed.as_ptr().cast(), length, length.into()) };
}
