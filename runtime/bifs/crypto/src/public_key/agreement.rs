//! Secrets that two parties share: Diffie-Hellman in its three forms, and key encapsulation.

use beamc_term::Term;
use beamc_vm::Cx;
use openssl::bn::BigNum;
use openssl::derive::Deriver;

use super::curve::Curve;
use super::keys::{key_of_bytes, key_of_numbers, opaque_key};
use crate::failure::{OrFailure, Result, described_natives};
use crate::library::{self, Key};
use crate::numbers::number_of;
use crate::{binary_of, name_of};

described_natives! {
    "dh.c" {
        "dh_compute_key_nif"/3 => in_finite_field(public, private, group),
    }
    "ecdh.c" {
        "ecdh_compute_key_nif"/3 => on_curve(public, curve, private),
    }
    "evp.c" {
        "evp_compute_key_nif"/3 => on_montgomery_curve(curve, public, private),
        "encapsulate_key_nif"/2 => encapsulate(algorithm, public),
        "decapsulate_key_nif"/3 => decapsulate(algorithm, private, wrapped),
    }
}

const BAD_PEER: &str = "Bad peer public key; binary expected";

/// `[Prime, Generator]`, which is the native's argument number `at`.
pub fn group_of(group: Term<'_>, at: u8) -> Result<(BigNum, BigNum)> {
    let mut items = group.items();
    let prime = items.next().and_then(number_of).or_bad(at, "Bad value of 'p'")?;
    let generator = items.next().and_then(number_of).or_bad(at, "Bad value of 'g'")?;
    items.rest().is_nil().or_bad(at, "Not a two-element list")?;
    Ok((prime, generator))
}

fn shared_secret<'p>(cx: &Cx<'p>, own: &Key, peer: &Key, check_peer: bool) -> Result<Term<'p>> {
    cx.spend_slice();
    let mut deriver = Deriver::new(own)?;
    deriver.set_peer_ex(peer, check_peer).or_error("Can't derive secret or set peer")?;
    Ok(cx.heap().binary(&deriver.derive_to_vec().or_error("Can't EVP_PKEY_derive")?))
}

fn in_finite_field<'p>(
    cx: &Cx<'p>,
    public: Term<'p>,
    private: Term<'p>,
    group: Term<'p>,
) -> Result<Term<'p>> {
    let public = number_of(public).or_bad(0, BAD_PEER)?;
    let (prime, generator) = group_of(group, 2)?;
    let private = number_of(private).or_bad(0, BAD_PEER)?;
    let key = |part| key_of_numbers("DH", [(c"p", &prime), (c"g", &generator), part]);
    shared_secret(cx, &key((c"priv", &private))?, &key((c"pub", &public))?, true)
}

fn on_curve<'p>(
    cx: &Cx<'p>,
    public: Term<'p>,
    curve: Term<'p>,
    private: Term<'p>,
) -> Result<Term<'p>> {
    let public = binary_of(public).or_bad(0, BAD_PEER)?;
    let curve = Curve::read(curve)?;
    // This refuses a point that is not on the curve. As on the stock VM, its order is not checked.
    let peer = curve.public_key(&public).or_error("Can't do fromdata")?;
    let own = curve.private_key(&number_of(private).or_bad(0, BAD_PEER)?);
    shared_secret(cx, &own.or_error("Can't do fromdata")?, &peer, false)
}

fn on_montgomery_curve<'p>(
    cx: &Cx<'p>,
    curve: Term<'p>,
    public: Term<'p>,
    private: Term<'p>,
) -> Result<Term<'p>> {
    let curve = name_of(curve);
    matches!(curve, "x25519" | "x448").or_bad(0, "Bad curve")?;
    private.is_binary().or_bad(2, "Binary expected")?;
    let own = key_of_bytes(curve, c"priv", private).or_bad(2, "Not a valid raw private key")?;
    public.is_binary().or_bad(1, "Binary expected")?;
    let peer = key_of_bytes(curve, c"pub", public).or_bad(1, "Not a raw public peer key")?;
    shared_secret(cx, &own, &peer, true)
}

fn encapsulate<'p>(cx: &Cx<'p>, algorithm: Term<'p>, public: Term<'p>) -> Result<Term<'p>> {
    let key = opaque_key(name_of(algorithm), c"pub", public)?;
    let [wrapped, secret] = library::encapsulate(&key).or_error("Can't encapsulate")?;
    cx.spend_slice();
    Ok(cx.heap().make((cx.heap().binary(&secret), cx.heap().binary(&wrapped))))
}

fn decapsulate<'p>(
    cx: &Cx<'p>,
    algorithm: Term<'p>,
    private: Term<'p>,
    wrapped: Term<'p>,
) -> Result<Term<'p>> {
    let wrapped = binary_of(wrapped).or_error_in(2, "Invalid encapsulated secret")?;
    let key = opaque_key(name_of(algorithm), c"priv", private)?;
    cx.spend_slice();
    Ok(cx.heap().binary(&library::decapsulate(&key, &wrapped).or_error("Can't decapsulate")?))
}
