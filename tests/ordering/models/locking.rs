//! The spin lock and the biased lock. loom fails a use of a cell that is not ordered after the last.

#[allow(dead_code, unused_imports)]
#[path = "../../../runtime/sys/src/biased_lock.rs"]
mod biased_lock;

use std::thread::spawn;

use biased_lock::BiasedLock;
use loom::cell::Cell;

use crate::spin_lock::SpinLock;

/// More than it takes to earn a bias.
const RUN: u32 = 260;

fn add(count: &Cell<u32>) {
    count.set(count.get() + 1);
}

pub fn one_thread_at_a_time_holds_a_spin_lock() {
    let count = &*Box::leak(Box::new(SpinLock::new(Cell::new(0))));
    let other = spawn(|| add(&count.lock()));
    add(&count.lock());
    other.join().unwrap();
    assert_eq!(count.lock().get(), 2);
}

fn new_biased_lock() -> &'static BiasedLock<Cell<u32>> {
    biased_lock::enable_bias();
    Box::leak(Box::new(BiasedLock::new(Cell::new(0))))
}

pub fn another_thread_waits_for_the_favoured_one() {
    let count = new_biased_lock();
    (0..RUN).for_each(|_| add(&count.write()));
    assert!(count.try_write().is_some(), "the model has not earned the bias");
    let other = spawn(|| count.read().get());
    add(&count.write());
    add(&count.write());
    assert!((RUN..=RUN + 2).contains(&other.join().unwrap()));
}

pub fn a_writer_waits_for_biased_readers() {
    let count = new_biased_lock();
    (0..RUN).for_each(|_| drop(count.read()));
    assert!(count.try_read().is_some(), "the model has not earned the bias");
    let writer = spawn(|| add(&count.write()));
    let first = count.read().get();
    assert!(first <= count.read().get());
    writer.join().unwrap();
}
