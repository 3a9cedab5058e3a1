//! Making keys and curves from parameters, reading them back, and key encapsulation.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ops::Deref;
use std::ptr;

use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::bn::BigNum;
use openssl::ec::EcGroup;
use openssl::error::ErrorStack;
use openssl::pkey::{PKey, PKeyRef, Private};
use openssl::pkey_ctx::PkeyCtx;
use openssl_sys as ffi;

use super::parameters::{List, Parameter};
use super::{Result, check, non_null};

unsafe extern "C" {
    fn EC_GROUP_new_from_params(
        parameters: *const ffi::OSSL_PARAM,
        library: *mut ffi::OSSL_LIB_CTX,
        properties: *const c_char,
    ) -> *mut ffi::EC_GROUP;
    fn OBJ_sn2nid(short_name: *const c_char) -> c_int;
}

/// Any key. OpenSSL refuses an operation that needs a part which the key lacks.
pub struct Key(PKey<Private>);

impl Deref for Key {
    type Target = PKeyRef<Private>;

    fn deref(&self) -> &PKeyRef<Private> {
        &self.0
    }
}

fn context_for(algorithm: &str) -> Result<PkeyCtx<()>> {
    let name = CString::new(algorithm).map_err(|_| ErrorStack::get())?;
    // SAFETY: the name is a C string, and a new context is ours.
    unsafe {
        let context = ffi::EVP_PKEY_CTX_new_from_name(ptr::null_mut(), name.as_ptr(), ptr::null());
        Ok(PkeyCtx::from_ptr(non_null(context)?))
    }
}

impl Key {
    /// The key that has these parts.
    pub fn import(algorithm: &str, parts: &[Parameter<'_>]) -> Result<Key> {
        let (context, parts) = (context_for(algorithm)?, List::new(parts)?);
        let mut key = ptr::null_mut();
        // SAFETY: the context and the list are live, and a new key is ours.
        unsafe {
            check(ffi::EVP_PKEY_fromdata_init(context.as_ptr()))?;
            let wanted = ffi::EVP_PKEY_KEYPAIR;
            check(ffi::EVP_PKEY_fromdata(context.as_ptr(), &mut key, wanted, parts.as_ptr()))?;
            Ok(Key(PKey::from_ptr(key)))
        }
    }

    pub fn generate(algorithm: &str, settings: &[Parameter<'_>]) -> Result<Key> {
        Key::generate_in(context_for(algorithm)?, settings)
    }

    /// A new key in the same group.
    pub fn generate_alike(&self, settings: &[Parameter<'_>]) -> Result<Key> {
        Key::generate_in(PkeyCtx::new(self)?, settings)
    }

    fn generate_in<T>(mut context: PkeyCtx<T>, settings: &[Parameter<'_>]) -> Result<Key> {
        context.keygen_init()?;
        if !settings.is_empty() {
            let settings = List::new(settings)?;
            // SAFETY: the context and the list are live.
            check(unsafe { ffi::EVP_PKEY_CTX_set_params(context.as_ptr(), settings.as_ptr()) })?;
        }
        context.keygen().map(Key)
    }

    pub fn number(&self, part: &CStr) -> Result<BigNum> {
        let mut number = ptr::null_mut();
        // SAFETY: the key is live, and a new number is ours.
        unsafe {
            check(ffi::EVP_PKEY_get_bn_param(self.as_ptr(), part.as_ptr(), &mut number))?;
            Ok(BigNum::from_ptr(number))
        }
    }

    pub fn bytes(&self, part: &CStr) -> Result<Vec<u8>> {
        let [bytes] = measured(|[(start, length)]| {
            // SAFETY: there is room for `length` bytes at `start`.
            unsafe {
                let (key, part) = (self.as_ptr(), part.as_ptr());
                ffi::EVP_PKEY_get_octet_string_param(key, part, start, *length, length)
            }
        })?;
        Ok(bytes)
    }
}

/// Calls `write` with null buffers to learn their lengths, and then with room for that many bytes.
fn measured<const N: usize>(
    mut write: impl FnMut([(*mut u8, &mut usize); N]) -> c_int,
) -> Result<[Vec<u8>; N]> {
    let mut lengths = [0; N];
    check(write(lengths.each_mut().map(|length| (ptr::null_mut(), length))))?;
    let mut buffers = lengths.map(|length| (vec![0; length], length));
    check(write(buffers.each_mut().map(|(bytes, length)| (bytes.as_mut_ptr(), length))))?;
    Ok(buffers.map(|(mut bytes, length)| {
        bytes.truncate(length);
        bytes
    }))
}

/// A new secret wrapped for the owner of `key`, and the secret itself.
pub fn encapsulate(key: &Key) -> Result<[Vec<u8>; 2]> {
    let context = PkeyCtx::new(key)?;
    // SAFETY: the context is live.
    check(unsafe { ffi::EVP_PKEY_encapsulate_init(context.as_ptr(), ptr::null()) })?;
    measured(|[wrapped, secret]| {
        // SAFETY: each buffer comes with its length.
        unsafe {
            ffi::EVP_PKEY_encapsulate(context.as_ptr(), wrapped.0, wrapped.1, secret.0, secret.1)
        }
    })
}

pub fn decapsulate(key: &Key, wrapped: &[u8]) -> Result<Vec<u8>> {
    let context = PkeyCtx::new(key)?;
    // SAFETY: the context is live.
    check(unsafe { ffi::EVP_PKEY_decapsulate_init(context.as_ptr(), ptr::null()) })?;
    let [secret] = measured(|[(start, length)]| {
        let context = context.as_ptr();
        // SAFETY: each buffer comes with its length.
        unsafe {
            ffi::EVP_PKEY_decapsulate(context, start, length, wrapped.as_ptr(), wrapped.len())
        }
    })?;
    Ok(secret)
}

pub fn is_curve_name(name: &str) -> bool {
    // SAFETY: the name is a C string.
    CString::new(name).is_ok_and(|name| unsafe { OBJ_sn2nid(name.as_ptr()) } != ffi::NID_undef)
}

pub fn curve(parameters: &[Parameter<'_>]) -> Result<EcGroup> {
    let parameters = List::new(parameters)?;
    // SAFETY: the list is live, and a new group is ours.
    unsafe {
        let group = EC_GROUP_new_from_params(parameters.as_ptr(), ptr::null_mut(), ptr::null());
        Ok(EcGroup::from_ptr(non_null(group)?))
    }
}
