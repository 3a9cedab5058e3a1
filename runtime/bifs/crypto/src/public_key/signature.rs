//! Signing and verifying.

use std::borrow::Cow;

use beamc_term::Term;
use beamc_vm::{Cx, OrBadarg};
use openssl::md::MdRef;
use openssl::md_ctx::MdCtx;
use openssl::pkey::Private;
use openssl::pkey_ctx::PkeyCtx;

use super::keys::{Scheme, Side};
use super::rsa::{SignatureOptions, options_of};
use crate::algorithms::Digest;
use crate::failure::{OrFailure, Result, described_natives};
use crate::hash::Hasher;
use crate::{bytes_of, name_of};

described_natives! {
    "pkey.c" {
        "pkey_sign_nif"/5 => sign(scheme, digest, data, key, options),
        "pkey_sign_heavy_nif"/5 => sign(scheme, digest, data, key, options),
        "pkey_verify_nif"/6 => verify(scheme, digest, data, signature, key, options),
    }
}

/// What signing and verifying have in common.
struct Request<'p> {
    scheme: Scheme,
    digest: Option<&'static MdRef>,
    /// The digest of the message, if there is to be one.
    signed: Cow<'p, [u8]>,
    options: SignatureOptions,
}

impl<'p> Request<'p> {
    fn read(
        cx: &Cx<'p>,
        [scheme, digest, data]: [Term<'p>; 3],
        options: Term<'p>,
        options_at: u8,
    ) -> Result<Request<'p>> {
        let scheme = Scheme::named(scheme).or_bad(0, "Bad algorithm")?;
        let digest = match (scheme, name_of(digest)) {
            (Scheme::Eddsa, _) | (Scheme::Rsa | Scheme::PostQuantum(_), "none") => None,
            _ => Some(Digest::named(digest).or_bad(1, "Bad digest type")?),
        };
        let signed = signed_bytes(cx, digest, data)?;
        let options = SignatureOptions::read(options_of(scheme, options, options_at)?, options_at)?;
        cx.spend_slice();
        Ok(Request { scheme, digest: digest.map(Digest::fetch).transpose()?, signed, options })
    }

    /// These sign whatever they are given as a message, even if it is a digest.
    fn takes_whole_message(&self) -> bool {
        matches!(self.scheme, Scheme::Eddsa | Scheme::PostQuantum(_))
    }

    fn configure(&self, context: &mut PkeyCtx<Private>) -> Result<()> {
        if let Some(digest) = self.digest {
            context.set_signature_md(digest).or_error("Can't EVP_PKEY_CTX_set_signature_md")?;
        }
        if self.scheme == Scheme::Rsa { self.options.apply(context) } else { Ok(()) }
    }
}

/// `data` is a message, or `{digest, Bytes}`.
fn signed_bytes<'p>(
    cx: &Cx<'p>,
    digest: Option<&'static Digest>,
    data: Term<'p>,
) -> Result<Cow<'p, [u8]>> {
    if data.as_tuple().is_some() {
        let [tag, bytes] = data.as_array().or_bad(2, "Bad list")?;
        (name_of(tag) == "digest").or_bad(2, "Expected 'digest' as head")?;
        let bytes = bytes_of(bytes).or_bad(2, "Bad 2nd element in list")?;
        if let Some(digest) = digest {
            (bytes.len() == digest.fetch()?.size())
                .or_bad(2, "Bad binary size for the algorithm")?;
        }
        return Ok(bytes);
    }
    let message = bytes_of(data).or_bad(2, "Expected a binary or a list")?;
    let Some(digest) = digest else { return Ok(message) };
    Ok(Hasher::new(digest)?.add(cx, &message)?.finish(cx)?.as_binary().or_badarg()?)
}

fn sign<'p>(
    cx: &Cx<'p>,
    scheme: Term<'p>,
    digest: Term<'p>,
    data: Term<'p>,
    key: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    let request = Request::read(cx, [scheme, digest, data], options, 4)?;
    let key = request.scheme.key(Side::Private, key, 3)?;
    let mut signature = Vec::new();
    let signed = if request.takes_whole_message() {
        let mut context = MdCtx::new()?;
        context.digest_sign_init(None, &key)?;
        context.digest_sign_to_vec(&request.signed, &mut signature)
    } else {
        let mut context = PkeyCtx::new(&key)?;
        context.sign_init()?;
        request.configure(&mut context)?;
        context.sign_to_vec(&request.signed, &mut signature)
    };
    signed.or_error("Can't EVP_PKEY_sign")?;
    Ok(cx.heap().binary(&signature))
}

fn verify<'p>(
    cx: &Cx<'p>,
    scheme: Term<'p>,
    digest: Term<'p>,
    data: Term<'p>,
    signature: Term<'p>,
    key: Term<'p>,
    options: Term<'p>,
) -> Result<bool> {
    let request = Request::read(cx, [scheme, digest, data], options, 5)?;
    let signature = signature.as_binary().or_bad(3, "Expected a binary")?;
    let key = request.scheme.key(Side::Public, key, 4)?;
    let verdict = if request.takes_whole_message() {
        let mut context = MdCtx::new()?;
        context.digest_verify_init(None, &key)?;
        context.digest_verify(&request.signed, &signature)
    } else {
        let mut context = PkeyCtx::new(&key)?;
        context.verify_init()?;
        request.configure(&mut context)?;
        context.verify(&request.signed, &signature)
    };
    Ok(verdict.unwrap_or(false))
}
