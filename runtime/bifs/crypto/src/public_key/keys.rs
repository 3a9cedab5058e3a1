//! The keys that sign, verify and encrypt, from the terms that crypto.erl passes.

use std::ffi::CStr;

use beamc_term::Term;
use openssl::bn::BigNum;
use openssl::error::ErrorStack;

use super::POST_QUANTUM_SIGNATURES;
use super::curve::Curve;
use crate::failure::{Failure, OrFailure, Result};
use crate::library::{Key, Value};
use crate::numbers::{number_of, numbers_of};
use crate::{binary_of, name_of};

/// A public key has the first two. A private key has the first three, or all.
pub const RSA_PARTS: [&CStr; 8] = [
    c"e",
    c"n",
    c"d",
    c"rsa-factor1",
    c"rsa-factor2",
    c"rsa-exponent1",
    c"rsa-exponent2",
    c"rsa-coefficient1",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Public,
    Private,
}

impl Side {
    /// OpenSSL's name for the part of a key that is on this side.
    pub fn part(self) -> &'static CStr {
        match self {
            Side::Public => c"pub",
            Side::Private => c"priv",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Rsa,
    Dss,
    Ecdsa,
    Eddsa,
    PostQuantum(&'static str),
}

impl Scheme {
    pub fn named(name: Term<'_>) -> Option<Scheme> {
        match name_of(name) {
            "rsa" => Some(Scheme::Rsa),
            "dss" => Some(Scheme::Dss),
            "ecdsa" => Some(Scheme::Ecdsa),
            "eddsa" => Some(Scheme::Eddsa),
            name => POST_QUANTUM_SIGNATURES.contains(&name).then_some(Scheme::PostQuantum(name)),
        }
    }

    /// Reads `key`, which is the native's argument number `at`.
    pub fn key(self, side: Side, key: Term<'_>, at: u8) -> Result<Key> {
        if key.as_map().is_some() {
            return Err(Failure::notsup(Some(at), "No engine support"));
        }
        let (label, key) = match self {
            Scheme::Rsa => ("RSA", rsa_key(side, key)),
            Scheme::Dss => ("DSA", dss_key(side, key)),
            Scheme::Ecdsa => ("ECDSA", ecdsa_key(side, key)),
            Scheme::Eddsa => ("EDDSA", eddsa_key(side, key)),
            Scheme::PostQuantum(name) => return post_quantum_key(name, side, key, at),
        };
        let side = if side == Side::Public { "public" } else { "private" };
        key.ok_or_else(|| Failure::badarg(at, format!("Couldn't get {label} {side} key")))
    }
}

pub fn key_of_numbers<'a>(
    algorithm: &str,
    parts: impl IntoIterator<Item = (&'static CStr, &'a BigNum)>,
) -> std::result::Result<Key, ErrorStack> {
    let parts = parts.into_iter().map(|(name, number)| (name, Value::Number(number)));
    Key::import(algorithm, &Vec::from_iter(parts))
}

/// For the algorithms whose keys are plain bytes, OpenSSL's name is Erlang's with hyphens.
pub fn openssl_name(algorithm: &str) -> String {
    algorithm.replace('_', "-")
}

pub fn key_of_bytes(algorithm: &str, part: &'static CStr, binary: Term<'_>) -> Option<Key> {
    Key::import(&openssl_name(algorithm), &[(part, Value::Bytes(&binary_of(binary)?))]).ok()
}

fn rsa_key(side: Side, key: Term<'_>) -> Option<Key> {
    let numbers = numbers_of(key)?;
    matches!((side, numbers.len()), (Side::Public, 2) | (Side::Private, 3 | 8)).then_some(())?;
    key_of_numbers("RSA", RSA_PARTS.into_iter().zip(&numbers)).ok()
}

fn dss_key(side: Side, key: Term<'_>) -> Option<Key> {
    let names = [c"p", c"q", c"g", side.part()];
    let numbers = numbers_of(key).filter(|numbers| numbers.len() == names.len())?;
    key_of_numbers("DSA", names.into_iter().zip(&numbers)).ok()
}

fn ecdsa_key(side: Side, key: Term<'_>) -> Option<Key> {
    let [curve, key] = key.as_array()?;
    let curve = Curve::read(curve).ok()?;
    match side {
        Side::Public => curve.public_key(&binary_of(key)?).ok(),
        Side::Private => curve.private_key(&number_of(key)?).ok(),
    }
}

fn eddsa_key(side: Side, key: Term<'_>) -> Option<Key> {
    let [key, curve] = key.to_vec()?.try_into().ok()?;
    let curve = Some(name_of(curve)).filter(|&curve| matches!(curve, "ed25519" | "ed448"))?;
    key_of_bytes(curve, side.part(), key)
}

/// A private key may be `{seed, Bytes}` or `{expandedkey, Bytes}`.
fn post_quantum_key(algorithm: &str, side: Side, key: Term<'_>, at: u8) -> Result<Key> {
    let (part, key) = match key.as_array().filter(|_| side == Side::Private) {
        None => (side.part(), key),
        Some([tag, key]) if name_of(tag) == "expandedkey" => (side.part(), key),
        Some([tag, seed]) if name_of(tag) == "seed" => {
            algorithm.starts_with("mldsa").or_bad(at, "Seed key not allowed")?;
            (c"seed", seed)
        }
        Some(_) => return Err(Failure::badarg(at, "Invalid key tuple format")),
    };
    opaque_key(algorithm, part, key)
}

/// As [`key_of_bytes`], with the failures of the post-quantum algorithms.
pub fn opaque_key(algorithm: &str, part: &'static CStr, key: Term<'_>) -> Result<Key> {
    key.is_binary().or_error_in(1, "Invalid public key")?;
    key_of_bytes(algorithm, part, key).or_error("Can't create PKEY fromdata")
}
