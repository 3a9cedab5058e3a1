//! Digests, and keys derived from passwords.

use std::sync::Arc;

use beamc_term::{Term, iolist};
use beamc_vm::{Cx, OrBadarg};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::md_ctx::MdCtx;

use crate::algorithms::Digest;
use crate::failure::{OrFailure, Result, described_natives};
use crate::{BYTES_PER_REDUCTION, MAX_BYTES, binary_of, filled_binary, library, map_of};

described_natives! {
    "hash.c" {
        "hash_info"/1 => info(name),
        "hash_nif"/2 => hash(name, data),
        "hash_init_nif"/1 => start(name),
        "hash_update_nif"/2 => update(state, data),
        "hash_final_nif"/1 => finish(state),
        "hash_final_xof_nif"/2 => finish_with_length(state, bits),
    }
    "pbkdf2_hmac.c" {
        "pbkdf2_hmac_nif"/5 => pbkdf2(name, password, salt, iterations, length),
    }
}

const PBKDF2_DIGESTS: [&str; 7] =
    ["sha", "sha224", "sha256", "sha384", "sha512", "sha512_224", "sha512_256"];

/// A state is a value: each step works on a copy.
pub struct Hasher {
    digest: &'static Digest,
    context: MdCtx,
}

impl Hasher {
    pub fn new(digest: &'static Digest) -> Result<Hasher> {
        let mut context = MdCtx::new()?;
        context.digest_init(digest.fetch()?)?;
        Ok(Hasher { digest, context })
    }

    fn copy_of(state: Term<'_>) -> Result<Hasher> {
        let Hasher { digest, context } = state.as_resource().or_bad(0, "Bad state")?;
        Ok(Hasher { digest, context: library::copy_digest(context)? })
    }

    pub fn add(mut self, cx: &Cx<'_>, bytes: &[u8]) -> Result<Hasher> {
        self.context.digest_update(bytes)?;
        cx.charge(bytes.len() / BYTES_PER_REDUCTION);
        Ok(self)
    }

    pub fn finish<'p>(mut self, cx: &Cx<'p>) -> std::result::Result<Term<'p>, ErrorStack> {
        match self.digest.default_length {
            Some(length) => filled_binary(cx, length, |out| self.context.digest_final_xof(out)),
            None => filled_binary(cx, self.context.size(), |out| self.context.digest_final(out)),
        }
    }
}

fn digest_named(name: Term<'_>) -> Result<&'static Digest> {
    Digest::named(name).or_bad(0, "Bad digest type")
}

fn info<'p>(cx: &Cx<'p>, name: Term<'p>) -> Result<Term<'p>> {
    let digest = Digest::named(name).or_badarg()?.fetch()?;
    let fields = [
        ("type", cx.heap().make(digest.type_().as_raw())),
        ("size", cx.heap().make(digest.size())),
        ("block_size", cx.heap().make(digest.block_size())),
    ];
    Ok(map_of(cx, fields)?)
}

fn hash<'p>(cx: &Cx<'p>, name: Term<'p>, data: Term<'p>) -> Result<Term<'p>> {
    let hasher = Hasher::new(digest_named(name)?)?;
    Ok(hasher.add(cx, &iolist::bytes(data).or_bad(1, "Not iolist")?)?.finish(cx)?)
}

fn start<'p>(cx: &Cx<'p>, name: Term<'p>) -> Result<Term<'p>> {
    Ok(cx.heap().resource(Arc::new(Hasher::new(digest_named(name)?)?)))
}

fn update<'p>(cx: &Cx<'p>, state: Term<'p>, data: Term<'p>) -> Result<Term<'p>> {
    let hasher = Hasher::copy_of(state)?.add(cx, &iolist::bytes(data).or_bad(1, "Not iolist")?)?;
    Ok(cx.heap().resource(Arc::new(hasher)))
}

fn finish<'p>(cx: &Cx<'p>, state: Term<'p>) -> Result<Term<'p>> {
    Ok(Hasher::copy_of(state)?.finish(cx)?)
}

fn finish_with_length<'p>(cx: &Cx<'p>, state: Term<'p>, bits: Term<'p>) -> Result<Term<'p>> {
    let mut hasher = Hasher::copy_of(state)?;
    let length = bits.as_int::<u32>().or_bad(1, "Bad len")? as usize / 8;
    filled_binary(cx, length, |out| hasher.context.digest_final_xof(out))
        .or_error("Low-level call EVP_DigestFinalXOF failed")
}

fn pbkdf2<'p>(
    cx: &Cx<'p>,
    name: Term<'p>,
    password: Term<'p>,
    salt: Term<'p>,
    iterations: Term<'p>,
    length: Term<'p>,
) -> Result<Term<'p>> {
    let count = |argument, count: Term<'_>| -> Result<usize> {
        let count: u64 = count.as_int().or_bad(argument, "Not integer")?;
        (count > 0).or_bad(argument, "Must be > 0")?;
        (count <= MAX_BYTES as u64).or_bad(argument, "Too large")?;
        Ok(count as usize)
    };
    let (iterations, length) = (count(3, iterations)?, count(4, length)?);
    let digest = digest_named(name)?;
    PBKDF2_DIGESTS.contains(&digest.name).or_bad(0, "Not eligible digest type")?;
    let digest = MessageDigest::from_nid(digest.fetch()?.type_()).or_bad(0, "Bad digest type")?;
    let password = binary_of(password).or_bad(1, "Not binary")?;
    let salt = binary_of(salt).or_bad(2, "Not binary")?;
    cx.charge(iterations);
    Ok(filled_binary(cx, length, |key| {
        openssl::pkcs5::pbkdf2_hmac(&password, &salt, iterations, digest, key)
    })?)
}
