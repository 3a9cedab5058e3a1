//! Memory that a library may point into for as long as an environment's terms last.

use std::collections::BTreeSet;

use beamc_term::Term;
use parking_lot::Mutex;

use crate::env::Env;
use crate::handle::NifTerm;

/// Each is found by its content: a term of another environment may be gone, and its address used
/// again.
#[derive(Default)]
pub struct Loans {
    arrays: BTreeSet<Box<[usize]>>,
    words: BTreeSet<Box<u64>>,
}

/// What is lent to a library that names no environment. It is never freed.
static WITHOUT_ENVIRONMENT: Mutex<Loans> =
    Mutex::new(Loans { arrays: BTreeSet::new(), words: BTreeSet::new() });

/// Beyond this many elements, looking for a 0 would change what reading a tuple costs.
const LONGEST_SEARCH: usize = 256;

fn loans<'a>(env: Option<&'a Env<'_>>) -> &'a Mutex<Loans> {
    env.map_or(&WITHOUT_ENVIRONMENT, |env| &env.loans)
}

#[inline]
pub fn handle<'e>(env: Option<&Env<'_>>, term: Term<'e>) -> NifTerm<'e> {
    NifTerm::direct(term).unwrap_or_else(|| {
        let word = Box::new(term.raw());
        let words = &mut loans(env).lock().words;
        let handle = NifTerm::lent(words.get(&word).unwrap_or(&word));
        // An equal one that is there stays.
        words.insert(word);
        handle
    })
}

/// The elements of a tuple or the arguments of a call, as an array for the library to read.
#[inline]
pub fn array<'e>(env: Option<&Env<'_>>, terms: &[Term<'e>]) -> *const NifTerm<'e> {
    let may_stay =
        env.is_none() || terms.len() > LONGEST_SEARCH || terms.iter().all(|term| term.raw() != 0);
    NifTerm::in_place(terms).filter(|_| may_stay).unwrap_or_else(|| {
        let array: Box<[_]> = terms.iter().map(|&term| handle(env, term).word()).collect();
        let arrays = &mut loans(env).lock().arrays;
        let start = arrays.get(&array).unwrap_or(&array).as_ptr();
        arrays.insert(array);
        start.cast()
    })
}
