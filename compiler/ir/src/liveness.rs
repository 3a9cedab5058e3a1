//! Which values are still needed at the start of each block.

use crate::cfg::Cfg;
use crate::function::{BlockId, Function, Value};

pub struct Liveness {
    /// Sorted, and without the block's own parameters.
    at_start: Vec<Vec<Value>>,
}

impl Liveness {
    pub fn new(function: &Function, cfg: &Cfg) -> Liveness {
        let mut liveness = Liveness { at_start: vec![Vec::new(); function.blocks.len()] };
        let has_loop = cfg.order.iter().any(|block| cfg.is_loop_header(*block));
        let mut defined_in = vec![BlockId::ENTRY; function.values.len()];
        for &id in &cfg.order {
            function[id].definitions().for_each(|value| defined_in[value.index()] = id);
        }
        loop {
            let mut grew = false;
            for &id in cfg.order.iter().rev() {
                let mut live = liveness.after(function, id);
                live.extend(function[id].uses());
                live.retain(|value| defined_in[value.index()] != id);
                live.sort();
                live.dedup();
                grew |= live.len() > liveness.at_start[id.index()].len();
                liveness.at_start[id.index()] = live;
            }
            if !(grew && has_loop) {
                return liveness;
            }
        }
    }

    /// The values needed after a block's exit, sorted. For a call, those that live across it.
    pub fn after(&self, function: &Function, block: BlockId) -> Vec<Value> {
        let targets = function[block].exit.targets.iter();
        let mut live: Vec<Value> =
            targets.flat_map(|target| &self.at_start[target.index()]).copied().collect();
        live.sort();
        live.dedup();
        live
    }
}
