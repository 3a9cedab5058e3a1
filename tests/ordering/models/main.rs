//! Models of the runtime's lock-free parts. Each file of the runtime is compiled here as it is,
//! against a `std` that loom drives and stand-ins for the few other things that it names.

extern crate beamc_ordering as std;
extern crate self as beamc_sys;
extern crate self as beamc_vm;
extern crate self as parking_lot;
extern crate self as rustix;

macro_rules! thread_local {
    ($(static $name:ident: $type:ty = $value:expr;)*) => {
        $(static $name: std::LocalKey<$type> = std::LocalKey(|| $value);)*
    };
}

mod atoms;
mod collections;
mod locking;
mod persistent_terms;
mod process;
#[allow(dead_code)]
#[path = "../../../runtime/sys/src/spin_lock.rs"]
mod spin_lock;
mod stand_ins;

use libtest_mimic::{Arguments, Trial};
use stand_ins::*;

macro_rules! trials {
    ($($model:path),* $(,)?) => {
        vec![$(Trial::test(stringify!($model), || {
            std::check($model);
            Ok(())
        })),*]
    };
}

fn main() -> std::process::ExitCode {
    let trials = trials![
        atoms::a_name_gets_one_number,
        atoms::names_are_found_while_the_table_grows,
        collections::entries_are_whole_and_found_while_the_map_grows,
        locking::a_writer_waits_for_biased_readers,
        locking::another_thread_waits_for_the_favoured_one,
        locking::one_thread_at_a_time_holds_a_spin_lock,
        persistent_terms::a_key_is_found_while_another_is_erased,
        persistent_terms::a_key_is_found_while_the_table_grows,
        persistent_terms::a_new_key_has_its_value,
        process::a_dead_process_stays_dead_when_its_slot_is_reused,
        process::a_killed_process_never_looks_safe,
        process::a_signal_is_not_lost_on_a_process_that_parks,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
