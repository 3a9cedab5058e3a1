//! Runs body recursion, as in a list comprehension, as a loop over the root stack. A long chain of
//! native returns defeats the processor's return predictor.

use crate::cfg::Cfg;
use crate::function::*;
use crate::liveness::Liveness;
use crate::module::{FrameId, Tables};

/// Applies where a function calls itself from one place. BEAM shows a run of identical frames as
/// one, so a trace needs to know only whether the loop has gone down at all.
pub fn loop_recursion(function: &mut Function, tables: &Tables) {
    let [site] = recursive_calls(function)[..] else { return };
    let exit = &function[site].exit;
    let is_single = |frame: FrameId| tables.frames[frame.index()].caller.is_none();
    let cfg = Cfg::new(function);
    let live = Liveness::new(function, &cfg).after(function, site);
    if exit.targets.len() == 1
        && matches!(exit.kind, ExitKind::Call { frame: Some(frame), .. } if is_single(frame))
        && live.iter().all(|value| function.values[value.index()] == Repr::Term)
        && !cfg.order.iter().any(|id| cfg.is_loop_header(*id))
    {
        function[site].exit.set_callee(Callee::Recurse);
    }
}

/// The blocks in which a function calls itself and waits for the result.
pub fn recursive_calls(function: &Function) -> Vec<BlockId> {
    let own = Callee::Direct(function.name);
    let is_site = |id: &BlockId| matches!(function[*id].exit.kind, ExitKind::Call { callee, .. } if callee == own);
    function.block_ids().filter(is_site).collect()
}
