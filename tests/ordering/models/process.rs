//! The process table.

#[allow(dead_code)]
#[path = "../../../runtime/vm/src/process/table.rs"]
mod table;

use std::thread::spawn;

use beamc_term::Pid;
use table::{Posted, Slot};

use crate::signal::Signal;

pub struct Process;

fn first_process() -> (Pid, &'static Slot) {
    table::create(4).unwrap();
    table::occupy().unwrap()
}

fn replace(pid: Pid, slot: &'static Slot) {
    slot.vacate(pid);
    assert!(std::ptr::eq(table::occupy().unwrap().1, slot), "the model has not reused the slot");
}

pub fn a_dead_process_stays_dead_when_its_slot_is_reused() {
    let (pid, slot) = first_process();
    slot.start_exiting(pid);
    let observer = spawn(move || assert!(!table::is_alive(pid)));
    replace(pid, slot);
    observer.join().unwrap();
}

/// What `is_process_alive/1` asks, after its caller has sent an exit signal.
pub fn a_killed_process_never_looks_safe() {
    let (pid, slot) = first_process();
    slot.post(pid, Signal::Exit {});
    let killer = spawn(move || assert!(table::has_exit_pending(pid) || !table::is_alive(pid)));
    slot.start_exiting(pid);
    replace(pid, slot);
    killer.join().unwrap();
}

/// Either the process is told to go on, or the sender gets it.
pub fn a_signal_is_not_lost_on_a_process_that_parks() {
    let (pid, slot) = first_process();
    let sender = spawn(move || {
        slot.claim(pid).is_some() || matches!(slot.post(pid, Signal::Message), Posted::Claimed(..))
    });
    let goes_on = slot.has_signals() || slot.park(Box::new(Process)).is_some();
    assert_ne!(goes_on, sender.join().unwrap());
}
