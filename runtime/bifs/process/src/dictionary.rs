//! The process dictionary.

use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx};

beamc_vm::natives! {
    "erlang" {
        "erase"/0 => erase_all,
        "erase"/1 => erase,
        "get"/0 => get_all,
        "get"/1 => get,
        "get_keys"/0 => keys,
        "get_keys"/1 => keys_with_value,
        "put"/2 => put,
    }
}

const UNDEFINED: Term<'static> = atom!("undefined").term();

fn get<'p>(cx: &Cx<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.process().dictionary_get(key).unwrap_or(UNDEFINED))
}

fn put<'p>(cx: &Cx<'p>, key: Term<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.process().dictionary_put(key, value).unwrap_or(UNDEFINED))
}

fn erase<'p>(cx: &Cx<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.process().dictionary_erase(key).unwrap_or(UNDEFINED))
}

fn get_all<'p>(cx: &Cx<'p>) -> Bif<Vec<(Term<'p>, Term<'p>)>> {
    let entries = cx.process().dictionary_entries();
    cx.charge(entries.len() / 2);
    Ok(entries)
}

fn erase_all<'p>(cx: &Cx<'p>) -> Bif<Vec<(Term<'p>, Term<'p>)>> {
    let entries = get_all(cx);
    cx.process().dictionary_clear();
    entries
}

fn keys<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.list(get_all(cx)?.into_iter().map(|(key, _)| key)))
}

fn keys_with_value<'p>(cx: &Cx<'p>, wanted: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.list(get_all(cx)?.into_iter().filter(|&(_, value)| value == wanted).map(|(key, _)| key)))
}
