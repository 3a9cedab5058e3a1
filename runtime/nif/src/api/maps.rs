//! Maps and their iterators.

use std::ffi::c_int;

use beamc_term::{Map, Pair};

use crate::c::{Elements, Out, Unused};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::loans;

#[unsafe(no_mangle)]
extern "C" fn enif_make_new_map<'e>(env: &Env<'e>) -> NifTerm<'e> {
    env.make(env.heap().map([]))
}

/// Fails if a key repeats.
#[unsafe(no_mangle)]
extern "C" fn enif_make_map_from_arrays<'e>(
    env: &Env<'e>,
    keys: Elements<'_, NifTerm<'e>>,
    values: Elements<'_, NifTerm<'e>>,
    count: usize,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    let pairs = keys.take(count).iter().zip(values.take(count));
    let map = env.heap().map(pairs.map(|(key, value)| (key.term(), value.term())));
    out.give((map.len() == count).then(|| map.term()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_map_size(_: Unused, map: NifTerm<'_>, out: Out<'_, usize>) -> c_int {
    out.give(map.term().as_map().map(Map::len))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_map_value<'e>(
    env: Option<&Env<'e>>,
    map: NifTerm<'e>,
    key: NifTerm<'e>,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    let value = map.term().as_map().and_then(|map| map.get(key.term()));
    out.give(value.map(|value| loans::handle(env, value)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_put<'e>(
    env: &Env<'e>,
    map: NifTerm<'e>,
    key: NifTerm<'e>,
    value: NifTerm<'e>,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    out.give(map.term().as_map().map(|map| map.put(env.heap(), key.term(), value.term()).term()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_update<'e>(
    env: &Env<'e>,
    map: NifTerm<'e>,
    key: NifTerm<'e>,
    value: NifTerm<'e>,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    let update = |map: Map<'e>| map.update(env.heap(), key.term(), value.term());
    out.give(map.term().as_map().and_then(update).map(Map::term))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_remove<'e>(
    env: &Env<'e>,
    map: NifTerm<'e>,
    key: NifTerm<'e>,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    let remove = |map: Map<'e>| map.remove(env.heap(), key.term()).map_or(map, |(rest, _)| rest);
    out.give(map.term().as_map().map(remove).map(Map::term))
}

/// `ErlNifMapIterator`, whose seven words are ours to lay out.
struct MapIterator<'e> {
    /// A term itself would need more alignment than a 32-bit library gives.
    map: NifTerm<'e>,
    size: usize,
    /// From 1. It is 0 before the first pair, and one more than the size after the last.
    position: usize,
    /// Those of a large map, which can be walked in only one direction.
    pairs: Vec<Pair<'e>>,
}

const _: () = assert!(size_of::<MapIterator<'_>>() <= 7 * size_of::<usize>());

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_create<'e>(
    _: Unused,
    map: NifTerm<'e>,
    out: Out<'_, MapIterator<'e>>,
    start: c_int,
) -> c_int {
    const FIRST: c_int = 1;
    const LAST: c_int = 2;
    let map = map.term().as_map().filter(|_| matches!(start, FIRST | LAST));
    out.give(map.map(|map| MapIterator {
        map: map.term().into(),
        size: map.len(),
        position: if start == FIRST { 1 } else { map.len() },
        pairs: if map.as_flat().is_some() { Vec::new() } else { map.iter().collect() },
    }))
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_destroy(_: Unused, iterator: &mut MapIterator<'_>) {
    iterator.pairs = Vec::new();
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_is_head(_: Unused, iterator: &MapIterator<'_>) -> c_int {
    (iterator.size == 0 || iterator.position == 0).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_is_tail(_: Unused, iterator: &MapIterator<'_>) -> c_int {
    (iterator.size == 0 || iterator.position > iterator.size).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_next(_: Unused, iterator: &mut MapIterator<'_>) -> c_int {
    iterator.position = iterator.position.min(iterator.size) + 1;
    (iterator.position <= iterator.size).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_prev(_: Unused, iterator: &mut MapIterator<'_>) -> c_int {
    iterator.position = iterator.position.saturating_sub(1);
    (iterator.position > 0).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_get_pair<'e>(
    env: Option<&Env<'e>>,
    iterator: &MapIterator<'e>,
    key: Out<'_, NifTerm<'e>>,
    value: Out<'_, NifTerm<'e>>,
) -> c_int {
    let index = iterator.position.wrapping_sub(1);
    let pair = match iterator.map.term().as_map().and_then(Map::as_flat) {
        Some((keys, values)) => keys.get(index).map(|&key| (key, values[index])),
        None => iterator.pairs.get(index).copied(),
    };
    key.give(pair.map(|pair| loans::handle(env, pair.0)));
    value.give(pair.map(|pair| loans::handle(env, pair.1)))
}
