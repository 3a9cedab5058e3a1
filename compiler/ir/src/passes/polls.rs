//! Chooses the functions that poll on entry, which must be enough to break every loop.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::function::*;
use crate::module::{FunctionName, Variant};

/// A private function is spared if its neighbours in the call graph are not. Polls are then no
/// further apart than if it had been inlined.
pub fn place_polls(functions: &mut [Function], public: &FxHashSet<FunctionName>) {
    let mut neighbours: FxHashMap<FunctionName, Vec<FunctionName>> = FxHashMap::default();
    for function in functions.iter() {
        for callee in function.callees() {
            let callee = match callee {
                Callee::Direct(name) => name,
                Callee::Recurse => function.name,
                _ => continue,
            };
            neighbours.entry(function.name).or_default().push(callee);
            neighbours.entry(callee).or_default().push(function.name);
        }
    }
    let mut spared = FxHashSet::default();
    for function in functions {
        let name = function.name;
        // The entry of a closure cannot be run again, so it leaves polling to the body.
        let is_closure = |name: &FunctionName| name.variant == Variant::Closure;
        let is_unchecked = |other| other == &name || is_closure(other) || spared.contains(other);
        let only_suspends = function.callees().all(|callee| matches!(callee, Callee::Suspend(_)));
        function.on_entry = if only_suspends || is_closure(&name) {
            OnEntry::Nothing
        } else if public.contains(&name)
            || neighbours.get(&name).into_iter().flatten().any(is_unchecked)
        {
            OnEntry::Poll
        } else {
            spared.insert(name);
            OnEntry::Count
        };
    }
}
