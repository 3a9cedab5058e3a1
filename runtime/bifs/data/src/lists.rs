//! Lists. As on BEAM, a match found before an improper tail still counts.

use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::work::Charge;

natives! {
    "erlang" {
        "hd"/1 => head,
        "tl"/1 => tail,
        "length"/1 => length,
        "++"/2 => append,
        "append"/2 => append,
        "--"/2 => subtract,
        "subtract"/2 => subtract,
    }
    "lists" {
        "member"/2 => member,
        "reverse"/2 => reverse,
        "keyfind"/3 => keyfind,
        "keymember"/3 => keymember,
        "keysearch"/3 => keysearch,
    }
}

fn head<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    Ok(list.as_cons().or_badarg()?.0)
}

fn tail<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    Ok(list.as_cons().or_badarg()?.1)
}

#[inline]
fn length<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<usize> {
    let length = list.list_length().or_badarg()?;
    cx.charge_items(length);
    Ok(length)
}

fn append<'p>(cx: &Cx<'p>, front: Term<'p>, back: Term<'p>) -> Bif<Term<'p>> {
    if back.is_nil() {
        return length(cx, front).map(|_| front);
    }
    let (list, count) = cx.heap().append_list(front, back).or_badarg()?;
    cx.charge_items(count);
    Ok(list)
}

fn reverse<'p>(cx: &Cx<'p>, list: Term<'p>, tail: Term<'p>) -> Bif<Term<'p>> {
    let (list, count) = cx.heap().reverse_list(list, tail).or_badarg()?;
    cx.charge_items(count);
    Ok(list)
}

fn subtract<'p>(cx: &Cx<'p>, list: Term<'p>, unwanted: Term<'p>) -> Bif<Term<'p>> {
    /// If either list is this short, searching beats hashing.
    const SHORT: usize = 16;
    let (count, unwanted_count) = (length(cx, list)?, length(cx, unwanted)?);
    if count.min(unwanted_count) <= SHORT {
        let mut left: SmallVec<[Term; SHORT]> = unwanted.items().collect();
        return Ok(without(cx, list, unwanted_count, |item| {
            left.iter().position(|&other| other == item).map(|at| left.swap_remove(at)).is_some()
        }));
    }
    cx.charge(count + unwanted_count);
    let mut left = HashMap::<Term, usize>::with_capacity(unwanted_count);
    unwanted.items().for_each(|item| *left.entry(item).or_default() += 1);
    Ok(without(cx, list, unwanted_count, |item| {
        left.get_mut(&item).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }))
}

/// Drops up to `limit` elements, and shares what follows the last of them.
fn without<'p>(
    cx: &Cx<'p>,
    list: Term<'p>,
    mut limit: usize,
    mut drops: impl FnMut(Term<'p>) -> bool,
) -> Term<'p> {
    let (mut kept, mut items) = (cx.heap().list_builder(), list.items());
    while limit > 0
        && let Some(item) = items.next()
    {
        if drops(item) { limit -= 1 } else { kept.push(item) }
    }
    kept.finish_with(items.rest())
}

#[inline(always)]
fn find<'p>(
    cx: &Cx<'p>,
    list: Term<'p>,
    accept: impl Fn(Term<'p>) -> bool,
) -> Bif<Option<Term<'p>>> {
    let (mut items, mut count) = (list.items(), 0);
    let found = items.by_ref().inspect(|_| count += 1).find(|&item| accept(item));
    cx.charge_items(count);
    (found.is_some() || items.rest().is_nil()).then_some(found).or_badarg()
}

fn member<'p>(cx: &Cx<'p>, wanted: Term<'p>, list: Term<'p>) -> Bif<bool> {
    let found = match wanted.as_bits() {
        _ if wanted.is_immediate() => find(cx, list, |item| item.raw() == wanted.raw()),
        Some(bits) => find(cx, list, |item| item.as_bits() == Some(bits)),
        None => find(cx, list, |item| item == wanted),
    };
    Ok(found?.is_some())
}

/// Keys are compared with `==`.
#[inline(always)]
fn find_key<'p>(
    cx: &Cx<'p>,
    key: Term<'p>,
    position: Term<'p>,
    list: Term<'p>,
) -> Bif<Option<Term<'p>>> {
    let index =
        position.as_small().and_then(|position| usize::try_from(position - 1).ok()).or_badarg()?;
    let field = |item: Term<'p>| item.as_tuple()?.get(index).copied();
    if key.is_small() {
        let equal = |other: Term| {
            other.raw() == key.raw() || other.as_float().is_some() && other.compare(key).is_eq()
        };
        find(cx, list, |item| field(item).is_some_and(equal))
    } else if key.is_immediate() {
        find(cx, list, |item| field(item).is_some_and(|other| other.raw() == key.raw()))
    } else if let Some(bits) = key.as_bits() {
        find(cx, list, |item| field(item).and_then(Term::as_bits) == Some(bits))
    } else {
        find(cx, list, |item| field(item).is_some_and(|other| other.compare(key).is_eq()))
    }
}

fn keyfind<'p>(cx: &Cx<'p>, key: Term<'p>, position: Term<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    Ok(find_key(cx, key, position, list)?.unwrap_or(Term::FALSE))
}

fn keymember<'p>(cx: &Cx<'p>, key: Term<'p>, position: Term<'p>, list: Term<'p>) -> Bif<bool> {
    Ok(find_key(cx, key, position, list)?.is_some())
}

fn keysearch<'p>(cx: &Cx<'p>, key: Term<'p>, position: Term<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    let found = find_key(cx, key, position, list)?;
    Ok(found.map_or(Term::FALSE, |tuple| cx.heap().make((atom!("value"), tuple))))
}
