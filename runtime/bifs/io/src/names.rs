//! Converting between Erlang's strings and the bytes of file names, arguments and variables.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use beamc_sys::file_names::{self, Encoding, OnInvalid};
use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

natives! {
    "prim_file" {
        "internal_name2native"/1 => name_to_native,
        "internal_native2name"/1 => native_to_name,
        "internal_normalize_utf8"/1 => normalize,
        "is_translatable"/1 => is_translatable,
    }
    "file" {
        "native_name_encoding"/0 => native_name_encoding,
    }
}

fn push(bytes: &mut Vec<u8>, character: char) -> Option<()> {
    match (character, file_names::encoding()) {
        ('\0', _) => return None,
        (..'\u{80}', _) | (_, Encoding::Latin1) => bytes.push(character.try_into().ok()?),
        _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
    }
    Some(())
}

/// Takes a list of characters, which may be nested.
pub fn encode_string(string: Term<'_>) -> Option<Vec<u8>> {
    let (mut bytes, mut tails, mut rest) = (Vec::with_capacity(128), Vec::new(), string);
    loop {
        rest = match rest.as_cons() {
            Some((head, tail)) if head.is_list() => {
                tails.push(tail);
                head
            }
            Some((head, tail)) => {
                push(&mut bytes, char::from_u32(head.as_int()?)?).map(|()| tail)?
            }
            None if !rest.is_nil() => return None,
            None if tails.is_empty() => return Some(bytes),
            None => tails.pop()?,
        };
    }
}

/// Takes a string, or a binary that is encoded already.
fn encode_name(name: Term<'_>) -> Option<Vec<u8>> {
    match name.as_binary() {
        Some(bytes) => (!bytes.contains(&0)).then(|| bytes.into_owned()),
        None => encode_string(name),
    }
}

/// Takes a string, a binary or an atom.
pub fn encode_argument(argument: Term<'_>) -> Option<OsString> {
    let Some(atom) = argument.as_atom() else {
        return encode_name(argument).map(OsString::from_vec);
    };
    let mut bytes = Vec::new();
    atom.name().chars().try_for_each(|character| push(&mut bytes, character))?;
    Some(OsString::from_vec(bytes))
}

fn decode<'h>(heap: &'h Heap, bytes: &[u8]) -> Option<Term<'h>> {
    if file_names::encoding() == Encoding::Latin1 || bytes.is_ascii() {
        return Some(heap.byte_list(bytes, Term::NIL));
    }
    str::from_utf8(bytes).ok().map(|text| heap.string(text))
}

/// What is not valid in the encoding is taken as Latin-1.
pub fn decode_leniently<'h>(heap: &'h Heap, bytes: &[u8]) -> Term<'h> {
    decode(heap, bytes).unwrap_or_else(|| heap.byte_list(bytes, Term::NIL))
}

fn name_to_native<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    let mut bytes = encode_name(name).or_badarg()?;
    bytes.push(0);
    Ok(cx.heap().binary(&bytes))
}

fn native_to_name<'p>(cx: &Cx<'p>, native: Term<'p>) -> Bif<Term<'p>> {
    Ok(decode(cx.heap(), &native.as_binary().or_badarg()?).unwrap_or_else(|| {
        let action = match file_names::on_invalid() {
            OnInvalid::Warning => atom!("warning"),
            OnInvalid::Ignore => atom!("ignore"),
            OnInvalid::Error => atom!("error"),
        };
        cx.heap().make((atom!("error"), action))
    }))
}

fn normalize<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    str::from_utf8(&name.as_binary().or_badarg()?).or_badarg()?;
    Err(cx.call(atom!("unicode"), atom!("characters_to_nfc_list"), &[name]))
}

fn is_translatable<'p>(_: &Cx<'p>, native: Term<'p>) -> Bif<bool> {
    let bytes: Cow<[u8]> = native.as_binary().or_badarg()?;
    Ok(file_names::encoding() == Encoding::Latin1 || str::from_utf8(&bytes).is_ok())
}

fn native_name_encoding(_: &Cx<'_>) -> Bif<Atom> {
    Ok(match file_names::encoding() {
        Encoding::Latin1 => atom!("latin1"),
        Encoding::Utf8 => atom!("utf8"),
    })
}
