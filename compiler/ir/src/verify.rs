//! Checks the rules of [`crate::function`], so that a fault stops the build and names the function.

use crate::cfg::Cfg;
use crate::function::*;
use crate::liveness::Liveness;

pub fn verify(function: &Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    let mut defined_in = vec![None; function.values.len()];
    for &id in &cfg.order {
        let block = &function[id];
        let fail = |problem: &str| Err(format!("block {} {problem}", id.0));
        for value in block.definitions() {
            if defined_in[value.index()].replace(id).is_some() {
                return fail("defines a value again");
            }
        }
        if block.uses().any(|value| defined_in[value.index()].is_none()) {
            return fail("uses a value before its definition");
        }
        for (edge, &target) in block.exit.targets.iter().enumerate() {
            let params = function[target].params.iter();
            let taken: Vec<Repr> = params.map(|param| function.values[param.index()]).collect();
            let given = match (&block.exit.kind, edge) {
                (ExitKind::Jump, _) => {
                    block.exit.args.iter().map(|arg| repr(function, *arg)).collect()
                }
                (ExitKind::Check(checked), 0) => vec![checked.result_repr()],
                (ExitKind::Call { .. }, 0) => vec![Repr::Term; taken.len().clamp(1, MOST_RESULTS)],
                (ExitKind::Call { .. }, _) => vec![Repr::Term; 3],
                _ => Vec::new(),
            };
            if given != taken {
                return fail("gives a target the wrong values");
            }
            let has_results = block.exit.kind != ExitKind::Jump && !given.is_empty();
            if has_results && cfg.predecessors(target).len() > 1 {
                return fail("shares the block that takes its results");
            }
        }
        let enters_sideways =
            |from: &BlockId| cfg.is_back_edge(*from, id) && !cfg.dominates(id, *from);
        if cfg.predecessors(id).iter().any(enters_sideways) {
            return fail("is one of several entries to a loop");
        }
    }
    // A value that some path uses without defining it is live all the way up.
    let mut undefined = Liveness::new(function, &cfg).after(function, BlockId::ENTRY);
    undefined.retain(|value| defined_in[value.index()] != Some(BlockId::ENTRY));
    match undefined.first() {
        Some(value) => Err(format!("value {} is used where it may not be defined", value.0)),
        None => Ok(()),
    }
}

fn repr(function: &Function, operand: Operand) -> Repr {
    match operand {
        Operand::Value(value) => function.values[value.index()],
        Operand::Word(_) => Repr::Word,
        Operand::Float(_) => Repr::Float,
        _ => Repr::Term,
    }
}
