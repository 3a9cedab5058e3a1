//! `counters` with `write_concurrency`: threads add to separate copies, and a reader sums them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use beamc_term::{Atom, Map, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};

use crate::atomics::{length, wrapping, zeroed};

beamc_vm::natives! {
    "erts_internal" {
        "counters_new"/1 => new,
        "counters_get"/2 => get,
        "counters_add"/3 => add,
        "counters_put"/3 => put,
        "counters_info"/1 => info,
    }
}

const MAX_COPIES: usize = 64;
/// Cells between two copies, so that they share no cache line.
const GAP: usize = 7;

struct Counters {
    size: usize,
    /// One more copy, the first, is for `put` alone.
    copies: usize,
    cells: Box<[AtomicU64]>,
}

impl Counters {
    #[inline]
    fn cell(&self, copy: usize, index: usize) -> &AtomicU64 {
        &self.cells[copy * (self.size + GAP) + index]
    }

    fn added(&self, index: usize) -> u64 {
        (1..=self.copies)
            .fold(0, |sum, copy| sum.wrapping_add(self.cell(copy, index).load(Relaxed)))
    }
}

fn copies() -> usize {
    beamc_vm::scheduler::all().len().min(MAX_COPIES)
}

#[inline]
fn counter(counters: Term<'_>, position: usize) -> Bif<(&Counters, usize)> {
    let (counters, index) =
        (counters.as_resource::<Counters>().or_badarg()?, position.wrapping_sub(1));
    if index < counters.size { Ok((counters, index)) } else { Err(Stop::BADARG) }
}

fn new<'p>(cx: &Cx<'p>, size: Term<'p>) -> Bif<Term<'p>> {
    let (size, copies) = (length(size)?, copies());
    let cells = zeroed(size.saturating_add(GAP).saturating_mul(copies + 1))?;
    Ok(cx.heap().resource(Arc::new(Counters { size, copies, cells })))
}

fn get<'p>(_cx: &Cx<'p>, counters: Term<'p>, position: usize) -> Bif<i64> {
    let (counters, index) = counter(counters, position)?;
    Ok(counters.cell(0, index).load(Relaxed).wrapping_add(counters.added(index)).cast_signed())
}

fn add<'p>(_cx: &Cx<'p>, counters: Term<'p>, position: usize, increment: Term<'p>) -> Bif<Atom> {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static COPY: usize = 1 + THREADS.fetch_add(1, Relaxed) % copies());
    let (counters, index) = counter(counters, position)?;
    counters.cell(COPY.with(|copy| *copy), index).fetch_add(wrapping(increment)?, Relaxed);
    Ok(atom!("ok"))
}

fn put<'p>(_cx: &Cx<'p>, counters: Term<'p>, position: usize, value: i64) -> Bif<Atom> {
    let (counters, index) = counter(counters, position)?;
    counters
        .cell(0, index)
        .store(value.cast_unsigned().wrapping_sub(counters.added(index)), Relaxed);
    Ok(atom!("ok"))
}

fn info<'p>(cx: &Cx<'p>, counters: Term<'p>) -> Bif<Map<'p>> {
    let (heap, counters) = (cx.heap(), counters.as_resource::<Counters>().or_badarg()?);
    let memory = size_of::<Counters>() + size_of_val(&*counters.cells);
    Ok(heap.map([
        (atom!("size").term(), heap.make(counters.size)),
        (atom!("memory").term(), heap.make(memory)),
    ]))
}
