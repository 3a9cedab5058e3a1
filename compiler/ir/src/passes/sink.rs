//! Builds a term that only an error report needs where the error is raised.

use rustc_hash::FxHashMap;

use crate::function::*;

/// Leaves the first definitions for tidying to remove.
pub fn sink_into_errors(function: &mut Function) {
    let usual = || function.blocks.iter().filter(|block| !function.raises(block));
    let mut is_used = vec![false; function.values.len()];
    usual().flat_map(Block::uses).for_each(|value| is_used[value.index()] = true);
    let can_sink = |instruction: &&Instruction| {
        let builds = matches!(instruction.op, Op::MakeTuple | Op::MakeFun(_) | Op::BoxFloat);
        builds && !is_used[instruction.result.index()]
    };
    let sinking = usual().flat_map(|block| &block.instructions).filter(can_sink);
    let sinking: FxHashMap<Value, Instruction> =
        sinking.map(|instruction| (instruction.result, instruction.clone())).collect();
    for id in function.block_ids() {
        if !function.raises(&function[id]) {
            continue;
        }
        for position in 0..function[id].exit.args.len() {
            let reported = function[id].exit.args[position].value();
            if let Some(Instruction { op, args, .. }) = reported.and_then(|v| sinking.get(&v)) {
                function[id].exit.args[position] = function.append(id, op.clone(), args);
            }
        }
    }
}
