//! The guard functions that a match specification can call.

use beamc_term::{Heap, Node, Term, number};
use beamc_vm::settings::{Release, release};

/// Arguments beyond the arity are filler. `None` is failure.
pub type Function = for<'a> fn(&'a Heap, [Term<'a>; 3]) -> Option<Term<'a>>;

pub static ELEMENT: Function = |_, [position, tuple, _]| {
    tuple.as_tuple()?.get(position.as_int::<usize>()?.checked_sub(1)?).copied()
};

pub fn find(name: &str, arity: usize) -> Option<Function> {
    test(name, arity).or_else(|| arithmetic(name, arity)).or_else(|| accessor(name, arity))
}

fn test(name: &str, arity: usize) -> Option<Function> {
    Some(match (name, arity) {
        ("is_atom", 1) => |_, [a, ..]| Some(a.is_atom().into()),
        ("is_binary", 1) => |_, [a, ..]| Some(a.is_binary().into()),
        ("is_bitstring", 1) => |_, [a, ..]| Some(a.as_bits().is_some().into()),
        ("is_boolean", 1) => |_, [a, ..]| Some(a.as_bool().is_some().into()),
        ("is_float", 1) => |_, [a, ..]| Some(a.as_float().is_some().into()),
        ("is_function", 1) => |_, [a, ..]| Some(a.as_fun().is_some().into()),
        ("is_function", 2) => |_, [a, arity, _]| {
            let is_arity = arity.is_integer() && arity.compare(Term::small(0)).is_ge();
            is_arity
                .then(|| a.as_fun().is_some_and(|fun| Some(fun.arity()) == arity.as_int()).into())
        },
        ("is_integer", 1) => |_, [a, ..]| Some(a.is_integer().into()),
        ("is_integer", 3) if release() >= Release::Otp29 => {
            |_, [a, low, high]| Some(a.is_integer_between(low, high)?.into())
        }
        ("is_list", 1) => |_, [a, ..]| Some(a.is_list().into()),
        ("is_map", 1) => |_, [a, ..]| Some(a.as_map().is_some().into()),
        ("is_map_key", 2) => |_, [key, map, _]| Some(map.as_map()?.get(key).is_some().into()),
        ("is_number", 1) => |_, [a, ..]| Some(a.is_number().into()),
        ("is_pid", 1) => |_, [a, ..]| Some(a.is_pid().into()),
        ("is_port", 1) => |_, [a, ..]| Some(a.is_port().into()),
        ("is_record", 3) if release().has_native_records() => {
            |_, [a, first, second]| Some(a.is_record_of(first, second)?.into())
        }
        ("is_record", 3) => {
            |_, [a, tag, size]| Some(a.is_record_of(tag, size.is_small().then_some(size)?)?.into())
        }
        ("is_reference", 1) => |_, [a, ..]| Some(a.is_reference().into()),
        ("is_tuple", 1) => |_, [a, ..]| Some(a.as_tuple().is_some().into()),
        ("<", 2) => |_, [a, b, _]| Some(a.compare(b).is_lt().into()),
        ("=<", 2) => |_, [a, b, _]| Some(a.compare(b).is_le().into()),
        (">", 2) => |_, [a, b, _]| Some(a.compare(b).is_gt().into()),
        (">=", 2) => |_, [a, b, _]| Some(a.compare(b).is_ge().into()),
        ("==", 2) => |_, [a, b, _]| Some(a.compare(b).is_eq().into()),
        ("/=", 2) => |_, [a, b, _]| Some(a.compare(b).is_ne().into()),
        ("=:=", 2) => |_, [a, b, _]| Some((a == b).into()),
        ("=/=", 2) => |_, [a, b, _]| Some((a != b).into()),
        ("not", 1) => |_, [a, ..]| Some((!a.as_bool()?).into()),
        ("xor", 2) => |_, [a, b, _]| Some((a.as_bool()? != b.as_bool()?).into()),
        _ => return None,
    })
}

fn arithmetic(name: &str, arity: usize) -> Option<Function> {
    Some(match (name, arity) {
        ("+", 1) => |_, [a, ..]| a.is_number().then_some(a),
        ("-", 1) => |heap, [a, ..]| number::negate(heap, a).ok(),
        ("+", 2) => |heap, [a, b, _]| number::add(heap, a, b).ok(),
        ("-", 2) => |heap, [a, b, _]| number::subtract(heap, a, b).ok(),
        ("*", 2) => |heap, [a, b, _]| number::multiply(heap, a, b).ok(),
        ("/", 2) => |heap, [a, b, _]| number::divide(heap, a, b).ok(),
        ("div", 2) => |heap, [a, b, _]| number::quotient(heap, a, b).ok(),
        ("rem", 2) => |heap, [a, b, _]| number::remainder(heap, a, b).ok(),
        ("band", 2) => |heap, [a, b, _]| number::and(heap, a, b).ok(),
        ("bor", 2) => |heap, [a, b, _]| number::or(heap, a, b).ok(),
        ("bxor", 2) => |heap, [a, b, _]| number::xor(heap, a, b).ok(),
        ("bnot", 1) => |heap, [a, ..]| number::not(heap, a).ok(),
        ("bsl", 2) => |heap, [a, b, _]| number::shift_left(heap, a, b).ok(),
        ("bsr", 2) => |heap, [a, b, _]| number::shift_right(heap, a, b).ok(),
        ("abs", 1) => |heap, [a, ..]| number::absolute(heap, a).ok(),
        ("float", 1) => |heap, [a, ..]| Some(heap.float(number::to_float(a)?)),
        ("ceil", 1) => |heap, [a, ..]| rounded(heap, a, f64::ceil),
        ("floor", 1) => |heap, [a, ..]| rounded(heap, a, f64::floor),
        ("round", 1) => |heap, [a, ..]| rounded(heap, a, f64::round),
        ("trunc", 1) => |heap, [a, ..]| rounded(heap, a, f64::trunc),
        ("max", 2) => |_, [a, b, _]| Some(if a.compare(b).is_lt() { b } else { a }),
        ("min", 2) => |_, [a, b, _]| Some(if a.compare(b).is_gt() { b } else { a }),
        _ => return None,
    })
}

fn accessor(name: &str, arity: usize) -> Option<Function> {
    Some(match (name, arity) {
        ("binary_part", 2) => |heap, [binary, part, _]| {
            part.as_array().and_then(|[start, length]| binary_part(heap, [binary, start, length]))
        },
        ("binary_part", 3) => binary_part,
        ("bit_size", 1) => |heap, [a, ..]| Some(heap.make(a.as_bits()?.bit_len())),
        ("byte_size", 1) => |heap, [a, ..]| Some(heap.make(a.as_bits()?.byte_len())),
        ("element", 2) => ELEMENT,
        ("hd", 1) => |_, [a, ..]| Some(a.as_cons()?.0),
        ("length", 1) => |heap, [a, ..]| Some(heap.make(a.list_length()?)),
        ("map_get", 2) => |_, [key, map, _]| map.as_map()?.get(key),
        ("map_size", 1) => |heap, [a, ..]| Some(heap.make(a.as_map()?.len())),
        ("node", 0) => |_, _| Some(Node::local().name.term()),
        ("node", 1) => |_, [a, ..]| Some(a.node_name()?.term()),
        ("size", 1) => {
            |heap, [a, ..]| {
                Some(heap.make(
                    a.as_tuple().map(<[_]>::len).or_else(|| Some(a.as_bits()?.bit_len() / 8))?,
                ))
            }
        }
        ("tl", 1) => |_, [a, ..]| Some(a.as_cons()?.1),
        ("tuple_size", 1) => |heap, [a, ..]| Some(heap.make(a.as_tuple()?.len())),
        _ => return None,
    })
}

fn rounded<'a>(heap: &'a Heap, term: Term<'a>, round: fn(f64) -> f64) -> Option<Term<'a>> {
    if term.is_integer() {
        Some(term)
    } else {
        Some(number::truncate(heap, round(term.as_float()?)))
    }
}

fn binary_part<'a>(heap: &'a Heap, [binary, start, length]: [Term<'a>; 3]) -> Option<Term<'a>> {
    let (start, length) = (start.as_small()?, length.as_small()?);
    let offset = usize::try_from(start + length.min(0)).ok()?;
    Some(
        heap.slice(
            binary
                .as_bits()
                .filter(|bits| bits.is_binary())?
                .byte_part(offset, length.unsigned_abs() as usize)?,
        ),
    )
}
