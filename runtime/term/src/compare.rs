//! The order of terms.

use std::cell::OnceCell;
use std::cmp::Ordering::{self, Equal, Greater, Less};

use smallvec::SmallVec;

use crate::{Atom, Big, ExternalReference, Fun, Heap, Map, Node, Term, View};

impl Term<'_> {
    /// The order that `<` and `==` see, in which `1` equals `1.0`.
    #[inline]
    pub fn compare(self, other: Term<'_>) -> Ordering {
        compare(self, other, Numbers::ByValue)
    }

    /// The order of map keys, in which only identical terms are equal: integers come before
    /// floats, and `-0.0` before `0.0`.
    #[inline]
    pub fn compare_exact(self, other: Term<'_>) -> Ordering {
        compare(self, other, Numbers::Exactly)
    }

    /// `is_integer/3`. `None` if a bound is not an integer.
    pub fn is_integer_between(self, low: Term<'_>, high: Term<'_>) -> Option<bool> {
        let within = || low.compare(self).is_le() && self.compare(high).is_le();
        (low.is_integer() && high.is_integer()).then(|| self.is_integer() && within())
    }
}

/// [`Term::compare_exact`], which agrees with `==`.
impl Ord for Term<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.compare_exact(*other)
    }
}

impl PartialOrd for Term<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    ByValue,
    Exactly,
}

#[inline]
fn compare(a: Term<'_>, b: Term<'_>, numbers: Numbers) -> Ordering {
    match (a.as_small(), b.as_small()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => compare_others(a, b, numbers),
    }
}

/// Sorting is mostly by binaries, floats or atoms where it is not by integers or tuples.
#[inline(never)]
fn compare_others(a: Term<'_>, b: Term<'_>, numbers: Numbers) -> Ordering {
    if let (Some(a), Some(b)) = (a.as_float(), b.as_float()) {
        compare_floats(a, b, numbers)
    } else if let (Some(a), Some(b)) = (a.as_atom(), b.as_atom()) {
        compare_atoms(a, b)
    } else if a.as_bits().is_some() {
        compare_leaves(a, b, numbers)
    } else {
        compare_shallow(a, b, numbers)
    }
}

#[inline(never)]
fn compare_atoms(a: Atom, b: Atom) -> Ordering {
    a.cmp(&b)
}

#[inline(always)]
fn compare_floats(a: f64, b: f64, numbers: Numbers) -> Ordering {
    if numbers == Numbers::ByValue && a == b { Equal } else { a.total_cmp(&b) }
}

/// Settles most comparisons at the first fields that differ, with no stack.
#[inline(never)]
fn compare_shallow(a: Term<'_>, b: Term<'_>, numbers: Numbers) -> Ordering {
    let (mut x, mut y) = (a, b);
    loop {
        if x.raw() == y.raw() {
            return Equal;
        }
        if let (Some(x), Some(y)) = (x.as_small(), y.as_small()) {
            return x.cmp(&y);
        }
        let (xs, ys) = match (x.as_tuple(), y.as_tuple()) {
            (Some(xs), Some(ys)) if xs.len() != ys.len() => return xs.len().cmp(&ys.len()),
            (Some(xs), Some(ys)) => (xs, ys),
            _ => match (x.as_cell(), y.as_cell()) {
                (Some(xs), Some(ys)) => (xs, ys),
                _ if x.fields().is_some() && y.fields().is_some() => break,
                _ => match compare_leaves(x, y, numbers) {
                    Equal if x.raw() != a.raw() => break,
                    order => return order,
                },
            },
        };
        match xs.iter().zip(ys).find(|(x, y)| x.raw() != y.raw()) {
            Some(pair) => (x, y) = (*pair.0, *pair.1),
            None => break,
        }
    }
    compare_deep(&[a], &[b], numbers, &OnceCell::new())
}

/// Two runs of as many terms, to be compared pairwise.
type Runs<'h> = (&'h [Term<'h>], &'h [Term<'h>], Numbers);

#[inline(never)]
fn compare_deep<'h>(
    xs: &'h [Term<'h>],
    ys: &'h [Term<'h>],
    numbers: Numbers,
    scratch: &'h OnceCell<Heap>,
) -> Ordering {
    let mut pending = SmallVec::<[Runs; 8]>::new();
    let mut current: Runs = (xs, ys, numbers);
    loop {
        let ([a, xs @ ..], [b, ys @ ..], numbers) = current else {
            let Some(next) = pending.pop() else { return Equal };
            current = next;
            continue;
        };
        current = (xs, ys, numbers);
        if a.raw() == b.raw() {
            continue;
        }
        let mut descend = |inner: Runs<'h>| {
            let rest = std::mem::replace(&mut current, inner);
            if !rest.0.is_empty() {
                pending.push(rest);
            }
        };
        let order = if let (Some(xs), Some(ys)) = (a.as_cell(), b.as_cell()) {
            descend((xs, ys, numbers));
            Equal
        } else if let (Some(xs), Some(ys)) = (a.as_tuple(), b.as_tuple()) {
            descend((xs, ys, numbers));
            xs.len().cmp(&ys.len())
        } else if let (Some(a), Some(b)) = (a.as_map(), b.as_map()) {
            a.len().cmp(&b.len()).then_with(|| {
                let (a, b) = (in_key_order(a, scratch), in_key_order(b, scratch));
                descend((a.1, b.1, numbers));
                descend((a.0, b.0, Numbers::Exactly));
                Equal
            })
        } else if let (Some(a), Some(b)) = (a.as_fun(), b.as_fun()) {
            descend((a.captured, b.captured, numbers));
            (fun_identity(a), a.captured.len()).cmp(&(fun_identity(b), b.captured.len()))
        } else if let (Some(a), Some(b)) = (a.as_record(), b.as_record()) {
            descend((a.values(), b.values(), numbers));
            a.definition().order().cmp(&b.definition().order())
        } else {
            compare_leaves(*a, *b, numbers)
        };
        if order != Equal {
            return order;
        }
    }
}

/// Runs that compare as the map's keys and as its values do, with another map of its size.
fn in_key_order<'h>(map: Map<'h>, scratch: &'h OnceCell<Heap>) -> (&'h [Term<'h>], &'h [Term<'h>]) {
    map.as_flat().unwrap_or_else(|| {
        let (heap, pairs) = (scratch.get_or_init(Heap::new), map.sorted_pairs());
        let keys = heap.list(pairs.iter().map(|pair| pair.0));
        let values = heap.list(pairs.iter().map(|pair| pair.1));
        keys.as_cell().zip(values.as_cell()).expect("a large map is not empty")
    })
}

/// What tells the code of two funs apart, in the order that funs sort by.
pub(crate) fn fun_identity(fun: Fun<'_>) -> (bool, Atom, Option<Atom>, u32, u32) {
    match fun.is_external() {
        true => (true, fun.module(), Some(fun.function()), fun.entry.arity.into(), 0),
        false => (false, fun.module(), None, fun.entry.index, fun.entry.old_unique),
    }
}

/// Takes any two terms but two of one type that hold other terms.
#[inline(never)]
fn compare_leaves(a: Term<'_>, b: Term<'_>, numbers: Numbers) -> Ordering {
    if let (Some(a), Some(b)) = (a.as_bits(), b.as_bits()) {
        a.cmp(&b)
    } else if let (Some(a), Some(b)) = (a.as_atom(), b.as_atom()) {
        a.cmp(&b)
    } else if let (Some(a), Some(b)) = (a.as_small(), b.as_small()) {
        a.cmp(&b)
    } else if let (Some(a), Some(b)) = (a.as_float(), b.as_float()) {
        compare_floats(a, b, numbers)
    } else {
        compare_rare_leaves(a, b, numbers)
    }
}

#[inline(never)]
fn compare_rare_leaves(a: Term<'_>, b: Term<'_>, numbers: Numbers) -> Ordering {
    use View::*;
    let (a, b) = (a.view(), b.view());
    let by_type = type_rank(a).cmp(&type_rank(b));
    match (a, b) {
        _ if by_type != Equal => by_type,
        (Float(_), _) if numbers == Numbers::Exactly => Greater,
        (_, Float(_)) if numbers == Numbers::Exactly => Less,
        (Small(a), Float(b)) => small_with_float(a, b),
        (Float(a), Small(b)) => small_with_float(b, a).reverse(),
        (Big(a), Float(b)) => big_with_float(a, b),
        (Float(a), Big(b)) => big_with_float(b, a).reverse(),
        (Big(a), Big(b)) if a.negative == b.negative => signed(a, magnitudes(a.digits, b.digits)),
        (Big(a), _) => signed(a, Greater),
        (_, Big(b)) => signed(b, Less),
        (Reference(a), Reference(b)) => a.id.cmp(&b.id),
        (Pid(a), Pid(b)) => a.cmp(&b),
        (Port(a), Port(b)) => a.cmp(&b),
        (ExternalReference(a), ExternalReference(b)) => external_references(a, b),
        _ => identifier_key(a).cmp(&identifier_key(b)),
    }
}

fn type_rank(view: View<'_>) -> u8 {
    match view {
        View::Small(_) | View::Big(_) | View::Float(_) => 0,
        View::Atom(_) => 1,
        View::Reference(_) | View::ExternalReference(_) => 2,
        View::Fun(_) => 3,
        View::Port(_) | View::ExternalPort(_) => 4,
        View::Pid(_) | View::ExternalPid(_) => 5,
        View::Tuple(_) => 6,
        View::Record(_) => 7,
        View::Map(_) => 8,
        View::Nil => 9,
        View::Cons(..) => 10,
        View::Bits(_) => 11,
    }
}

/// Pids sort by number and then by node, ports and references by node first. Where a local and an
/// external one tie, the local one comes first.
fn identifier_key(view: View<'_>) -> Option<((u32, u32), Node, bool, u64)> {
    Some(match view {
        View::Pid(pid) => ((pid.external().serial, pid.external().id), Node::local(), false, 0),
        View::ExternalPid(pid) => ((pid.serial, pid.id), pid.node, true, 0),
        View::Port(_) | View::Reference(_) => ((0, 0), Node::local(), false, 0),
        View::ExternalPort(port) => ((0, 0), port.node, true, port.id),
        View::ExternalReference(reference) => ((0, 0), reference.node, true, 0),
        _ => return None,
    })
}

fn external_references(a: ExternalReference<'_>, b: ExternalReference<'_>) -> Ordering {
    fn significant(numbers: &[u32]) -> &[u32] {
        &numbers[..numbers.iter().rposition(|&number| number != 0).map_or(0, |last| last + 1)]
    }
    (a.node.cmp(&b.node))
        .then_with(|| magnitudes(significant(a.numbers), significant(b.numbers)))
        .then(a.numbers.len().cmp(&b.numbers.len()))
}

/// Takes digits with the least significant first and no leading zeros.
fn magnitudes<T: Ord>(a: &[T], b: &[T]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

/// Turns an order of magnitudes into an order of values with the sign of `big`.
fn signed(big: Big<'_>, by_magnitude: Ordering) -> Ordering {
    if big.negative { by_magnitude.reverse() } else { by_magnitude }
}

fn small_with_float(integer: i64, float: f64) -> Ordering {
    // Rounding keeps the order, but can make a tie where there is none. The float is then whole.
    match (integer as f64).partial_cmp(&float) {
        Some(Equal) | None => integer.cmp(&(float as i64)),
        Some(order) => order,
    }
}

fn big_with_float(big: Big<'_>, float: f64) -> Ordering {
    const FRACTION_BITS: usize = 52;
    if big.negative != (float < 0.0) || float.abs() < (1u64 << FRACTION_BITS) as f64 {
        return signed(big, Greater);
    }
    let bits = float.abs().to_bits();
    let mantissa = bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let shift = (bits >> FRACTION_BITS) as usize - 1023 - FRACTION_BITS;
    let top = u128::from(mantissa) << (shift % 64);
    let mut digits = [0; 17];
    digits[shift / 64..][..2].copy_from_slice(&[top as u64, (top >> 64) as u64]);
    let length = (shift + FRACTION_BITS) / 64 + 1;
    signed(big, magnitudes(big.digits, &digits[..length]))
}
