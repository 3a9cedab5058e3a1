//! The map behind registered names and exports.

#[allow(dead_code, unused_imports)]
#[path = "../../../runtime/vm/src/collections/append_map.rs"]
mod append_map;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::spawn;

use append_map::AppendMap;

/// Leaves every key in its own place.
fn mix(key: u64) -> u64 {
    key
}

pub fn entries_are_whole_and_found_while_the_map_grows() {
    const FULL: u64 = 32;
    static MAP: AppendMap<AtomicU64> = AppendMap::new();
    let insert = |key| {
        let make = || {
            let value = &*Box::leak(Box::new(AtomicU64::new(0)));
            value.store(key, Relaxed);
            value
        };
        MAP.get_or_insert(key, |_| true, make);
    };
    (0..FULL).for_each(insert);
    let reader = spawn(|| {
        let get = |key| MAP.get(key, |_| true).map(|value| value.load(Relaxed));
        assert_eq!(get(7), Some(7));
        assert!(matches!(get(FULL), None | Some(FULL)));
    });
    insert(FULL);
    reader.join().unwrap();
}
