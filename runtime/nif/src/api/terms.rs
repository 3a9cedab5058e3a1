//! Type tests, numbers, tuples, lists and comparison.

use std::ffi::{c_int, c_long, c_uint, c_ulong};

use beamc_term::{Reference, Term, View};

use crate::c::{Elements, Out, Unused};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::loans;

macro_rules! tests {
    ($($name:ident => |$term:ident| $test:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: Unused, term: NifTerm<'_>) -> c_int {
            let $term = term.term();
            c_int::from($test)
        }
    )*};
}

tests! {
    enif_is_atom => |term| term.is_atom();
    enif_is_binary => |term| term.is_binary();
    enif_is_empty_list => |term| term.is_nil();
    enif_is_fun => |term| term.as_fun().is_some();
    enif_is_list => |term| term.is_list();
    enif_is_map => |term| term.as_map().is_some();
    enif_is_number => |term| term.is_number();
    enif_is_pid => |term| term.is_pid();
    enif_is_port => |term| term.is_port();
    enif_is_ref => |term| term.is_reference();
    enif_is_tuple => |term| term.as_tuple().is_some();
}

#[unsafe(no_mangle)]
extern "C" fn enif_term_type(_: Unused, term: NifTerm<'_>) -> c_int {
    match term.term().view() {
        View::Atom(_) => 1,
        View::Bits(_) => 2,
        View::Float(_) => 3,
        View::Fun(_) => 4,
        View::Small(_) | View::Big(_) => 5,
        View::Nil | View::Cons(..) => 6,
        View::Map(_) => 7,
        View::Pid(_) | View::ExternalPid(_) => 8,
        View::Port(_) | View::ExternalPort(_) => 9,
        View::Reference(_) | View::ExternalReference(_) => 10,
        View::Tuple(_) | View::Record(_) => 11,
    }
}

macro_rules! integers {
    ($($type:ty => $get:ident, $make:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $get(_: Unused, term: NifTerm<'_>, out: Out<'_, $type>) -> c_int {
            out.give(term.term().as_int::<$type>())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $make<'e>(env: Option<&Env<'e>>, value: $type) -> NifTerm<'e> {
            match i64::try_from(i128::from(value)).ok().and_then(Term::try_small) {
                Some(small) => loans::handle(env, small),
                None => env.map_or(NifTerm::NONE, |env| env.make(value)),
            }
        }
    )*};
}

// Where `long` has 64 bits the header maps those forms onto it, but Rustler asks for them by name.
integers! {
    c_int => enif_get_int, enif_make_int;
    c_uint => enif_get_uint, enif_make_uint;
    c_long => enif_get_long, enif_make_long;
    c_ulong => enif_get_ulong, enif_make_ulong;
    i64 => enif_get_int64, enif_make_int64;
    u64 => enif_get_uint64, enif_make_uint64;
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_double(_: Unused, term: NifTerm<'_>, out: Out<'_, f64>) -> c_int {
    out.give(term.term().as_float())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_double<'e>(env: &Env<'e>, value: f64) -> NifTerm<'e> {
    if value.is_finite() { env.make(value) } else { env.badarg() }
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_ref<'e>(env: &Env<'e>) -> NifTerm<'e> {
    env.make(Reference::unique())
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_tuple<'e>(
    env: Option<&Env<'e>>,
    term: NifTerm<'e>,
    arity: Out<'_, c_int>,
    array: Out<'_, *const NifTerm<'e>>,
) -> c_int {
    let Some(elements) = term.term().as_tuple() else { return 0 };
    arity.set(elements.len() as c_int);
    array.set(loans::array(env, elements));
    1
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_tuple_from_array<'e>(
    env: &Env<'e>,
    elements: Elements<'_, NifTerm<'e>>,
    count: c_uint,
) -> NifTerm<'e> {
    let elements = elements.take(count as usize);
    if elements.len() > beamc_term::Heap::MAX_TUPLE_ARITY {
        return env.badarg();
    }
    env.heap().tuple_from_fn(elements.len(), |index| elements[index].term()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_list_from_array<'e>(
    env: &Env<'e>,
    items: Elements<'_, NifTerm<'e>>,
    count: c_uint,
) -> NifTerm<'e> {
    match items.take(count as usize) {
        [] => Term::NIL.into(),
        items => env.heap().list(items.iter().map(|item| item.term())).into(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_list_cell<'e>(
    env: &Env<'e>,
    head: NifTerm<'e>,
    tail: NifTerm<'e>,
) -> NifTerm<'e> {
    env.heap().cons(head.term(), tail.term()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_list_cell<'e>(
    env: Option<&Env<'e>>,
    list: NifTerm<'e>,
    head: Out<'_, NifTerm<'e>>,
    tail: Out<'_, NifTerm<'e>>,
) -> c_int {
    let Some((first, rest)) = list.term().as_cons() else { return 0 };
    head.set(loans::handle(env, first));
    tail.set(loans::handle(env, rest));
    1
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_list_length(_: Unused, list: NifTerm<'_>, out: Out<'_, c_uint>) -> c_int {
    out.give(list.term().list_length().and_then(|length| c_uint::try_from(length).ok()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_reverse_list<'e>(
    env: &Env<'e>,
    list: NifTerm<'e>,
    out: Out<'_, NifTerm<'e>>,
) -> c_int {
    let prepend = |reversed, item: Result<_, _>| Some(env.heap().cons(item.ok()?, reversed));
    out.give(list.term().try_items().try_fold(Term::NIL, prepend))
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_identical<'e>(left: NifTerm<'e>, right: NifTerm<'e>) -> c_int {
    (left.term() == right.term()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_compare(left: NifTerm<'_>, right: NifTerm<'_>) -> c_int {
    left.term().compare(right.term()) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn enif_hash(kind: c_int, term: NifTerm<'_>, salt: u64) -> u64 {
    const INTERNAL: c_int = 1;
    const PHASH2: c_int = 2;
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    match kind {
        INTERNAL => {
            let salted = term.term().hash64() ^ salt.wrapping_mul(MIXER);
            let mixed = (salted ^ salted >> 32).wrapping_mul(MIXER);
            mixed ^ mixed >> 32
        }
        PHASH2 => u64::from(beamc_term::phash2(term.term()).0) & ((1 << 27) - 1),
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_term_size(term: NifTerm<'_>) -> usize {
    term.term().flat_size() * size_of::<Term<'_>>()
}
