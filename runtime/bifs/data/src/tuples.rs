//! Tuples.

use beamc_term::{Heap, Term};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

use crate::work::Charge;

natives! {
    "erlang" {
        "element"/2 => element,
        "tuple_size"/1 => tuple_size,
        "setelement"/3 => setelement,
        "append_element"/2 => append_element,
        "insert_element"/3 => insert_element,
        "delete_element"/2 => delete_element,
        "make_tuple"/2 => make_tuple,
        "make_tuple"/3 => make_tuple_with,
        "list_to_tuple"/1 => list_to_tuple,
        "tuple_to_list"/1 => tuple_to_list,
    }
}

type Tuple<'p> = &'p [Term<'p>];

/// Turns a position from 1 to `count` into an index.
#[inline]
fn index(position: Term<'_>, count: usize) -> Bif<usize> {
    let index =
        position.as_small().map(|position| beamc_term::saturating_usize((position - 1) as u64));
    index.filter(|&index| index < count).or_badarg()
}

/// Checks the size of a new tuple, and charges for it.
#[inline]
fn admit(cx: &Cx<'_>, arity: usize) -> Bif<usize> {
    let arity = Some(arity).filter(|&arity| arity <= Heap::MAX_TUPLE_ARITY).or_badarg()?;
    cx.charge_bytes(arity * size_of::<Term>());
    Ok(arity)
}

fn element<'p>(_: &Cx<'p>, position: Term<'p>, tuple: Tuple<'p>) -> Bif<Term<'p>> {
    Ok(tuple[index(position, tuple.len())?])
}

fn tuple_size<'p>(_: &Cx<'p>, tuple: Tuple<'p>) -> Bif<usize> {
    Ok(tuple.len())
}

fn setelement<'p>(
    cx: &Cx<'p>,
    position: Term<'p>,
    tuple: Tuple<'p>,
    value: Term<'p>,
) -> Bif<Term<'p>> {
    let index = index(position, admit(cx, tuple.len())?)?;
    Ok(cx.heap().edited_tuple(tuple, |elements| elements[index] = value))
}

fn append_element<'p>(cx: &Cx<'p>, tuple: Tuple<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    admit(cx, tuple.len() + 1)?;
    Ok(cx.heap().tuple_of_parts([tuple, &[value]]))
}

fn insert_element<'p>(
    cx: &Cx<'p>,
    position: Term<'p>,
    tuple: Tuple<'p>,
    value: Term<'p>,
) -> Bif<Term<'p>> {
    let (before, after) = tuple.split_at(index(position, admit(cx, tuple.len() + 1)?)?);
    Ok(cx.heap().tuple_of_parts([before, &[value], after]))
}

fn delete_element<'p>(cx: &Cx<'p>, position: Term<'p>, tuple: Tuple<'p>) -> Bif<Term<'p>> {
    let index = index(position, admit(cx, tuple.len())?)?;
    Ok(cx.heap().tuple_of_parts([&tuple[..index], &tuple[index + 1..]]))
}

fn make_tuple<'p>(cx: &Cx<'p>, arity: usize, value: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().tuple_from_fn(admit(cx, arity)?, |_| value))
}

fn make_tuple_with<'p>(
    cx: &Cx<'p>,
    arity: usize,
    default: Term<'p>,
    values: Term<'p>,
) -> Bif<Term<'p>> {
    let mut elements = vec![default; admit(cx, arity)?];
    for item in values.try_items() {
        let [position, value] = item.ok().and_then(Term::as_array).or_badarg()?;
        elements[index(position, arity)?] = value;
    }
    Ok(cx.heap().tuple(&elements))
}

fn list_to_tuple<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let arity = admit(cx, list.list_length().or_badarg()?)?;
    let mut items = list.items();
    Ok(cx.heap().tuple_from_fn(arity, |_| items.next().expect("the list was measured")))
}

fn tuple_to_list<'p>(cx: &Cx<'p>, tuple: Tuple<'p>) -> Bif<Term<'p>> {
    cx.charge_items(tuple.len());
    Ok(cx.heap().list_of_known_length(tuple.iter().copied(), Term::NIL))
}
