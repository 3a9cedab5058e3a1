//! What the library is and what it supports. It has neither a FIPS mode nor engines.

use beamc_abi::Release;
use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, Stop};

use crate::algorithms::{Cipher, Digest};
use crate::public_key::{KEMS, POST_QUANTUM_SIGNATURES};
use crate::{atom_named, map_of};

beamc_vm::natives! {
    "crypto" {
        "info_nif"/0 => info,
        "info_lib"/0 => library,
        "info_fips"/0 => |_: &Cx| atom_named("not_supported"),
        "enable_fips_mode_nif"/1 => |_: &Cx, enable: bool| Ok(!enable),
        "hash_algorithms"/0 => |_: &Cx| atoms(Digest::all().map(|digest| digest.name)),
        "cipher_algorithms"/0 => |_: &Cx| atoms(Cipher::all().map(|cipher| cipher.name)),
        "mac_algorithms"/0 => |_: &Cx| atoms(["cmac", "hmac", "poly1305"]),
        "kem_algorithms_nif"/0 => |_: &Cx| atoms(KEMS),
        "pubkey_algorithms"/0 => public_key_algorithms,
        "curve_algorithms"/0 => |_: &Cx| atoms(CURVES.split_ascii_whitespace()),
        "rsa_opts_algorithms"/0 => |_: &Cx| atoms(RSA_OPTIONS.split_ascii_whitespace()),
        "engine_add_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_by_id_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_ctrl_cmd_strings_nif"/3 => |_: &Cx, _: Term, _: Term, _: Term| NO_ENGINES,
        "engine_free_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_get_all_methods_nif"/0 => |_: &Cx| NO_ENGINES,
        "engine_get_first_nif"/0 => |_: &Cx| NO_ENGINES,
        "engine_get_id_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_get_name_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_get_next_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_init_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_load_dynamic_nif"/0 => |_: &Cx| NO_ENGINES,
        "engine_register_nif"/2 => |_: &Cx, _: Term, _: Term| NO_ENGINES,
        "engine_remove_nif"/1 => |_: &Cx, _: Term| NO_ENGINES,
        "engine_unregister_nif"/2 => |_: &Cx, _: Term, _: Term| NO_ENGINES,
        "ensure_engine_loaded_nif"/2 => |_: &Cx, _: Term, _: Term| NO_ENGINES,
    }
}

/// As on a stock VM whose OpenSSL was built without them.
const NO_ENGINES: Bif<bool> = Err(Stop::error(atom!("notsup")));

const PUBLIC_KEY_ALGORITHMS: &str = "rsa dss dh ec_gf2m ecdsa ecdh eddsa eddh srp";

const RSA_OPTIONS: &str = "rsa_pkcs1_pss_padding rsa_pss_saltlen rsa_mgf1_md \
    rsa_pkcs1_oaep_padding rsa_oaep_label rsa_oaep_md signature_md rsa_pkcs1_padding \
    rsa_x931_padding rsa_no_padding";

const CURVES: &str = "secp160k1 secp160r1 secp160r2 secp192k1 secp224k1 secp224r1 secp256k1 \
    secp384r1 secp521r1 secp192r1 prime192v1 prime192v2 prime192v3 prime239v1 prime239v2 \
    prime239v3 secp256r1 prime256v1 wtls7 wtls9 wtls12 brainpoolP160r1 brainpoolP160t1 \
    brainpoolP192r1 brainpoolP192t1 brainpoolP224r1 brainpoolP224t1 brainpoolP256r1 \
    brainpoolP256t1 brainpoolP320r1 brainpoolP320t1 brainpoolP384r1 brainpoolP384t1 \
    brainpoolP512r1 brainpoolP512t1 sect163k1 sect163r1 sect163r2 sect193r1 sect193r2 sect233k1 \
    sect233r1 sect239k1 sect283k1 sect283r1 sect409k1 sect409r1 sect571k1 sect571r1 c2pnb163v1 \
    c2pnb163v2 c2pnb163v3 c2pnb176v1 c2tnb191v1 c2tnb191v2 c2tnb191v3 c2pnb208w1 c2tnb239v1 \
    c2tnb239v2 c2tnb239v3 c2pnb272w1 c2pnb304w1 c2tnb359v1 c2pnb368w1 c2tnb431r1 wtls3 wtls5 \
    wtls10 wtls11 secp112r1 secp112r2 secp128r1 secp128r2 wtls6 wtls8 sect113r1 sect113r2 \
    sect131r1 sect131r2 wtls1 wtls4 ipsec3 ipsec4 ed25519 ed448 x25519 x448";

fn atoms<'a>(names: impl IntoIterator<Item = &'a str>) -> Bif<Vec<Term<'static>>> {
    names.into_iter().map(atom_named).collect()
}

fn public_key_algorithms(_: &Cx<'_>) -> Bif<Vec<Term<'static>>> {
    let is_recent = beamc_vm::settings::release() >= Release::Otp28;
    let recent = POST_QUANTUM_SIGNATURES.into_iter().filter(|_| is_recent);
    atoms(recent.chain(PUBLIC_KEY_ALGORITHMS.split(' ')))
}

fn info<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let version = cx.heap().string(openssl::version::version());
    let fields = [
        ("compile_type", atom_named("normal")?),
        ("link_type", atom_named("static")?),
        ("cryptolib_version_compiled", version),
        ("cryptolib_version_linked", version),
        ("fips_provider_available", Term::FALSE),
    ];
    map_of(cx, fields)
}

fn library<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let version = heap.binary(openssl::version::version().as_bytes());
    Ok(heap.list([(heap.binary(b"OpenSSL"), openssl::version::number(), version)]))
}
