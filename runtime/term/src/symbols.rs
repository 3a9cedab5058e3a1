//! The functions of `abi::symbol` that generated code calls for terms and heaps.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, Ordering};

use beamc_abi::context::HEAP_CURSOR_OFFSET;
use beamc_abi::term::NONE;

use crate::{Heap, Term};

/// # Safety
/// `process` is the running process, and `top` is its heap top.
#[unsafe(no_mangle)]
unsafe extern "C" fn beamc_grow_heap(process: *const u8, top: u64, words: usize) -> u64 {
    // SAFETY: the heap follows the context.
    let heap = unsafe { &*process.add(HEAP_CURSOR_OFFSET).cast::<Heap>() };
    heap.cursor.top.set(top);
    heap.make_room(words);
    heap.cursor.top.get()
}

#[unsafe(no_mangle)]
extern "C" fn beamc_compare(a: Term<'_>, b: Term<'_>) -> i64 {
    a.compare(b) as i64
}

#[unsafe(no_mangle)]
extern "C" fn beamc_exactly_equal(a: Term<'_>, b: Term<'_>) -> u64 {
    (a == b).into()
}

#[unsafe(no_mangle)]
extern "C" fn beamc_map_get(map: Term<'_>, key: Term<'_>) -> u64 {
    // Kept apart from the rest, the commonest case needs no stack frame.
    match map.as_map().and_then(|map| map.as_flat()) {
        Some((keys, values)) if key.is_immediate() => {
            let found = keys.iter().zip(values).find(|pair| pair.0.raw() == key.raw());
            found.map_or(NONE, |pair| pair.1.raw())
        }
        _ => any_map_get(map, key),
    }
}

#[inline(never)]
fn any_map_get(map: Term<'_>, key: Term<'_>) -> u64 {
    map.as_map().and_then(|map| map.get(key)).map_or(NONE, Term::raw)
}

#[unsafe(no_mangle)]
extern "C" fn beamc_map_get_hinted(map: Term<'_>, key: Term<'_>, hint: &AtomicU8) -> u64 {
    let Some((keys, values)) = map.as_map().and_then(|map| map.as_flat()) else {
        return any_map_get(map, key);
    };
    keys.iter().position(|other| other.raw() == key.raw()).map_or(NONE, |index| {
        // A place that sees many shapes would otherwise keep taking the cache line from other cores.
        // The map's address serves as a random number.
        if hint.load(Ordering::Relaxed) == 0 || map.raw() & 0x7C0 == 0 {
            hint.store(index as u8, Ordering::Relaxed);
        }
        values[index].raw()
    })
}
