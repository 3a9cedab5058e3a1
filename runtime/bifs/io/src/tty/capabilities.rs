//! What the terminal can do. OTP 27 and 28 ask by termcap's codes, and OTP 29 for strings by
//! terminfo's names.

use beamc_sys::env;
use beamc_sys::errno::Errno;
use beamc_sys::terminfo::{Capabilities, Kind, Name};
use beamc_term::{Atom, Map, Term, atom, iolist};
use beamc_vm::{Bif, Cx, OrBadarg, natives};
use parking_lot::Mutex;
use term::terminfo::parm::{self, Param, Variables};

use crate::posix::{Status, status};

natives! {
    "prim_tty" {
        "tgetent_nif"/1 => load,
        "tgetflag_nif"/1 => flag,
        "tgetnum_nif"/1 => number,
        "tgetstr_nif"/1 => string_by_code,
        "setupterm_nif"/0 => load_own,
        "tigetflag_nif"/1 => flag,
        "tigetnum_nif"/1 => number,
        "tigetstr_nif"/1 => string_by_name,
        "tinfo_nif"/0 => names,
        "tputs_nif"/2 => expand,
    }
}

static CAPABILITIES: Mutex<Option<Capabilities>> = Mutex::new(None);

/// Iodata, up to its first NUL.
fn c_string(text: Term<'_>) -> Bif<Vec<u8>> {
    Ok(iolist::bytes(text).or_badarg()?.iter().copied().take_while(|&byte| byte != 0).collect())
}

fn load<'p>(_: &Cx<'p>, terminal: Term<'p>) -> Bif<Status> {
    Ok(load_named(&String::from_utf8_lossy(&c_string(terminal)?)))
}

fn load_own(_: &Cx<'_>) -> Bif<Status> {
    Ok(load_named(&env::get("TERM").unwrap_or_default().to_string_lossy()))
}

fn load_named(terminal: &str) -> Status {
    let mut capabilities = CAPABILITIES.lock();
    *capabilities = Capabilities::of(terminal);
    status(capabilities.as_ref().map(drop).ok_or(Errno::NOENT))
}

fn flag<'p>(_: &Cx<'p>, code: Term<'p>) -> Bif<bool> {
    let position = Kind::Flag.position_of_code(&c_string(code)?);
    Ok(CAPABILITIES.lock().as_ref().zip(position).is_some_and(|(all, at)| all.flag(at)))
}

fn number<'p>(_: &Cx<'p>, code: Term<'p>) -> Bif<i32> {
    let position = Kind::Number.position_of_code(&c_string(code)?);
    Ok(CAPABILITIES.lock().as_ref().and_then(|all| all.number(position?)).unwrap_or(-1))
}

fn string_by_code<'p>(cx: &Cx<'p>, code: Term<'p>) -> Bif<Term<'p>> {
    let position = Kind::String.position_of_code(&c_string(code)?);
    Ok(position.and_then(|position| string(cx, position)).unwrap_or(Term::FALSE))
}

/// Fails if no terminal has a string of that name, or none is loaded.
fn string_by_name<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    let name = c_string(name)?;
    let position = Kind::String.names().position(|known| known.short.as_bytes() == name);
    string(cx, position.or_badarg()?).or_badarg()
}

fn string<'p>(cx: &Cx<'p>, position: usize) -> Option<Term<'p>> {
    let capabilities = CAPABILITIES.lock();
    let found = capabilities.as_ref()?.string(position);
    Some(found.map_or(Term::FALSE, |text| cx.make((atom!("ok"), cx.heap().binary(text)))))
}

fn names<'p>(cx: &Cx<'p>) -> Bif<Map<'p>> {
    let heap = cx.heap();
    let describe = |Name { short, termcap, long }| {
        let names = [(atom!("name"), short), (atom!("code"), termcap), (atom!("full_name"), long)];
        heap.map(names.map(|(key, name)| (key.term(), heap.string(name))))
    };
    let list = |(key, kind): (Atom, Kind)| {
        let all: Vec<_> = kind.names().map(describe).collect();
        (key.term(), heap.list(all.into_iter().rev()))
    };
    let kinds =
        [(atom!("bool"), Kind::Flag), (atom!("num"), Kind::Number), (atom!("str"), Kind::String)];
    Ok(heap.map(kinds.map(list)))
}

/// Fills in a string's parameters, and drops its delays.
fn expand<'p>(cx: &Cx<'p>, string: Term<'p>, numbers: Vec<i32>) -> Bif<(Atom, Term<'p>)> {
    let mut text = c_string(string)?;
    if !numbers.is_empty() {
        let parameters: Vec<_> = numbers.into_iter().map(Param::Number).collect();
        text = parm::expand(&text, &parameters, &mut Variables::new()).or_badarg()?;
    }
    while let Some(start) = memchr::memmem::find(&text, b"$<")
        && let Some(length) = memchr::memchr(b'>', &text[start..])
    {
        text.drain(start..=start + length);
    }
    Ok((atom!("ok"), cx.heap().binary(&text)))
}
