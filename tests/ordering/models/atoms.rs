//! The atoms that are made at run time.

#[allow(dead_code)]
#[path = "../../../runtime/term/src/dynamic_atoms.rs"]
mod dynamic_atoms;

use std::thread::spawn;

use beamc_abi::atom::preferred_number;

fn find(name: &str) -> Option<u32> {
    dynamic_atoms::find(name, preferred_number(name.as_bytes()))
}

fn intern(name: &str) -> u32 {
    find(name).or_else(|| dynamic_atoms::insert(name, usize::MAX)).unwrap()
}

pub fn a_name_gets_one_number() {
    intern("first");
    let other = spawn(|| intern("new"));
    let number = intern("new");
    assert_eq!(dynamic_atoms::name(number), "new");
    assert_eq!(other.join().unwrap(), number);
}

pub fn names_are_found_while_the_table_grows() {
    const FULL: u32 = 256;
    (0..FULL).for_each(|number| _ = intern(&number.to_string()));
    let reader = spawn(|| assert_eq!(find("7"), Some(7)));
    let memory = dynamic_atoms::memory();
    intern("new");
    reader.join().unwrap();
    assert!(dynamic_atoms::memory() > 2 * memory, "the model has not made the table grow");
}
