//! Reading, writing and stepping by key.

use beamc_ets::{Access, CounterStep, Direction, Error, Result, Sees, with_table};
use beamc_term::{OwnedTerm, Term};
use beamc_vm::{Bif, Cx, Stop};

use super::{END_OF_TABLE, in_part, one_or_many, raise, reading, writing};

beamc_vm::natives! {
    "ets" {
        "lookup"/2 => lookup,
        "lookup_element"/3 => lookup_element,
        "lookup_element"/4 => lookup_element_or,
        "member"/2 => member,
        "insert"/2 => insert,
        "insert_new"/2 => insert_new,
        "delete"/2 => delete,
        "delete_object"/2 => delete_object,
        "take"/2 => take,
        "internal_delete_all"/2 => delete_all,
        "update_counter"/3 => update_counter,
        "update_counter"/4 => update_counter_or,
        "update_element"/3 => update_element,
        "update_element"/4 => update_element_or,
        "first"/1 => first,
        "first_lookup"/1 => first_lookup,
        "last"/1 => last,
        "last_lookup"/1 => last_lookup,
        "next"/2 => next,
        "next_lookup"/2 => next_lookup,
        "prev"/2 => previous,
        "prev_lookup"/2 => previous_lookup,
        "slot"/2 => slot,
    }
}

#[inline]
fn copy_all<'p>(cx: &Cx<'p>, objects: &[OwnedTerm]) -> Term<'p> {
    let heap = cx.heap();
    objects.iter().rfold(Term::NIL, |list, object| heap.cons(heap.copy_owned(object), list))
}

fn lookup<'p>(cx: &Cx<'p>, table: Term<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    in_part(cx, table, Access::Read(cx.pid()), Sees::Key(key), |table| {
        Ok(table.lookup(key, |objects| copy_all(cx, objects)))
    })
}

fn member<'p>(cx: &Cx<'p>, table: Term<'p>, key: Term<'p>) -> Bif<bool> {
    reading(cx, table, |table| Ok(table.lookup(key, |objects| !objects.is_empty())))
}

fn lookup_element<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    position: Term<'p>,
) -> Bif<Term<'p>> {
    element(cx, table, key, position, Err(Error::NoSuchKey))
}

fn lookup_element_or<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    position: Term<'p>,
    default: Term<'p>,
) -> Bif<Term<'p>> {
    element(cx, table, key, position, Ok(default))
}

#[inline]
fn element<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    position: Term<'p>,
    missing: Result<Term<'p>>,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    reading(cx, table, |table| {
        let index = position
            .as_int::<usize>()
            .and_then(|position| position.checked_sub(1))
            .ok_or(Error::BadArgument)?;
        let copy = |object: &OwnedTerm| {
            let element = object.term().as_tuple().and_then(|elements| elements.get(index));
            element.map(|&element| heap.copy(element)).ok_or(Error::BadArgument)
        };
        table.lookup(key, |objects| match objects {
            [] => missing,
            [object] if !table.is_bag() => copy(object),
            _ => objects
                .iter()
                .try_rfold(Term::NIL, |list, object| Ok(heap.cons(copy(object)?, list))),
        })
    })
}

fn insert<'p>(cx: &Cx<'p>, table: Term<'p>, objects: Term<'p>) -> Bif<bool> {
    in_part(cx, table, Access::Write(cx.pid()), Sees::Nothing, |table| match objects.is_list() {
        true => table.insert_all(charged(cx, objects), false),
        false => table.insert(objects).map(|()| true),
    })
}

fn insert_new<'p>(cx: &Cx<'p>, table: Term<'p>, objects: Term<'p>) -> Bif<bool> {
    writing(cx, table, |table| match objects.is_list() {
        true => table.insert_all(charged(cx, objects), true),
        false => table.insert_new(objects),
    })
}

fn charged<'p>(cx: &Cx<'p>, list: Term<'p>) -> Term<'p> {
    cx.charge(list.items().count());
    list
}

fn delete<'p>(cx: &Cx<'p>, table: Term<'p>, key: Term<'p>) -> Bif<bool> {
    writing(cx, table, |table| {
        table.take(key, |_| {});
        Ok(true)
    })
}

fn delete_object<'p>(cx: &Cx<'p>, table: Term<'p>, object: Term<'p>) -> Bif<bool> {
    writing(cx, table, |table| table.delete_object(object).map(|()| true))
}

fn take<'p>(cx: &Cx<'p>, table: Term<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    writing(cx, table, |table| {
        let mut taken = cx.heap().list_builder();
        table.take(key, |object| taken.push(cx.heap().copy_owned(object)));
        Ok(taken.finish())
    })
}

fn delete_all<'p>(cx: &Cx<'p>, table: Term<'p>, _state: Term<'p>) -> Bif<usize> {
    writing(cx, table, |table| Ok(table.clear())).inspect(|&count| cx.charge(count))
}

fn update_counter<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    steps: Term<'p>,
) -> Bif<Term<'p>> {
    count(cx, table, key, steps, None)
}

fn update_counter_or<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    steps: Term<'p>,
    default: Term<'p>,
) -> Bif<Term<'p>> {
    count(cx, table, key, steps, Some(default))
}

#[inline]
fn count<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    steps: Term<'p>,
    default: Option<Term<'p>>,
) -> Bif<Term<'p>> {
    writing(cx, table, |table| {
        let default = default_object(default, table.options.key_index)?;
        if steps.is_list() {
            let steps = one_or_many(steps).map(|step| step.and_then(counter_step));
            return table.update_counters(cx.heap(), key, steps, default);
        }
        let after_key = CounterStep {
            position: table.options.key_index as i64 + 2,
            increment: steps,
            wrap: None,
        };
        let step = if steps.is_integer() { Ok(after_key) } else { counter_step(steps) };
        table.update_counter(cx.heap(), key, step, default)
    })
}

#[inline]
fn default_object<'p>(
    default: Option<Term<'p>>,
    key_index: usize,
) -> Result<Option<&'p [Term<'p>]>> {
    let Some(default) = default else { return Ok(None) };
    match default.as_tuple() {
        Some(object) if object.len() > key_index => Ok(Some(object)),
        _ if beamc_vm::settings::release().checks_ets_defaults_first() => Err(Error::BadDefault),
        short => short.map(Some).ok_or(Error::BadArgument),
    }
}

#[inline]
fn counter_step(step: Term<'_>) -> Result<CounterStep<'_>> {
    let fields = step.as_tuple().filter(|fields| fields.iter().all(|field| field.is_integer()));
    let (position, increment, wrap) = match fields {
        Some(&[position, increment]) => (position, increment, None),
        Some(&[position, increment, threshold, restart]) => {
            (position, increment, Some((threshold, restart)))
        }
        _ => return Err(Error::BadArgument),
    };
    Ok(CounterStep { position: position.as_small().ok_or(Error::BadArgument)?, increment, wrap })
}

fn update_element<'p>(cx: &Cx<'p>, table: Term<'p>, key: Term<'p>, changes: Term<'p>) -> Bif<bool> {
    change(cx, table, key, changes, None)
}

fn update_element_or<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    changes: Term<'p>,
    default: Term<'p>,
) -> Bif<bool> {
    change(cx, table, key, changes, Some(default))
}

fn change<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    key: Term<'p>,
    changes: Term<'p>,
    default: Option<Term<'p>>,
) -> Bif<bool> {
    let changes = one_or_many(changes).map(|change| {
        let [position, value] = change?.as_array().ok_or(Error::BadArgument)?;
        Ok((position.as_small().ok_or(Error::BadArgument)?, value))
    });
    let outcome = with_table(table, Access::Write(cx.pid()), |table| {
        table.update_elements(
            cx.heap(),
            key,
            changes,
            default_object(default, table.options.key_index)?,
        )
    });
    match outcome {
        Ok(()) => Ok(true),
        Err(Error::NoSuchKey) => Ok(false),
        // BEAM names no cause for this one.
        Err(Error::WrongKind) => Err(Stop::BADARG),
        Err(error) => Err(raise(cx, error)),
    }
}

/// Defines a pair of functions for stepping: one gives the key, the other its objects too.
macro_rules! steps {
    ($key:ident, $lookup:ident, $direction:ident $(, $from:ident)?) => {
        fn $key<'p>(cx: &Cx<'p>, table: Term<'p> $(, $from: Term<'p>)?) -> Bif<Term<'p>> {
            step(cx, table, None$(.or(Some($from)))?, Direction::$direction, false)
        }

        fn $lookup<'p>(cx: &Cx<'p>, table: Term<'p> $(, $from: Term<'p>)?) -> Bif<Term<'p>> {
            step(cx, table, None$(.or(Some($from)))?, Direction::$direction, true)
        }
    };
}

steps!(first, first_lookup, Forward);
steps!(last, last_lookup, Backward);
steps!(next, next_lookup, Forward, from);
steps!(previous, previous_lookup, Backward, from);

fn step<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    from: Option<Term<'p>>,
    direction: Direction,
    with_objects: bool,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    reading(cx, table, |table| {
        let found = table.step(from, direction, |key, objects| {
            if !with_objects {
                return heap.copy(key);
            }
            let copies = copy_all(cx, objects);
            let copied_key = copies
                .as_cons()
                .and_then(|(first, _)| first.as_tuple()?.get(table.options.key_index));
            heap.tuple(&[copied_key.copied().unwrap_or_else(|| heap.copy(key)), copies])
        });
        Ok(found?.unwrap_or(END_OF_TABLE))
    })
}

fn slot<'p>(cx: &Cx<'p>, table: Term<'p>, number: Term<'p>) -> Bif<Term<'p>> {
    reading(cx, table, |table| {
        let found = table
            .slot(number.as_int().ok_or(Error::BadArgument)?, |objects| copy_all(cx, objects))?;
        Ok(found.unwrap_or(END_OF_TABLE))
    })
}
