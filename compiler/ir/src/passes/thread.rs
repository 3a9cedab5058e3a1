//! Gives a jump its own copy of a short block that inspects what the jump passes it, when that is
//! a constant or was just built. Folding then settles the copy's test, so that `{ok, Value}` from
//! an inlined function need never exist.

use crate::cfg::Cfg;
use crate::function::*;
use crate::ssa;

const MOST_INSTRUCTIONS: usize = 10;
const MOST_TARGETS: usize = 8;

/// Says whether it changed anything.
pub fn thread_jumps(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut is_built = vec![false; function.values.len()];
    for instruction in function.blocks.iter().flat_map(|block| &block.instructions) {
        is_built[instruction.result.index()] =
            matches!(instruction.op, Op::MakeTuple | Op::MakeCons);
    }
    let mut variables = vec![false; function.values.len()];
    for &id in &cfg.order {
        if cfg.predecessors(id).len() < 2 || cfg.is_loop_header(id) {
            continue;
        }
        let Some(inspected) = inspected_param(&function[id]) else { continue };
        for &from in cfg.predecessors(id) {
            let passed = function[from].exit.args[inspected];
            if passed.value().is_none_or(|value| is_built[value.index()]) {
                function[id].definitions().for_each(|value| variables[value.index()] = true);
                function[from].exit.targets[0] = function.add_block(function[id].clone());
            }
        }
    }
    let changed = variables.contains(&true);
    if changed {
        ssa::rebuild(function, &variables);
    }
    changed
}

/// The position of the parameter that decides where a short block goes next.
fn inspected_param(block: &Block) -> Option<usize> {
    let tested = match (&block.exit.kind, &block.exit.args[..]) {
        (ExitKind::Branch(Test::Is(_) | Test::Tuple(_)) | ExitKind::SwitchArity(_), &[tested])
        | (ExitKind::Switch(_), &[tested]) => tested,
        (ExitKind::Branch(Test::Exact), &[tested, other]) if other.is_immediate() => tested,
        _ => return None,
    };
    if block.instructions.len() > MOST_INSTRUCTIONS || block.exit.targets.len() > MOST_TARGETS {
        return None;
    }
    let taken_from = block.instructions.iter().find(|instruction| {
        Some(instruction.result) == tested.value() && matches!(instruction.op, Op::Element(_))
    });
    let tested = taken_from.map_or(tested, |element| element.args[0]);
    block.params.iter().position(|param| Some(*param) == tested.value())
}
