//! Removes what other passes leave behind: idle blocks and parameters, and unused values.

use crate::cfg::{Cfg, reverse_postorder};
use crate::function::*;

pub fn tidy(function: &mut Function) {
    remove_constant_params(function);
    remove_dead_values(function);
    skip_empty_blocks(function);
    merge_blocks(function);
    renumber(function);
}

/// Whether jumps give a block its parameters, rather than a call, a check or the caller.
fn takes_jumps(function: &Function, cfg: &Cfg, block: BlockId) -> bool {
    let first = cfg.predecessors(block).first();
    first.is_some_and(|from| function[*from].exit.kind == ExitKind::Jump)
}

/// Drops the parameters of a block that `keep` rejects, and the arguments for them.
fn retain_params(function: &mut Function, cfg: &Cfg, block: BlockId, keep: impl Fn(Value) -> bool) {
    let kept: Vec<bool> = function[block].params.iter().map(|param| keep(*param)).collect();
    if kept.contains(&false) {
        function[block].params.retain(|param| keep(*param));
        for &from in cfg.predecessors(block) {
            let mut kept = kept.iter();
            function[from].exit.args.retain(|_| kept.next() == Some(&true));
        }
    }
}

/// A parameter that gets the same operand on every edge is that operand.
fn remove_constant_params(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut same: Vec<Option<Operand>> = vec![None; function.values.len()];
    let resolve = |same: &[Option<Operand>], mut operand: Operand| {
        while let Some(next) = operand.value().and_then(|value| same[value.index()]) {
            operand = next;
        }
        operand
    };
    let merges = cfg.order.iter().filter(|block| takes_jumps(function, &cfg, **block));
    let merges: Vec<BlockId> = merges.copied().collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &merges {
            for (index, &param) in function[block].params.iter().enumerate() {
                let edges = cfg.predecessors(block).iter();
                let incoming = edges.map(|from| resolve(&same, function[*from].exit.args[index]));
                let mut others = incoming.filter(|operand| *operand != param.into());
                let only = others.next().filter(|first| others.all(|other| other == *first));
                if only.is_some() && same[param.index()].is_none() {
                    same[param.index()] = only;
                    changed = true;
                }
            }
        }
    }
    for &block in &merges {
        retain_params(function, &cfg, block, |param| same[param.index()].is_none());
    }
    for &block in &cfg.order {
        function[block].operands_mut().for_each(|operand| *operand = resolve(&same, *operand));
    }
}

fn remove_dead_values(function: &mut Function) {
    #[derive(Clone, Copy)]
    enum Origin {
        Given,
        Instruction(BlockId, usize),
        Param(BlockId, usize),
    }
    let cfg = Cfg::new(function);
    let mut origins = vec![Origin::Given; function.values.len()];
    let mut needed: Vec<Operand> = Vec::new();
    for &id in &cfg.order {
        let block = &function[id];
        if takes_jumps(function, &cfg, id) {
            for (index, param) in block.params.iter().enumerate() {
                origins[param.index()] = Origin::Param(id, index);
            }
        } else {
            needed.extend(block.params.iter().map(|param| Operand::Value(*param)));
        }
        for (index, instruction) in block.instructions.iter().enumerate() {
            origins[instruction.result.index()] = Origin::Instruction(id, index);
            needed
                .extend(instruction.op.has_effect().then_some(Operand::Value(instruction.result)));
        }
        if block.exit.kind != ExitKind::Jump {
            needed.extend(&block.exit.args);
        }
    }
    let mut live = vec![false; function.values.len()];
    while let Some(operand) = needed.pop() {
        let Some(value) = operand.value().filter(|value| !live[value.index()]) else { continue };
        live[value.index()] = true;
        match origins[value.index()] {
            Origin::Given => {}
            Origin::Instruction(id, index) => needed.extend(&function[id].instructions[index].args),
            Origin::Param(id, index) => {
                let edges = cfg.predecessors(id).iter();
                needed.extend(edges.map(|from| function[*from].exit.args[index]));
            }
        }
    }
    for &id in &cfg.order {
        retain_params(function, &cfg, id, |param| live[param.index()]);
        function[id].instructions.retain(|instruction| match instruction.op {
            Op::Assume(_) => instruction.args[0].value().is_some_and(|value| live[value.index()]),
            _ => live[instruction.result.index()],
        });
    }
}

fn skip_empty_blocks(function: &mut Function) {
    // From the end, so that a chain of empty blocks has been shortened before it is met.
    for id in reverse_postorder(function).into_iter().rev() {
        for edge in 0..function[id].exit.targets.len() {
            let target = &function[function[id].exit.targets[edge]];
            if target.exit.kind == ExitKind::Return
                && target.instructions.is_empty()
                && function[id].exit.kind == ExitKind::Jump
            {
                let passed = |result: &Operand| {
                    let position =
                        target.params.iter().position(|param| Some(*param) == result.value());
                    position.map_or(*result, |position| function[id].exit.args[position])
                };
                let results: Operands = target.exit.args.iter().map(passed).collect();
                function[id].exit = Exit::new(ExitKind::Return, &results, &[]);
                break;
            }
            if target.exit.kind != ExitKind::Jump
                || !target.params.is_empty()
                || !target.instructions.is_empty()
            {
                continue;
            }
            if function[id].exit.kind == ExitKind::Jump {
                function[id].exit = target.exit.clone();
            } else if target.exit.args.is_empty() {
                function[id].exit.targets[edge] = target.exit.targets[0];
            }
        }
        let exit = &mut function[id].exit;
        let chooses = match exit.kind {
            ExitKind::Branch(test) => test != Test::MustPoll,
            ExitKind::Switch(_) | ExitKind::SwitchArity(_) => true,
            _ => false,
        };
        if chooses && exit.targets.iter().all(|target| *target == exit.targets[0]) {
            *exit = Exit::jump(exit.targets[0], []);
        }
    }
}

/// Joins a block to the only one that jumps to it.
fn merge_blocks(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &id in &cfg.order {
        while function[id].exit.kind == ExitKind::Jump {
            let next = function[id].exit.targets[0];
            if cfg.predecessors(next).len() > 1 || !function[next].params.is_empty() {
                break;
            }
            let Block { instructions, exit, .. } = std::mem::take(&mut function[next]);
            function[id].instructions.extend(instructions);
            function[id].exit = exit;
        }
    }
}

/// Drops unreachable blocks, and numbers blocks and values in order.
fn renumber(function: &mut Function) {
    let order = reverse_postorder(function);
    let mut block_numbers = vec![BlockId::ENTRY; function.blocks.len()];
    let mut value_numbers = vec![Value(u32::MAX); function.values.len()];
    let mut values = Vec::new();
    for (number, &id) in order.iter().enumerate() {
        block_numbers[id.index()] = BlockId(number as u32);
        for value in function[id].definitions() {
            value_numbers[value.index()] = Value(values.len() as u32);
            values.push(function.values[value.index()]);
        }
    }
    let renumbered = |id: &BlockId| {
        let mut block = std::mem::take(&mut function[*id]);
        block.rename(|value| value_numbers[value.index()], |id| block_numbers[id.index()]);
        block
    };
    function.blocks = order.iter().map(renumbered).collect();
    function.values = values;
}
