//! Atoms, order, maps and copies, through the public interface.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use beamc_term::external::{Decoder, NoFuns};
use beamc_term::{Atom, AtomError, AtomTable, Heap, Map, OwnedTerm, Pid, Reference, Term, atom};

fn heap() -> Heap {
    AtomTable::install_constants();
    Heap::new()
}

fn integers<'h>(heap: &'h Heap, keys: impl Iterator<Item = i64>) -> Map<'h> {
    heap.map(keys.map(|key| (Term::small(key), Term::small(-key))))
}

#[test]
fn atoms_are_found_again_by_name() {
    AtomTable::install_constants();
    assert_eq!(Atom::intern("ok"), Ok(atom!("ok")));
    assert_eq!(Atom::existing("made 7"), None);
    let made: Vec<_> = (0..5000).map(|n| Atom::intern(&format!("made {n}")).unwrap()).collect();
    for (n, atom) in made.into_iter().enumerate() {
        assert_eq!(atom.name(), format!("made {n}"));
        assert_eq!(Atom::existing(atom.name()), Some(atom));
    }
    assert!(Atom::intern(&"é".repeat(255)).is_ok());
    assert_eq!(Atom::intern(&"a".repeat(256)), Err(AtomError::TooLong));
}

#[test]
fn terms_sort_in_erlang_order() {
    let heap = heap();
    let ascending = [
        heap.float(-1e30),
        heap.integer(-(1i128 << 80)),
        Term::small(-1),
        heap.float(0.5),
        heap.float((1u64 << 60) as f64),
        Term::small((1 << 60) + 1),
        heap.integer((1i128 << 70) - 1),
        heap.float((1u128 << 70) as f64),
        heap.integer((1i128 << 70) + 1),
        atom!("a").term(),
        Atom::intern("aa").unwrap().term(),
        atom!("b").term(),
        heap.reference(Reference::unique()),
        Pid::new(1).term(),
        heap.make((9,)),
        heap.make(((1.0,), 1)),
        heap.make(((1,), 2)),
        integers(&heap, 0..2).term(),
        integers(&heap, 0..40).term(),
        integers(&heap, 1..41).term(),
        Term::NIL,
        heap.make([1]),
        heap.make([1, 0]),
        heap.bitstring(&[0xFF], 1),
        heap.binary(&[0x80]),
        heap.slice(heap.binary(&[0x0F, 0xF0]).as_bits().unwrap().part(4, 8).unwrap()),
    ];
    for (i, a) in ascending.iter().enumerate() {
        for (j, b) in ascending.iter().enumerate() {
            let copy = heap.copy(*b);
            assert_eq!(a.compare(copy), i.cmp(&j), "{i} with {j}");
            assert_eq!(*a == copy, i == j);
            assert_eq!(a.hash64() == copy.hash64(), i == j);
        }
    }
}

#[test]
fn exact_order_tells_equal_numbers_apart() {
    let heap = heap();
    for (a, b) in [(Term::small(0), heap.float(-0.0)), (heap.float(-0.0), heap.float(0.0))] {
        assert_eq!((a.compare(b), a.compare_exact(b)), (Ordering::Equal, Ordering::Less));
        assert!(a != b);
    }
}

#[test]
fn deep_terms_need_no_native_stack() {
    let heap = heap();
    let nest =
        || (0..1_000_000).fold(Term::NIL, |inner, n| heap.make((inner, [n], inner.is_nil())));
    let (a, b) = (nest(), OwnedTerm::new(nest()));
    assert!(a == b.term() && a.compare(heap.copy_owned(&b)).is_eq());
    assert_eq!(a.hash64(), heap.adopt(b).hash64());
}

#[test]
fn large_maps_of_integers_iterate_as_on_beam() {
    let heap = heap();
    let keys = integers(&heap, 1..=40).iter().map(|(key, _)| key.as_small().unwrap());
    assert_eq!(keys.take(10).collect::<Vec<_>>(), [18, 4, 34, 12, 19, 29, 13, 2, 7, 38]);
}

#[test]
fn maps_follow_a_model_and_have_one_shape() {
    let heap = heap();
    let mut random = 1u64;
    let mut below = |bound: u64| {
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (random >> 33) % bound
    };
    // Integers that differ by a multiple of 2^60 have the same hash.
    let key = |n: u64| match (n as i64 / 5, n as i64 % 5) {
        (n, 4) => heap.make((n,)),
        (n, multiple) => heap.make(n + ((multiple - 2) << 60)),
    };
    for range in [10, 64, 600] {
        let (mut map, mut model) = (heap.map([]), BTreeMap::new());
        for step in 0..3000 {
            let (k, value) = (key(below(range)), Term::small(step));
            match below(40) {
                0 => {
                    let more: Vec<_> = (0..below(range)).map(|_| (key(below(range)), k)).collect();
                    map = map.merge(&heap, heap.map(more.iter().copied()));
                    model.extend(more);
                }
                1..15 => {
                    map = map.put(&heap, k, value);
                    model.insert(k, value);
                }
                _ => {
                    let removed = map.remove(&heap, k);
                    assert!(removed.map(|(_, value)| value) == model.remove(&k));
                    map = removed.map_or(map, |(rest, _)| rest);
                }
            }
            assert!(map.get(k) == model.get(&k).copied());
            assert!(map == heap.map(model.clone()), "step {step} in {range}");
        }
    }
}

#[test]
fn iteration_resumes_where_a_batch_ended() {
    let heap = heap();
    for size in [0, 5, 33, 1000] {
        let map = integers(&heap, (0..size).map(|n| n / 2 + ((n % 2) << 60)));
        let (mut seen, mut position) = (Vec::new(), Some(0));
        while let Some(from) = position {
            position = map.iter_from(from).batch(3, |pair| seen.push(pair));
        }
        assert!(seen.len() == size as usize && map.iter().eq(seen));
    }
}

#[test]
#[ignore = "takes a gigabyte"]
fn a_decoded_map_can_have_more_keys_and_values_than_a_tuple_has_elements() {
    let (heap, size) = (heap(), Heap::MAX_TUPLE_ARITY as u32 / 2 + 1);
    let mut bytes = [&[131, 116][..], &size.to_be_bytes()].concat();
    for key in 0..size {
        bytes.extend([98].into_iter().chain(key.to_be_bytes()).chain([106]));
    }
    let (map, _) = Decoder::new(&heap, &NoFuns).decode(&bytes).unwrap();
    assert_eq!(map.as_map().unwrap().len(), size as usize);
}
