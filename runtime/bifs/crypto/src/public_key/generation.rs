//! New pairs of keys, and the public keys that go with given private ones.

use std::ffi::CStr;

use beamc_term::{Term, atom};
use beamc_vm::{Cx, OrBadarg};
use openssl::bn::{BigNum, BigNumContext};
use openssl::ec::{EcPoint, PointConversionForm};

use super::agreement::group_of;
use super::curve::Curve;
use super::keys::{RSA_PARTS, Scheme, Side, key_of_bytes, key_of_numbers, openssl_name};
use super::{KEMS, POST_QUANTUM_SIGNATURES};
use crate::failure::{Failure, OrFailure, Result, described_natives};
use crate::library::{self, Key, Value};
use crate::name_of;
use crate::numbers::{Modulus, number_of, number_to_binary};

described_natives! {
    "rsa.c" {
        "rsa_generate_key_nif"/2 => rsa(bits, exponent),
    }
    "dh.c" {
        "dh_generate_key_nif"/4 => in_finite_field(private, group, header_bytes, private_bits),
    }
    "ec.c" {
        "ec_generate_key_nif"/2 => on_curve(curve, private),
    }
    "evp.c" {
        "evp_generate_key_nif"/2 => of_bytes(algorithm, private),
    }
    "pkey.c" {
        "privkey_to_pubkey_nif"/2 => public_part(scheme, key),
    }
}

const MIN_RSA_BITS: u32 = 256;

/// The public key, then the private key.
type Pair<'p> = (Term<'p>, Term<'p>);

fn numbers_in<'p>(cx: &Cx<'p>, key: &Key, parts: &[&CStr]) -> Result<Vec<Term<'p>>> {
    parts.iter().map(|part| Ok(number_to_binary(cx, &*key.number(part)?))).collect()
}

fn rsa<'p>(cx: &Cx<'p>, bits: Term<'p>, exponent: Term<'p>) -> Result<Vec<Term<'p>>> {
    let bits: u32 = bits.as_int().or_bad(0, "Can't get unsigned int")?;
    (bits >= MIN_RSA_BITS).or_bad(0, "Can't be < 256")?;
    let exponent = number_of(exponent).or_bad(1, "Can't get binary public exponent")?;
    let bits = BigNum::from_u32(bits)?;
    let settings = [(c"bits", Value::Number(&bits)), (c"e", Value::Number(&exponent))];
    cx.spend_slice();
    let key = Key::generate("RSA", &settings).or_error("Can't generate RSA key-pair")?;
    numbers_in(cx, &key, &RSA_PARTS)
}

/// `private_bits` of 0 leaves the length to OpenSSL. crypto.erl never asks for a header.
fn in_finite_field<'p>(
    cx: &Cx<'p>,
    private: Term<'p>,
    group: Term<'p>,
    _header_bytes: Term<'p>,
    private_bits: Term<'p>,
) -> Result<Pair<'p>> {
    const FAILED: &str = "Can't generate DH key pair";
    let given = (private != atom!("undefined")).then(|| number_of(private).or_bad(0, "PrivKeyIn"));
    let given = given.transpose()?;
    let (prime, generator) = group_of(group, 1)?;
    let bits: u64 = private_bits.as_int().or_bad(3, "Bad value of length element")?;
    cx.spend_slice();
    let (public, private) = if let Some(mut private) = given {
        let mut field = Modulus::new(cx, &prime).or_error(FAILED)?;
        (field.secret_power(&generator, &mut private).or_error(FAILED)?, private)
    } else {
        let most_bits = (prime.num_bits() as u32).saturating_sub(1);
        let length = BigNum::from_u32(bits.min(most_bits.into()) as u32)?;
        let settings = (bits > 0).then_some((c"priv_len", Value::Number(&length)));
        let group = key_of_numbers("DH", [(c"p", &prime), (c"g", &generator)])?;
        let key = group.generate_alike(settings.as_slice()).or_error(FAILED)?;
        (key.number(c"pub")?, key.number(c"priv")?)
    };
    Ok((number_to_binary(cx, &public), number_to_binary(cx, &private)))
}

fn on_curve<'p>(cx: &Cx<'p>, curve: Term<'p>, private: Term<'p>) -> Result<Pair<'p>> {
    cx.spend_slice();
    let (curve, public, private) = if private == atom!("undefined") {
        let curve = Curve::read(curve).or_bad(0, "Couldn't get Curve definition")?;
        let key = Key::generate("EC", &curve.parameters()).or_error("Couldn't generate EC key")?;
        (curve, key.bytes(c"encoded-pub-key")?, key.number(c"priv")?)
    } else {
        let mut private = number_of(private).or_bad(0, "Bad private key")?;
        private.set_const_time();
        let curve = Curve::read(curve)?;
        let group = library::curve(&curve.parameters()).or_error("Can't do fromdata")?;
        let (mut point, mut scratch) = (EcPoint::new(&group)?, BigNumContext::new()?);
        point.mul_generator2(&group, &private, &mut scratch)?;
        (curve, point.to_bytes(&group, PointConversionForm::UNCOMPRESSED, &mut scratch)?, private)
    };
    let private = private.to_vec_padded(curve.order_bytes as i32).or_badarg()?;
    Ok((cx.heap().binary(&public), cx.heap().binary(&private)))
}

fn of_bytes<'p>(cx: &Cx<'p>, algorithm: Term<'p>, private: Term<'p>) -> Result<Pair<'p>> {
    let algorithm = name_of(algorithm);
    let known: [&[&str]; 3] =
        [&["x25519", "x448", "ed25519", "ed448"], &KEMS, &POST_QUANTUM_SIGNATURES];
    known.iter().any(|names| names.contains(&algorithm)).or_bad(0, "Bad key type")?;
    cx.spend_slice();
    let key = if private == atom!("undefined") {
        Key::generate(&openssl_name(algorithm), &[])?
    } else {
        key_of_bytes(algorithm, c"priv", private)
            .or_error_in(1, "Can't EVP_PKEY_new_raw_private_key")?
    };
    Ok((cx.heap().binary(&key.raw_public_key()?), cx.heap().binary(&key.raw_private_key()?)))
}

fn public_part<'p>(cx: &Cx<'p>, scheme: Term<'p>, key: Term<'p>) -> Result<Vec<Term<'p>>> {
    let scheme = Scheme::named(scheme).or_bad(0, "Bad algorithm")?;
    let key = scheme.key(Side::Private, key, 1)?;
    let parts = match scheme {
        Scheme::Rsa => &RSA_PARTS[..2],
        Scheme::Dss => &[c"p", c"q", c"g", c"pub"],
        _ => return Err(Failure::notsup(Some(0), "Only RSA and DSA keys give a public key")),
    };
    numbers_in(cx, &key, parts).or_bad(1, "Couldn't get public key from private key")
}
