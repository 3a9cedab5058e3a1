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

fn list_name(list: Term<'_>, name: &mut text::Bytes) -> Bif<()> {
    for (index, item) in list.try_items().enumerate() {
        let item = item?;
        if index == Atom::MAX_CHARACTERS {
            return Err(Stop::SYSTEM_LIMIT);
        }
        match text::character(item).or_badarg()? {
            ascii @ ..='\x7f' => name.push(ascii as u8),
            other => name.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Ok(())
}

/// In UTF-8, if the binary is valid.
#[inline]
fn binary_name(bytes: Cow<'_, [u8]>, encoding: Atom) -> Bif<Cow<'_, [u8]>> {
    if is_latin1(encoding)? && !bytes.is_ascii() {
        return Ok(bytes.iter().copied().map(char::from).collect::<String>().into_bytes().into());
    }
    Ok(bytes)
}

fn list_to_atom<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<Atom> {
    let mut name = text::Bytes::new();
    list_name(list, &mut name)?;
    Atom::from_utf8(&name, true).ok_or(Stop::SYSTEM_LIMIT)
}

fn list_to_existing_atom<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<Atom> {
    let mut name = text::Bytes::new();
    list_name(list, &mut name).or_badarg()?;
    Atom::from_utf8(&name, false).or_badarg()
}

fn binary_to_atom<'p>(_: &Cx<'p>, bytes: Cow<'p, [u8]>, encoding: Atom) -> Bif<Atom> {
    let name = binary_name(bytes, encoding)?;
    // BEAM stops reading at the limit, so it does not see bad bytes beyond that.
    let failure = || match name.utf8_chunks().next() {
        Some(start) if !start.invalid().is_empty() && start.valid().chars().count() < 255 => {
            Stop::BADARG
        }
        _ => Stop::SYSTEM_LIMIT,
    };
    Atom::from_utf8(&name, true).ok_or_else(failure)
}

fn binary_to_existing_atom<'p>(_: &Cx<'p>, bytes: Cow<'p, [u8]>, encoding: Atom) -> Bif<Atom> {
    Atom::from_utf8(&binary_name(bytes, encoding)?, false).or_badarg()
}
