//! Random numbers, modular arithmetic and SRP, and operations on two binaries.
//!
//! Numbers come and go as unsigned big-endian binaries.

use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};
use openssl::bn::{BigNum, BigNumContext, BigNumRef};
use openssl::error::ErrorStack;

use crate::{BYTES_PER_REDUCTION, MAX_BYTES, binary_of, bytes_of, filled_binary, library};

beamc_vm::natives! {
    "crypto" {
        "strong_rand_bytes_nif"/1 => random_bytes,
        "strong_rand_range_nif"/1 => random_below,
        "rand_uniform_nif"/2 => random_between,
        "rand_seed_nif"/1 => seed,
        "mod_exp_nif"/4 => power,
        "srp_value_B_nif"/5 => srp_host_public,
        "srp_user_secret_nif"/7 => srp_user_secret,
        "srp_host_secret_nif"/5 => srp_host_secret,
        "do_exor"/2 => exclusive_or,
        "hash_equals_nif"/2 => equal_in_constant_time,
    }
}

/// The bytes in front of an `mpint`, which hold its length.
const LENGTH_BYTES: usize = 4;

pub fn number_of(binary: Term<'_>) -> Option<BigNum> {
    BigNum::from_slice(&binary_of(binary)?).ok()
}

/// A proper list of binaries.
pub fn numbers_of(list: Term<'_>) -> Option<Vec<BigNum>> {
    list.to_vec()?.into_iter().map(number_of).collect()
}

pub fn number_to_binary<'p>(cx: &Cx<'p>, number: &BigNumRef) -> Term<'p> {
    cx.heap().binary(&number.to_vec())
}

/// A native's parameter.
struct Number(BigNum);

impl beamc_vm::FromTerm<'_> for Number {
    fn from_term(term: Term<'_>) -> Option<Number> {
        number_of(term).map(Number)
    }
}

/// `None` if OpenSSL fails.
fn computed(operation: impl FnOnce(&mut BigNum) -> Result<(), ErrorStack>) -> Option<BigNum> {
    let mut result = BigNum::new().ok()?;
    operation(&mut result).ok().map(|()| result)
}

/// Arithmetic modulo a number. Each operation gives `None` if the modulus does not allow it.
pub struct Modulus<'a> {
    modulus: &'a BigNumRef,
    scratch: BigNumContext,
}

impl<'a> Modulus<'a> {
    pub fn new(cx: &Cx<'_>, modulus: &'a BigNumRef) -> Option<Modulus<'a>> {
        cx.spend_slice();
        Some(Modulus { modulus, scratch: BigNumContext::new().ok()? })
    }

    fn reduce_to_nonzero(&mut self, a: &BigNumRef) -> Option<BigNum> {
        computed(|out| out.nnmod(a, self.modulus, &mut self.scratch)).filter(|a| a.num_bits() > 0)
    }

    fn add(&mut self, a: &BigNumRef, b: &BigNumRef) -> Option<BigNum> {
        computed(|out| out.mod_add(a, b, self.modulus, &mut self.scratch))
    }

    fn subtract(&mut self, a: &BigNumRef, b: &BigNumRef) -> Option<BigNum> {
        computed(|out| out.mod_sub(a, b, self.modulus, &mut self.scratch))
    }

    fn multiply(&mut self, a: &BigNumRef, b: &BigNumRef) -> Option<BigNum> {
        computed(|out| out.mod_mul(a, b, self.modulus, &mut self.scratch))
    }

    fn power(&mut self, base: &BigNumRef, exponent: &BigNumRef) -> Option<BigNum> {
        computed(|out| out.mod_exp(base, exponent, self.modulus, &mut self.scratch))
    }

    /// Takes a time that does not depend on the exponent.
    pub fn secret_power(&mut self, base: &BigNumRef, exponent: &mut BigNumRef) -> Option<BigNum> {
        exponent.set_const_time();
        self.power(base, exponent)
    }
}

fn random_bytes<'p>(cx: &Cx<'p>, length: usize) -> Bif<Term<'p>> {
    if length > MAX_BYTES {
        return Err(Stop::BADARG);
    }
    Ok(filled_binary(cx, length, openssl::rand::rand_bytes).unwrap_or(Term::FALSE))
}

fn random_below<'p>(cx: &Cx<'p>, Number(limit): Number) -> Bif<Term<'p>> {
    Ok(computed(|out| limit.rand_range(out)).map_or(Term::FALSE, |n| number_to_binary(cx, &n)))
}

fn random_between<'p>(cx: &Cx<'p>, from: Term<'p>, to: Term<'p>) -> Bif<Term<'p>> {
    let read_mpint = |mpint| {
        let bytes = binary_of(mpint)?;
        let (length, digits) = bytes.split_first_chunk::<LENGTH_BYTES>()?;
        (u32::from_be_bytes(*length) as usize == digits.len()).then_some(())?;
        BigNum::from_slice(digits).ok()
    };
    let pick = || {
        let (from, to) = (read_mpint(from)?, read_mpint(to)?);
        let range = computed(|out| out.checked_sub(&to, &from))?;
        let offset = computed(|out| range.rand_range(out))?;
        computed(|out| out.checked_add(&from, &offset))
    };
    let digits = pick().or_badarg()?.to_vec();
    Ok(cx.heap().binary(&[&(digits.len() as u32).to_be_bytes()[..], &digits].concat()))
}

fn seed(_: &Cx<'_>, bytes: Term<'_>) -> Bif<Atom> {
    library::add_to_random_state(&binary_of(bytes).or_badarg()?);
    Ok(atom!("ok"))
}

/// crypto.erl never asks for a header in front of the result.
fn power<'p>(
    cx: &Cx<'p>,
    Number(base): Number,
    Number(exponent): Number,
    Number(modulus): Number,
    _header_bytes: u8,
) -> Bif<Term<'p>> {
    let result = Modulus::new(cx, &modulus).and_then(|mut ring| ring.power(&base, &exponent));
    Ok(number_to_binary(cx, &*result.or_badarg()?))
}

fn srp<'p>(
    cx: &Cx<'p>,
    prime: &BigNumRef,
    compute: impl FnOnce(&mut Modulus<'_>) -> Option<BigNum>,
) -> Bif<Term<'p>> {
    let result = Modulus::new(cx, prime).and_then(|mut field| compute(&mut field));
    Ok(result.map_or(atom!("error").term(), |result| number_to_binary(cx, &result)))
}

/// `k*v + g^b`. These three functions use the letters of RFC 5054.
fn srp_host_public<'p>(
    cx: &Cx<'p>,
    Number(k): Number,
    Number(v): Number,
    Number(g): Number,
    Number(mut b): Number,
    Number(prime): Number,
) -> Bif<Term<'p>> {
    srp(cx, &prime, |field| {
        let (product, power) = (field.multiply(&k, &v)?, field.secret_power(&g, &mut b)?);
        field.add(&product, &power).filter(|sum| sum.num_bits() > 0)
    })
}

/// `(B - k*g^x) ^ (a + u*x)`
#[expect(clippy::too_many_arguments, reason = "those of the NIF")]
fn srp_user_secret<'p>(
    cx: &Cx<'p>,
    Number(a): Number,
    Number(u): Number,
    Number(host_public): Number,
    Number(k): Number,
    Number(g): Number,
    Number(mut x): Number,
    Number(prime): Number,
) -> Bif<Term<'p>> {
    srp(cx, &prime, |field| {
        let host_public = field.reduce_to_nonzero(&host_public)?;
        let verifier = field.secret_power(&g, &mut x)?;
        let mask = field.multiply(&k, &verifier)?;
        let base = field.subtract(&host_public, &mask)?;
        let product = computed(|out| out.checked_mul(&u, &x, &mut field.scratch))?;
        let mut exponent = computed(|out| out.checked_add(&a, &product))?;
        field.secret_power(&base, &mut exponent)
    })
}

/// `(A * v^u) ^ b`
fn srp_host_secret<'p>(
    cx: &Cx<'p>,
    Number(v): Number,
    Number(mut b): Number,
    Number(mut u): Number,
    Number(user_public): Number,
    Number(prime): Number,
) -> Bif<Term<'p>> {
    srp(cx, &prime, |field| {
        let user_public = field.reduce_to_nonzero(&user_public)?;
        let power = field.secret_power(&v, &mut u)?;
        let base = field.multiply(&user_public, &power)?;
        field.secret_power(&base, &mut b)
    })
}

fn exclusive_or<'p>(cx: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<Term<'p>> {
    let (a, b) = bytes_of(a).zip(bytes_of(b)).filter(|(a, b)| a.len() == b.len()).or_badarg()?;
    cx.charge(a.len() / BYTES_PER_REDUCTION);
    Ok(cx.heap().binary_with(a.len(), |out| {
        out.iter_mut().zip(a.iter().zip(b.iter())).for_each(|(out, (a, b))| *out = a ^ b);
    }))
}

fn equal_in_constant_time<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<bool> {
    let (a, b) =
        a.as_binary().zip(b.as_binary()).filter(|(a, b)| a.len() == b.len()).or_badarg()?;
    Ok(openssl::memcmp::eq(&a, &b))
}
