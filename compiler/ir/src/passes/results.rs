//! Returns a small tuple in registers from a private function that always builds one. Its callers
//! build the tuple instead, and folding then drops it wherever they only take it apart.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::function::*;
use crate::module::{FunctionName, Tables};
use crate::types::Type;

/// Gives the positions of the functions that it changed.
pub fn unpack_results(
    functions: &mut [Function],
    public: &FxHashSet<FunctionName>,
    tables: &Tables,
) -> Vec<usize> {
    let sizes = result_sizes(functions, public, tables);
    let changed = functions.iter_mut().map(|function| rewrite(function, &sizes));
    changed.enumerate().filter_map(|(position, changed)| changed.then_some(position)).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Tuple(usize),
    ResultOf(FunctionName),
    Other,
}

fn outcomes(function: &Function, tables: &Tables) -> Vec<Outcome> {
    let mut origins = vec![Outcome::Other; function.values.len()];
    let mut outcomes = Vec::new();
    for block in &function.blocks {
        for built in block.instructions.iter().filter(|step| step.op == Op::MakeTuple) {
            origins[built.result.index()] = Outcome::Tuple(built.args.len());
        }
        match (&block.exit.kind, &block.exit.args[..]) {
            (ExitKind::Call { callee: Callee::Direct(callee), .. }, _) => {
                origins[function[block.exit.targets[0]].params[0].index()] =
                    Outcome::ResultOf(*callee);
            }
            (ExitKind::TailCall(Callee::Direct(callee)), _) => {
                outcomes.push(Outcome::ResultOf(*callee))
            }
            (ExitKind::TailCall(_), _) => outcomes.push(Outcome::Other),
            (ExitKind::Return, [Operand::Value(value)]) => outcomes.push(origins[value.index()]),
            (ExitKind::Return, constant) => outcomes.push(match tables.literal(constant[0]) {
                Some(beamc_etf::Value::Tuple(items)) => Outcome::Tuple(items.len()),
                _ => Outcome::Other,
            }),
            _ => {}
        }
    }
    outcomes
}

/// The functions to change, each with the size of its tuple.
fn result_sizes(
    functions: &[Function],
    public: &FxHashSet<FunctionName>,
    tables: &Tables,
) -> FxHashMap<FunctionName, usize> {
    let private = functions.iter().filter(|function| !public.contains(&function.name));
    let mut candidates: Vec<_> =
        private.map(|function| (function.name, outcomes(function, tables))).collect();
    candidates.retain(|(_, outcomes)| !outcomes.contains(&Outcome::Other));
    let mut sizes: FxHashMap<FunctionName, usize> = FxHashMap::default();
    let size_of = |sizes: &FxHashMap<FunctionName, usize>, outcome: &Outcome| match outcome {
        Outcome::Tuple(size) => Some(*size),
        Outcome::ResultOf(callee) => sizes.get(callee).copied(),
        Outcome::Other => None,
    };
    // Guess from any one outcome, then withdraw the guesses that another outcome contradicts.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (name, outcomes) in candidates.iter().rev() {
            let guess = outcomes.iter().find_map(|outcome| size_of(&sizes, outcome));
            if let Some(size @ 2..=MOST_RESULTS) = guess.filter(|_| !sizes.contains_key(name)) {
                sizes.insert(*name, size);
                changed = true;
            }
        }
    }
    changed = true;
    while std::mem::take(&mut changed) {
        for (name, outcomes) in candidates.iter().rev() {
            if outcomes.iter().any(|outcome| size_of(&sizes, outcome) != sizes.get(name).copied()) {
                changed |= sizes.remove(name).is_some();
            }
        }
    }
    sizes
}

fn rewrite(function: &mut Function, sizes: &FxHashMap<FunctionName, usize>) -> bool {
    let own_size = sizes.get(&function.name).copied();
    function.unpacks_result = own_size.is_some();
    let mut changed = own_size.is_some();
    for id in function.block_ids() {
        let exit = function[id].exit.clone();
        let callee_size = match exit.callee() {
            Some(Callee::Direct(callee)) => sizes.get(&callee).copied(),
            _ => None,
        };
        match (&exit.kind, own_size, callee_size) {
            (ExitKind::Return, Some(size), _) => {
                function.append(id, Op::Assume(Type::tuple(size as u32)), &exit.args);
                let parts = (0..size as u32)
                    .map(|index| function.append(id, Op::Element(index), &exit.args));
                function[id].exit.args = parts.collect();
            }
            (ExitKind::Call { .. }, _, Some(size)) => {
                let (packing, tuple) = packing_block(function, size);
                function[packing].exit = Exit::jump(exit.targets[0], [tuple]);
                function[id].exit.targets[0] = packing;
                changed = true;
            }
            // The callee cannot tail-call back here, so the frame that this adds never repeats.
            (&ExitKind::TailCall(callee), None, Some(size)) => {
                let (packing, tuple) = packing_block(function, size);
                function[packing].exit = Exit::new(ExitKind::Return, &[tuple], &[]);
                function[id].exit =
                    Exit::new(ExitKind::Call { callee, frame: None }, &exit.args, &[packing]);
            }
            _ => {}
        }
    }
    changed
}

fn packing_block(function: &mut Function, size: usize) -> (BlockId, Operand) {
    let block = function.new_block(&vec![Repr::Term; size]);
    let parts: Vec<Operand> = function[block].params.iter().map(|&part| part.into()).collect();
    (block, function.append(block, Op::MakeTuple, &parts))
}
