//! A word that orders keys nearly as they order themselves, so that most steps of a tree search
//! need not leave the node.

use beamc_term::{Term, View};

const CLASS_BITS: u32 = 4;
const ARITY_BITS: u32 = 4;
const LARGE_ARITY: usize = (1 << ARITY_BITS) - 1;
/// No big integer is nearer to zero than this.
const SMALLEST_BIG: f64 = (1u64 << 61) as f64;

/// If `a < b` then `abbreviate(a) <= abbreviate(b)`, and if `a == b` the two are the same.
#[inline]
pub fn abbreviate(key: Term<'_>) -> u64 {
    nested(key, 3)
}

fn nested(key: Term<'_>, depth: u32) -> u64 {
    let first = |element| if depth == 0 { 0 } else { nested(element, depth - 1) };
    let (class, detail) = match key.view() {
        View::Small(value) => (0, number(value as f64)),
        View::Float(value) => (0, number(value)),
        View::Big(big) => (0, number(if big.negative { -SMALLEST_BIG } else { SMALLEST_BIG })),
        View::Atom(atom) => (1, leading_bytes(atom.name().as_bytes())),
        View::Reference(_) | View::ExternalReference(_) => (2, 0),
        View::Fun(_) => (3, 0),
        View::Port(_) | View::ExternalPort(_) => (4, 0),
        View::Pid(_) | View::ExternalPid(_) => (5, 0),
        View::Tuple(elements) => {
            let arity = elements.len().min(LARGE_ARITY);
            let rest = if (1..LARGE_ARITY).contains(&arity) { first(elements[0]) } else { 0 };
            (6, (arity as u64) << (64 - ARITY_BITS) | rest >> ARITY_BITS)
        }
        View::Map(_) => (7, 0),
        View::Nil => (8, 0),
        View::Cons(head, _) => (9, first(head)),
        View::Bits(bits) => (10, leading_bytes(&bits.part(0, 64).unwrap_or(bits).bytes())),
    };
    class << (64 - CLASS_BITS) | detail >> CLASS_BITS
}

fn number(value: f64) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    let bits = (value.clamp(-SMALLEST_BIG, SMALLEST_BIG) + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

fn leading_bytes(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .zip((0..8).rev())
        .fold(0, |word, (&byte, place)| word | u64::from(byte) << (place * 8))
}
