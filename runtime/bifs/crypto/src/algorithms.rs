//! The digests and ciphers, by their names in Erlang. Each is fetched from OpenSSL at its first use.

use std::sync::OnceLock;

use beamc_abi::Release;
use beamc_term::Term;
use openssl::cipher::CipherRef;
use openssl::error::ErrorStack;
use openssl::md::{Md, MdRef};

use crate::{library, name_of};

pub struct Digest {
    pub name: &'static str,
    pub openssl_name: &'static str,
    /// If its output can have any length, the length that is given unless another is asked for.
    pub default_length: Option<usize>,
    since: Release,
    fetched: OnceLock<Result<Md, ErrorStack>>,
}

static DIGESTS: [Digest; 19] = [
    Digest::new("blake2s", "BLAKE2s256"),
    Digest::new("blake2b", "BLAKE2b512"),
    Digest::new("sm3", "SM3"),
    Digest::new("shake256", "SHAKE-256").extendable(32),
    Digest::new("shake128", "SHAKE-128").extendable(16),
    Digest::new("sha3_512", "SHA3-512"),
    Digest::new("sha3_384", "SHA3-384"),
    Digest::new("sha3_256", "SHA3-256"),
    Digest::new("sha3_224", "SHA3-224"),
    Digest::new("sha512_256", "SHA2-512/256").since(Release::Otp28),
    Digest::new("sha512_224", "SHA2-512/224").since(Release::Otp28),
    Digest::new("sha512", "SHA2-512"),
    Digest::new("sha384", "SHA2-384"),
    Digest::new("sha256", "SHA2-256"),
    Digest::new("sha224", "SHA2-224"),
    Digest::new("sha", "SHA1"),
    Digest::new("ripemd160", "RIPEMD160"),
    Digest::new("md5", "MD5"),
    Digest::new("md4", "MD4"),
];

impl Digest {
    const fn new(name: &'static str, openssl_name: &'static str) -> Digest {
        let (default_length, since) = (None, Release::Otp27);
        Digest { name, openssl_name, default_length, since, fetched: OnceLock::new() }
    }

    const fn extendable(mut self, default_length: usize) -> Digest {
        self.default_length = Some(default_length);
        self
    }

    const fn since(mut self, release: Release) -> Digest {
        self.since = release;
        self
    }

    pub fn all() -> impl Iterator<Item = &'static Digest> {
        let release = beamc_vm::settings::release();
        DIGESTS.iter().filter(move |digest| digest.since <= release)
    }

    pub fn named(name: Term<'_>) -> Option<&'static Digest> {
        let name = name_of(name);
        Digest::all().find(|digest| digest.name == name)
    }

    pub fn fetch(&self) -> Result<&MdRef, ErrorStack> {
        let fetch = || library::start().and_then(|()| Md::fetch(None, self.openssl_name, None));
        self.fetched.get_or_init(fetch).as_deref().map_err(Clone::clone)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Cbc,
    Ccm,
    Cfb,
    Ctr,
    Ecb,
    Gcm,
    Ofb,
    Poly1305,
    Stream,
}

impl Mode {
    pub fn is_authenticated(self) -> bool {
        matches!(self, Mode::Ccm | Mode::Gcm | Mode::Poly1305)
    }

    pub fn name(self) -> &'static str {
        match self {
            Mode::Cbc => "cbc_mode",
            Mode::Ccm => "ccm_mode",
            Mode::Cfb => "cfb_mode",
            Mode::Ctr => "ctr_mode",
            Mode::Ecb => "ecb_mode",
            Mode::Gcm => "gcm_mode",
            Mode::Ofb => "ofb_mode",
            Mode::Poly1305 | Mode::Stream => "stream_cipher",
        }
    }
}

pub struct Cipher {
    pub name: &'static str,
    pub openssl_name: &'static str,
    pub mode: Mode,
    /// `None` leaves it to OpenSSL to judge a key.
    key_length: Option<usize>,
    fetched: OnceLock<Result<openssl::cipher::Cipher, ErrorStack>>,
}

static CIPHERS: [Cipher; 44] = [
    Cipher::new("aes_128_gcm", "AES-128-GCM", Mode::Gcm, Some(16)),
    Cipher::new("aes_192_gcm", "AES-192-GCM", Mode::Gcm, Some(24)),
    Cipher::new("aes_256_gcm", "AES-256-GCM", Mode::Gcm, Some(32)),
    Cipher::new("chacha20_poly1305", "ChaCha20-Poly1305", Mode::Poly1305, Some(32)),
    Cipher::new("chacha20", "ChaCha20", Mode::Stream, Some(32)),
    Cipher::new("aes_128_cbc", "AES-128-CBC", Mode::Cbc, Some(16)),
    Cipher::new("aes_192_cbc", "AES-192-CBC", Mode::Cbc, Some(24)),
    Cipher::new("aes_256_cbc", "AES-256-CBC", Mode::Cbc, Some(32)),
    Cipher::new("aes_128_ccm", "AES-128-CCM", Mode::Ccm, Some(16)),
    Cipher::new("aes_192_ccm", "AES-192-CCM", Mode::Ccm, Some(24)),
    Cipher::new("aes_256_ccm", "AES-256-CCM", Mode::Ccm, Some(32)),
    Cipher::new("aes_128_cfb128", "AES-128-CFB", Mode::Cfb, Some(16)),
    Cipher::new("aes_192_cfb128", "AES-192-CFB", Mode::Cfb, Some(24)),
    Cipher::new("aes_256_cfb128", "AES-256-CFB", Mode::Cfb, Some(32)),
    Cipher::new("aes_128_cfb8", "AES-128-CFB8", Mode::Cfb, Some(16)),
    Cipher::new("aes_192_cfb8", "AES-192-CFB8", Mode::Cfb, Some(24)),
    Cipher::new("aes_256_cfb8", "AES-256-CFB8", Mode::Cfb, Some(32)),
    Cipher::new("aes_128_ctr", "AES-128-CTR", Mode::Ctr, Some(16)),
    Cipher::new("aes_192_ctr", "AES-192-CTR", Mode::Ctr, Some(24)),
    Cipher::new("aes_256_ctr", "AES-256-CTR", Mode::Ctr, Some(32)),
    Cipher::new("aes_128_ecb", "AES-128-ECB", Mode::Ecb, Some(16)),
    Cipher::new("aes_192_ecb", "AES-192-ECB", Mode::Ecb, Some(24)),
    Cipher::new("aes_256_ecb", "AES-256-ECB", Mode::Ecb, Some(32)),
    Cipher::new("aes_128_ofb", "AES-128-OFB", Mode::Ofb, Some(16)),
    Cipher::new("aes_192_ofb", "AES-192-OFB", Mode::Ofb, Some(24)),
    Cipher::new("aes_256_ofb", "AES-256-OFB", Mode::Ofb, Some(32)),
    Cipher::new("blowfish_cbc", "BF-CBC", Mode::Cbc, None),
    Cipher::new("blowfish_cfb64", "BF-CFB", Mode::Cfb, None),
    Cipher::new("blowfish_ecb", "BF-ECB", Mode::Ecb, None),
    Cipher::new("blowfish_ofb64", "BF-OFB", Mode::Ofb, None),
    Cipher::new("des_cbc", "DES-CBC", Mode::Cbc, None),
    Cipher::new("des_cfb", "DES-CFB", Mode::Cfb, None),
    Cipher::new("des_ecb", "DES-ECB", Mode::Ecb, None),
    Cipher::new("des_ede3_cbc", "DES-EDE3-CBC", Mode::Cbc, None),
    Cipher::new("des_ede3_cfb", "DES-EDE3-CFB", Mode::Cfb, None),
    Cipher::new("rc2_cbc", "RC2-CBC", Mode::Cbc, None),
    Cipher::new("rc4", "RC4", Mode::Stream, None),
    Cipher::new("sm4_cbc", "SM4-CBC", Mode::Cbc, Some(16)),
    Cipher::new("sm4_ccm", "SM4-CCM", Mode::Ccm, Some(16)),
    Cipher::new("sm4_cfb", "SM4-CFB", Mode::Cfb, Some(16)),
    Cipher::new("sm4_ctr", "SM4-CTR", Mode::Ctr, Some(16)),
    Cipher::new("sm4_ecb", "SM4-ECB", Mode::Ecb, Some(16)),
    Cipher::new("sm4_gcm", "SM4-GCM", Mode::Gcm, Some(16)),
    Cipher::new("sm4_ofb", "SM4-OFB", Mode::Ofb, Some(16)),
];

impl Cipher {
    const fn new(
        name: &'static str,
        openssl_name: &'static str,
        mode: Mode,
        key_length: Option<usize>,
    ) -> Cipher {
        Cipher { name, openssl_name, mode, key_length, fetched: OnceLock::new() }
    }

    pub fn all() -> impl Iterator<Item = &'static Cipher> {
        CIPHERS.iter()
    }

    pub fn named(name: Term<'_>) -> Option<&'static Cipher> {
        let name = name_of(name);
        Cipher::all().find(|cipher| cipher.name == name)
    }

    pub fn takes(&self, key: &[u8]) -> bool {
        self.key_length.is_none_or(|length| length == key.len())
    }

    pub fn fetch(&self) -> Result<&CipherRef, ErrorStack> {
        let fetch = || {
            library::start()?;
            openssl::cipher::Cipher::fetch(None, self.openssl_name, None)
        };
        self.fetched.get_or_init(fetch).as_deref().map_err(Clone::clone)
    }
}
