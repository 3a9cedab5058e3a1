//! Seeded runs of random work on one heap, checked against a model that uses no heap. They reach
//! the corners of the unsafe code for `./x sanitize`.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;

use beamc_abi::bits::{Segment, SegmentKind};
use beamc_term::external::{self, Decoder, Encoding, NoFuns};
use beamc_term::{AtomTable, Collection, Heap, LiteralArea, OwnedTerm, Term};
use beamc_term::{bit_syntax, number};

const ROOTS: usize = 12;
/// A model that counts for more than this is started again.
const LARGEST: usize = 400;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Model {
    /// The sign and the digits.
    Integer(bool, Vec<u64>),
    Bits(Vec<bool>),
    Tuple(Vec<Model>),
    List(Vec<Model>),
    Map(BTreeMap<i64, Model>),
}

impl Model {
    fn size(&self) -> usize {
        1 + match self {
            Model::Integer(_, digits) => digits.len(),
            Model::Bits(bits) => bits.len() / 16,
            Model::Tuple(items) | Model::List(items) => items.iter().map(Model::size).sum(),
            Model::Map(pairs) => pairs.values().map(Model::size).sum(),
        }
    }

    fn term<'h>(&self, heap: &'h Heap) -> Term<'h> {
        match self {
            Model::Integer(negative, digits) => heap.big(*negative, digits),
            Model::Bits(bits) => {
                let byte = |bits: &[bool]| {
                    (bits.iter().enumerate()).map(|(at, &bit)| u8::from(bit) << (7 - at)).sum()
                };
                heap.bitstring(&bits.chunks(8).map(byte).collect::<Vec<u8>>(), bits.len())
            }
            Model::Tuple(items) => heap.tuple_from_fn(items.len(), |at| items[at].term(heap)),
            Model::List(items) => heap.list(items.iter().map(|item| item.term(heap))),
            Model::Map(pairs) => {
                heap.map(pairs.iter().map(|(&k, v)| (Term::small(k), v.term(heap)))).term()
            }
        }
    }

    fn check(&self, term: Term<'_>) {
        let heap = Heap::new();
        let expected = self.term(&heap);
        assert_eq!(term, expected);
        assert!(term.compare(expected).is_eq() && term.hash64() == expected.hash64());
    }
}

struct Random(u64);

impl Random {
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 ^ self.0 >> 32
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound as u64) as usize
    }

    fn integer(&mut self) -> Model {
        let digit = |random: &mut Random| [0, u64::MAX, 1 << 61, random.word()][random.below(4)];
        Model::Integer(self.below(2) == 0, (0..self.below(8)).map(|_| digit(self)).collect())
    }

    /// The lengths gather around the largest that lives on a heap.
    fn bits(&mut self) -> Vec<bool> {
        let length = [self.below(80), 8 * (60 + self.below(9)), self.below(1500)][self.below(3)];
        (0..length).map(|_| self.below(2) == 0).collect()
    }
}

fn segment(kind: SegmentKind, value: Term<'_>, size: usize) -> [Term<'_>; 3] {
    let segment = Segment { kind, little: false, unit: 1, number: 1 };
    [Term::small(segment.pack()), value, Term::small(size as i64)]
}

/// A new term and its model. It may refer to the roots `a` and `b`, and must leave them as they are.
fn derive<'h>(
    heap: &'h Heap,
    random: &mut Random,
    (a, model_a): (Term<'h>, &Model),
    (b, model_b): (Term<'h>, &Model),
) -> (Term<'h>, Model) {
    let fresh = |model: Model| (model.term(heap), model);
    match (random.below(16), model_a, model_b) {
        (0, ..) => fresh(random.integer()),
        (1 | 2, ..) => fresh(Model::Bits(random.bits())),
        (3, ..) => (heap.tuple(&[a, b]), Model::Tuple(vec![model_a.clone(), model_b.clone()])),
        (4, ..) => (heap.copy(a), model_a.clone()),
        (5, ..) => (heap.adopt(OwnedTerm::new(a).clone()), model_a.clone()),
        (6, ..) => {
            let bytes = external::encode(a, Encoding::default()).unwrap().to_vec();
            let decoder = Decoder::new(heap, &NoFuns);
            assert!(decoder.decode(&bytes[..random.below(bytes.len())]).is_none());
            (decoder.decode(&bytes).unwrap().0, model_a.clone())
        }
        (7 | 8, Model::Bits(bits), _) => {
            let start = random.below(bits.len() + 1);
            let length = random.below(bits.len() - start + 1);
            let slice = heap.slice(a.as_bits().unwrap().part(start, length).unwrap());
            (slice, Model::Bits(bits[start..][..length].to_vec()))
        }
        (choice, Model::Bits(bits), _) => {
            let first = if choice == 9 { SegmentKind::WholeBinary } else { SegmentKind::Append };
            let (value, size) = (random.word() as i64 >> 2, random.below(65));
            let mut segments =
                vec![segment(first, a, 0), segment(SegmentKind::Integer, Term::small(value), size)];
            let mut bits = bits.clone();
            bits.extend((0..size).rev().map(|at| value >> at & 1 == 1));
            if let Model::Bits(more) = model_b {
                segments.push(segment(SegmentKind::WholeBinary, b, 0));
                bits.extend(more);
            }
            (bit_syntax::build(heap, &segments).unwrap(), Model::Bits(bits))
        }
        (_, Model::Integer(..), Model::Integer(..)) if b != Term::small(0) => {
            let quotient = number::quotient(heap, a, b).unwrap();
            let most = number::multiply(heap, quotient, b).unwrap();
            let sum = number::add(heap, most, number::remainder(heap, a, b).unwrap()).unwrap();
            let shift = Term::small(random.below(300) as i64);
            let shifted = number::shift_left(heap, sum, shift).unwrap();
            (number::shift_right(heap, shifted, shift).unwrap(), model_a.clone())
        }
        (choice, Model::Map(pairs), _) => {
            let (map, mut pairs, key) =
                (a.as_map().unwrap(), pairs.clone(), random.below(40) as i64);
            if choice % 2 == 0 {
                pairs.insert(key, model_b.clone());
                return (map.put(heap, Term::small(key), b).term(), Model::Map(pairs));
            }
            pairs.remove(&key);
            let rest = map.remove(heap, Term::small(key)).map_or(map, |(rest, _)| rest);
            (rest.term(), Model::Map(pairs))
        }
        (_, Model::List(items), _) => {
            let items = items.iter().rev().chain([model_b]).cloned().collect();
            (heap.reverse_list(a, heap.cons(b, Term::NIL)).unwrap().0, Model::List(items))
        }
        (7..11, ..) => (heap.list([a]), Model::List(vec![model_a.clone()])),
        _ => {
            fresh(Model::Map((0..random.below(40) as i64).map(|k| (k, random.integer())).collect()))
        }
    }
}

fn run(seed: u64) {
    use Collection::*;
    let (mut heap, mut random, counted) = (Heap::new(), Random(seed), Arc::new(()));
    let mut roots = [Term::NIL.raw(); ROOTS];
    let mut models = [const { Model::List(Vec::new()) }; ROOTS];
    let mut areas = Vec::new();
    // SAFETY: every collection updates the roots, and no term is kept across one.
    let root = |word: u64| unsafe { Term::from_raw(word) };
    for _ in 0..2000 {
        let [a, b, other] = [(); 3].map(|()| random.below(ROOTS));
        let (mut term, mut model) =
            derive(&heap, &mut random, (root(roots[a]), &models[a]), (root(roots[b]), &models[b]));
        if model.size() > LARGEST {
            model = Model::Bits(random.bits());
            term = model.term(&heap);
        }
        match random.below(50) {
            0 => {
                let area = LiteralArea::new(term).unwrap();
                term = area.term();
                areas.push(area);
            }
            1 => _ = heap.copy_owned(&OwnedTerm::new(heap.resource(counted.clone()))),
            _ => {}
        }
        let to = [a, other][random.below(2)];
        (roots[to], models[to]) = (term.raw(), model);
        models[other].check(root(roots[other]));

        let choice = random.below(100);
        // SAFETY: there are no other roots, and an area is freed only once they have let go of it.
        unsafe {
            if choice == 0 {
                heap.evacuate(&areas.iter().collect::<Vec<_>>(), |all| all.visit(&mut roots));
                areas.drain(..).for_each(|area| area.free());
            } else if choice < 12 || heap.wants_collection() {
                let collection = [Major, Compact, Idle].get(choice - 1).unwrap_or(&Minor);
                heap.collect(*collection, |all| all.visit(&mut roots));
            }
        }
    }
    models.iter().zip(roots).for_each(|(model, word)| model.check(root(word)));
    drop(heap);
    // SAFETY: the heap is gone.
    areas.into_iter().for_each(|area| unsafe { area.free() });
    assert_eq!(Arc::strong_count(&counted), 1);
}

#[test]
fn terms_follow_their_models() {
    AtomTable::install_constants();
    let seeds = std::env::var("BEAMC_TERM_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        run(seed);
    }
    assert_eq!((beamc_term::buffer_memory(), beamc_term::literal_memory()), (0, 0));
}
