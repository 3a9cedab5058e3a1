//! The map instructions. Each key remembers where a flat map last had it, since the maps that reach
//! one instruction mostly have the same keys.

use std::sync::atomic::Ordering::Relaxed;

use beamc_term::Term;
use smallvec::SmallVec;

use crate::machine::{Machine, Pc, next};
use crate::natives;
use crate::op::{Jump, MapField, Operand};

impl<'p> Machine<'p> {
    /// `None` also for a key that is there, if it is not the very same word.
    #[inline(always)]
    fn quick_position(&self, keys: &[Term<'p>], field: &MapField) -> Option<usize> {
        let (key, hint) = (self.get(field.key).raw(), usize::from(field.hint.load(Relaxed)));
        if keys.get(hint).is_some_and(|other| other.raw() == key) {
            return Some(hint);
        }
        let index = keys.iter().position(|other| other.raw() == key)?;
        field.hint.store(index as u8, Relaxed);
        Some(index)
    }

    #[inline(never)]
    pub fn get_map_elements(&mut self, map: Term<'p>, fields: &[MapField]) -> Option<()> {
        let map = map.as_map()?;
        let (keys, values) = map.as_flat().unwrap_or_default();
        for field in fields {
            let value = match self.quick_position(keys, field) {
                Some(index) => values[index],
                None => map.get(self.get(field.key))?,
            };
            self.set(field.value, value);
        }
        Some(())
    }

    /// The updated map, if it is flat and has every key already.
    #[inline]
    fn with_same_keys(&self, map: Term<'p>, fields: &[MapField]) -> Option<Term<'p>> {
        let map = map.as_map()?;
        let (keys, old) = map.as_flat()?;
        let first = self.quick_position(keys, fields.first()?)?;
        if fields.len() == 1 && old[first].raw() == self.get(fields[0].value).raw() {
            return Some(map.term());
        }
        let mut outcome = None;
        let updated = map.with_flat_values(self.heap, |values| {
            outcome = fields.iter().try_for_each(|field| {
                self.quick_position(keys, field).map(|index| values[index] = self.get(field.value))
            });
        });
        Some(outcome.and(updated)?.term())
    }

    #[inline(never)]
    pub fn put_map(
        &mut self,
        pc: Pc,
        exact: bool,
        [src, dst]: [Operand; 2],
        fields: &[MapField],
        to: Jump,
    ) -> Pc {
        if let Some(updated) = self.with_same_keys(self.get(src), fields) {
            self.set(dst, updated);
            return next(pc);
        }
        let map = self.get(src).as_map().expect("the code has tested the map");
        let mut pairs = SmallVec::<[_; 8]>::new();
        fields.iter().for_each(|field| pairs.push([self.get(field.key), self.get(field.value)]));
        match if exact {
            map.update_all(self.heap, &pairs)
        } else {
            Ok(map.put_all(self.heap, &pairs))
        } {
            Ok(updated) => {
                self.set(dst, updated.term());
                next(pc)
            }
            Err(_) => {
                // The native fails too, and records the error.
                let start = [map.term(), Term::small(pairs.len() as i64)];
                self.call_with(natives::map_update, &[&start, pairs.as_flattened()].concat());
                self.fail(pc, to)
            }
        }
    }
}
