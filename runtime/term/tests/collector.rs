//! The collector, driven as a process drives it.
#![allow(unsafe_code)]

use std::sync::Arc;

use beamc_term::{AtomTable, Collection, Heap, LiteralArea, OwnedTerm, Term};

/// A heap with one root.
struct Process {
    heap: Heap,
    root: u64,
}

impl Process {
    fn new() -> Process {
        AtomTable::install_constants();
        Process { heap: Heap::new(), root: Term::NIL.raw() }
    }

    fn root(&self) -> Term<'_> {
        // SAFETY: every collection updates the root.
        unsafe { Term::from_raw(self.root) }
    }

    fn update(&mut self, change: impl for<'h> FnOnce(&'h Heap, Term<'h>) -> Term<'h>) {
        self.root = change(&self.heap, self.root()).raw();
    }

    fn collect(&mut self, collection: Collection) {
        // SAFETY: there is no other root.
        unsafe { self.heap.collect(collection, |roots| roots.visit_one(&mut self.root)) };
    }
}

/// A term with every kind of bitstring.
fn sample(heap: &Heap, n: usize) -> Term<'_> {
    let bytes: Vec<u8> = (n..n + 600).map(|byte| byte as u8).collect();
    let part = |length, offset, bits| {
        heap.slice(heap.binary(&bytes[..length]).as_bits().unwrap().part(offset, bits).unwrap())
    };
    let slices = [part(60, 3, 400), part(600, 8, 500), part(600, 5, 4000)];
    heap.make((n, n as f64, slices, heap.binary_from_vec(bytes.clone()), heap.string("text")))
}

#[test]
fn live_terms_survive_every_kind_of_collection() {
    use Collection::*;
    let mut process = Process::new();
    for n in 0..3000 {
        process.update(|heap, list| {
            sample(heap, 0);
            let item = match n % 3 {
                0 => heap.adopt(OwnedTerm::build(|heap| sample(heap, n))),
                _ => sample(heap, n),
            };
            heap.cons(item, list)
        });
        if n % 97 == 0 {
            process.collect([Minor, Idle, Minor, Major, Minor, Compact][n / 97 % 6]);
        } else if process.heap.wants_collection() {
            process.collect(Minor);
        }
    }
    let heap = Heap::new();
    assert!(process.root() == heap.list((0..3000).rev().map(|n| sample(&heap, n))));
}

#[test]
fn garbage_does_not_pile_up() {
    let mut process = Process::new();
    for n in 0..50_000 {
        process.update(|heap, _| sample(heap, n));
        if process.heap.wants_collection() {
            process.collect(Collection::Minor);
        }
        assert!(process.heap.used_words() < 60_000);
        assert!(n % 1000 != 0 || process.heap.buffers().count() < 3000);
    }
    process.collect(Collection::Idle);
    assert!(process.heap.sizes().young_capacity < 100);
}

#[test]
fn a_resource_lives_as_long_as_some_term_for_it() {
    let (mut process, value) = (Process::new(), Arc::new(7));
    process.update(|heap, _| heap.resource(value.clone()));
    process.collect(Collection::Idle);
    let message = OwnedTerm::new(process.root());
    process.update(|_, _| Term::NIL);
    process.collect(Collection::Major);
    assert_eq!(message.term().as_resource::<i32>(), Some(&7));
    drop(message);
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn literals_are_shared_until_they_are_evacuated() {
    let (mut process, heap) = (Process::new(), Heap::new());
    let area = LiteralArea::new(sample(&heap, 1)).unwrap();
    process.update(|heap, _| heap.make((heap.copy(area.term()),)));
    process.collect(Collection::Major);
    assert_eq!(process.heap.used_words(), 2);
    let mut message = OwnedTerm::new(process.root());
    message.evacuate(&[&area]);
    // SAFETY: there is one root, and the area is freed only after both users have let go.
    unsafe {
        assert!(process.heap.evacuate(&[&area], |roots| roots.visit_one(&mut process.root)));
        area.free();
    }
    let successor = LiteralArea::new(sample(&heap, 2)).unwrap();
    let expected = heap.make((sample(&heap, 1),));
    assert!(process.root() == expected && message.term() == expected);
    // SAFETY: nothing has used it.
    unsafe { successor.free() };
}
