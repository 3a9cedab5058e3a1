//! Lets arithmetic wrap around where a later `band` drops the high bits anyway, as in hashes and
//! random number generators. That saves the bignum in between.

use crate::cfg::Cfg;
use crate::facts::Facts;
use crate::function::*;
use crate::module::Tables;
use crate::types::Kinds;

/// Runs last: afterwards the types of some values are no longer those of the source program.
pub fn wrap_arithmetic(function: &mut Function, tables: &Tables) {
    let cfg = Cfg::new(function);
    let tolerances = tolerances(function, &cfg, tables);
    if !tolerances.iter().flatten().any(|tolerance| *tolerance == Tolerance::Always) {
        return;
    }
    // Uses come later in the order than definitions, so they are all known on the way back.
    let mut is_needed_whole = vec![false; function.values.len()];
    let mut is_wrapped = vec![false; function.values.len()];
    let mut is_only_raising = vec![false; function.blocks.len()];
    for id in function.block_ids() {
        // With integers on both sides, only an integer past the size limit gets to the failure.
        if let Some(&failure) = function[id].exit.targets.get(1)
            && tolerances[id.index()].iter().any(|tolerance| *tolerance != Tolerance::Never)
        {
            is_only_raising[failure.index()] = function[failure].instructions.is_empty()
                && cfg.predecessors(failure).len() == 1
                && function.raises(&function[failure]);
        }
    }
    for &id in cfg.order.iter().rev().filter(|id| !is_only_raising[id.index()]) {
        let mut tolerant = [false; 2];
        if let ExitKind::Check(Checked::Arithmetic(op)) = function[id].exit.kind {
            let result = function[function[id].exit.targets[0]].params[0].index();
            is_wrapped[result] = !is_needed_whole[result] && keeps_low_bits(op);
            tolerant = tolerances[id.index()].map(|tolerance| {
                tolerance == Tolerance::Always
                    || (tolerance == Tolerance::IfWrapped && is_wrapped[result])
            });
            if is_wrapped[result] {
                function[id].exit.kind = ExitKind::Check(Checked::Wrapping(op));
            }
        }
        let block = &function[id];
        let real = block.instructions.iter().filter(|instruction| !instruction.op.is_assumption());
        let in_exit = block.exit.args.iter().enumerate();
        let in_exit = in_exit.filter(|(index, _)| tolerant.get(*index) != Some(&true));
        let whole = real.flat_map(|instruction| &instruction.args).chain(in_exit.map(|arg| arg.1));
        whole.filter_map(|arg| arg.value()).for_each(|value| is_needed_whole[value.index()] = true);
    }
    for block in &mut function.blocks {
        block.instructions.retain(|Instruction { op, args, .. }| {
            !(op.is_assumption() && args[0].value().is_some_and(|value| is_wrapped[value.index()]))
        });
    }
}

/// Whether an operation may be given an operand with the wrong high bits.
#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Never,
    IfWrapped,
    Always,
}

fn keeps_low_bits(op: Arithmetic) -> bool {
    !matches!(op, Arithmetic::Divide | Arithmetic::Remainder | Arithmetic::ShiftRight)
}

/// For each block, those of the two operands of the arithmetic that ends it.
fn tolerances(function: &Function, cfg: &Cfg, tables: &Tables) -> Vec<[Tolerance; 2]> {
    let mut facts = Facts::new(function);
    let mut tolerances = vec![[Tolerance::Never; 2]; function.blocks.len()];
    for &id in &cfg.order {
        facts.advance(function, cfg, tables, id);
        let exit = &function[id].exit;
        let ExitKind::Check(Checked::Arithmetic(op)) = exit.kind else { continue };
        tolerances[id.index()] = [0, 1].map(|index| {
            let other = facts.of(tables, exit.args[1 - index]);
            let is_count = other.is_small() && other.range.min >= 0;
            match op {
                Arithmetic::And if is_count => Tolerance::Always,
                Arithmetic::ShiftLeft if index == 1 || !is_count => Tolerance::Never,
                _ if keeps_low_bits(op) && other.is(Kinds::INT) => Tolerance::IfWrapped,
                _ => Tolerance::Never,
            }
        });
    }
    tolerances
}
