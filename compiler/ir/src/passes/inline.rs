//! Replaces a call by the callee's code, keeping the stack frames that BEAM would show.

use crate::function::*;
use crate::module::{Frame, FrameId, Tables};

/// Inlines `callee` at the call that ends `site`.
pub fn inline(function: &mut Function, site: BlockId, callee: &Function, tables: &mut Tables) {
    let (first_block, first_value) = (function.blocks.len() as u32, function.values.len() as u32);
    let call = std::mem::take(&mut function[site].exit);
    function[site].exit = Exit::jump(BlockId(first_block), call.args);
    function.values.extend(&callee.values);
    function.blocks.extend(callee.blocks.iter().cloned().map(|mut block| {
        block.rename(|value| Value(value.0 + first_value), |id| BlockId(id.0 + first_block));
        block
    }));
    // After a tail call the callee's exits are the caller's own.
    let ExitKind::Call { frame: outer, .. } = call.kind else { return };
    let (next, landing) = (call.targets[0], call.targets.get(1).copied());
    for id in function.block_ids().skip(first_block as usize) {
        let mut exit = std::mem::take(&mut function[id].exit);
        match &mut exit.kind {
            ExitKind::Return => exit = Exit::jump(next, exit.args),
            ExitKind::Call { frame, .. } => *frame = nest(tables, *frame, outer),
            ExitKind::TailCall(callee) => {
                exit.kind = ExitKind::Call { callee: *callee, frame: outer };
                exit.targets.push(forwarder(function, next));
            }
            _ => {}
        }
        let can_raise = exit.callee().is_some_and(Callee::can_raise);
        if let Some(landing) = landing.filter(|_| can_raise && exit.targets.len() == 1) {
            exit.targets.push(forwarder(function, landing));
        }
        function[id].exit = exit;
    }
}

/// A block that passes its parameters on to `target`, for use as the target of a call.
fn forwarder(function: &mut Function, target: BlockId) -> BlockId {
    let block = function.new_block(&vec![Repr::Term; function[target].params.len()]);
    let args = function[block].params.iter().map(|param| Operand::Value(*param));
    function[block].exit = Exit::jump(target, args);
    block
}

/// The chain of frames `inner`, followed by the chain `outer`.
fn nest(tables: &mut Tables, inner: Option<FrameId>, outer: Option<FrameId>) -> Option<FrameId> {
    let Some(inner) = inner else { return outer };
    let frame = tables.frames[inner.index()];
    let caller = nest(tables, frame.caller, outer);
    Some(tables.frame(Frame { caller, ..frame }))
}
