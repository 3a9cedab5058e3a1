//! Atoms to and from text.

use std::borrow::Cow;

use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::text;

natives! {
    "erlang" {
        "atom_to_list"/1 => atom_to_list,
        "atom_to_binary"/2 => atom_to_binary,
        "list_to_atom"/1 => list_to_atom,
        "list_to_existing_atom"/1 => list_to_existing_atom,
        "binary_to_atom"/2 => binary_to_atom,
        "binary_to_existing_atom"/2 => binary_to_existing_atom,
    }
}

#[inline]
fn is_latin1(encoding: Atom) -> Bif<bool> {
    let is_utf8 = encoding == atom!("utf8") || encoding == atom!("unicode");
    (is_utf8 || encoding == atom!("latin1")).then_some(!is_utf8).or_badarg()
}

fn atom_to_list<'p>(cx: &Cx<'p>, atom: Atom) -> Bif<Term<'p>> {
    Ok(crate::unicode::string(cx.heap(), atom.name()))
}

fn atom_to_binary<'p>(cx: &Cx<'p>, atom: Atom, encoding: Atom) -> Bif<Term<'p>> {
    let name = atom.name();
    if !is_latin1(encoding)? {
        return Ok(cx.heap().binary(name.as_bytes()));
    }
    let bytes: Option<text::Bytes> =
        name.chars().map(|character| character.try_into().ok()).collect();
    Ok(cx.heap().binary(&bytes.or_badarg()?))
}

fn with_list_name<R>(list: Term<'_>, read: impl FnOnce(&str) -> R) -> Bif<R> {
    let mut name = text::Bytes::new();
    for (index, item) in list.try_items().enumerate() {
        let item = item.or_badarg()?;
        if index == Atom::MAX_CHARACTERS {
            return Err(Stop::SYSTEM_LIMIT);
        }
        match text::character(item).or_badarg()? {
            ascii @ ..='\x7f' => name.push(ascii as u8),
            other => name.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Ok(read(str::from_utf8(&name).expect("made of characters")))
}

fn with_binary_name<R>(binary: Term<'_>, encoding: Atom, read: impl FnOnce(&str) -> R) -> Bif<R> {
    let bytes = binary.as_binary().or_badarg()?;
    let name = match is_latin1(encoding)? && !bytes.is_ascii() {
        true => Cow::Owned(bytes.iter().copied().map(char::from).collect()),
        false => Cow::Borrowed(str::from_utf8(&bytes).or_badarg()?),
    };
    Ok(read(&name))
}

fn list_to_atom<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<Atom> {
    with_list_name(list, Atom::intern)?.map_err(|_| Stop::SYSTEM_LIMIT)
}

fn list_to_existing_atom<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<Atom> {
    with_list_name(list, Atom::existing).ok().flatten().or_badarg()
}

fn binary_to_atom<'p>(_: &Cx<'p>, binary: Term<'p>, encoding: Atom) -> Bif<Atom> {
    with_binary_name(binary, encoding, Atom::intern)?.map_err(|_| Stop::SYSTEM_LIMIT)
}

fn binary_to_existing_atom<'p>(_: &Cx<'p>, binary: Term<'p>, encoding: Atom) -> Bif<Atom> {
    with_binary_name(binary, encoding, Atom::existing)?.or_badarg()
}
