//! RSA's options, and encryption with either of its keys.

use std::borrow::Cow;

use beamc_term::Term;
use beamc_vm::Cx;
use openssl::md::MdRef;
use openssl::pkey::Private;
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::Padding;
use openssl::sign::RsaPssSaltlen;

use super::keys::{Scheme, Side};
use crate::algorithms::Digest;
use crate::failure::{Failure, OrFailure, Result, described_natives};
use crate::{binary_of, name_of};

described_natives! {
    "pkey.c" {
        "pkey_crypt_nif"/6 => crypt(scheme, text, key, options, is_private, is_encryption),
    }
}

/// The salt length that leaves the choice to OpenSSL.
const AUTOMATIC_SALT: i32 = -2;

type Options<'p> = Vec<(&'static str, Term<'p>)>;

/// `options` is the native's argument number `at`, here and below.
pub fn options_of(scheme: Scheme, options: Term<'_>, at: u8) -> Result<Options<'_>> {
    options.is_list().or_bad(at, "Expected a list")?;
    (options.is_nil() || scheme == Scheme::Rsa).or_bad(at, "Only RSA supports Options")?;
    let pairs = options.items().map(|option| option.as_array().map(|[k, v]| (name_of(k), v)));
    pairs.collect::<Option<_>>().or_bad(at, "Expects only two-tuples in the list")
}

fn padding_named(name: Term<'_>) -> Option<Padding> {
    match name_of(name) {
        "rsa_pkcs1_padding" => Some(Padding::PKCS1),
        "rsa_pkcs1_oaep_padding" => Some(Padding::PKCS1_OAEP),
        "rsa_pkcs1_pss_padding" => Some(Padding::PKCS1_PSS),
        "rsa_x931_padding" => Some(Padding::from_raw(openssl_sys::RSA_X931_PADDING)),
        "rsa_no_padding" => Some(Padding::NONE),
        _ => None,
    }
}

fn digest_option(option: &str, name: Term<'_>, at: u8) -> Result<Option<&'static MdRef>> {
    match name.as_atom().map(|name| name.name()) {
        None => Err(Failure::badarg(at, format!("Atom expected as argument to option {option}"))),
        Some("none") => Ok(None),
        Some(_) => Ok(Some(Digest::named(name).or_bad(at, "Bad digest type")?.fetch()?)),
    }
}

pub struct SignatureOptions {
    padding: Padding,
    mask_digest: Option<&'static MdRef>,
    salt_length: i32,
}

impl SignatureOptions {
    pub fn read(options: Options<'_>, at: u8) -> Result<SignatureOptions> {
        let (mut padding, mut mask_digest, mut salt_length) =
            (Padding::PKCS1, None, AUTOMATIC_SALT);
        for (option, value) in options {
            match option {
                "rsa_padding" => {
                    let named = padding_named(value).filter(|&kind| kind != Padding::PKCS1_OAEP);
                    padding = named.or_bad(at, "Bad value in option rsa_padding")?;
                }
                "rsa_mgf1_md" => mask_digest = digest_option(option, value, at)?,
                "rsa_pss_saltlen" => {
                    let length = value.as_int().filter(|&length| length >= AUTOMATIC_SALT);
                    salt_length = length.or_bad(at, "Bad value in option rsa_pss_saltlen")?;
                }
                _ => return Err(Failure::badarg(at, "Bad option")),
            }
        }
        Ok(SignatureOptions { padding, mask_digest, salt_length })
    }

    pub fn apply(&self, context: &mut PkeyCtx<Private>) -> Result<()> {
        context.set_rsa_padding(self.padding).or_error("Can't EVP_PKEY_CTX_set_rsa_padding")?;
        if self.padding == Padding::PKCS1_PSS {
            self.mask_digest.map(|digest| context.set_rsa_mgf1_md(digest)).transpose()?;
            if self.salt_length != AUTOMATIC_SALT {
                context.set_rsa_pss_saltlen(RsaPssSaltlen::custom(self.salt_length))?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct EncryptionOptions<'p> {
    padding: Option<Padding>,
    signature_digest: Option<&'static MdRef>,
    mask_digest: Option<&'static MdRef>,
    label_digest: Option<&'static MdRef>,
    label: Cow<'p, [u8]>,
}

impl<'p> EncryptionOptions<'p> {
    fn read(options: Options<'p>, at: u8) -> Result<EncryptionOptions<'p>> {
        let mut read = EncryptionOptions::default();
        for (option, value) in options {
            match option {
                "rsa_padding" | "rsa_pad" => {
                    let named = padding_named(value).filter(|&kind| kind != Padding::PKCS1_PSS);
                    read.padding =
                        Some(named.or_bad(at, "Bad padding type in option rsa_padding")?);
                }
                "signature_md" => read.signature_digest = digest_option(option, value, at)?,
                "rsa_mgf1_md" => read.mask_digest = digest_option(option, value, at)?,
                "rsa_oaep_md" => read.label_digest = digest_option(option, value, at)?,
                "rsa_oaep_label" => {
                    let label = binary_of(value);
                    read.label = label.or_bad(at, "Binary expected for option rsa_oaep_label")?;
                }
                _ => return Err(Failure::badarg(at, "Unknown option")),
            }
        }
        Ok(read)
    }

    fn apply(&self, context: &mut PkeyCtx<Private>) -> Result<()> {
        if let Some(digest) = self.signature_digest {
            context.set_signature_md(digest).or_error("Can't EVP_PKEY_CTX_set_signature_md")?;
        }
        let padding = self.padding.unwrap_or(Padding::PKCS1);
        context.set_rsa_padding(padding).or_error("Couldn't set rsa padding")?;
        if padding == Padding::PKCS1_OAEP {
            self.label_digest.map(|digest| context.set_rsa_oaep_md(digest)).transpose()?;
            self.mask_digest.map(|digest| context.set_rsa_mgf1_md(digest)).transpose()?;
            if !self.label.is_empty() {
                context.set_rsa_oaep_label(&self.label)?;
            }
        }
        Ok(())
    }
}

/// To encrypt with the private key is to sign, and to decrypt with the public key is to recover
/// what was signed.
fn crypt<'p>(
    cx: &Cx<'p>,
    scheme: Term<'p>,
    text: Term<'p>,
    key: Term<'p>,
    options: Term<'p>,
    is_private: Term<'p>,
    is_encryption: Term<'p>,
) -> Result<Term<'p>> {
    let scheme = Scheme::named(scheme).or_bad(0, "Bad algorithm")?;
    let text = binary_of(text).or_bad(1, "Binary expected")?;
    let side = if is_private.as_bool() == Some(true) { Side::Private } else { Side::Public };
    let operation = (side, is_encryption.as_bool() == Some(true));
    let key = scheme.key(side, key, 2)?;
    let mut context = PkeyCtx::new(&key)?;
    let options = EncryptionOptions::read(options_of(scheme, options, 3)?, 3)?;
    let started = match operation {
        (Side::Public, true) => context.encrypt_init(),
        (Side::Private, false) => context.decrypt_init(),
        (Side::Private, true) => context.sign_init(),
        (Side::Public, false) => context.verify_recover_init(),
    };
    started.or_failure(|| Failure::notsup(None, "Can't initiate encrypt/decrypt"))?;
    if scheme == Scheme::Rsa {
        options.apply(&mut context)?;
    }
    cx.spend_slice();
    let mut output = vec![0; key.size()];
    let length = match operation {
        (Side::Public, true) => context.encrypt(&text, Some(&mut output)),
        (Side::Private, false) => context.decrypt(&text, Some(&mut output)),
        (Side::Private, true) => context.sign(&text, Some(&mut output)),
        (Side::Public, false) => context.verify_recover(&text, Some(&mut output)),
    };
    Ok(cx.heap().binary(&output[..length.or_error("Couldn't get the result")?]))
}
