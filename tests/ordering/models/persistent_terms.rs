//! The store of `persistent_term`.

#[allow(dead_code)]
#[path = "../../../runtime/bifs/tables/src/persistent_term/store.rs"]
mod store;

use std::thread::spawn;

use beamc_term::Term;

const FIRST_SIZE: u64 = 64;

fn put(key: i64) {
    store::put(Term::small(key), Term::small(key + 1), true).unwrap();
}

/// Whether the key is there. It fails if the key has another's value.
fn has(key: i64) -> bool {
    let value = store::get(Term::small(key));
    value.inspect(|value| assert_eq!(value.as_small(), Some(key + 1))).is_some()
}

/// Erasing the first moves the second into its slot.
pub fn a_key_is_found_while_another_is_erased() {
    let mut neighbours = (1..).filter(|&key| Term::small(key).hash64().is_multiple_of(FIRST_SIZE));
    let [first, second] = [(); 2].map(|()| neighbours.next().unwrap());
    put(first);
    put(second);
    let reader = spawn(move || {
        assert!(has(second));
        has(first);
    });
    assert!(store::erase(Term::small(first)));
    reader.join().unwrap();
}

pub fn a_key_is_found_while_the_table_grows() {
    (0..FIRST_SIZE as i64 / 2).for_each(put);
    let reader = spawn(|| assert!(has(7)));
    put(100);
    reader.join().unwrap();
}

pub fn a_new_key_has_its_value() {
    put(1);
    let reader = spawn(|| has(2));
    put(2);
    reader.join().unwrap();
}
