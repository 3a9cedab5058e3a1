//! The `persistent_term` module.

pub mod store;

use beamc_term::{Atom, Map, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};

beamc_vm::natives! {
    "persistent_term" {
        "get"/0 => all,
        "get"/1 => get,
        "get"/2 => get_or,
        "put"/2 => put,
        "put_new"/2 => put_new,
        "erase"/1 => erase,
        "info"/0 => info,
    }
    "erts_internal" {
        "erase_persistent_terms"/0 => erase_all,
    }
}

fn all<'p>(cx: &Cx<'p>) -> Bif<Vec<(Term<'p>, Term<'p>)>> {
    let all = store::all();
    cx.charge(all.len());
    Ok(all)
}

fn get<'p>(_cx: &Cx<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    store::get(key).or_badarg()
}

fn get_or<'p>(_cx: &Cx<'p>, key: Term<'p>, default: Term<'p>) -> Bif<Term<'p>> {
    Ok(store::get(key).unwrap_or(default))
}

fn put<'p>(_cx: &Cx<'p>, key: Term<'p>, value: Term<'p>) -> Bif<Atom> {
    write(key, value, true)
}

fn put_new<'p>(_cx: &Cx<'p>, key: Term<'p>, value: Term<'p>) -> Bif<Atom> {
    write(key, value, false)
}

fn write(key: Term<'_>, value: Term<'_>, replace: bool) -> Bif<Atom> {
    store::put(key, value, replace)
        .map_err(|_| Stop::SYSTEM_LIMIT)?
        .then_some(atom!("ok"))
        .or_badarg()
}

fn erase<'p>(_cx: &Cx<'p>, key: Term<'p>) -> Bif<bool> {
    Ok(store::erase(key))
}

fn erase_all(_cx: &Cx<'_>) -> Bif<bool> {
    for (key, _) in store::all() {
        store::erase(key);
    }
    Ok(true)
}

fn info<'p>(cx: &Cx<'p>) -> Bif<Map<'p>> {
    let (heap, (count, bytes)) = (cx.heap(), store::size());
    Ok(heap.map([
        (atom!("count").term(), heap.make(count)),
        (atom!("memory").term(), heap.make(bytes)),
    ]))
}
