//! The lists of named values that describe keys and algorithms to OpenSSL.

use std::ffi::CStr;

use foreign_types::ForeignTypeRef;
use openssl::bn::BigNumRef;
use openssl_sys as ffi;

use super::{Result, check, non_null};

pub type Parameter<'a> = (&'static CStr, Value<'a>);

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(&'a BigNumRef),
    Bytes(&'a [u8]),
    /// Not empty, which OpenSSL would take to mean that a zero byte ends it.
    Text(&'static str),
}

/// OpenSSL's own copy of some parameters.
pub(super) struct List(*mut ffi::OSSL_PARAM);

impl List {
    pub fn new(parameters: &[Parameter<'_>]) -> Result<List> {
        // SAFETY: the builder keeps pointers to the names and values, which outlive it.
        unsafe {
            let builder = non_null(ffi::OSSL_PARAM_BLD_new())?;
            let pushed = parameters.iter().try_for_each(|&(name, value)| {
                let name = name.as_ptr();
                check(match value {
                    Value::Number(n) => ffi::OSSL_PARAM_BLD_push_BN(builder, name, n.as_ptr()),
                    Value::Bytes(bytes) => {
                        let start = bytes.as_ptr().cast();
                        ffi::OSSL_PARAM_BLD_push_octet_string(builder, name, start, bytes.len())
                    }
                    Value::Text(text) => {
                        assert!(!text.is_empty());
                        let start = text.as_ptr().cast();
                        ffi::OSSL_PARAM_BLD_push_utf8_string(builder, name, start, text.len())
                    }
                })
            });
            let list = pushed.and_then(|()| non_null(ffi::OSSL_PARAM_BLD_to_param(builder)));
            ffi::OSSL_PARAM_BLD_free(builder);
            list.map(List)
        }
    }

    pub fn as_ptr(&self) -> *mut ffi::OSSL_PARAM {
        self.0
    }
}

impl Drop for List {
    fn drop(&mut self) {
        // SAFETY: the list is ours.
        unsafe { ffi::OSSL_PARAM_free(self.0) }
    }
}
