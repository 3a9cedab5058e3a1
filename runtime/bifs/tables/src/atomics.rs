//! The `atomics` module.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use beamc_term::{Atom, Map, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};

beamc_vm::natives! {
    "atomics" {
        "get"/2 => get,
        "put"/3 => put,
        "add"/3 => add,
        "add_get"/3 => add_get,
        "exchange"/3 => exchange,
        "compare_exchange"/4 => compare_exchange,
        "info"/1 => info,
    }
    "erts_internal" {
        "atomics_new"/2 => new,
    }
}

const OPTION_SIGNED: i64 = 1;

struct Atomics {
    signed: bool,
    cells: Box<[AtomicU64]>,
}

impl Atomics {
    #[inline]
    fn decode(&self, value: Term<'_>) -> Bif<u64> {
        if self.signed { value.as_int::<i64>().map(i64::cast_unsigned) } else { value.as_int() }
            .or_badarg()
    }

    #[inline]
    fn encode<'p>(&self, cx: &Cx<'p>, value: u64) -> Term<'p> {
        if self.signed { cx.heap().make(value.cast_signed()) } else { cx.heap().make(value) }
    }
}

/// The length of a new array.
pub fn length(size: Term<'_>) -> Bif<usize> {
    match size.as_int() {
        Some(size @ 1..) => Ok(size),
        None if size.as_big().is_some_and(|big| !big.negative) => Err(Stop::SYSTEM_LIMIT),
        _ => Err(Stop::BADARG),
    }
}

pub fn zeroed(length: usize) -> Bif<Box<[AtomicU64]>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(length).map_err(|_| Stop::SYSTEM_LIMIT)?;
    cells.resize_with(length, AtomicU64::default);
    Ok(cells.into())
}

/// Any integer that fits 64 bits, with or without a sign.
#[inline]
pub fn wrapping(value: Term<'_>) -> Bif<u64> {
    value.as_int::<i64>().map(i64::cast_unsigned).or_else(|| value.as_int()).or_badarg()
}

#[inline]
fn cell<'p>(array: Term<'p>, position: usize) -> Bif<(&'p Atomics, &'p AtomicU64)> {
    let array = array.as_resource::<Atomics>().or_badarg()?;
    Ok((array, array.cells.get(position.wrapping_sub(1)).or_badarg()?))
}

fn new<'p>(cx: &Cx<'p>, size: Term<'p>, options: i64) -> Bif<Term<'p>> {
    let cells = zeroed(length(size)?)?;
    Ok(cx.heap().resource(Arc::new(Atomics { signed: options & OPTION_SIGNED != 0, cells })))
}

fn get<'p>(cx: &Cx<'p>, array: Term<'p>, position: usize) -> Bif<Term<'p>> {
    let (array, cell) = cell(array, position)?;
    Ok(array.encode(cx, cell.load(SeqCst)))
}

fn put<'p>(_cx: &Cx<'p>, array: Term<'p>, position: usize, value: Term<'p>) -> Bif<Atom> {
    let (array, cell) = cell(array, position)?;
    cell.store(array.decode(value)?, SeqCst);
    Ok(atom!("ok"))
}

fn add<'p>(_cx: &Cx<'p>, array: Term<'p>, position: usize, increment: Term<'p>) -> Bif<Atom> {
    cell(array, position)?.1.fetch_add(wrapping(increment)?, SeqCst);
    Ok(atom!("ok"))
}

fn add_get<'p>(
    cx: &Cx<'p>,
    array: Term<'p>,
    position: usize,
    increment: Term<'p>,
) -> Bif<Term<'p>> {
    let ((array, cell), increment) = (cell(array, position)?, wrapping(increment)?);
    Ok(array.encode(cx, cell.fetch_add(increment, SeqCst).wrapping_add(increment)))
}

fn exchange<'p>(cx: &Cx<'p>, array: Term<'p>, position: usize, value: Term<'p>) -> Bif<Term<'p>> {
    let (array, cell) = cell(array, position)?;
    Ok(array.encode(cx, cell.swap(array.decode(value)?, SeqCst)))
}

fn compare_exchange<'p>(
    cx: &Cx<'p>,
    array: Term<'p>,
    position: usize,
    expected: Term<'p>,
    value: Term<'p>,
) -> Bif<Term<'p>> {
    let (array, cell) = cell(array, position)?;
    Ok(match cell.compare_exchange(array.decode(expected)?, array.decode(value)?, SeqCst, SeqCst) {
        Ok(_) => atom!("ok").term(),
        Err(actual) => array.encode(cx, actual),
    })
}

fn info<'p>(cx: &Cx<'p>, array: Term<'p>) -> Bif<Map<'p>> {
    let (heap, array) = (cx.heap(), array.as_resource::<Atomics>().or_badarg()?);
    let min = if array.signed { i64::MIN.cast_unsigned() } else { 0 };
    Ok(heap.map([
        (atom!("size").term(), heap.make(array.cells.len())),
        (atom!("min").term(), array.encode(cx, min)),
        (atom!("max").term(), array.encode(cx, !min)),
        (atom!("memory").term(), heap.make(size_of::<Atomics>() + size_of_val(&*array.cells))),
    ]))
}
