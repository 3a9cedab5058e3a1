//! Message authentication codes.

use std::sync::Arc;

use beamc_term::Term;
use beamc_vm::Cx;
use parking_lot::Mutex;

use crate::algorithms::{Cipher, Digest};
use crate::failure::{Failure, OrFailure, Result, described_natives};
use crate::library::{Mac, Value};
use crate::{BYTES_PER_REDUCTION, bytes_of, filled_binary, name_of};

described_natives! {
    "mac.c" {
        "mac_nif"/4 => at_once(name, inner, key, data),
        "mac_init_nif"/3 => start(name, inner, key),
        "mac_update_nif"/2 => update(state, data),
        "mac_final_nif"/1 => finish(state),
    }
}

const POLY1305_KEY_BYTES: usize = 32;

/// `inner` names the digest or cipher that the code is built on. `refusal` is the text for a key
/// or an algorithm that OpenSSL turns down.
fn open(name: Term<'_>, inner: Term<'_>, key: Term<'_>, refusal: &'static str) -> Result<Mac> {
    let key = bytes_of(key).or_bad(2, "Bad key")?;
    let mac = match name_of(name) {
        "hmac" => {
            let digest = Digest::named(inner).or_bad(1, "Bad digest algorithm for HMAC")?;
            Mac::new(c"HMAC", &key, &[(c"digest", Value::Text(digest.openssl_name))])
        }
        "cmac" => {
            let cipher = Cipher::named(inner).or_bad(1, "Unknown cipher")?;
            cipher.takes(&key).or_bad(2, "Bad key size")?;
            Mac::new(c"CMAC", &key, &[(c"cipher", Value::Text(cipher.openssl_name))])
        }
        "poly1305" => {
            (key.len() == POLY1305_KEY_BYTES).or_bad(2, "Bad key length")?;
            Mac::new(c"POLY1305", &key, &[])
        }
        _ => return Err(Failure::badarg(0, "Unknown mac algorithm")),
    };
    mac.or_error(refusal)
}

fn add(cx: &Cx<'_>, mac: &mut Mac, bytes: &[u8]) -> Result<()> {
    cx.charge(bytes.len() / BYTES_PER_REDUCTION);
    mac.update(bytes).or_error("mac update")
}

fn code<'p>(cx: &Cx<'p>, mac: &mut Mac) -> Result<Term<'p>> {
    filled_binary(cx, mac.size(), |out| mac.finish(out)).or_error("Signing")
}

fn at_once<'p>(
    cx: &Cx<'p>,
    name: Term<'p>,
    inner: Term<'p>,
    key: Term<'p>,
    data: Term<'p>,
) -> Result<Term<'p>> {
    let data = bytes_of(data).or_bad(3, "Bad text")?;
    let mut mac = open(name, inner, key, "Couldn't get mac")?;
    add(cx, &mut mac, &data)?;
    code(cx, &mut mac)
}

fn start<'p>(cx: &Cx<'p>, name: Term<'p>, inner: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    let mac = open(name, inner, key, "Can't initialize EVP_MAC_CTX")?;
    Ok(cx.heap().resource(Arc::new(Mutex::new(mac))))
}

fn mac_of(state: Term<'_>) -> Result<&Mutex<Mac>> {
    state.as_resource().or_bad(0, "Bad ref")
}

fn update<'p>(cx: &Cx<'p>, state: Term<'p>, data: Term<'p>) -> Result<Term<'p>> {
    let data = bytes_of(data).or_bad(1, "Bad text")?;
    add(cx, &mut mac_of(state)?.lock(), &data)?;
    Ok(state)
}

fn finish<'p>(cx: &Cx<'p>, state: Term<'p>) -> Result<Term<'p>> {
    code(cx, &mut mac_of(state)?.lock())
}
