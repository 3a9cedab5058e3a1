//! Atoms and strings, in Latin-1 or UTF-8.

use std::borrow::Cow;
use std::ffi::{c_int, c_uint};

use beamc_term::{Atom, Term};

use crate::c::{Buffer, Elements, Out, Text, Unused};
use crate::env::Env;
use crate::handle::NifTerm;

/// `ErlNifCharEncoding`
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct Encoding(c_int);

const LATIN1: Encoding = Encoding(1);
const UTF8: Encoding = Encoding(2);

impl Encoding {
    fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            LATIN1 if !bytes.is_ascii() => Some(bytes.iter().copied().map(char::from).collect()),
            LATIN1 | UTF8 => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            _ => None,
        }
    }

    fn push(self, character: char, bytes: &mut Vec<u8>) -> Option<()> {
        match self {
            LATIN1 => bytes.push(character.try_into().ok()?),
            UTF8 => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            _ => return None,
        }
        Some(())
    }

    fn of_atom(self, term: NifTerm<'_>) -> Option<Cow<'static, [u8]>> {
        let name = term.term().as_atom()?.name();
        if self == UTF8 || (self == LATIN1 && name.is_ascii()) {
            return Some(name.as_bytes().into());
        }
        let mut bytes = Vec::new();
        name.chars().try_for_each(|character| self.push(character, &mut bytes))?;
        Some(bytes.into())
    }

    /// The whole characters of a string that fit in `limit` bytes, and whether those are all.
    fn of_string(self, string: Term<'_>, limit: usize) -> Option<(Vec<u8>, bool)> {
        let mut bytes = Vec::new();
        for item in string.try_items() {
            let before = bytes.len();
            self.push(char::from_u32(item.ok()?.as_int()?)?, &mut bytes)?;
            if bytes.len() > limit {
                bytes.truncate(before);
                return Some((bytes, false));
            }
        }
        Some((bytes, true))
    }

    fn new_atom(self, name: &[u8]) -> Option<Atom> {
        Atom::intern(&self.decode(name)?).ok()
    }

    fn existing_atom(self, name: &[u8]) -> Option<Atom> {
        Atom::existing(&self.decode(name)?)
    }
}

fn make_atom<'e>(env: Option<&Env<'e>>, name: &[u8]) -> NifTerm<'e> {
    LATIN1.new_atom(name).map_or_else(|| env.map_or(NifTerm::NONE, Env::badarg), NifTerm::from)
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_atom<'e>(env: Option<&Env<'e>>, name: Text<'_>) -> NifTerm<'e> {
    make_atom(env, name.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_atom_len<'e>(
    env: Option<&Env<'e>>,
    name: Elements<'_, u8>,
    length: usize,
) -> NifTerm<'e> {
    make_atom(env, name.take(length))
}

macro_rules! atom_lookups {
    ($($method:ident => $ended:ident, $counted:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $ended(
            _: Unused,
            name: Text<'_>,
            out: Out<'_, NifTerm<'_>>,
            encoding: Encoding,
        ) -> c_int {
            out.give(encoding.$method(name.bytes()))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $counted(
            _: Unused,
            name: Elements<'_, u8>,
            length: usize,
            out: Out<'_, NifTerm<'_>>,
            encoding: Encoding,
        ) -> c_int {
            out.give(encoding.$method(name.take(length)))
        }
    )*};
}

atom_lookups! {
    new_atom => enif_make_new_atom, enif_make_new_atom_len;
    existing_atom => enif_make_existing_atom, enif_make_existing_atom_len;
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_atom(
    _: Unused,
    atom: NifTerm<'_>,
    buffer: Buffer,
    size: c_uint,
    encoding: Encoding,
) -> c_int {
    encoding.of_atom(atom).and_then(|name| buffer.fill(size as usize, &name)).unwrap_or(0) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_atom_length(
    _: Unused,
    atom: NifTerm<'_>,
    out: Out<'_, c_uint>,
    encoding: Encoding,
) -> c_int {
    out.give(encoding.of_atom(atom).map(|name| name.len() as c_uint))
}

/// A distribution header has room for 2,048 atoms, and this is the largest prime below that.
const ATOM_CACHE_SIZE: c_uint = 2039;

#[unsafe(no_mangle)]
extern "C" fn enif_max_atom_cache_index() -> c_uint {
    ATOM_CACHE_SIZE - 1
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_atom_cache_index(
    _: Unused,
    atom: NifTerm<'_>,
    out: Out<'_, c_uint>,
) -> c_int {
    out.give(atom.term().as_atom().map(|atom| atom.number() % ATOM_CACHE_SIZE))
}

fn make_string<'e>(env: &Env<'e>, bytes: &[u8], encoding: Encoding) -> NifTerm<'e> {
    encoding.decode(bytes).map_or_else(|| env.badarg(), |text| env.heap().string(&text).into())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_string<'e>(
    env: &Env<'e>,
    text: Text<'_>,
    encoding: Encoding,
) -> NifTerm<'e> {
    make_string(env, text.bytes(), encoding)
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_string_len<'e>(
    env: &Env<'e>,
    text: Elements<'_, u8>,
    length: usize,
    encoding: Encoding,
) -> NifTerm<'e> {
    make_string(env, text.take(length), encoding)
}

/// The number of bytes written, negated if the string was cut short.
#[unsafe(no_mangle)]
extern "C" fn enif_get_string(
    _: Unused,
    string: NifTerm<'_>,
    buffer: Buffer,
    size: c_uint,
    encoding: Encoding,
) -> c_int {
    let size = size as usize;
    let Some((bytes, is_whole)) = encoding.of_string(string.term(), size.saturating_sub(1)) else {
        buffer.fill(size, &[]);
        return 0;
    };
    let written = buffer.fill(size, &bytes).unwrap_or(0) as c_int;
    if is_whole { written } else { -written }
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_string_length(
    _: Unused,
    string: NifTerm<'_>,
    out: Out<'_, c_uint>,
    encoding: Encoding,
) -> c_int {
    let string = encoding.of_string(string.term(), usize::MAX);
    out.give(string.and_then(|(bytes, _)| c_uint::try_from(bytes.len()).ok()))
}

/// For `%T` in `variadic.c`.
#[unsafe(no_mangle)]
extern "C" fn beamc_nif_print(stream: *mut libc::FILE, term: NifTerm<'_>, limit: usize) -> usize {
    let text = match term {
        NifTerm::NONE => b"THE_NON_VALUE".to_vec(),
        _ => term.term().printed(limit),
    };
    // SAFETY: the stream is the library's own.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream) }
}
