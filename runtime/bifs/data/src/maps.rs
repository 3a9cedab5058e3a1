//! Maps.

use beamc_term::{Map, Pair, Term, atom};
use beamc_vm::{Bif, Counted, Cx, OrBadarg, Stop, instructions, natives};
use smallvec::SmallVec;

use crate::work::Charge;

natives! {
    "erlang" {
        "map_size"/1 => size,
        "map_get"/2 => get,
        "is_map_key"/2 => is_key,
    }
    "maps" {
        "find"/2 => find,
        "get"/2 => get,
        "is_key"/2 => is_key,
        "from_keys"/2 => from_keys,
        "from_list"/1 => from_list,
        "keys"/1 => keys,
        "values"/1 => values,
        "merge"/2 => merge,
        "put"/3 => put,
        "update"/3 => update,
        "remove"/2 => remove,
        "take"/2 => take,
    }
    "erts_internal" {
        "map_next"/3 => next,
        "map_to_tuple_keys"/1 => key_tuple,
    }
}

instructions! {
    "map_associate" => put_all,
    "map_update" => update_all,
}

/// How many pairs an iterator makes at a time.
const BATCH: usize = 128;

#[inline]
fn checked<'p>(cx: &Cx<'p>, map: Term<'p>) -> Bif<Map<'p>> {
    map.as_map().ok_or_else(|| cx.error((atom!("badmap"), map)))
}

#[cold]
fn bad_key<'p>(cx: &Cx<'p>, key: Term<'p>) -> Stop {
    cx.error((atom!("badkey"), key))
}

fn size<'p>(cx: &Cx<'p>, map: Term<'p>) -> Bif<usize> {
    Ok(checked(cx, map)?.len())
}

fn get<'p>(cx: &Cx<'p>, key: Term<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    checked(cx, map)?.get(key).ok_or_else(|| bad_key(cx, key))
}

fn is_key<'p>(cx: &Cx<'p>, key: Term<'p>, map: Term<'p>) -> Bif<bool> {
    Ok(checked(cx, map)?.get(key).is_some())
}

fn find<'p>(cx: &Cx<'p>, key: Term<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    let found = checked(cx, map)?.get(key);
    Ok(found.map_or(atom!("error").term(), |value| cx.heap().make((atom!("ok"), value))))
}

#[inline]
fn collect<'p>(
    cx: &Cx<'p>,
    list: Term<'p>,
    pair: impl Fn(Term<'p>) -> Option<Pair<'p>>,
) -> Bif<Map<'p>> {
    let mut pairs = SmallVec::<[Pair; 32]>::new();
    for item in list.try_items() {
        pairs.push(item.ok().and_then(&pair).or_badarg()?);
    }
    cx.charge(pairs.len() / 2);
    Ok(cx.heap().map(pairs.iter().copied()))
}

fn from_list<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Map<'p>> {
    collect(cx, list, |item| item.as_array().map(Pair::from))
}

fn from_keys<'p>(cx: &Cx<'p>, keys: Term<'p>, value: Term<'p>) -> Bif<Map<'p>> {
    collect(cx, keys, |key| Some((key, value)))
}

#[inline]
fn to_list<'p>(
    cx: &Cx<'p>,
    map: Map<'p>,
    tail: Term<'p>,
    item: impl Fn(Pair<'p>) -> Term<'p>,
) -> Term<'p> {
    cx.charge_items(map.len());
    map.to_list(cx.heap(), tail, item)
}

fn keys<'p>(cx: &Cx<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    Ok(to_list(cx, checked(cx, map)?, Term::NIL, |(key, _)| key))
}

fn values<'p>(cx: &Cx<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    Ok(to_list(cx, checked(cx, map)?, Term::NIL, |(_, value)| value))
}

fn merge<'p>(cx: &Cx<'p>, first: Term<'p>, second: Term<'p>) -> Bif<Map<'p>> {
    let (first, second) = (checked(cx, first)?, checked(cx, second)?);
    cx.charge(first.len().min(second.len()) / 4);
    Ok(first.merge(cx.heap(), second))
}

fn put<'p>(cx: &Cx<'p>, key: Term<'p>, value: Term<'p>, map: Term<'p>) -> Bif<Map<'p>> {
    Ok(checked(cx, map)?.put(cx.heap(), key, value))
}

fn update<'p>(cx: &Cx<'p>, key: Term<'p>, value: Term<'p>, map: Term<'p>) -> Bif<Map<'p>> {
    checked(cx, map)?.update(cx.heap(), key, value).ok_or_else(|| bad_key(cx, key))
}

fn put_all<'p>(cx: &Cx<'p>, map: Map<'p>, Counted(pairs): Counted<'p, 2>) -> Bif<Map<'p>> {
    Ok(map.put_all(cx.heap(), pairs))
}

fn update_all<'p>(cx: &Cx<'p>, map: Map<'p>, Counted(pairs): Counted<'p, 2>) -> Bif<Map<'p>> {
    map.update_all(cx.heap(), pairs).map_err(|first| {
        // BEAM sorts the keys of an instruction, so the least of the missing ones is reported.
        let missing = pairs.iter().map(|&[key, _]| key).filter(|&key| map.get(key).is_none());
        bad_key(cx, missing.min().unwrap_or(first))
    })
}

fn remove<'p>(cx: &Cx<'p>, key: Term<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    Ok(checked(cx, map)?.remove(cx.heap(), key).map_or(map, |(rest, _)| rest.term()))
}

fn take<'p>(cx: &Cx<'p>, key: Term<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    let taken = checked(cx, map)?.remove(cx.heap(), key);
    Ok(taken.map_or(atom!("error").term(), |(rest, value)| cx.heap().make((value, rest))))
}

/// With `iterator`, a chain of `{Key, Value, Next}` that ends in `none` or `[Path | Map]`. A path
/// is a position, or the keys that remain. With a list, that list after all the pairs.
fn next<'p>(cx: &Cx<'p>, path: Term<'p>, map: Term<'p>, mode: Term<'p>) -> Bif<Term<'p>> {
    let (heap, map) = (cx.heap(), map.as_map().or_badarg()?);
    if mode.is_list() && path == Term::small(0) {
        return Ok(to_list(cx, map, mode, |pair| heap.make(pair)));
    }
    (mode == atom!("iterator")).then_some(()).or_badarg()?;
    let mut pairs = SmallVec::<[Pair; BATCH]>::new();
    let rest = if path.is_list() {
        let mut keys = path.items();
        for key in keys.by_ref().take(BATCH) {
            pairs.push((key, map.get(key).or_badarg()?));
        }
        Some(keys.rest().is_list().then_some(keys.rest()).or_badarg()?)
            .filter(|rest| rest.is_cons())
    } else {
        let is_valid = |&position: &u64| map.as_flat().is_none() || position <= map.len() as u64;
        let position = path.as_int().filter(is_valid).or_badarg()?;
        map.iter_from(position).batch(BATCH, |pair| pairs.push(pair)).map(|next| heap.integer(next))
    };
    cx.charge_items(pairs.len());
    let end = rest.map_or(atom!("none").term(), |rest| heap.cons(rest, map.term()));
    Ok(pairs.iter().rfold(end, |next, &(key, value)| heap.tuple(&[key, value, next])))
}

fn key_tuple<'p>(cx: &Cx<'p>, map: Term<'p>) -> Bif<Term<'p>> {
    checked(cx, map)?.key_tuple().or_badarg()
}
