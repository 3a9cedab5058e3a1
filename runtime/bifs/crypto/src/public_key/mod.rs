//! Public-key algorithms. Keys are plain terms, from which each call makes an OpenSSL key.

mod agreement;
mod curve;
mod generation;
mod keys;
mod rsa;
mod signature;

pub const KEMS: [&str; 3] = ["mlkem512", "mlkem768", "mlkem1024"];

pub const POST_QUANTUM_SIGNATURES: [&str; 15] = [
    "slh_dsa_sha2_256f",
    "slh_dsa_sha2_256s",
    "slh_dsa_shake_256f",
    "slh_dsa_shake_256s",
    "slh_dsa_sha2_192f",
    "slh_dsa_sha2_192s",
    "slh_dsa_shake_192f",
    "slh_dsa_shake_192s",
    "slh_dsa_sha2_128f",
    "slh_dsa_sha2_128s",
    "slh_dsa_shake_128f",
    "slh_dsa_shake_128s",
    "mldsa87",
    "mldsa65",
    "mldsa44",
];
