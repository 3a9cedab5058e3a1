//! The shape of a function's control flow.

use smallvec::SmallVec;

use crate::function::{BlockId, Function};

pub struct Cfg {
    /// The reachable blocks, in a preorder of the dominator tree in which a block also comes after
    /// all its predecessors, back edges aside.
    pub order: Vec<BlockId>,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
    dominator: Vec<BlockId>,
    /// Position in reverse postorder.
    rank: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let count = function.blocks.len();
        let ranked = reverse_postorder(function);
        let mut cfg = Cfg {
            order: Vec::with_capacity(ranked.len()),
            predecessors: vec![SmallVec::new(); count],
            dominator: vec![BlockId::ENTRY; count],
            rank: vec![UNREACHED; count],
        };
        for (rank, &block) in ranked.iter().enumerate() {
            cfg.rank[block.index()] = rank as u32;
            for target in &function[block].exit.targets {
                cfg.predecessors[target.index()].push(block);
            }
        }
        // Every loop has one header, so back edges have no say in dominance and one pass is enough.
        let mut children = vec![SmallVec::<[BlockId; 2]>::new(); count];
        for &block in &ranked[1..] {
            let forward = cfg.predecessors(block).iter().filter(|from| cfg.precedes(**from, block));
            let dominator = forward.copied().reduce(|a, b| cfg.common_dominator(a, b));
            let dominator = dominator.expect("a reached block has a forward edge into it");
            cfg.dominator[block.index()] = dominator;
            children[dominator.index()].push(block);
        }
        let mut pending = vec![BlockId::ENTRY];
        while let Some(block) = pending.pop() {
            cfg.order.push(block);
            pending.extend(children[block.index()].iter().rev());
        }
        cfg
    }

    /// One for each edge.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.dominator[block.index()]
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.common_dominator(above, below) == above
    }

    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.predecessors(block).iter().any(|from| self.is_back_edge(*from, block))
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        !self.precedes(from, to)
    }

    fn precedes(&self, a: BlockId, b: BlockId) -> bool {
        self.rank[a.index()] < self.rank[b.index()]
    }

    fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if self.precedes(a, b) {
                b = self.dominator(b);
            } else {
                a = self.dominator(a);
            }
        }
        a
    }
}

/// The first target of each exit comes first, so the order follows the source.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::new();
    let mut path = vec![(BlockId::ENTRY, function[BlockId::ENTRY].exit.targets.iter())];
    while let Some((block, targets)) = path.last_mut() {
        match targets.next_back() {
            Some(&next) if !seen[next.index()] => {
                seen[next.index()] = true;
                path.push((next, function[next].exit.targets.iter()));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
