//! Type tests, and the sizes that guards can ask for.

use beamc_term::number::Integer;
use beamc_term::{Atom, Bits, Term};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives, settings};

natives! {
    "erlang" {
        "is_atom"/1 => is_atom,
        "is_binary"/1 => is_binary,
        "is_bitstring"/1 => is_bitstring,
        "is_boolean"/1 => is_boolean,
        "is_float"/1 => is_float,
        "is_function"/1 => is_function,
        "is_function"/2 => is_function_of_arity,
        "is_integer"/1 => is_integer,
        "is_integer"/3 => is_integer_between,
        "is_list"/1 => is_list,
        "is_map"/1 => is_map,
        "is_number"/1 => is_number,
        "is_pid"/1 => is_pid,
        "is_port"/1 => is_port,
        "is_record"/1 => is_native_record,
        "is_record"/2 => is_record,
        "is_record"/3 => is_record_of,
        "is_reference"/1 => is_reference,
        "is_tuple"/1 => is_tuple,
        "size"/1 => size,
        "bit_size"/1 => bit_size,
        "byte_size"/1 => byte_size,
    }
}

macro_rules! type_tests {
    ($($name:ident => |$term:ident| $test:expr,)*) => {$(
        fn $name<'p>(_: &Cx<'p>, $term: Term<'p>) -> Bif<bool> {
            Ok($test)
        }
    )*};
}

type_tests! {
    is_atom => |term| term.is_atom(),
    is_binary => |term| term.is_binary(),
    is_bitstring => |term| term.as_bits().is_some(),
    is_boolean => |term| term.as_bool().is_some(),
    is_float => |term| term.as_float().is_some(),
    is_function => |term| term.as_fun().is_some(),
    is_integer => |term| term.is_integer(),
    is_list => |term| term.is_list(),
    is_map => |term| term.as_map().is_some(),
    is_native_record => |term| term.as_record().is_some(),
    is_number => |term| term.is_number(),
    is_pid => |term| term.is_pid(),
    is_port => |term| term.is_port(),
    is_reference => |term| term.is_reference(),
    is_tuple => |term| term.as_tuple().is_some(),
}

fn is_function_of_arity<'p>(_: &Cx<'p>, term: Term<'p>, arity: Term<'p>) -> Bif<bool> {
    Integer::of(arity).filter(|arity| !arity.is_negative()).or_badarg()?;
    Ok(term.as_fun().is_some_and(|fun| arity.as_int() == Some(fun.arity())))
}

fn is_integer_between<'p>(_: &Cx<'p>, term: Term<'p>, low: Term<'p>, high: Term<'p>) -> Bif<bool> {
    term.is_integer_between(low, high).or_badarg()
}

fn is_record<'p>(_: &Cx<'p>, term: Term<'p>, tag: Atom) -> Bif<bool> {
    Ok(matches!(term.as_tuple(), Some([first, ..]) if *first == tag)
        || term.as_record().is_some_and(|record| record.definition().name() == tag))
}

fn is_record_of<'p>(_: &Cx<'p>, term: Term<'p>, first: Term<'p>, second: Term<'p>) -> Bif<bool> {
    if second.is_atom() && !settings::release().has_native_records() {
        return Err(Stop::BADARG);
    }
    term.is_record_of(first, second).or_badarg()
}

fn size<'p>(_: &Cx<'p>, term: Term<'p>) -> Bif<usize> {
    term.as_tuple().map(<[_]>::len).or_else(|| Some(term.as_bits()?.bit_len() / 8)).or_badarg()
}

fn bit_size<'p>(_: &Cx<'p>, bits: Bits<'p>) -> Bif<usize> {
    Ok(bits.bit_len())
}

fn byte_size<'p>(_: &Cx<'p>, bits: Bits<'p>) -> Bif<usize> {
    Ok(bits.byte_len())
}
