//! The native functions of the `crypto` module, over OpenSSL's libcrypto.
//!
//! Algorithms are told apart by the text of their atoms. An `atom!` for each would be listed in
//! every executable, whether or not it has `crypto`.

mod aead;
mod algorithms;
mod cipher;
mod failure;
mod hash;
mod info;
mod library;
mod mac;
mod numbers;
mod public_key;

use std::borrow::Cow;

use beamc_term::{Atom, Term, iolist};
use beamc_vm::{Bif, Cx, OrBadarg};

/// OpenSSL counts bytes in an `int`, and adds a block to some counts.
const MAX_BYTES: usize = i32::MAX as usize - 64;
const BYTES_PER_REDUCTION: usize = 20;

/// The text of an atom. Any other term gives text that names nothing.
fn name_of(term: Term<'_>) -> &'static str {
    term.as_atom().map_or("", Atom::name)
}

fn atom_named(name: &str) -> Bif<Term<'static>> {
    Atom::intern(name).map(Atom::term).or_badarg()
}

fn map_of<'p, const N: usize>(cx: &Cx<'p>, fields: [(&str, Term<'p>); N]) -> Bif<Term<'p>> {
    let pairs = fields.into_iter().map(|(key, value)| Ok((atom_named(key)?, value)));
    Ok(cx.heap().map(pairs.collect::<Bif<Vec<_>>>()?).term())
}

/// The bytes of iodata, if OpenSSL can take them at once.
fn bytes_of(iodata: Term<'_>) -> Option<Cow<'_, [u8]>> {
    iolist::bytes(iodata).filter(|bytes| bytes.len() <= MAX_BYTES)
}

/// As [`bytes_of`], for a binary.
fn binary_of(binary: Term<'_>) -> Option<Cow<'_, [u8]>> {
    binary.as_binary().filter(|bytes| bytes.len() <= MAX_BYTES)
}

/// A binary of `length` bytes that `fill` writes in place.
fn filled_binary<'p, T, E>(
    cx: &Cx<'p>,
    length: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<T, E>,
) -> Result<Term<'p>, E> {
    let mut outcome = Ok(());
    let binary = cx.heap().binary_with(length, |bytes| outcome = fill(bytes).map(drop));
    cx.charge(length / BYTES_PER_REDUCTION);
    outcome.map(|()| binary)
}
