//! Options and values that several BIFs share.

use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::process::{MaxHeapSize, Priority};
use beamc_vm::{Bif, Cx, FromTerm};

/// An element of an option list: `Name` or `{Name, Value}`.
pub type Opt<'p> = (&'static str, Option<Term<'p>>);

pub fn option(term: Term<'_>) -> Option<Opt<'_>> {
    match <(Atom, Term)>::from_term(term) {
        Some((name, value)) => Some((name.name(), Some(value))),
        None => Some((term.as_atom()?.name(), None)),
    }
}

/// `None` unless `list` is a proper list of options that `accept` takes.
#[inline]
pub fn each<'p>(list: Term<'p>, mut accept: impl FnMut(Opt<'p>) -> Option<()>) -> Option<()> {
    list.try_items().try_for_each(|item| accept(option(item.ok()?)?))
}

/// As [`each`], failing as BEAM does for a bad option list.
#[inline]
pub fn parse<'p>(
    cx: &Cx<'p>,
    list: Term<'p>,
    accept: impl FnMut(Opt<'p>) -> Option<()>,
) -> Bif<()> {
    each(list, accept).ok_or_else(|| cx.badarg_because(atom!("badopt")))
}

/// Stores an accepted option.
#[inline]
pub fn set<T>(place: &mut T, value: T) -> Option<()> {
    *place = value;
    Some(())
}

/// A small integer that is not negative.
pub fn count(term: Term<'_>) -> Option<usize> {
    term.as_small()?.try_into().ok()
}

const PRIORITIES: [(Atom, Priority); 4] = [
    (atom!("low"), Priority::Low),
    (atom!("normal"), Priority::Normal),
    (atom!("high"), Priority::High),
    (atom!("max"), Priority::Max),
];

pub fn priority(term: Term<'_>) -> Option<Priority> {
    PRIORITIES.into_iter().find(|(name, _)| term == *name).map(|(_, priority)| priority)
}

pub fn priority_name(priority: Priority) -> Atom {
    PRIORITIES[priority as usize].0
}

/// Whether a `message_queue_data` is `off_heap`.
pub fn is_off_heap(term: Term<'_>) -> Option<bool> {
    [false, true].into_iter().find(|&is_off_heap| term == queue_data_name(is_off_heap))
}

pub fn queue_data_name(is_off_heap: bool) -> Atom {
    if is_off_heap { atom!("off_heap") } else { atom!("on_heap") }
}

/// The heap sizes that BEAM rounds to: nearly Fibonacci numbers, and then a fifth more each time.
pub fn heap_sizes() -> impl Iterator<Item = usize> {
    let next = |&(size, following): &(usize, usize)| {
        let after =
            if following < 833_026 { size + following + 1 } else { following + following / 5 };
        (following < 1 << (usize::BITS - 6)).then_some((following, after))
    };
    std::iter::successors(Some((12, 38)), next).map(|(size, _)| size)
}

pub fn rounded_heap_size(term: Term<'_>) -> Option<usize> {
    let words = count(term)?;
    heap_sizes().find(|&size| size >= words)
}

/// A size, or a map with a size. What it leaves out is as in the system's default.
pub fn max_heap_size(term: Term<'_>) -> Option<MaxHeapSize> {
    let defaults = beamc_vm::settings::spawn_defaults();
    let mut limit = defaults.max_heap_size;
    match term.as_map() {
        None => limit.words = count(term)?,
        Some(map) => {
            let flag =
                |key: Atom, default| map.get(key.term()).map_or(Some(default), Term::as_bool);
            limit.words = count(map.get(atom!("size").term())?)?;
            limit.kill = flag(atom!("kill"), limit.kill)?;
            limit.error_logger = flag(atom!("error_logger"), limit.error_logger)?;
            limit.include_shared_binaries =
                flag(atom!("include_shared_binaries"), limit.include_shared_binaries)?;
        }
    }
    (limit.words == 0 || limit.words >= defaults.heap.min_heap_size).then_some(limit)
}

pub fn max_heap_size_map(heap: &Heap, limit: MaxHeapSize) -> Term<'_> {
    let pairs = [
        (atom!("error_logger"), heap.make(limit.error_logger)),
        (atom!("include_shared_binaries"), heap.make(limit.include_shared_binaries)),
        (atom!("kill"), heap.make(limit.kill)),
        (atom!("size"), heap.make(limit.words)),
    ];
    heap.map(pairs.map(|(key, value)| (key.term(), value))).term()
}
