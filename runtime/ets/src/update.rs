//! Changing elements of an object.

use beamc_term::{Heap, OwnedTerm, Term, number};
use smallvec::SmallVec;

use crate::{Error, Result, Table};

/// One operation of `update_counter`. All its terms are integers.
#[derive(Clone, Copy)]
pub struct CounterStep<'h> {
    /// Counted from 1.
    pub position: i64,
    pub increment: Term<'h>,
    /// Past the first, the counter is set to the second.
    pub wrap: Option<(Term<'h>, Term<'h>)>,
}

impl Table {
    /// Returns the new value.
    #[inline(always)]
    pub fn update_counter<'h>(
        &self,
        heap: &'h Heap,
        key: Term<'h>,
        step: Result<CounterStep<'h>>,
        default: Option<&[Term<'h>]>,
    ) -> Result<Term<'h>> {
        self.update(heap, key, default, |object| {
            let step = step?;
            let index = self.changeable_index(step.position, elements(object).len())?;
            let value = step.apply(heap, heap.copy(elements(object)[index]))?;
            store(heap, object, index, value);
            Ok(value)
        })
    }

    /// Returns the list of new values. Nothing changes unless every step is good.
    pub fn update_counters<'h>(
        &self,
        heap: &'h Heap,
        key: Term<'h>,
        steps: impl Iterator<Item = Result<CounterStep<'h>>> + Clone,
        default: Option<&[Term<'h>]>,
    ) -> Result<Term<'h>> {
        self.update(heap, key, default, |object| {
            let mut changes = SmallVec::<[(usize, Term<'h>); 4]>::new();
            for step in steps.clone() {
                let step = step?;
                let index = self.changeable_index(step.position, elements(object).len())?;
                let earlier =
                    changes.iter().rev().find(|change| change.0 == index).map(|change| change.1);
                changes.push((
                    index,
                    step.apply(
                        heap,
                        earlier.unwrap_or_else(|| heap.copy(elements(object)[index])),
                    )?,
                ));
            }
            store_all(heap, object, &changes);
            Ok(heap.list(changes.iter().map(|change| change.1)))
        })
    }

    /// Takes positions and their new values. Nothing changes unless all are good.
    pub fn update_elements<'h>(
        &self,
        heap: &'h Heap,
        key: Term<'h>,
        changes: impl Iterator<Item = Result<(i64, Term<'h>)>> + Clone,
        default: Option<&[Term<'h>]>,
    ) -> Result<()> {
        self.update(heap, key, default, |object| {
            let arity = elements(object).len();
            let check = |(position, value)| Ok((self.changeable_index(position, arity)?, value));
            let mut checked = SmallVec::<[_; 4]>::new();
            for change in changes.clone() {
                checked.push(check(change?)?);
            }
            store_all(heap, object, &checked);
            Ok(())
        })
    }

    /// Runs `change` once: on the object with this key, or else on `default`, which is then inserted.
    #[inline(always)]
    fn update<'h, T>(
        &self,
        heap: &'h Heap,
        key: Term<'h>,
        default: Option<&[Term<'h>]>,
        change: impl Fn(&mut OwnedTerm) -> Result<T>,
    ) -> Result<T> {
        if self.is_bag() {
            return Err(Error::WrongKind);
        }
        let key = self.key(key);
        let mut index = self.shard(key).write();
        let mut result = Err(Error::NoSuchKey);
        if index.edit(key, |object| result = change(object)) {
            return result;
        }
        let default = default.ok_or(Error::NoSuchKey)?;
        if default.len() <= self.options.key_index {
            return Err(Error::BadDefault);
        }
        let mut object = OwnedTerm::lasting(
            heap.edited_tuple(default, |new| new[self.options.key_index] = key.term),
        );
        let result = change(&mut object)?;
        index.insert(key, object, || !self.is_fixed());
        Ok(result)
    }

    #[inline(always)]
    fn changeable_index(&self, position: i64, arity: usize) -> Result<usize> {
        match usize::try_from(position - 1) {
            Ok(index) if index == self.options.key_index => Err(Error::KeyPosition),
            Ok(index) if index < arity => Ok(index),
            _ => Err(Error::BadPosition),
        }
    }
}

impl<'h> CounterStep<'h> {
    #[inline(always)]
    fn apply(self, heap: &'h Heap, old: Term<'h>) -> Result<Term<'h>> {
        if !old.is_integer() {
            return Err(Error::BadArgument);
        }
        let smalls = old.as_small().zip(self.increment.as_small());
        let sum = match smalls {
            Some((old, increment)) => heap.integer(old + increment),
            None => number::add(heap, old, self.increment).map_err(|_| Error::SystemLimit)?,
        };
        let Some((threshold, restart)) = self.wrap else { return Ok(sum) };
        let falling = self.increment.compare(Term::small(0)).is_lt();
        let passed =
            if falling { sum.compare(threshold).is_lt() } else { sum.compare(threshold).is_gt() };
        Ok(if passed { restart } else { sum })
    }
}

#[inline(always)]
fn elements(object: &OwnedTerm) -> &[Term<'_>] {
    object.term().as_tuple().unwrap_or_default()
}

#[inline(always)]
fn store(heap: &Heap, object: &mut OwnedTerm, index: usize, value: Term<'_>) {
    store_all(heap, object, &[(index, value)]);
}

/// Works in place for as long as immediates replace immediates, and then copies once.
#[inline(always)]
fn store_all(heap: &Heap, object: &mut OwnedTerm, mut changes: &[(usize, Term<'_>)]) {
    while let [(index, value), rest @ ..] = changes
        && object.set_immediate_element(*index, *value)
    {
        changes = rest;
    }
    if !changes.is_empty() {
        let edited = heap.edited_tuple(elements(object), |new| {
            changes.iter().for_each(|&(index, value)| new[index] = value)
        });
        *object = OwnedTerm::lasting(edited);
    }
}
