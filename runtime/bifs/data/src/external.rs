//! `term_to_binary` and its family.

use beamc_term::external::{self, Decoder, Encoding};
use beamc_term::{Rope, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::work::Charge;

natives! {
    "erlang" {
        "term_to_binary"/1 => term_to_binary_plain,
        "term_to_binary"/2 => term_to_binary,
        "term_to_iovec"/1 => term_to_iovec_plain,
        "term_to_iovec"/2 => term_to_iovec,
        "external_size"/1 => external_size_plain,
        "external_size"/2 => external_size,
        "binary_to_term"/1 => binary_to_term_plain,
        "binary_to_term"/2 => binary_to_term,
    }
}

#[inline]
fn encoding(options: Term<'_>) -> Option<Encoding> {
    const DEFAULT_COMPRESSION: u32 = 6;
    let mut encoding = Encoding::default();
    for option in options.try_items() {
        let option = option.ok()?;
        match option.as_array() {
            None if option == atom!("compressed") => encoding.compression = DEFAULT_COMPRESSION,
            None if option == atom!("deterministic") => encoding.deterministic = true,
            None if option == atom!("local") => encoding.local = true,
            Some([name, level]) if name == atom!("compressed") => {
                encoding.compression = level.as_int().filter(|&level| level <= 9)?;
            }
            Some([name, version]) if name == atom!("minor_version") => {
                encoding.minor_version = version.as_int().filter(|&version| version <= 2)?;
            }
            _ => return None,
        }
    }
    (!(encoding.deterministic && encoding.local)).then_some(encoding)
}

#[inline]
fn encode<'p>(cx: &Cx<'p>, term: Term<'p>, encoding: Option<Encoding>) -> Bif<Rope<'p>> {
    let encoded = external::encode(term, encoding.or_badarg()?).ok_or(Stop::SYSTEM_LIMIT)?;
    cx.charge_items(encoded.bytes.len());
    Ok(encoded)
}

fn term_to_binary<'p>(cx: &Cx<'p>, term: Term<'p>, options: Term<'p>) -> Bif<Term<'p>> {
    Ok(encode(cx, term, encoding(options))?.into_binary(cx.heap()))
}

fn term_to_iovec<'p>(cx: &Cx<'p>, term: Term<'p>, options: Term<'p>) -> Bif<Term<'p>> {
    Ok(encode(cx, term, encoding(options))?.to_iovec(cx.heap()))
}

/// An upper bound, which compression cannot break.
fn external_size<'p>(cx: &Cx<'p>, term: Term<'p>, options: Term<'p>) -> Bif<usize> {
    let encoding = encoding(options).map(|encoding| Encoding { compression: 0, ..encoding });
    Ok(encode(cx, term, encoding)?.len())
}

fn binary_to_term<'p>(cx: &Cx<'p>, binary: Term<'p>, options: Term<'p>) -> Bif<Term<'p>> {
    let mut decoder = Decoder::new(cx.heap(), external::installed_funs());
    let mut with_used = false;
    for option in options.try_items() {
        match option {
            Ok(option) if option == atom!("safe") => decoder.safe = true,
            Ok(option) if option == atom!("used") => with_used = true,
            _ => return Err(cx.badarg_because(atom!("badopt"))),
        }
    }
    let (term, used) = binary.as_binary().and_then(|bytes| decoder.decode(&bytes)).or_badarg()?;
    cx.charge_items(used);
    Ok(if with_used { cx.heap().make((term, used)) } else { term })
}

fn term_to_binary_plain<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<Term<'p>> {
    term_to_binary(cx, term, Term::NIL)
}

fn term_to_iovec_plain<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<Term<'p>> {
    term_to_iovec(cx, term, Term::NIL)
}

fn external_size_plain<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<usize> {
    external_size(cx, term, Term::NIL)
}

fn binary_to_term_plain<'p>(cx: &Cx<'p>, binary: Term<'p>) -> Bif<Term<'p>> {
    binary_to_term(cx, binary, Term::NIL)
}
